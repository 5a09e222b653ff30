"""The optional TOML file that says how to present yields and impacts."""

import itertools
import math
import tomllib
from collections.abc import Mapping
from typing import Any

import msgspec

from hepfit.errors import InputError, check_choice
from hepfit.files import PathLike, as_text, read_bytes
from hepfit.model.model import Model
from hepfit.studies.groups import partition

MOST_BYTES = 2**20


class _Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An unknown key is an error: a misspelt setting must not be ignored."""


class ChannelLayout(_Settings, frozen=True):
    label: str | None = None
    axis: str | None = None
    edges: list[float] | None = None


class SampleLayout(_Settings, frozen=True):
    label: str | None = None
    color: str | None = None
    colour: str | None = None
    signal: bool = False


class Layout(_Settings, frozen=True):
    experiment: str | None = None
    label: str | None = None
    channels: dict[str, ChannelLayout] = {}
    samples: dict[str, SampleLayout] = {}  # or groups of samples
    groups: dict[str, str | list[str]] = {}  # of samples
    systematics: dict[str, str | list[str]] = {}  # groups of parameters


LayoutSource = PathLike | Mapping[str, Any] | None


def read_layout(source: LayoutSource, model: Model) -> Layout:
    """Read a layout from a file or a mapping, and check it against the model."""
    if source is None:
        return Layout()
    place = "the layout" if isinstance(source, Mapping) else source
    content = source if isinstance(source, Mapping) else read_bytes(source, MOST_BYTES)
    try:
        if not isinstance(content, Mapping):
            content = tomllib.loads("\n".join(as_text(content, "strict").splitlines()))
        layout = _convert(content)
        _check(layout, model)
    except UnicodeDecodeError as error:
        raise InputError(f"cannot use {place}: {error}; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot use {place}: {error}") from None
    return layout


def sample_groups(layout: Layout, model: Model) -> dict[str, list[str]]:
    """Return the rows of a table of yields, each with its samples."""
    names = (sample.name for channel in model.workspace.channels for sample in channel.samples)
    return partition("sample", list(dict.fromkeys(names)), layout.groups)


def marked_samples(layout: Layout, model: Model) -> set[str]:
    """Return the samples that the layout marks as signal, alone or by their group."""
    rows = sample_groups(layout, model)
    return {name for row, own in layout.samples.items() if own.signal for name in rows[row]}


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


def _check(layout: Layout, model: Model) -> None:
    sizes = {channel.name: channel.bins for channel in model.workspace.channels}
    for name, channel in layout.channels.items():
        check_choice("channel", name, sizes)
        if (edges := channel.edges) is None:
            continue
        if len(edges) != sizes[name] + 1:
            raise InputError(f"channel {name!r} needs {sizes[name] + 1} edges, not {len(edges)}")
        if not all(-math.inf < low < high < math.inf for low, high in itertools.pairwise(edges)):
            raise InputError(f"the edges of channel {name!r} must be finite, and rise")
    rows = sample_groups(layout, model)
    for name, sample in layout.samples.items():
        check_choice("sample or group", name, rows)
        if (colour := sample.color or sample.colour) is not None:
            from matplotlib.colors import is_color_like

            if not is_color_like(colour):
                raise InputError(f'{name!r} has the unknown colour {colour!r}; write "#3f90da"')
