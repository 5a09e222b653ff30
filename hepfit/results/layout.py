"""The optional TOML file that describes an analysis: its regions, its POIs and its styles."""

import itertools
import math
import tomllib
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from hepfit.errors import InputError, as_list, matches
from hepfit.files import PathLike, as_text, read_bytes

MOST_BYTES = 2**20


class _Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An unknown key is an error: a misspelt setting must not be ignored."""


class ChannelLayout(_Settings, frozen=True):
    role: Literal["control", "validation", "signal"] | None = None
    label: str | None = None
    axis: str | None = None
    edges: list[float] | None = None


class SampleLayout(_Settings, frozen=True):
    label: str | None = None
    color: str | None = None
    colour: str | None = None
    signal: bool = False


class Layout(_Settings, frozen=True):
    pois: str | list[str] | None = None
    validation: str | list[str] = []
    signal_region: str | list[str] = []
    experiment: str | None = None
    label: str | None = None
    channels: dict[str, ChannelLayout] = {}
    samples: dict[str, SampleLayout] = {}  # or groups of samples
    groups: dict[str, str | list[str]] = {}  # of samples
    systematics: dict[str, str | list[str]] = {}  # groups of parameters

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
        _check_edges(layout)
    except UnicodeDecodeError as error:
        raise InputError(f"cannot use {place}: {error}; save it as UTF-8") from None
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


def _check_edges(layout: Layout) -> None:
    for name, channel in layout.channels.items():
        pairs = itertools.pairwise(channel.edges or ())
        if not all(-math.inf < low < high < math.inf for low, high in pairs):
            raise InputError(f"the edges of channel {name!r} must be finite, and rise")
