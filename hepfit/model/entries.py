"""List which parameter acts on which cell, for each kind of modifier."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import UNSET

from hepfit.arrays import Floats, Ints, places_in_runs
from hepfit.workspace.settings import Parameter
from hepfit.workspace.spec import (
    STEEPEST_NORMSYS,
    Channel,
    HistoSys,
    Modifier,
    NormSys,
    PyhfModifier,
    Sample,
    ShapeFactor,
    Templates,
)

# A modifier, its sample, and that sample's places among the cells and among the segments' samples.
Entry = tuple[Modifier, Sample, range, range]


class Piece(NamedTuple):
    """A channel, or some of its bins with the samples and modifiers that act there."""

    channel: Channel
    bins: Sequence[int]  # their numbers in the whole channel
    samples: Sequence[int]  # likewise


def whole(channel: Channel) -> Piece:
    return Piece(channel, range(channel.bins), range(len(channel.samples)))


class Names:
    """Where the parameters of each name lie among those declared."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.first: dict[str, int] = {}
        self.first_in_channel: dict[tuple[str, str | None], int] = {}
        for index, parameter in enumerate(parameters):
            self.first.setdefault(parameter.name, index)
            self.first_in_channel.setdefault((parameter.name, parameter.channel), index)
        self.last = {parameter.name: index for index, parameter in enumerate(parameters)}

    def of(self, modifiers: Iterable[Modifier]) -> list[int]:
        """Return the shared parameters that some modifiers name."""
        from hepfit.workspace.editing import parameter_names

        names = set()
        for item in modifiers:
            if type(item) is NormSys or type(item) is HistoSys:  # there may be 100,000
                names.add(item.name)
            else:
                names.update(parameter_names(item))
        shared = (name for name in names if (name, None) in self.first_in_channel)
        return [index for name in shared for index in range(self.first[name], self.last[name] + 1)]

    def used_by(self, channel: Channel) -> list[int]:
        return self.of(item for sample in channel.samples for item in sample.modifiers)

    def is_shared_shapefactor(self, modifier: Modifier) -> bool:
        return type(modifier) is ShapeFactor and (modifier.name, None) in self.first_in_channel


