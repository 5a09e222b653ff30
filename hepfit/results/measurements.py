"""The measurement of several parameters of interest."""

from itertools import pairwise
from typing import Any, Self

from msgspec import field
from msgspec.structs import replace

from hepfit.errors import unknown
from hepfit.results.base import Record, Result
from hepfit.results.labels import Label
from hepfit.results.styling import Styler, label_or
from hepfit.results.tables import Table, decimals_for, fixed, number, percent, probability, signed

# None stands for an entry that the data do not determine.
Matrix = list[list[float | None]]
# The pieces of an interval. None stands for an end that does not exist.
Ends = list[tuple[float | None, float | None]]

# A table of more correlations than this on a side is too wide to read; the JSON has them all.
MOST_CORRELATIONS = 12
# A direction is written with the POIs that have at least this weight in it.
LEAST_WEIGHT = 0.1


class Expectation(Record, frozen=True, kw_only=True):
    """A quantity's predicted value, and its uncertainties if the data were that prediction."""

    value: float
    uncertainty: float | None
    statistical: float | None
    systematic: float | None


class Alone(Record, frozen=True, kw_only=True):
    """A POI's best fit and interval while the others keep their predicted values."""

    value: float
    ranges: Ends


class Quantity(Record, frozen=True, kw_only=True):
    """A POI, or a formula of parameters. What the data do not determine is None."""

    name: str
    formula: str | None = None
    value: float
    uncertainty: float | None  # from the covariance
    lower: float | None  # the outermost ends of the profile likelihood interval
    upper: float | None
    ranges: Ends  # several if the interval has gaps
    total: float | None  # `uncertainty`, or the mean side of the 1σ interval if that differs
    statistical: float | None  # with `systematic`, it adds in quadrature to `total`
    systematic: float | None
    groups: dict[str, float | None]  # what goes if each group of nuisance parameters is held
    expected: Expectation | None  # None if the prediction has no fit
    alone: Alone | None = None

    @property
    def determined_value(self) -> float | None:
        """The value, or None along a flat direction, where it is wherever the fit stopped."""
        return self.value if self.ranges or self.total is not None else None

    def times(self, factor: float) -> Self:
        """Return the quantity multiplied by a positive constant."""

        def scaled(record: Record, *names: str) -> dict[str, float | None]:
            return {name: _times(getattr(record, name), factor) for name in names}

        def stretched(ranges: Ends) -> Ends:
            return [(_times(low, factor), _times(high, factor)) for low, high in ranges]

        shared = "value", "uncertainty", "statistical", "systematic"
        expected, alone = self.expected, self.alone
        return replace(
            self,
            **scaled(self, *shared, "lower", "upper", "total"),
            ranges=stretched(self.ranges),
            groups={name: _times(part, factor) for name, part in self.groups.items()},
            expected=expected and replace(expected, **scaled(expected, *shared)),
            alone=alone and Alone(value=alone.value * factor, ranges=stretched(alone.ranges)),
        )

    def _labels(self, field: str, styler: Styler) -> dict[str, Label]:
        return styler.parameters if field == "name" else super()._labels(field, styler)


class UnfoldedSpectrum(Record, frozen=True, kw_only=True):
    """A true spectrum per unit of its axis: each bin's strength times its prediction."""

    name: str
    label: str | None  # of the axis
    title: str | None  # of what is measured
    edges: list[float]
    prediction: list[float]
    bins: list[Quantity]
    covariance: Matrix
    statistical_covariance: Matrix
    response: dict[str, list[list[float]]]  # each channel's events, as (reconstructed, true)

    def _looks(self, fields: dict[str, Any], styler: Styler) -> dict[str, Any]:
        label, title = styler.layout.axes.get(self.name), styler.layout.parameters.get(self.name)
        return {"label": label_or(label, self.label), "title": label_or(title, self.title)}


class Direction(Record, frozen=True, kw_only=True):
    """A combination of the POIs that is uncorrelated with the others, near the prediction."""

    weights: list[float]  # a unit vector, in the order of `parameters`
    uncertainty: float | None  # None if to first order the data say nothing about it


class Regularised(Record, frozen=True, kw_only=True):
    """The fit with the regularisation's τ times a `factor`. Its lists follow `parameters`."""

    factor: float
    values: list[float]
    spreads: list[float | None]  # the standard deviations over repeated experiments
    biases: list[float]  # if `values` were the truth
    global_correlation: float | None  # the mean over the regularised POIs
    relative_bias: float | None  # the root mean square of their bias over their spread


