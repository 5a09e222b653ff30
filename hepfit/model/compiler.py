"""Compile a workspace's modifiers into the arrays of a likelihood."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.constraints import Constraint, Gaussian, Poisson
from hepfit.model.likelihood import Likelihood
from hepfit.model.modifiers import BinFactors, HistoSysShifts, LinearFactors, NormSysFactors
from hepfit.model.rates import Kernel
from hepfit.workspace.parameters import Parameter
from hepfit.workspace.spec import Channel, HistoSys, NormSys, Sample, ShapeFactor

# The order of the parameters, which gives each kind of modifier a contiguous range of them.
_LINEAR, _NORMSYS, _BOTH, _HISTOSYS, _NO_EFFECT, _LOCAL = range(6)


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
    column = order.argsort()
    starts = rank[order].searchsorted(np.arange(_LOCAL + 2)).tolist()

    def placed(first: int, last: int, table: Sequence[Ints]) -> tuple[slice, Ints, Ints]:
        return slice(starts[first], starts[last + 1]), column[table[0]] - starts[first], table[1]

    shape = entries.nominal.shape
    segments = np.array(entries.segments)
    hi_lo = np.array(entries.hi_lo).reshape(-1, 2).T
    kernel = Kernel(
        entries.nominal[..., None],
        segments,
        LinearFactors(
            *placed(_LINEAR, _LINEAR, _integers(entries.linear)), len(segments) * shape[1]
        ),
        NormSysFactors(*placed(_NORMSYS, _BOTH, normsys), hi_lo, segments, shape[1])
        if len(normsys[0])
        else None,
        HistoSysShifts(*placed(_BOTH, _HISTOSYS, histosys[:2]), histosys[2], shape)
        if len(histosys[0])
        else None,
        BinFactors(*placed(_LOCAL, _LOCAL, _integers(entries.local)), shape),
    )
    ordered = [parameters[index] for index in order]
    return Likelihood(kernel, _constraints(ordered)), ordered


def _rank(parameter: Parameter) -> int:
    if parameter.channel is not None:
        return _LOCAL
    return _NO_EFFECT if parameter.kind.endswith("sys") else _LINEAR


def _integers(pairs: list[int]) -> tuple[Ints, Ints]:
    table = np.array(pairs, dtype=np.intp)
    return table[0::2], table[1::2]


def _constraints(parameters: list[Parameter]) -> tuple[Constraint, ...]:
    constraints = []
    for name, kind in (("gaussian", Gaussian), ("poisson", Poisson)):
        if own := [index for index, item in enumerate(parameters) if item.constraint == name]:
            widths = np.array([[parameters[index].width] for index in own])
            contiguous = own[-1] - own[0] == len(own) - 1
            columns = slice(own[0], own[-1] + 1) if contiguous else np.array(own)
            constraints.append(kind(columns, widths))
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
        self.local: list[int] = []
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
        lengths = [1] * channel.bins if split else [channel.bins]
        for index, sample in enumerate(channel.samples):
            self.nominal[start : start + channel.bins, index] = sample.data
            cells = self._targets(start, channel.bins, index)
            self._add_sample(
                channel, sample, cells, self._targets(len(self.segments), len(lengths), index)
            )
        self.segments += lengths

    def _targets(self, first: int, count: int, sample: int) -> range:
        return range(first * self.width + sample, (first + count) * self.width, self.width)

    def _add_sample(self, channel: Channel, sample: Sample, cells: range, wholes: range) -> None:
        for modifier in sample.modifiers:
            first = self.first[modifier.name]
            if type(modifier) is NormSys:
                hi, lo = modifier.data.hi, modifier.data.lo
                if hi != 1 or lo != 1:
                    for whole in wholes:
                        self.normsys += first, whole
                        self.hi_lo += hi, lo
            elif type(modifier) is HistoSys:
                if not modifier.data.hi_data == sample.data == modifier.data.lo_data:
                    self.histosys += first, cells[0]
                    self.templates += modifier.data.hi_data, modifier.data.lo_data
            elif (own := self.first_in_channel.get((modifier.name, channel.name))) is not None:
                for offset, cell in enumerate(cells):
                    self.local += own + offset, cell
            else:
                for offset, whole in enumerate(wholes):
                    self.linear += first + offset * (type(modifier) is ShapeFactor), whole

    def histosys_cells(self) -> tuple[Ints, Ints, Floats]:
        """Return the parameter, the cell, and the shifts at α = ±1, for every shifted cell."""
        parameter, first_cell = _integers(self.histosys)
        lengths = np.fromiter(map(len, self.templates[0::2]), np.intp)
        within = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
        cell = first_cell.repeat(lengths) + within * self.width
        sides = [np.fromiter(chain.from_iterable(self.templates[i::2]), float) for i in (0, 1)]
        return parameter.repeat(lengths), cell, np.array(sides) - self.nominal.ravel()[cell]
