"""What the tests of background against one signal can do."""

from collections.abc import Callable

from hepfit.results.base import Record, Result
from hepfit.results.posteriors import with_error
from hepfit.results.tables import Table, number


class Cut(Record, frozen=True, kw_only=True):
    """The test that chooses signal if ln L(signal)/L(background) is at least `threshold`."""

    threshold: float | None  # None if no finite ratio suffices
    size: float  # the probability that it does under background
    power: float  # and under signal
    missed: float  # 1 − power, which keeps its precision
    size_error: float
    power_error: float


class Stakes(Record, frozen=True, kw_only=True):
    """The loss of each error, and the prior probability of the signal."""

    false_discovery: float
    missed_signal: float
    signal_probability: float | None


class Decision(Record, frozen=True, kw_only=True):
    """A cut, and the loss that it makes least."""

    cut: Cut
    loss: float


class Performance(Record, frozen=True, kw_only=True):
    """One statistic: its test of the wanted size, its ROC curve, and its best decisions."""

    cut: Cut
    best_gain: float  # the largest power − size of any cut
    exact: bool  # from Poisson sums, not toys
    sizes: list[float]
    powers: list[float]
    minimax: Decision | None
    least_expected_loss: Decision | None


class Reach(Record, frozen=True, kw_only=True):
    """What a median significance needs; None if the systematic uncertainties forbid it."""

    sigmas: int
    mu: float | None  # at this luminosity
    luminosity: float | None  # as a multiple of this one, for the tested signal


class Power(Result, frozen=True, kw_only=True):
    """The Neyman-Pearson test, which knows the nuisance parameters, and the profiled one."""

    mu: float
    size: float  # as asked for
    neyman_pearson: Performance
    profiled: Performance
    divergence: float | None  # D(signal ‖ background); None if infinite
    reverse_divergence: float | None
    pinsker_bound: float  # on power − size
    significance: float | None  # the median, from Asimov data
    reach: list[Reach]
    stakes: Stakes | None
    asimov: str
    toys: int  # for each hypothesis; 0 if none were needed
    failed_toys: int
    seed: int
    minimizer: str

    def tables(self) -> list[Table]:
        source = f"{self.toys:,} toys each" if self.toys else "exact sums"
        title = f"Background against {self.poi} = {self.mu:g}, size at most {self.size:g}"
        tests = self.neyman_pearson, self.profiled
        settings = f"{self.asimov.replace('fit', '-fit')}, {source}"
        gain = ["largest power − size", *(number(test.best_gain) for test in tests)]
        tables = [_cuts(f"{title} ({settings})", [test.cut for test in tests], gain)]
        bounds = [
            ["Kullback-Leibler D(signal ‖ background)", _or(self.divergence, "∞")],
            ["Kullback-Leibler D(background ‖ signal)", _or(self.reverse_divergence, "∞")],
            ["Pinsker's bound on power − size", number(self.pinsker_bound)],
        ]
        tables.append(Table("What any test can do", [], bounds))
        if self.reach:
            rows = [
                [f"{item.sigmas}σ", *(_or(x, "out of reach") for x in (item.mu, item.luminosity))]
                for item in self.reach
            ]
            title = f"The asymptotic median is {self.significance:.3f}σ. A discovery needs"
            tables.append(Table(title, ["", self.poi, "or luminosity ×"], rows))
        tables += self._decisions("Minimax cut", "worst expected loss", lambda test: test.minimax)
        return tables + self._decisions(
            "Cut of least expected loss", "expected loss", lambda test: test.least_expected_loss
        )

    def _decisions(
        self, title: str, loss: str, pick: Callable[[Performance], Decision | None]
    ) -> list[Table]:
        found = [item for test in (self.neyman_pearson, self.profiled) if (item := pick(test))]
        last = [loss, *(number(item.loss) for item in found)]
        return [_cuts(title, [item.cut for item in found], last)] if found else []


def _or(value: float | None, otherwise: str) -> str:
    return otherwise if value is None else number(value)


def _cuts(title: str, cuts: list[Cut], last: list[str]) -> Table:
    rows = [
        [
            "signal if ln ratio ≥",
            *(_or(cut.threshold, "∞" if cut.power else "never") for cut in cuts),
        ],
        ["size", *(with_error(cut.size, cut.size_error) for cut in cuts)],
        ["power", *(with_error(cut.power, cut.power_error) for cut in cuts)],
        last,
    ]
    return Table(title, ["", "Neyman-Pearson", "profiled"], rows)