class Measurement(Result, frozen=True, kw_only=True):
    """The POIs with their intervals and covariances. Index it by name: `result["r_ggH"]`."""

    parameters: list[Quantity]
    derived: list[Quantity]
    cl: float  # of the intervals
    covariance: Matrix  # in the order of `parameters`, as are the next four
    correlations: Matrix
    statistical_covariance: Matrix
    systematic_covariance: Matrix
    group_covariances: dict[str, Matrix]
    derived_covariance: Matrix  # in the order of `derived`
    derived_statistical_covariance: Matrix
    derived_systematic_covariance: Matrix
    statistic: float | None  # −2 ln λ of the prediction
    dof: int
    p_value: float | None
    minimizer: str
    spectra: list[UnfoldedSpectrum] = field(default_factory=list)
    directions: list[Direction] = field(default_factory=list)  # the best constrained first
    regularisation: list[Regularised] = field(default_factory=list)

    def __getitem__(self, name: str) -> Quantity:
        quantities = {item.name: item for item in (*self.parameters, *self.derived)}
        if name not in quantities:
            raise unknown("quantity", name, quantities)
        return quantities[name]

    def tables(self) -> list[Table]:
        quantities = [*self.parameters, *self.derived]
        header = ["", "value", "below", "above", "total", "statistical", "systematic", "predicted"]
        title = f"Measurement, with {percent(self.cl)} profile likelihood intervals"
        tables = [Table(title, header, [_row(item) for item in quantities])]
        for spectrum in self.spectra:
            names = [f"{low:g} to {high:g}" for low, high in pairwise(spectrum.edges)]
            rows = [[name, *_row(own)[1:]] for name, own in zip(names, spectrum.bins, strict=True)]
            title = spectrum.title or f"The spectrum {spectrum.name}, per unit of its axis"
            tables.append(Table(title, [spectrum.label or "", *header[1:]], rows))
        if any(item.alone for item in self.parameters):
            tables += self._couplings()
        if len(groups := list(self.group_covariances)) > 1:
            rows = [
                [item.name, *(fixed(item.groups[name], _decimals(item)) for name in groups)]
                for item in quantities
            ]
            tables.append(
                Table("Uncertainty from each group of nuisance parameters", ["", *groups], rows)
            )
        if pieces := [row for item in quantities if not item.alone for row in _pieces(item)]:
            tables.append(Table("Separate allowed ranges", ["", "from", "to"], pieces))
        if 1 < len(names := [item.name for item in self.parameters]) <= MOST_CORRELATIONS:
            pairs = zip(names, self.correlations, strict=True)
            rows = [[name, *map(signed, row)] for name, row in pairs]
            tables.append(Table("Correlations", ["", *names], rows))
        if self.p_value is not None:
            rows = [
                ["−2 ln λ", fixed(self.statistic)],
                ["degrees of freedom", str(self.dof)],
                ["p-value", probability(self.p_value)],
            ]
            tables.append(Table("Agreement with the prediction", [], rows))
        if self.regularisation:
            rows = [
                [f"{item.factor:g}", fixed(item.global_correlation, 3), fixed(item.relative_bias)]
                for item in self.regularisation
            ]
            header = ["factor on τ", "mean global correlation", "bias / spread"]
            tables.append(Table("Strength of the regularisation", header, rows))
        return tables

    def _couplings(self) -> list[Table]:
        rows = [
            [item.name, *written(item), *(written(item.alone) if item.alone else ("–", "–"))]
            for item in self.parameters
        ]
        header = ["", "all profiled", "allowed", "one at a time", "allowed"]
        combinations = [[number(own.uncertainty), self.spelt(own)] for own in self.directions]
        return [
            Table(f"Allowed at {percent(self.cl)} CL", header, rows),
            Table("Directions, near the prediction", ["uncertainty", "combination"], combinations),
        ]

    def spelt(self, direction: Direction) -> str:
        """Write a direction's leading weights as a sum."""
        pairs = zip(direction.weights, self.parameters, strict=True)
        least = min(LEAST_WEIGHT, max(direction.weights))
        ordered = sorted(pairs, key=lambda pair: -abs(pair[0]))
        return " ".join(f"{x:+.2f} {item.name}" for x, item in ordered if abs(x) >= least)


def written(item: Quantity | Alone) -> tuple[str, str]:
    """Return a best fit and every allowed range, as text."""
    widths = [high - low for low, high in item.ranges if low is not None and high is not None]
    decimals = decimals_for(min(filter(None, widths), default=abs(item.value) or 1.0))
    pieces = (f"[{fixed(low, decimals)}, {fixed(high, decimals)}]" for low, high in item.ranges)
    return fixed(item.value, decimals), " ".join(pieces) or "–"


def _times(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def _decimals(item: Quantity) -> int:
    """Show three digits of the interval, or else of the parabola's uncertainty."""
    sides = [abs(end - item.value) for end in (item.lower, item.upper) if end is not None]
    return decimals_for(max(sides, default=item.uncertainty or 0.0))


def _row(item: Quantity) -> list[str]:
    decimals = _decimals(item)
    sides = [None if end is None else end - item.value for end in (item.lower, item.upper)]
    predicted = "–"
    if expected := item.expected:
        predicted = f"{fixed(expected.value, decimals)} ± {fixed(expected.uncertainty, decimals)}"
    return [
        item.name,
        fixed(item.determined_value, decimals),
        *(signed(side, decimals) for side in sides),
        *(fixed(part, decimals) for part in (item.total, item.statistical, item.systematic)),
        predicted,
    ]


def _pieces(item: Quantity) -> list[list[str]]:
    if len(item.ranges) < 2:
        return []
    return [[item.name, *(fixed(end, _decimals(item)) for end in pair)] for pair in item.ranges]
