"""Bins that take no part in a likelihood."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Bools
from hepfit.errors import InputError, matching
from hepfit.workspace.spec import Observation, Workspace

Mask = dict[str, set[int]]

_BINS = re.compile(r"(.*)\[(?:(\d{1,9})|(\d{0,9}):(\d{0,9}))\]", re.DOTALL)


def select_bins(workspace: Workspace, patterns: Sequence[str]) -> Mask:
    """Return the bins of each channel that patterns such as SR*, SR[2] and SR[2:5] name."""
    sizes = {channel.name: channel.bins for channel in workspace.channels}
    mask: Mask = {}
    for pattern in patterns:
        parts = None if pattern in sizes else _BINS.fullmatch(pattern)
        stem, single, first, stop = parts.groups() if parts else (pattern, None, None, None)
        for name in matching("channel", stem, sizes):
            bins = range(int(single or first or 0), int(stop or sizes[name]))
            bins = range(bins.start, bins.start + 1) if single else bins
            if not bins or bins.stop > sizes[name]:
                raise InputError(
                    f"cannot mask {pattern!r}: channel {name!r} has the bins 0 to {sizes[name] - 1}"
                )
            mask.setdefault(name, set()).update(bins)
    if sum(map(len, mask.values())) == sum(sizes.values()):
        raise InputError("every bin is masked, so no data are left")
    return mask


def masked_bins(workspace: Workspace, patterns: Sequence[str]) -> Bools:
    """Flag the bins that the patterns name, in the order of the channels."""
    mask = select_bins(workspace, patterns)
    return np.array(
        [i in mask.get(item.name, ()) for item in workspace.channels for i in range(item.bins)]
    )


def without_counts(workspace: Workspace, patterns: Sequence[str]) -> Workspace:
    """Put 0 for each masked count. A channel that is masked whole needs no observation."""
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
