"""The optional TOML file that describes an analysis: its regions, its POIs and its styles."""

import itertools
import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

import msgspec

from hepfit.errors import InputError, as_list
from hepfit.files import PathLike, as_text, read_bytes
from hepfit.names import matches
from hepfit.results.labels import Label

MOST_BYTES = 2**20

# The bounds keep out inf and nan, which TOML has and JSON has not.
Finite = Annotated[float, msgspec.Meta(gt=-1e300, lt=1e300)]
Positive = Annotated[float, msgspec.Meta(gt=0, lt=1e300)]


class _Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An unknown key is an error: a misspelt setting must not be ignored."""


class ChannelLayout(_Settings, frozen=True):
    role: Literal["control", "validation", "signal"] | None = None
    label: str | None = None
    axis: str | None = None
    edges: list[float] | None = None
    bins: list[str] | None = None  # a label for each
    per: Positive | None = None  # show events per this width
    unit: str | None = None
    ratio: tuple[Finite, Finite] | None = None
    log: bool | None = None

    def check(self, name: str, bins: int) -> None:
        """Refuse edges or labels that do not suit a channel's number of bins."""
        if self.edges is not None and len(self.edges) != bins + 1:
            raise InputError(f"channel {name!r} needs {bins + 1} edges, not {len(self.edges)}")
        if self.bins is not None and len(self.bins) != bins:
            raise InputError(f"channel {name!r} needs {bins} labels of bins, not {len(self.bins)}")


class SampleLayout(_Settings, frozen=True):
    label: str | None = None
    color: str | None = None
    colour: str | None = None
    signal: bool = False
    line: bool = False  # drawn over the stack, not in it
    scale: Positive = 1.0  # of that line


class Boundary(_Settings, frozen=True):
    """The kinematic boundary, y = slope · x − gap."""

    gap: Finite = 0.0
    slope: Finite = 1.0
    label: str | None = None


class EarlierLimit(_Settings, frozen=True):
    label: str
    points: Annotated[list[tuple[Finite, Finite]], msgspec.Meta(min_length=2)]
    color: str | None = None


class ExclusionLayout(_Settings, frozen=True):
    smooth: bool = True
    points: bool = True
    boundary: Boundary | None = None
    earlier: list[EarlierLimit] = []


class Keywords(_Settings, frozen=True):
    """Those by which HEPData finds a table."""

    reactions: str | list[str] = []
    observables: str | list[str] = []
    phrases: str | list[str] = []


class TableLayout(Keywords, frozen=True):
    location: str | None = None  # in the paper
    description: str | None = None


class HepdataLayout(Keywords, frozen=True):
    tables: dict[str, TableLayout] = {}


class Layout(_Settings, frozen=True):
    pois: str | list[str] | None = None
    validation: str | list[str] = []
    signal_region: str | list[str] = []
    experiment: str | None = None
    label: str | None = None
    energy: Positive | str | None = None  # TeV
    luminosity: Positive | str | None = None  # fb⁻¹
    theory: str | None = None
    process: str | None = None  # what a limit is set on
    order: list[str] = []  # of the samples in a stack, from the top
    ratio: tuple[Finite, Finite] | None = None
    parameters: dict[str, str] = {}
    axes: dict[str, str] = {}  # of a grid
    results: dict[str, str] = {}  # in the legend of an overlay
    exclusion: ExclusionLayout = ExclusionLayout()
    channels: dict[str, ChannelLayout] = {}
    samples: dict[str, SampleLayout] = {}  # or groups of samples
    groups: dict[str, str | list[str]] = {}  # of samples
    systematics: dict[str, str | list[str]] = {}  # groups of parameters
    hepdata: HepdataLayout = HepdataLayout()

    def regions(self, role: Literal["validation", "signal"]) -> list[str]:
        """Return the patterns of the channels and bins that have a role."""
        patterns = as_list(self.validation if role == "validation" else self.signal_region)
        return [*patterns, *(name for name, own in self.channels.items() if own.role == role)]

    def marks(self, sample: str) -> bool:
        """Say whether a sample is marked as signal, alone or by the first group that has it."""
        groups = (
            name
            for name, patterns in self.groups.items()
            if any(matches(sample, pattern) for pattern in as_list(patterns))
        )
        return self.samples.get(next(groups, sample), SampleLayout()).signal


LayoutSource = PathLike | Mapping[str, Any] | None


def read_layout(source: LayoutSource) -> Layout:
    """Read a layout from a file or a mapping. Its names are checked where they are used."""
    if source is None:
        return Layout()
    place = "the layout" if isinstance(source, Mapping) else source
    content = source if isinstance(source, Mapping) else read_bytes(source, MOST_BYTES)
    try:
        if not isinstance(content, Mapping):
            content = tomllib.loads("\n".join(as_text(content, "strict").splitlines()))
        layout = _convert(content)
        _check_ranges(layout)
        _check_looks(layout)
    except UnicodeDecodeError as error:
        raise InputError(f"cannot use {place}: {error}; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "; put a label with a backslash in 'single quotes'" if "\\" in str(error) else ""
        raise InputError(f"cannot use {place}: {error}{hint}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot use {place}: {error}") from None
    return layout


def _convert(document: Mapping[str, Any]) -> Layout:
    # msgspec does not name the key of a table in its messages.
    for section, kind in (("channels", ChannelLayout), ("samples", SampleLayout)):
        tables = document.get(section)
        for name, table in tables.items() if isinstance(tables, Mapping) else ():
            try:
                msgspec.convert(table, kind)
            except msgspec.ValidationError as error:
                raise InputError(f"[{section}.{name}]: {error}") from None
    return msgspec.convert(document, Layout)


def _check_ranges(layout: Layout) -> None:
    for name, channel in layout.channels.items():
        pairs = itertools.pairwise(channel.edges or ())
        if not all(-math.inf < low < high < math.inf for low, high in pairs):
            raise InputError(f"the edges of channel {name!r} must be finite, and rise")
    for ratio in (layout.ratio, *(channel.ratio for channel in layout.channels.values())):
        if ratio and ratio[0] >= ratio[1]:
            raise InputError(f"the range of a ratio must rise, and {list(ratio)} does not")


def _check_looks(layout: Layout) -> None:
    for text in _labels(layout):
        if isinstance(text, str):
            Label.of(text)
    colours = {item.label: item.color for item in layout.exclusion.earlier}
    for name, sample in layout.samples.items():
        colours[name] = sample.color or sample.colour
        if sample.scale != 1 and not sample.line:
            raise InputError(f"{name!r} has a scale, which needs line = true")
    for name, colour in colours.items():
        if colour is not None and not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            from matplotlib.colors import is_color_like

            if not is_color_like(colour):
                raise InputError(f'{name!r} has the unknown colour {colour!r}; write "#3f90da"')


def _labels(layout: Layout) -> Iterator[str | float | None]:
    yield from (layout.label, layout.energy, layout.luminosity, layout.theory, layout.process)
    yield from (*layout.parameters.values(), *layout.axes.values(), *layout.results.values())
    for channel in layout.channels.values():
        yield from (channel.label, channel.axis, channel.unit, *(channel.bins or ()))
    for table in layout.hepdata.tables.values():
        yield from (table.location, table.description)
    for item in (*layout.samples.values(), *layout.exclusion.earlier, layout.exclusion.boundary):
        yield item.label if item else None
