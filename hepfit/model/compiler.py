"""Compile a workspace's modifiers into the arrays of a likelihood."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from hepfit.arrays import Floats, Ints, counting
from hepfit.model.constraints import Constraint, Gamma, Gaussian, Poisson, SplitGaussian
from hepfit.model.floors import FlooredShifts
from hepfit.model.likelihood import Likelihood
from hepfit.model.modifiers import BinFactors, LinearFactors
from hepfit.model.normsys import NormSysFactors
from hepfit.model.rates import Kernel
from hepfit.model.segments import Segments
from hepfit.model.shifts import Shifts
from hepfit.model.sparse import SparseNormSys
from hepfit.workspace.parameters import UNIFORM_KINDS, Parameter
from hepfit.workspace.spec import (
    STEEPEST_NORMSYS,
    Channel,
    HistoSys,
    Modifier,
    NormSys,
    PyhfModifier,
    Sample,
    ShapeFactor,
)

# The order of the parameters, which gives each of HistFactory's modifiers a contiguous range.
_LINEAR, _NORMSYS, _BOTH, _HISTOSYS, _OTHER_CURVED, _LOCAL = range(6)
_ANY_SCALE = ("normfactor", "lumi", "shapefactor", "formula", *UNIFORM_KINDS)


def compile_likelihood(
    channels: Sequence[Channel], parameters: Sequence[Parameter]
) -> tuple[Likelihood, list[Parameter]]:
    """Return the likelihood, and the parameters in the order in which it takes them."""
    entries = _Entries(channels, parameters)
    rank = np.array([_rank(parameter) for parameter in parameters], dtype=int)
    normsys, histosys = _integers(entries.normsys), entries.histosys_cells()
    rank[histosys[0]] = _HISTOSYS
    rank[normsys[0]] = np.where(rank[normsys[0]] == _HISTOSYS, _BOTH, _NORMSYS)
    order = rank.argsort(kind="stable")
    ordered, column = [parameters[index] for index in order], order.argsort()
    starts = rank[order].searchsorted(np.arange(_LOCAL + 2)).tolist()

    def placed(first: int, last: int, table: Sequence[Ints]) -> tuple[slice, Ints, Ints]:
        return slice(starts[first], starts[last + 1]), column[table[0]] - starts[first], table[1]

    bins, width = entries.nominal.shape
    segments = Segments(entries.segments)
    samples = len(segments) * width
    hi_lo = np.array(entries.hi_lo).reshape(-1, 2).T
    spread = np.array([item.spread for item in ordered[starts[_NORMSYS] : starts[_HISTOSYS]]])
    local = placed(_LOCAL, _LOCAL, _integers(entries.local))
    shifts: list[Shifts | FlooredShifts] = []
    floored = np.array(entries.floored_cells, dtype=np.intp)
    if len(histosys[0]):
        shape = bins, width, starts[_OTHER_CURVED] - starts[_BOTH]
        plain = Shifts(*placed(_BOTH, _HISTOSYS, histosys[:2]), histosys[2], shape)
        shifts.append(FlooredShifts(plain, entries.nominal, floored) if len(floored) else plain)
    else:
        entries.nominal.flat[floored] = np.maximum(entries.nominal.flat[floored], 0.0)
    shifting = placed(_LOCAL, _LOCAL, _integers(entries.bin_shifts))
    homes = np.zeros(len(ordered) - starts[_LOCAL], dtype=np.intp)
    for _, parameter, cell in (local, shifting):
        homes[parameter] = cell // width
    kernel = Kernel(
        entries.nominal[..., None],
        segments,
        LinearFactors(*placed(_LINEAR, _LINEAR, _integers(entries.linear)), samples),
        _normsys(*placed(_NORMSYS, _BOTH, normsys), hi_lo, spread, entries.steep, segments, width),
        BinFactors(*local, (bins, width), homes),
        tuple(shifts),
    )
    if entries.others:
        from hepfit.model.extensions import extended

        columns = {name: int(column[index]) for name, index in entries.first.items()}
        kernel = extended(kernel, channels, entries.others, columns, shifting[1:], entries.errors)
    return Likelihood(kernel, compile_constraints(ordered)), ordered


def _normsys(
    columns: slice,
    parameter: Ints,
    sample: Ints,
    hi_lo: Floats,
    spread: Floats,
    floored: list[int],
    segments: Segments,
    width: int,
) -> NormSysFactors | SparseNormSys | None:
    """Choose the quicker form. A listed factor costs about as much as ten places of a table."""
    if not len(parameter):
        return None
    listed = 10 * len(sample) + segments.lengths[sample // width].sum() + 10_000
    if listed < len(spread) * len(segments) * width and not (spread.any() or floored):
        return SparseNormSys(columns, parameter, sample, hi_lo, segments, width)
    samples, floors = len(segments) * width, np.array(floored, dtype=np.intp)
    return NormSysFactors(columns, parameter, sample, hi_lo, samples, spread, floors)


def _rank(parameter: Parameter) -> int:
    if parameter.channel is not None:
        return _LOCAL
    return _LINEAR if parameter.kind in _ANY_SCALE else _OTHER_CURVED


def _integers(pairs: list[int]) -> tuple[Ints, Ints]:
    table = np.array(pairs, dtype=np.intp)
    return table[0::2], table[1::2]


def compile_constraints(parameters: list[Parameter]) -> tuple[Constraint, ...]:
    """Return the constraints of parameters that are in the likelihood's order."""
    constraints: list[Constraint] = []
    kinds = {"gaussian": Gaussian, "poisson": Poisson, "gamma": Gamma, "split": SplitGaussian}
    for name, kind in kinds.items():
        if own := [index for index, item in enumerate(parameters) if item.constraint == name]:
            widths = [np.array([[parameters[index].width] for index in own])]
            if kind is SplitGaussian:
                widths.append(np.array([[parameters[index].width_below] for index in own]))
            contiguous = own[-1] - own[0] == len(own) - 1
            columns = slice(own[0], own[-1] + 1) if contiguous else np.array(own)
            constraints.append(kind(columns, *widths))
    return tuple(constraints)