class Entries:
    """Flat lists of (parameter, target) for each kind of modifier, without those that do nothing.

    A shapefactor that two channels share is not local to one bin. Each bin of those channels is
    a segment of its own, on which it acts as a linear factor.
    """

    def __init__(self, pieces: Sequence[Piece], names: Names) -> None:
        self.names, self.channels = names, [piece.channel for piece in pieces]
        self.width = max(len(channel.samples) for channel in self.channels)
        self.nominal = np.zeros((sum(channel.bins for channel in self.channels), self.width))
        self.segments: list[int] = []
        self.hi_lo: list[float] = []  # of each normsys
        self.floored_cells: list[int] = []
        self.steep: list[int] = []  # the floored samples whose normsys could turn negative
        self.errors: list[float] = []  # of each of `bin_shifts`
        self.others: list[Entry] = []  # the modifiers that are not HistFactory's
        self._linear: list[int] = []
        self._normsys: list[int] = []
        self._histosys: list[int] = []  # (parameter, first cell)
        self._templates: list[Templates] = []
        self._local: list[int] = []
        self._bin_shifts: list[int] = []
        start = 0
        for piece in pieces:
            self._add_piece(piece, start)
            start += piece.channel.bins
        self.linear, self.normsys, self.histosys, self.local, self.bin_shifts = map(
            _pairs, (self._linear, self._normsys, self._histosys, self._local, self._bin_shifts)
        )

    def _add_piece(self, piece: Piece, start: int) -> None:
        channel = piece.channel
        split = any(
            type(modifier) is ShapeFactor and self.names.is_shared_shapefactor(modifier)
            for sample in channel.samples
            for modifier in sample.modifiers
        )
        known = len(self.others)
        lengths = [1] * channel.bins if split else [channel.bins]
        for index, sample in enumerate(channel.samples):
            self.nominal[start : start + channel.bins, index] = sample.data
            cells = self._targets(start, channel.bins, index)
            self._add_sample(
                piece, sample, cells, self._targets(len(self.segments), len(lengths), index)
            )
        self.segments += lengths
        if len(self.others) > known:
            self._add_mcstats(channel, start)

    def _add_mcstats(self, channel: Channel, start: int) -> None:
        from hepfit.workspace.mcstats import terms

        for term in terms(channel):
            for sample, error in term.errors.items():
                entry = self.names.first[term.name], (start + term.bin) * self.width + sample
                if term.events:
                    self._local += entry
                else:
                    self._bin_shifts += entry
                    self.errors.append(error)

    def _targets(self, first: int, count: int, sample: int) -> range:
        return range(first * self.width + sample, (first + count) * self.width, self.width)

    def _add_sample(self, piece: Piece, sample: Sample, cells: range, wholes: range) -> None:
        first, in_channel, nominal = self.names.first, self.names.first_in_channel, sample.data
        if sample.floored:
            self._add_floors(sample, cells, wholes)
        for modifier in sample.modifiers:
            if type(modifier) is NormSys:
                hi, lo = modifier.data.hi, modifier.data.lo
                if hi != 1.0 or lo != 1.0:
                    for whole in wholes:
                        self._normsys += first[modifier.name], whole
                        self.hi_lo += hi, lo
            elif type(modifier) is HistoSys:
                data = modifier.data
                if data.bins is not UNSET or data.hi_data != nominal or data.lo_data != nominal:
                    self._histosys += first[modifier.name], cells[0]
                    self._templates.append(data)
            elif not isinstance(modifier, PyhfModifier):
                self.others.append((modifier, sample, cells, wholes))
            elif (own := in_channel.get((modifier.name, piece.channel.name))) is not None:
                for number, cell in zip(piece.bins, cells, strict=True):
                    self._local += own + number, cell
            elif type(modifier) is ShapeFactor:
                for number, whole in zip(piece.bins, wholes, strict=True):
                    self._linear += first[modifier.name] + number, whole
            else:
                for whole in wholes:
                    self._linear += first[modifier.name], whole

    def _add_floors(self, sample: Sample, cells: range, wholes: range) -> None:
        if any(type(item) is HistoSys for item in sample.modifiers):
            self.floored_cells += cells
        factors = [item.data for item in sample.modifiers if type(item) is NormSys]
        if any(max(item.hi, item.lo) > STEEPEST_NORMSYS for item in factors):
            self.steep += wholes

    def parameters(self) -> Ints:
        """Return those that act here."""
        tables = self.linear, self.normsys, self.histosys, self.local, self.bin_shifts
        named = np.array(self.names.of(entry[0] for entry in self.others), dtype=np.intp)
        return np.unique(np.concatenate([named, *(table[0] for table in tables)]))

    def shifted_cells(self) -> tuple[Ints, Ints, Floats]:
        """Return the parameter, the cell, and the shifts at α = ±1, for each cell of a histosys."""
        (parameter, first_cell), templates = self.histosys, self._templates
        lengths = np.array([len(item.hi_data) for item in templates])
        listed = [item.bins for item in templates if item.bins is not UNSET]
        bins = places_in_runs(lengths)
        if listed:
            bins[np.repeat([item.bins is not UNSET for item in templates], lengths)] = _joined(
                listed
            )
        cell = first_cell.repeat(lengths) + bins * self.width
        sides = [item.hi_data for item in templates], [item.lo_data for item in templates]
        values = np.array([_joined(side) for side in sides])
        return parameter.repeat(lengths), cell, values - self.nominal.ravel()[cell]


def _joined(parts: Sequence[Sequence[float]]) -> Floats:
    """Put numbers end to end, in the way that is quicker for their kind."""
    if isinstance(parts[-1], list):
        return np.fromiter(chain.from_iterable(parts), float)
    return np.concatenate(parts)


def _pairs(flat: list[int]) -> tuple[Ints, Ints]:
    table = np.array(flat, dtype=np.intp)
    return table[0::2], table[1::2]
