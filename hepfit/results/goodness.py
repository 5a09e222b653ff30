"""The goodness of fit."""

from hepfit.results.base import Record, Result
from hepfit.results.tables import Table, degrees_of_freedom, fixed, probability


class Statistic(Record, frozen=True, kw_only=True):
    """A test statistic of the data, with its p-values."""

    value: float
    p_value: float | None  # from toys
    p_chi2: float | None = None  # from χ², which only the totals have


class ChannelGoodness(Record, frozen=True, kw_only=True):
    """A channel's share of the statistics. Kolmogorov-Smirnov needs two bins, and events."""

    name: str
    bins: int
    saturated: Statistic
    pearson: Statistic
    kolmogorov: Statistic | None


class Goodness(Result, frozen=True, kw_only=True):
    """How well the best fit describes the data. Index it with a channel's name."""

    saturated: Statistic
    pearson: Statistic
    dof: int
    chi2_holds: bool
    channels: list[ChannelGoodness]
    saturated_toys: list[float]  # the total of each toy
    toys: int
    failed: int
    seed: int
    minimizer: str

    def __getitem__(self, name: str) -> ChannelGoodness:
        return {item.name: item for item in self.channels}[name]

    @property
    def p_value(self) -> float | None:
        """The saturated statistic's p-value: from toys, or without any from χ² if that holds.

        It is None where the fit can match any data, and so has passed no test.
        """
        if self.dof < 1 and self.saturated.value < 0.01:
            return None
        return self.saturated.p_value or (self.saturated.p_chi2 if self.chi2_holds else None)

    def tables(self) -> list[Table]:
        totals = []
        for name, item in (("saturated", self.saturated), ("Pearson χ²", self.pearson)):
            chi2 = probability(item.p_chi2)
            rough = item.p_chi2 is not None and not self.chi2_holds
            totals.append([name, fixed(item.value), _p(item), f"({chi2})" if rough else chi2])
        channels = [
            [
                item.name,
                str(item.bins),
                *(fixed(item.saturated.value), _p(item.saturated)),
                *(fixed(item.pearson.value), _p(item.pearson)),
                *(
                    fixed(item.kolmogorov.value if item.kolmogorov else None, 3),
                    _p(item.kolmogorov),
                ),
            ]
            for item in self.channels
        ]
        title = f"Goodness of fit, {degrees_of_freedom(self.dof)}, {self.toys - self.failed} toys"
        header = ["channel", "bins", "saturated", "p", "Pearson χ²", "p", "KS", "p"]
        return [
            Table(title, ["statistic", "value", "p from toys", "p from χ²"], totals),
            Table("By channel, with p-values from toys", header, channels),
        ]


def _p(statistic: Statistic | None) -> str:
    return "–" if statistic is None or statistic.p_value is None else f"{statistic.p_value:#.3g}"
