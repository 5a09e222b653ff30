"""The summary of a model."""

from collections import Counter

from msgspec import field

from hepfit.results.base import Record, Result
from hepfit.results.tables import Table, number

# The text shows this many suspects of each kind, the largest first.
SHOWN = 8
_FREE = {"formula": "free parameter", "index": "envelope"}


class ChannelSummary(Record, frozen=True, kw_only=True):
    name: str
    bins: int
    samples: list[str]
    expected: float  # the pre-fit total
    observed: float | None


class ParameterSummary(Record, frozen=True, kw_only=True):
    name: str
    kind: str
    size: int
    floating: int
    constraint: str | None


class Suspect(Record, frozen=True, kw_only=True):
    """A variation that deserves a look. `up` and `down` are relative to the nominal yield."""

    problem: str  # "negative", "huge" or "one-sided"
    channel: str
    sample: str
    modifier: str
    kind: str
    bin: int | None
    up: float
    down: float
    weight: float  # the larger shift over √(the bin's total): how much it can matter


class BareBin(Record, frozen=True, kw_only=True):
    """A fitted bin with signal, whose pre-fit background is 0 or less."""

    channel: str
    bin: int
    signal: float
    background: float
    observed: float | None


class Templates(Record, frozen=True, kw_only=True):
    nominal: list[float]
    up: list[float]
    down: list[float]


class Variation(Record, frozen=True, kw_only=True):
    """What one parameter does to one sample, in shape and normalisation together."""

    parameter: str
    channel: str
    sample: str
    templates: Templates
    original: Templates | None = None  # before an edit such as smoothing, if that changed them
    errors: list[float]  # the MC errors of the nominal yields
    has_shape: bool
    weight: float  # the larger side's shifts over √(each bin's total), in quadrature


class Summary(Result, frozen=True, kw_only=True):
    """What a workspace holds, and its suspect templates."""

    measurements: list[str]
    channels: list[ChannelSummary]
    parameters: list[ParameterSummary]
    suspects: list[Suspect]
    without_background: list[BareBin] = field(default_factory=list)  # the largest signal first
    variations: list[Variation] = field(default_factory=list)  # the largest weight first
    other_pois: list[str] = field(default_factory=list)

    def tables(self) -> list[Table]:
        sizes, floating = Counter[str](), Counter[str]()
        for item in self.parameters:
            sizes[item.kind] += item.size
            floating[item.kind] += item.floating
        channels = [
            [
                item.name,
                str(item.bins),
                str(len(item.samples)),
                *map(number, (item.expected, item.observed)),
            ]
            for item in self.channels
        ]
        free = [item for item in self.parameters if item.floating and not item.constraint]
        pois = [self.poi, *self.other_pois]
        overview = [
            ["measurement", self.origin.measurement],
            *(["  also", name] for name in self.measurements if name != self.origin.measurement),
            *(["parameter of interest", name] for name in pois),
            *([_FREE.get(x.kind, "free factor"), x.name] for x in free if x.name not in pois),
        ]
        return [
            Table("Model", [], overview),
            Table("Channels", ["name", "bins", "samples", "pre-fit", "observed"], channels),
            Table(
                "Parameters",
                ["type", "number", "floating"],
                [[kind, str(size), str(floating[kind])] for kind, size in sorted(sizes.items())],
            ),
            *self._without_background(),
            *self._suspects(),
        ]

    def _without_background(self) -> list[Table]:
        if not (count := len(self.without_background)):
            return []
        rows = [
            [
                item.channel,
                str(item.bin),
                *map(number, (item.signal, item.background, item.observed)),
            ]
            for item in self.without_background[:SHOWN]
        ]
        more = f", of which the {SHOWN} with most signal" if count > SHOWN else ""
        header = ["channel", "bin", "signal", "background", "observed"]
        return [Table(f"Bins with no background: {count}{more}", header, rows)]

    def _suspects(self) -> list[Table]:
        tables = []
        for problem, count in sorted(Counter(item.problem for item in self.suspects).items()):
            rows = [
                [
                    f"{item.channel} / {item.sample} / {item.modifier}",
                    item.kind,
                    "all" if item.bin is None else str(item.bin),
                    f"{item.up:+.1%}",
                    f"{item.down:+.1%}",
                ]
                for item in [item for item in self.suspects if item.problem == problem][:SHOWN]
            ]
            more = f", of which the {SHOWN} that matter most" if count > SHOWN else ""
            header = ["channel / sample / modifier", "type", "bin", "up", "down"]
            tables.append(Table(f"Suspect templates: {count} {problem}{more}", header, rows))
        return tables or [Table("No suspect templates", [], [])]
