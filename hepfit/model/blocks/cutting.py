"""Cut a channel into pieces, each without the samples and the templates that do nothing there."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Bools, Floats, Ints
from hepfit.model.entries import Names, Piece
from hepfit.workspace.spec import (
    Channel,
    HistoSys,
    LogNormal,
    LogUniform,
    Modifier,
    PyhfModifier,
    Sample,
    ShapeFactor,
    ShapeSys,
    StatError,
    Templates,
)
from hepfit.workspace.templates import changed_bins

# Like bins are sought in at most so many groups, none of which has more than this many bins unless
# it must. A block is made of whole groups.
MOST_GROUPS, GROUP_BINS = 256, 32


def can_cut(channel: Channel) -> bool:
    """Say whether each bin's rate can be found without the others."""
    return all(
        isinstance(modifier, PyhfModifier | LogNormal | LogUniform)
        for sample in channel.samples
        for modifier in sample.modifiers
    )


class Variation(NamedTuple):
    """A histosys in the bins that it changes."""

    name: str
    bins: Ints
    up: Floats
    down: Floats


class Cutter:
    """Knows where each sample and each histosys of a channel acts."""

    def __init__(self, channel: Channel, names: Names) -> None:
        self.channel, self.names = channel, names
        self.nominal = np.array([sample.data for sample in channel.samples], dtype=float)
        self.filled: Bools = self.nominal != 0  # (samples, bins)
        self.variations: list[list[Variation]] = [[] for _ in channel.samples]
        self.others: list[list[Modifier]] = [[] for _ in channel.samples]
        per_bin: set[str] = set()
        for index, sample in enumerate(channel.samples):
            for item in sample.modifiers:
                if isinstance(item, HistoSys):
                    variation = Variation(item.name, *changed_bins(item.data, self.nominal[index]))
                    self.variations[index].append(variation)
                    self.filled[index, variation.bins] = True
                    continue
                self.others[index].append(item)
                # A local parameter needs a cell, even an empty one.
                if (
                    isinstance(item, StatError | ShapeSys | ShapeFactor)
                    and item.name not in per_bin
                ):
                    per_bin.add(item.name)
                    self.filled[index] = True
            if sample.floored and self.variations[index]:  # a piece may have none of them
                unshifted = np.ones(channel.bins, dtype=bool)
                unshifted[np.concatenate([item.bins for item in self.variations[index]])] = False
                self.nominal[index, unshifted & (self.nominal[index] < 0)] = 0.0
        self.filled[0, ~self.filled.any(axis=0)] = True

    def like_bins(self) -> Iterator[tuple[Ints, int, float, list[int]]]:
        """Yield groups of bins, each as the fields of an `Atom` after its channel."""
        groups = self._groups()
        group_of = _numbered(groups, self.channel.bins)
        parameters: list[set[int]] = [set() for _ in groups]
        filling = np.array([np.bincount(group_of[x], minlength=len(groups)) for x in self.filled])
        samples = (filling > 0).sum(axis=0).tolist()
        shares = (filling / np.maximum(filling.sum(axis=1, keepdims=True), 1)).sum(axis=0).tolist()
        by_bin, first = set(), self.names.first
        everywhere: set[int] = set()
        for filled, variations, others in zip(
            self.filled, self.variations, self.others, strict=True
        ):
            by_bin |= {first[x.name] for x in others if self.names.is_shared_shapefactor(x)}
            own = [first[item.name] for item in others]
            for group in set(group_of[filled].tolist()):
                parameters[group].update(own)
            for item in variations:
                if len(item.bins) == len(filled):
                    everywhere.add(first[item.name])
                    continue
                for group in set(group_of[item.bins].tolist()):
                    parameters[group].add(first[item.name])
        for bins, count, share, shared in zip(groups, samples, shares, parameters, strict=True):
            of_bins = [start + number for start in by_bin for number in bins.tolist()]
            yield bins, count, share, [*(shared - by_bin), *everywhere, *of_bins]

    def _groups(self) -> list[Ints]:
        """Sort the bins by where the narrowest thing that acts on them begins."""
        count = self.channel.bins
        supports = [np.flatnonzero(filled) for filled in self.filled]
        supports += [item.bins for variations in self.variations for item in variations]
        keys = np.zeros(count, dtype=np.intp)
        for bins in sorted(supports, key=len, reverse=True):
            if 0 < len(bins) < count / 2:
                keys[bins] = bins[0]
        order = keys.argsort(kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        size = max(GROUP_BINS, count // MOST_GROUPS)
        return [
            group
            for run in (runs if len(runs) <= MOST_GROUPS else [order])
            for group in np.array_split(run, math.ceil(len(run) / size))
        ]

    def cut(self, groups: Sequence[Ints]) -> list[Piece]:
        """Return a piece for each group. Together they must hold every bin once."""
        positions = np.concatenate(groups).argsort()  # of each bin, in the pieces end to end
        starts = np.cumsum([0, *map(len, groups)])
        offsets = positions - starts[_numbered(groups, self.channel.bins)]
        samples: list[dict[int, Sample]] = [{} for _ in groups]
        for index, sample in enumerate(self.channel.samples):
            modifiers = [list(self.others[index]) for _ in groups]
            for name, bins, up, down in self.variations[index]:
                order = positions[bins].argsort(kind="stable")
                arrays: list[Any] = [up[order], down[order], offsets[bins[order]]]
                ends = positions[bins[order]].searchsorted(starts).tolist()
                for own, (first, last) in zip(modifiers, pairwise(ends), strict=True):
                    if first < last:
                        own.append(HistoSys(name, Templates(*(x[first:last] for x in arrays))))
            for kept, bins, own in zip(samples, groups, modifiers, strict=True):
                if self.filled[index, bins].any():
                    data = self.nominal[index, bins].tolist()
                    kept[index] = replace(sample, data=data, modifiers=own)
        return [
            Piece(Channel(self.channel.name, list(kept.values())), bins.tolist(), list(kept))
            for bins, kept in zip(groups, samples, strict=True)
        ]


def _numbered(groups: Sequence[Ints], count: int) -> Ints:
    """Return the number of the group that each bin is in."""
    numbers = np.empty(count, dtype=np.intp)
    numbers[np.concatenate(groups)] = np.arange(len(groups)).repeat([len(x) for x in groups])
    return numbers
