"""The measurement of several parameters of interest."""

from hepfit.errors import unknown
from hepfit.results.base import Record, Result
from hepfit.results.tables import Table, decimals_for, fixed, percent, probability, signed

# None stands for an entry that the data do not determine.
Matrix = list[list[float | None]]

# A table of more correlations than this on a side is too wide to read; the JSON has them all.
MOST_CORRELATIONS = 12


class Expectation(Record, frozen=True, kw_only=True):
    """A quantity's predicted value, and its uncertainties if the data were that prediction."""

    value: float
    uncertainty: float | None
    statistical: float | None
    systematic: float | None


class Quantity(Record, frozen=True, kw_only=True):
    """A POI, or a formula of parameters. What the data do not determine is None."""

    name: str
    formula: str | None = None
    value: float
    uncertainty: float | None  # from the covariance
    lower: float | None  # the outermost ends of the profile likelihood interval
    upper: float | None
    ranges: list[tuple[float | None, float | None]]  # several if the interval has gaps
    statistical: float | None  # with `systematic`, it adds in quadrature to `uncertainty`
    systematic: float | None
    groups: dict[str, float | None]  # what goes if each group of nuisance parameters is held
    expected: Expectation | None  # None if the prediction has no fit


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

    def __getitem__(self, name: str) -> Quantity:
        quantities = {item.name: item for item in (*self.parameters, *self.derived)}
        if name not in quantities:
            raise unknown("quantity", name, quantities)
        return quantities[name]

    def tables(self) -> list[Table]:
        quantities = [*self.parameters, *self.derived]
        header = ["", "value", "below", "above", "statistical", "systematic", "predicted"]
        title = f"Measurement, with {percent(self.cl)} profile likelihood intervals"
        tables = [Table(title, header, [_row(item) for item in quantities])]
        if len(groups := list(self.group_covariances)) > 1:
            rows = [
                [item.name, *(fixed(item.groups[name], _decimals(item)) for name in groups)]
                for item in quantities
            ]
            tables.append(
                Table("Uncertainty from each group of nuisance parameters", ["", *groups], rows)
            )
        if pieces := [row for item in quantities for row in _pieces(item)]:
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
        return tables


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
        fixed(item.value, decimals),
        *(signed(side, decimals) for side in sides),
        *(fixed(part, decimals) for part in (item.statistical, item.systematic)),
        predicted,
    ]


def _pieces(item: Quantity) -> list[list[str]]:
    if len(item.ranges) < 2:
        return []
    return [[item.name, *(fixed(end, _decimals(item)) for end in pair)] for pair in item.ranges]
