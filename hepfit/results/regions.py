"""The background-only fit, region by region."""

from hepfit.results.base import Record
from hepfit.results.labels import joined
from hepfit.results.sheets import Column, Sheet
from hepfit.results.tables import Table
from hepfit.results.yields import Yields, events_text


class RegionYield(Record, frozen=True, kw_only=True):
    """The sum over a channel, or over those neighbouring bins of it that share a role."""

    name: str
    channel: str
    bins: tuple[int, int]  # the first, and the one after the last
    role: str  # "control", "validation" or "signal"
    fitted: bool
    data: float | None  # None if masked or blinded
    samples: dict[str, float]
    signal: float  # before the fit, as a channel's
    prediction: float
    uncertainty: float | None
    significance: float | None  # of the data's excess over the prediction, in σ


class BackgroundFit(Yields, frozen=True, kw_only=True):
    """The yields after a fit of the background to the control regions, with their `regions`."""

    regions: list[RegionYield]

    def describe(self, stage: str) -> str:
        if stage == "prefit":
            return "Pre-fit"
        is_asimov = self.origin.blind and not self.origin.control_fit
        return "Background-only fit" + (" to Asimov data" if is_asimov else "")

    def title(self, region: RegionYield) -> str:
        """Name a region by its channel and, unless it is all of that, by its bins."""
        channel = self[region.channel]
        if region.name == channel.name:
            return channel.title
        if heading := channel.heading(range(*region.bins)):
            return joined(channel.title, ", ", heading)
        return joined(channel.title, region.name.removeprefix(channel.name))

    def tables(self) -> list[Table]:
        rows = [
            [
                self.title(item),
                item.role,
                "yes" if item.fitted else "no",
                events_text(item.prediction, item.uncertainty),
                "hidden" if item.data is None else f"{item.data:.10g}",
                "–" if item.significance is None else f"{item.significance:+z.2f}",
            ]
            for item in self.regions
        ]
        header = ["region", "role", "fitted", "prediction", "data", "significance"]
        return [Table(self.describe("postfit"), header, rows), *super().tables()]

    def sheet(self) -> Sheet:
        """Return the numbers of the summary plot."""
        regions = self.regions
        keys = [
            Column("region", [self.title(item) for item in regions]),
            Column("role", [item.role for item in regions]),
        ]
        errors = [item.uncertainty for item in regions]
        columns = [
            Column("data", [item.data for item in regions]),
            Column("prediction", [item.prediction for item in regions], "", errors),
            *(
                Column(sample.label, [item.samples.get(sample.name) for item in regions])
                for sample in self.samples
                if any(item.samples.get(sample.name) for item in regions)
            ),
            Column("significance", [item.significance for item in regions]),
        ]
        return Sheet("regions", f"{self.describe('postfit')}: events by region", keys, columns)
