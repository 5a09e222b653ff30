"""What a fit did to the parameters: pulls, correlations and principal components."""

import itertools
from typing import Any

from hepfit.results.base import Record, Result
from hepfit.results.labels import Label
from hepfit.results.styling import Styler
from hepfit.results.tables import Table, fixed, measured, signed

# The text shows this many pairs of a correlation matrix.
PAIRS = 30


class Fitted(Record, frozen=True, kw_only=True):
    """A floating parameter after the fit. A free factor has no `pull` and no `constraint`."""

    name: str
    value: float
    uncertainty: float | None  # None if undetermined
    pull: float | None  # (post-fit value − the constraint's centre) / pre-fit uncertainty
    constraint: float | None  # post-fit / pre-fit uncertainty

    def _labels(self, field: str, styler: Styler) -> dict[str, Label]:
        return styler.parameters if field == "name" else super()._labels(field, styler)


class Pull(Fitted, frozen=True, kw_only=True):
    """A parameter in the table of pulls."""

    at_bound: bool
    per_bin: bool

    @property
    def state(self) -> str:
        if self.at_bound:
            return "at bound"
        return "undetermined" if self.uncertainty is None else ""

    @property
    def interest(self) -> tuple[bool, float]:
        """The rank for a picture: free factors and those at a bound, and then by `change`."""
        return self.at_bound or (self.pull is None and not self.per_bin), self.change

    @property
    def change(self) -> float:
        """How much the data told: a pull of 1 counts like an uncertainty that is halved."""
        return abs(self.pull or 0.0) + 2 * abs(1 - (self.constraint or 1.0))


class Pulls(Result, frozen=True, kw_only=True):
    """Each floating parameter against its constraint. Index it with a name."""

    parameters: list[Pull]
    minimizer: str

    def __getitem__(self, name: str) -> Pull:
        return {item.name: item for item in self.parameters}[name]

    def tables(self) -> list[Table]:
        pulled = [
            [item.name, signed(item.pull), fixed(item.constraint), item.state]
            for item in sorted(self.parameters, key=lambda item: -item.change)
            if item.pull is not None
        ]
        free = [
            [item.name, *measured(item.value, item.uncertainty), item.state]
            for item in self.parameters
            if item.pull is None
        ]
        title = "Pulls and constraints, in pre-fit standard deviations, the most changed first"
        tables = [
            Table(title, ["parameter", "pull", "constraint", ""], pulled),
            Table("Free factors", ["parameter", "value", "uncertainty", ""], free),
        ]
        return [table for table in tables if table.rows] or [Table("No parameter floats", [], [])]


class CorrelationMatrix(Result, frozen=True, kw_only=True):
    """The correlations that matter. Index it with two labels."""

    labels: list[str]
    matrix: list[list[float]]
    threshold: float
    size: int
    floating: int  # the size of the matrix before thinning
    minimizer: str

    def __getitem__(self, pair: tuple[str, str]) -> float:
        return self.matrix[self.labels.index(pair[0])][self.labels.index(pair[1])]

    def pairs(self) -> list[tuple[str, str, float]]:
        """Return the pairs whose correlation reaches the threshold, the strongest first."""
        pairs = [
            (self.labels[row], self.labels[column], self.matrix[row][column])
            for row, column in itertools.combinations(range(len(self.labels)), 2)
            if abs(self.matrix[row][column]) >= self.threshold
        ]
        return sorted(pairs, key=lambda pair: -abs(pair[2]))

    def tables(self) -> list[Table]:
        pairs = self.pairs()
        if not pairs:
            return [Table(f"No correlation reaches {self.threshold:g}", [], [])]
        title = (
            f"{f'The {PAIRS} strongest c' if len(pairs) > PAIRS else 'C'}orrelations of at least "
            f"{self.threshold:g}, among {len(self.labels)} of {self.floating} parameters"
        )
        rows = [[first, second, signed(value, 3)] for first, second, value in pairs[:PAIRS]]
        return [Table(title, ["parameter", "with", "correlation"], rows)]

    def csv(self) -> str:
        """Return the matrix itself."""
        rows = [[name, *map(repr, row)] for name, row in zip(self.labels, self.matrix, strict=True)]
        return Table("", ["", *self.labels], rows).csv()


class Component(Record, frozen=True, kw_only=True):
    """An eigenvector of the correlation matrix: the combination Σ weight × θ/σ."""

    width: float  # its standard deviation, the root of the eigenvalue; 1 without correlations
    weights: dict[str, float]  # the largest first

    def leading(self, most: int = 4) -> list[tuple[str, float]]:
        """Return the few parameters that make up most of the combination."""
        pairs = list(self.weights.items())[:most]
        return [pair for pair in pairs if abs(pair[1]) >= abs(pairs[0][1]) / 4]

    def _looks(self, fields: dict[str, Any], styler: Styler) -> dict[str, Any]:
        return {"weights": {styler.parameters.get(x, x): w for x, w in self.weights.items()}}


class Components(Result, frozen=True, kw_only=True):
    """The principal components of the correlation matrix, from each end of its spectrum."""

    most_constrained: list[Component]
    least_constrained: list[Component]
    widths: list[float]  # of all the components, rising
    minimizer: str

    def tables(self) -> list[Table]:
        rows = []
        for end, components in (("most", self.most_constrained), ("least", self.least_constrained)):
            for rank, component in enumerate(components, 1):
                heads = [[f"{end} constrained {rank}", f"{component.width:.3g}"], *[["", ""]] * 3]
                rows += [
                    [*head, name, signed(weight)]
                    for head, (name, weight) in zip(heads, component.leading(), strict=False)
                ]
        title = "Principal components, each parameter in units of its post-fit uncertainty"
        return [Table(title, ["combination", "width", "parameter", "weight"], rows)]
