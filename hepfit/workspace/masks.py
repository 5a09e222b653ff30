"""Bins that patterns name: those of a mask, and those with a role."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Bools
from hepfit.errors import InputError
from hepfit.names import matching
from hepfit.workspace.spec import Observation, Role, Workspace

Item = TypeVar("Item")
Mask = dict[str, set[int]]

_BINS = re.compile(r"(.*)\[(?:(\d{1,9})|(\d{0,9}):(\d{0,9}))\]", re.DOTALL)


def select_bins(workspace: Workspace, patterns: Sequence[str]) -> Mask:
    """Return the bins of each channel that patterns such as SR*, SR[2] and SR[2:5] name."""
    sizes = {channel.name: channel.bins for channel in workspace.channels if channel.samples}
    mask: Mask = {}
    for pattern in patterns:
        parts = None if pattern in sizes else _BINS.fullmatch(pattern)
        stem, single, first, stop = parts.groups() if parts else (pattern, None, None, None)
        for name in matching("channel", stem, sizes):
            bins = range(int(single or first or 0), int(stop or sizes[name]))
            bins = range(bins.start, bins.start + 1) if single else bins
            if not bins or bins.stop > sizes[name]:
                raise InputError(
                    f"cannot use {pattern!r}: channel {name!r} has the bins 0 to {sizes[name] - 1}"
                )
            mask.setdefault(name, set()).update(bins)
    return mask


def named_bins(workspace: Workspace, patterns: Sequence[str]) -> Bools:
    """Flag the bins that the patterns name, in the order of the channels."""
    mask = select_bins(workspace, patterns)
    return np.array(
        [i in mask.get(item.name, ()) for item in workspace.channels for i in range(item.bins)]
    )


def patterns_of(workspace: Workspace, flags: Bools) -> Iterator[str]:
    """Yield patterns that name the flagged bins."""
    first = 0
    for channel in workspace.channels:
        for flag, run in runs(flags[first : first + channel.bins].tolist()):
            if flag:
                yield channel.name + ("" if len(run) == channel.bins else bins_text(run))
        first += channel.bins


def runs(items: Sequence[Item]) -> Iterator[tuple[Item, range]]:
    """Yield the value and the positions of each run of equal neighbours."""
    first = 0
    for item, run in groupby(items):
        yield item, range(first, first := first + len(list(run)))


def bins_text(run: range) -> str:
    """Write some neighbouring bins as the end of a pattern."""
    return f"[{run.start}]" if len(run) == 1 else f"[{run.start}:{run.stop}]"


def channels_with(workspace: Workspace, role: Role) -> list[str]:
    """Return the channels to which the workspace itself gives a role."""
    return [channel.name for channel in workspace.channels if channel.role == role]


def with_role(workspace: Workspace, patterns: Sequence[str], role: Role) -> Workspace:
    """Give a role to the channels that the patterns name."""
    if not (named := select_bins(workspace, patterns)):
        return workspace
    for channel in (item for item in workspace.channels if item.name in named):
        if len(named[channel.name]) < channel.bins:
            raise InputError(
                f"a workspace cannot hold a role for only some bins of channel {channel.name!r}"
            )
        if channel.role not in (None, "control", role):
            raise InputError(f"channel {channel.name!r} is a {channel.role} region already")
    channels = [replace(x, role=role) if x.name in named else x for x in workspace.channels]
    return replace(workspace, channels=channels)


def unobserved(workspace: Workspace) -> list[str]:
    """Return the channels that have no observation."""
    observed = {item.name for item in workspace.observations}
    return [channel.name for channel in workspace.channels if channel.name not in observed]


def without_counts(workspace: Workspace, patterns: Sequence[str]) -> Workspace:
    """Put 0 for each named count. A channel that is named whole needs no observation."""
    if not (mask := select_bins(workspace, patterns)):
        return workspace
    whole = {item.name: item.bins for item in workspace.channels}
    whole = {name: bins for name, bins in whole.items() if len(mask.get(name, ())) == bins}
    observations = [
        replace(item, data=[0.0 if i in mask[item.name] else n for i, n in enumerate(item.data)])
        if item.name in mask
        else item
        for item in workspace.observations
        if item.name not in whole
    ]
    observations += [Observation(name, [0.0] * bins) for name, bins in whole.items()]
    return replace(workspace, observations=observations)
