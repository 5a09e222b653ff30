"""Results of hypothesis tests, and the limits that invert them."""

from msgspec import field

from hepfit.results.base import Record, Result
from hepfit.results.labels import joined
from hepfit.results.tables import Table, number, percent, power_of_ten, probability

BANDS = (-2, -1, 0, 1, 2)
MEDIAN = BANDS.index(0)
BAND_NAMES = ("expected −2σ", "expected −1σ", "expected", "expected +1σ", "expected +2σ")


class Test(Result, frozen=True, kw_only=True):
    """A result with expected values, and the settings that define them."""

    method: str
    asimov: str  # "postfit" or "prefit"
    inject: float  # the signal strength behind the expected values
    minimizer: str

    def describe(self, method: str) -> str:
        """Name the method with its settings."""
        injected = f", signal of {self.inject:g} injected" if self.inject else ""
        blind = ", blind" if self.origin.blind else ""
        data = "" if self.method == "toys" else " Asimov data"
        if self.origin.control_fit and self.asimov == "postfit":
            return f"{method}, expected from the control regions{injected}{blind}"
        return f"{method}, {self.asimov.replace('fit', '-fit')}{data}{injected}{blind}"


class Curve(Record, frozen=True, kw_only=True):
    """The p-value that a limit inverts, against the POI: what the Brazil plot draws."""

    mu: list[float]
    observed: list[float] | None
    expected: list[list[float]]  # five curves, from −2σ to +2σ


class Limit(Test, frozen=True, kw_only=True):
    """Upper limits on the POI. `expected` runs from −2σ to +2σ."""

    observed: float | None  # None if blind; it and a band are None too where no μ is excluded
    expected: list[float | None]
    cl: float
    curve: Curve
    # Monte Carlo standard deviations, for the methods that have them.
    observed_error: float | None = None
    expected_error: list[float | None] = field(default_factory=list)

    @property
    def method_name(self) -> str:
        """The method, for a table or a legend."""
        return {"asymptotic": "asymptotic CLs", "wilks": "Wilks"}.get(self.method, self.method)

    def tables(self) -> list[Table]:
        method = self.describe(self.method_name)
        limits = list(zip(BAND_NAMES, self.expected, strict=True))
        if not self.origin.blind:
            limits.insert(0, ("observed", self.observed))
        rows = [[name, "none" if limit is None else number(limit)] for name, limit in limits]
        return [Table(self.title(method), [], rows)]

    def title(self, method: str) -> str:
        return joined(f"{percent(self.cl)} upper limit on ", self.poi, f" ({method})")


class CLs(Test, frozen=True, kw_only=True):
    """The test of one signal strength. `CLs_exp` runs from −2σ to +2σ."""

    CLs_obs: float | None  # None if blind
    CLs_exp: list[float]
    CLsb: float | None
    CLb: float | None
    mu: float

    def tables(self) -> list[Table]:
        observed = [("observed", self.CLs_obs), ("  CLs+b", self.CLsb), ("  CLb", self.CLb)]
        pairs = [*observed, *zip(BAND_NAMES, self.CLs_exp, strict=True)]
        rows = [[name, probability(value)] for name, value in pairs if value is not None]
        return [Table(f"CLs at {self.poi} = {self.mu:g} ({self.describe(self.method)})", [], rows)]


class Significance(Test, frozen=True, kw_only=True):
    """The discovery significance, in standard deviations."""

    observed: float | None  # None if blind
    expected: float | None  # None if infinite
    p_value: float | None
    log10_p_value: float | None  # holds where `p_value` underflows

    def tables(self) -> list[Table]:
        rows = [["expected", "∞" if self.expected is None else f"{self.expected:.3f}σ"]]
        if (log := self.log10_p_value) is not None:
            p_value = power_of_ten(log)
            rows = [["observed", f"{self.observed:.3f}σ"], ["  p-value", p_value], *rows]
        return [Table(self.title(self.method), [], rows)]

    def title(self, method: str) -> str:
        return joined("Significance of ", self.poi, f" > 0 ({self.describe(method)})")
