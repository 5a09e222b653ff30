"""Results that describe the likelihood around its maximum."""

from collections.abc import Sequence
from itertools import chain

from hepfit.errors import check_choice, listed
from hepfit.results.base import Record, Result
from hepfit.results.labels import joined
from hepfit.results.tables import Table, measured, number


class Correlations(Record, frozen=True, kw_only=True):
    """The correlation matrix. Index it with two labels: `correlations["mu", "lumi"]`."""

    labels: list[str]
    matrix: list[list[float]]

    def __getitem__(self, pair: tuple[str, str]) -> float:
        for label in pair:
            check_choice("correlation with", label, self.labels)
        return self.matrix[self.labels.index(pair[0])][self.labels.index(pair[1])]


class Fit(Result, frozen=True, kw_only=True):
    """The maximum-likelihood fit."""

    mle_parameters: dict[str, list[float]]
    uncertainties: dict[str, list[float | None]]  # 0 if fixed, None if undetermined
    twice_nll: float
    labels: list[str]  # of the entries of `mle_parameters`, flattened
    fixed: list[str]
    at_bound: list[str]
    correlations: Correlations
    minos: dict[str, tuple[float, float]]  # the signed errors below and above, by label
    minimizer: str
    # The same for the POI's profile interval, wherever that is not the Hessian's parabola.
    profile_errors: tuple[float, float] | None = None

    @property
    def values(self) -> dict[str, float]:
        """The fitted value of each parameter, by its label: "mu", or "staterror_SR[2]"."""
        return dict(zip(self.labels, chain(*self.mle_parameters.values()), strict=True))

    @property
    def errors(self) -> dict[str, float | None]:
        """The uncertainty of each parameter, by its label."""
        return dict(zip(self.labels, chain(*self.uncertainties.values()), strict=True))

    def covariance(self, first: str, second: str) -> float:
        """Return the covariance of two parameters, given by their labels.

        A parameter that is fixed or on a bound varies with no other. One that is undetermined has
        no covariance, and is refused.
        """
        errors = self.errors
        for label in (first, second):
            check_choice("parameter", label, errors)
        if {first, second} & {*self.fixed, *self.at_bound}:
            correlation = float(first == second)
        else:
            correlation = self.correlations[first, second]
        return correlation * (errors[first] or 0.0) * (errors[second] or 0.0)

    def tables(self) -> list[Table]:
        values, errors = self.values.values(), self.errors.values()
        states = dict.fromkeys(self.fixed, "fixed") | dict.fromkeys(self.at_bound, "at bound")
        rows = []
        for label, value, error in zip(self.labels, values, errors, strict=True):
            row = [label, *measured(value, error)]
            if self.minos:
                pair = self.minos.get(label)
                row.append("{:+.3g} {:+.3g}".format(*pair) if pair else "")
            rows.append([*row, states.get(label, "undetermined" if error is None else "")])
        header = ["parameter", "value", "uncertainty", *(["MINOS"] if self.minos else []), ""]
        return [
            Table(f"Best fit, −2 ln L = {self.twice_nll:.3f}", header, rows),
            *self._profile(),
            *self._strongest(),
        ]

    def _profile(self) -> list[Table]:
        if self.profile_errors is None or self.poi not in self.labels:
            return []
        value = measured(self.values[self.poi], self.errors[self.poi])[0]
        row = [self.poi, value, "{:+.3g} {:+.3g}".format(*self.profile_errors)]
        return [Table("Profile likelihood interval, which is not the parabola's", [], [row])]

    def _strongest(self) -> list[Table]:
        labels = self.correlations.labels
        if self.poi not in labels:
            return []
        pairs = zip(labels, self.correlations.matrix[labels.index(self.poi)], strict=True)
        rows = [
            [label, f"{value:+.2f}"]
            for label, value in sorted(pairs, key=lambda pair: -abs(pair[1]))[:6]
            if label != self.poi and abs(value) >= 0.05
        ]
        return [Table(f"Strongest correlations with {self.poi}", [], rows)] if rows else []


def holding(patterns: Sequence[str], statistical: bool) -> str:
    """Return the end of a scan's title, which says what kept its best fit."""
    held = ["the constrained parameters", *patterns] if statistical else patterns
    return f", with {listed(held)} held" if held else ""


class Scan(Result, frozen=True, kw_only=True):
    """The profile likelihood: −2 ln λ at each value of the POI."""

    values: list[float]
    twice_delta_nll: list[float]
    best_fit: float
    minimizer: str
    hold: tuple[str, ...] = ()  # the patterns of the parameters that kept their best fit
    statistical: bool = False  # whether all the constrained ones did

    def tables(self) -> list[Table]:
        pairs = zip(self.values, self.twice_delta_nll, strict=True)
        rows = [[f"{value:.6g}", f"{delta:.4f}"] for value, delta in pairs]
        rest = f" = {number(self.best_fit)}{holding(self.hold, self.statistical)}"
        title = joined("Profile likelihood, best fit ", self.poi, rest)
        return [Table(title, [self.poi, "−2 ln λ"], rows)]
