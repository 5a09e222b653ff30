"""Pre-fit and post-fit yields."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from msgspec import field

from hepfit.results.base import Record, Result
from hepfit.results.labels import Label, joined, legible
from hepfit.results.layout import ChannelLayout, SampleLayout
from hepfit.results.styling import Styler, label_or
from hepfit.results.tables import Table, number

# A table has at most this many columns of yields; more go on in the next.
COLUMNS = 5
# A yield that needs more decimals than this gets a power of ten.
MOST_DECIMALS = 6


class Yield(Record, frozen=True, kw_only=True):
    """Events in each bin, and in all. An uncertainty is None if the fit leaves the yield open."""

    values: list[float]
    uncertainties: list[float | None]
    sum: float
    sum_uncertainty: float | None


class Prediction(Record, frozen=True, kw_only=True):
    samples: dict[str, Yield]
    background: Yield
    total: Yield


class ChannelYields(Record, frozen=True, kw_only=True):
    name: str
    label: str
    axis: str | None
    edges: list[float] | None
    data: list[float | None]  # None if masked or blind
    masked: list[bool]  # not fitted: masked, or in a validation region
    signal: list[float]  # before the fit, with the POI at 1 if it is a strength
    prefit: Prediction
    postfit: Prediction | None
    roles: list[str] = field(default_factory=list)  # of each bin
    bin_labels: list[str] | None = None

    @property
    def events(self) -> float | None:
        """The sum of the data, unless any bin is hidden."""
        return None if None in self.data else sum(count or 0.0 for count in self.data)

    @property
    def title(self) -> str:
        return legible(self.label, self.name)

    def heading(self, bins: range) -> str | None:
        """Name neighbouring bins by their labels or their edges, if they have any."""
        if self.bin_labels:
            first, last = (legible(self.bin_labels[i], f"bin {i}") for i in (bins[0], bins[-1]))
            return joined(first, " to ", last) if len(bins) > 1 else first
        if self.edges:
            return f"{self.edges[bins.start]:g} to {self.edges[bins.stop]:g}"
        return None

    def _looks(self, fields: dict[str, Any], styler: Styler) -> dict[str, Any]:
        own = styler.layout.channels.get(self.name, ChannelLayout())
        own.check(self.name, len(self.data))
        return {
            "label": label_or(own.label, self.label),
            "axis": label_or(own.axis, self.axis),
            "edges": own.edges or self.edges,
            "bin_labels": [Label.of(text) for text in own.bins] if own.bins else self.bin_labels,
        }


class SampleStyle(Record, frozen=True, kw_only=True):
    name: str
    label: str
    colour: str | None
    signal: bool

    def _looks(self, fields: dict[str, Any], styler: Styler) -> dict[str, Any]:
        sample = styler.layout.samples.get(self.name, SampleLayout())
        colour = sample.color or sample.colour or self.colour
        return {"label": label_or(sample.label, self.label), "colour": colour}


class _Column(NamedTuple):
    heading: str
    prediction: Prediction
    bin: int | None  # None for the sum
    data: float | None
    signal: float

    @classmethod
    def of(cls, heading: str, channel: ChannelYields, stage: str, index: int | None) -> Self:
        prediction = getattr(channel, stage)
        if index is None:
            return cls(heading, prediction, None, channel.events, sum(channel.signal))
        return cls(heading, prediction, index, channel.data[index], channel.signal[index])

    def pick(self, item: Yield) -> tuple[float, float | None]:
        if self.bin is None:
            return item.sum, item.sum_uncertainty
        return item.values[self.bin], item.uncertainties[self.bin]

    def cell(self, item: Yield | None) -> str:
        return "–" if item is None else events_text(*self.pick(item))


class Yields(Result, frozen=True, kw_only=True):
    """The yields of each channel. Index it with a channel's name."""

    channels: list[ChannelYields]
    samples: list[SampleStyle]
    best_fit: float | None  # the POI of the post-fit yields
    poi_fixed: bool
    poi_is_strength: bool = True  # a plain factor, unlike a mass
    propagation: str  # "differences" over ±1σ, or "conditioned" if they gave the covariance too
    by_bin: bool
    experiment: str | None
    label: str | None
    groups: dict[str, list[str]]
    minimizer: str

    def __getitem__(self, name: str) -> ChannelYields:
        return {item.name: item for item in self.channels}[name]

    @property
    def stages(self) -> list[str]:
        return ["prefit", "postfit"] if self.channels[0].postfit else ["prefit"]

    @property
    def signal_is_prefit(self) -> bool:
        """Whether the channels' `signal` is that of the pre-fit yields: not so with μ held at 0."""
        return all(
            math.isclose(background + signal, total, rel_tol=1e-9, abs_tol=1e-9)
            for item in self.channels
            for background, signal, total in zip(
                item.prefit.background.values, item.signal, item.prefit.total.values, strict=True
            )
        )

    def describe(self, stage: str) -> str:
        """Name a stage with what it assumes."""
        if stage == "prefit":
            return "Pre-fit"
        source = ""
        if self.origin.blind:
            source = " (blind)" if self.origin.control_fit else " to Asimov data"
        held = [", ", self.poi, f" held at {self.best_fit:g}"] if self.poi_fixed else []
        return joined(f"Post-fit{source}", *held)

    def tables(self) -> list[Table]:
        if self.by_bin:
            return [table for item in self.channels for table in self.channel_tables(item)]
        tables: list[Table] = []
        for stage in self.stages:
            columns = [_Column.of(item.title, item, stage, None) for item in self.channels]
            tables += self._tables(joined(self.describe(stage), ": yields by channel"), columns)
        return tables

    def channel_tables(self, channel: ChannelYields) -> list[Table]:
        """Return the tables of one channel, bin by bin."""
        tables: list[Table] = []
        for stage in self.stages:
            columns = [
                _Column.of(channel.heading(range(i, i + 1)) or f"bin {i}", channel, stage, i)
                for i in range(len(channel.data))
            ]
            title = joined(self.describe(stage), ": yields of ", channel.title)
            tables += self._tables(title, columns)
        return tables

    def _tables(self, title: str, columns: list[_Column]) -> Iterator[Table]:
        signal_apart = not self.signal_is_prefit
        for first in range(0, len(columns), COLUMNS):
            own = columns[first : first + COLUMNS]
            rows: dict[bool, list[list[str]]] = {False: [], True: []}
            for sample in self.samples:
                items = [column.prediction.samples.get(sample.name) for column in own]
                if any(items):
                    label = legible(sample.label, sample.name)
                    rows[sample.signal].append([label, *map(_Column.cell, own, items)])
            background = ["Background", *(item.cell(item.prediction.background) for item in own)]
            total = ["Total", *(item.cell(item.prediction.total) for item in own)]
            data = ["Data", *("hidden" if c.data is None else f"{c.data:.10g}" for c in own)]
            signals = [background, *rows[True]] if rows[True] else []
            body = [*rows[False], *signals, total, data]
            if signal_apart:
                body.append(
                    [
                        joined("Signal if ", self.poi, " = 1"),
                        *(events_text(c.signal, 0.0) for c in own),
                    ]
                )
            header = ["sample", *(column.heading for column in own)]
            yield Table(joined(title, ", continued") if first else title, header, body)

    def csv(self) -> str:
        """Return every yield unrounded, one to a row. The bin `all` is a channel's sum."""
        rows = []
        for channel in self.channels:
            for index, count in [*enumerate(channel.data), (None, channel.events)]:
                place = [channel.name, "all" if index is None else str(index)]
                if count is not None:
                    rows.append([*place, "", "data", "", repr(count), ""])
                for stage in self.stages:
                    column = _Column.of("", channel, stage, index)
                    prediction = column.prediction
                    items = [("sample", name, item) for name, item in prediction.samples.items()]
                    items += [("background", "", prediction.background)]
                    for kind, name, item in [*items, ("total", "", prediction.total)]:
                        numbers = ("" if x is None else repr(x) for x in column.pick(item))
                        rows.append([*place, stage, kind, name, *numbers])
        header = ["channel", "bin", "stage", "kind", "sample", "yield", "uncertainty"]
        return Table("", header, rows).csv()

    def _looks(self, fields: dict[str, Any], styler: Styler) -> dict[str, Any]:
        ranks = {name: rank for rank, name in enumerate(styler.layout.order)}
        return {"samples": sorted(fields["samples"], key=lambda x: ranks.get(x.name, len(ranks)))}


def events_text(value: float, uncertainty: float | None) -> str:
    """Round to two digits of the uncertainty, but to whole events at least."""
    if not uncertainty:
        text = number(value) if value else "0"
        return f"{text} ± ?" if uncertainty is None else text
    two_digits = float(f"{uncertainty:.1e}")  # 0.0996 has become 0.10
    if (decimals := max(1 - math.floor(math.log10(two_digits)), 0)) > MOST_DECIMALS:
        return f"{number(value)} ± {uncertainty:.1e}"
    return f"{value:z.{decimals}f} ± {uncertainty:.{decimals}f}"
