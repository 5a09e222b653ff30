"""The result of a coverage study."""

from hepfit.results.base import Record, Result
from hepfit.results.tables import Table, estimated, percent


class CoveragePoint(Record, frozen=True, kw_only=True):
    """What the experiments at one true μ show. Each `_error` is a standard deviation."""

    mu: float
    coverage: float
    coverage_error: float
    bias: float  # the mean of μ̂ − μ
    bias_error: float
    spread: float  # the standard deviation of μ̂
    pull_mean: float  # a pull is √(−2 ln λ(μ)), signed like μ̂ − μ
    pull_mean_error: float
    pull_width: float
    pull_width_error: float
    failed: int  # these experiments widen `coverage_error`
    poi: str | None = None  # whose true value `mu` is, where each POI was tested


class Coverage(Result, frozen=True, kw_only=True):
    """The coverage of a method, and the bias and pull of the fitted μ."""

    points: list[CoveragePoint]
    of: str  # "limit" or "interval"
    method: str
    options: dict[str, str]
    cl: float
    toys: int  # experiments at each true μ
    seed: int
    minimizer: str

    @property
    def subject(self) -> str:
        return f"{percent(self.cl)} {self.of} ({', '.join([self.method, *self.options.values()])})"

    def tables(self) -> list[Table]:
        rows = [
            [
                f"{point.poi} = {point.mu:.6g}" if point.poi else f"{point.mu:.6g}",
                " ".join(estimated(point.coverage, point.coverage_error)),
                " ".join(estimated(point.bias, point.bias_error)),
                " ".join(estimated(point.pull_mean, point.pull_mean_error)),
                " ".join(estimated(point.pull_width, point.pull_width_error)),
            ]
            for point in self.points
        ]
        true = "truth" if self.points[0].poi else f"true {self.poi}"
        header = [true, "coverage", "bias", "pull mean", "pull width"]
        title = f"Coverage of the {self.subject}, from {self.toys:,} toys each, seed {self.seed}"
        if any(point.failed for point in self.points):
            header.append("failed")
            rows = [[*row, str(point.failed)] for row, point in zip(rows, self.points, strict=True)]
        return [Table(title, header, rows)]