class _Entries:
    """Flat lists of (parameter, target) for each kind of modifier, without those that do nothing.

    A shapefactor that two channels share is not local to one bin. Each bin of those channels is
    a segment of its own, on which it acts as a linear factor.
    """

    def __init__(self, channels: Sequence[Channel], parameters: Sequence[Parameter]) -> None:
        self.first: dict[str, int] = {}
        self.first_in_channel: dict[tuple[str, str | None], int] = {}
        for index, parameter in enumerate(parameters):
            self.first.setdefault(parameter.name, index)
            self.first_in_channel.setdefault((parameter.name, parameter.channel), index)
        self.width = max(len(channel.samples) for channel in channels)
        self.nominal = np.zeros((sum(channel.bins for channel in channels), self.width))
        self.segments: list[int] = []
        self.linear: list[int] = []
        self.normsys: list[int] = []
        self.hi_lo: list[float] = []
        self.histosys: list[int] = []  # (parameter, first cell)
        self.templates: list[list[float]] = []
        self.floored_cells: list[int] = []
        self.steep: list[int] = []  # the floored samples whose normsys could turn negative
        self.local: list[int] = []
        self.bin_shifts: list[int] = []
        self.errors: list[float] = []
        # The modifiers that are not HistFactory's, each with its sample, cells and segments.
        self.others: list[tuple[Modifier, Sample, range, range]] = []
        start = 0
        for channel in channels:
            self._add_channel(channel, start)
            start += channel.bins

    def _add_channel(self, channel: Channel, start: int) -> None:
        split = any(
            type(modifier) is ShapeFactor and (modifier.name, None) in self.first_in_channel
            for sample in channel.samples
            for modifier in sample.modifiers
        )
        known = len(self.others)
        lengths = [1] * channel.bins if split else [channel.bins]
        for index, sample in enumerate(channel.samples):
            self.nominal[start : start + channel.bins, index] = sample.data
            cells = self._targets(start, channel.bins, index)
            self._add_sample(
                channel, sample, cells, self._targets(len(self.segments), len(lengths), index)
            )
        self.segments += lengths
        if len(self.others) > known:
            self._add_mcstats(channel, start)

    def _add_mcstats(self, channel: Channel, start: int) -> None:
        from hepfit.workspace.mcstats import terms

        for term in terms(channel):
            for sample, error in term.errors.items():
                entry = self.first[term.name], (start + term.bin) * self.width + sample
                if term.events:
                    self.local += entry
                else:
                    self.bin_shifts += entry
                    self.errors.append(error)

    def _targets(self, first: int, count: int, sample: int) -> range:
        return range(first * self.width + sample, (first + count) * self.width, self.width)

    def _add_sample(self, channel: Channel, sample: Sample, cells: range, wholes: range) -> None:
        first, nominal = self.first, sample.data
        if sample.floored:
            self._add_floors(sample, cells, wholes)
        for modifier in sample.modifiers:
            if type(modifier) is NormSys:
                hi, lo = modifier.data.hi, modifier.data.lo
                if hi != 1.0 or lo != 1.0:
                    for whole in wholes:
                        self.normsys += first[modifier.name], whole
                        self.hi_lo += hi, lo
            elif type(modifier) is HistoSys:
                up, down = modifier.data.hi_data, modifier.data.lo_data
                if up != nominal or down != nominal:
                    self.histosys += first[modifier.name], cells[0]
                    self.templates += up, down
            elif not isinstance(modifier, PyhfModifier):
                self.others.append((modifier, sample, cells, wholes))
            elif (own := self.first_in_channel.get((modifier.name, channel.name))) is not None:
                for offset, cell in enumerate(cells):
                    self.local += own + offset, cell
            else:
                stride = type(modifier) is ShapeFactor
                for offset, whole in enumerate(wholes):
                    self.linear += first[modifier.name] + offset * stride, whole

    def _add_floors(self, sample: Sample, cells: range, wholes: range) -> None:
        if any(type(item) is HistoSys for item in sample.modifiers):
            self.floored_cells += cells
        factors = [item.data for item in sample.modifiers if type(item) is NormSys]
        if any(max(item.hi, item.lo) > STEEPEST_NORMSYS for item in factors):
            self.steep += wholes

    def histosys_cells(self) -> tuple[Ints, Ints, Floats]:
        """Return the parameter, the cell, and the shifts at α = ±1, for every shifted cell."""
        parameter, first_cell = _integers(self.histosys)
        lengths = np.fromiter(map(len, self.templates[0::2]), np.intp)
        cell = first_cell.repeat(lengths) + counting(lengths) * self.width
        sides = [np.fromiter(chain.from_iterable(self.templates[i::2]), float) for i in (0, 1)]
        return parameter.repeat(lengths), cell, np.array(sides) - self.nominal.ravel()[cell]
