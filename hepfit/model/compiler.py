"""Compile a workspace's modifiers into the arrays of a likelihood."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.blocks.partition import partition
from hepfit.model.dense import DenseKernel
from hepfit.model.entries import Entries, Names, Piece
from hepfit.model.factors import Gammas, LinearFactors
from hepfit.model.floors import FlooredShifts
from hepfit.model.kernel import Kernel
from hepfit.model.likelihood import Likelihood
from hepfit.model.normsys import NormSysFactors
from hepfit.model.segments import Segments
from hepfit.model.shifts import Shifts
from hepfit.model.sparse import SparseNormSys
from hepfit.workspace.constraints import compile_constraints
from hepfit.workspace.parameters import INDEX, UNIFORM_KINDS, Parameter
from hepfit.workspace.spec import Channel

# The order of the parameters, which gives each of HistFactory's modifiers a contiguous range.
_LINEAR, _NORMSYS, _BOTH, _HISTOSYS, _OTHER_ALPHA, _LOCAL = range(6)
_ANY_SCALE = ("normfactor", "lumi", "shapefactor", "formula", INDEX, *UNIFORM_KINDS)


def compile_likelihood(
    channels: Sequence[Channel], parameters: Sequence[Parameter]
) -> tuple[Likelihood, list[Parameter]]:
    """Return the likelihood, and the parameters in the order in which it takes them."""
    names = Names(parameters)
    pieces = partition(channels, parameters, names)
    entries = [Entries(own, names) for own in pieces]
    ranks = _ranks(entries, parameters)
    order = ranks.argsort(kind="stable")
    ordered = [parameters[index] for index in order.tolist()]
    kernel = (
        _dense_kernel(entries[0], parameters, ranks, order)
        if len(entries) == 1
        else _block_kernel(channels, list(zip(pieces, entries, strict=True)), parameters, ranks)
    )
    return Likelihood(kernel, compile_constraints(ordered)), ordered


def _block_kernel(
    channels: Sequence[Channel],
    parts: Sequence[tuple[list[Piece], Entries]],
    parameters: Sequence[Parameter],
    ranks: Ints,
) -> Kernel:
    from hepfit.model.blocks.kernel import Block, BlockKernel

    order = ranks.argsort(kind="stable")
    column, acting = order.argsort(), [entries.parameters() for _, entries in parts]
    # A parameter that does nothing must still be in some block.
    idle = np.setdiff1d(order, np.concatenate(acting))
    starts = accumulate((channel.bins for channel in channels), initial=0)
    first_bins = dict(zip((channel.name for channel in channels), starts, strict=False))
    blocks = []
    for index, (pieces, entries) in enumerate(parts):
        columns = np.sort(column[np.concatenate([acting[index], idle[index :: len(parts)]])])
        bins = np.concatenate([first_bins[x.channel.name] + np.array(x.bins) for x in pieces])
        samples = np.full((len(pieces), entries.width), -1)
        for row, piece in zip(samples, pieces, strict=True):
            row[: len(piece.samples)] = piece.samples
        samples = samples.repeat([len(piece.bins) for piece in pieces], axis=0)
        kernel = _dense_kernel(entries, parameters, ranks, order[columns])
        blocks.append(Block(kernel, bins, columns, samples))
    width, scales = max(len(channel.samples) for channel in channels), int((ranks == _LINEAR).sum())
    return BlockKernel(
        tuple(blocks), width, slice(0, scales), int((ranks < _LOCAL).sum()), len(ranks)
    )


def _ranks(blocks: Sequence[Entries], parameters: Sequence[Parameter]) -> Ints:
    def rank(parameter: Parameter) -> int:
        if parameter.channel is not None:
            return _LOCAL
        return _LINEAR if parameter.kind in _ANY_SCALE else _OTHER_ALPHA

    ranks = np.array([rank(parameter) for parameter in parameters], dtype=np.intp)
    ranks[np.concatenate([entries.histosys[0] for entries in blocks])] = _HISTOSYS
    normsys = np.concatenate([entries.normsys[0] for entries in blocks])
    ranks[normsys] = np.where(ranks[normsys] == _HISTOSYS, _BOTH, _NORMSYS)
    return ranks


def _dense_kernel(
    entries: Entries, parameters: Sequence[Parameter], ranks: Ints, own: Ints
) -> DenseKernel:
    """Return the kernel of some entries. It takes the parameters `own`, whose ranks must rise."""
    column = np.zeros(len(parameters), dtype=np.intp)
    column[own] = np.arange(len(own))
    starts = ranks[own].searchsorted(np.arange(_LOCAL + 2)).tolist()

    def placed(first: int, last: int, table: Sequence[Ints]) -> tuple[slice, Ints, Ints]:
        return slice(starts[first], starts[last + 1]), column[table[0]] - starts[first], table[1]

    bins, width = entries.nominal.shape
    segments = Segments(entries.segments)
    shifts: list[Shifts | FlooredShifts] = []
    floored = np.array(entries.floored_cells, dtype=np.intp)
    if len(entries.histosys[0]):
        *table, up_down = entries.shifted_cells()
        shape = bins, width, starts[_OTHER_ALPHA] - starts[_BOTH]
        plain = Shifts(*placed(_BOTH, _HISTOSYS, table), up_down, shape)
        shifts.append(FlooredShifts(plain, entries.nominal, floored) if len(floored) else plain)
    else:
        entries.nominal.flat[floored] = np.maximum(entries.nominal.flat[floored], 0.0)
    gammas, shifting = (placed(_LOCAL, _LOCAL, x)[1:] for x in (entries.local, entries.bin_shifts))
    homes = np.zeros(len(own) - starts[_LOCAL], dtype=np.intp)
    for parameter, cell in (gammas, shifting):
        homes[parameter] = cell // width
    spread = np.array([parameters[i].spread for i in own[starts[_NORMSYS] : starts[_HISTOSYS]]])
    kernel = DenseKernel(
        entries.nominal[..., None],
        segments,
        LinearFactors(*placed(_LINEAR, _LINEAR, entries.linear), segments, width),
        _normsys(*placed(_NORMSYS, _BOTH, entries.normsys), spread, entries, segments),
        Gammas(*gammas, (bins, width), homes),
        starts[_LOCAL],
        tuple(shifts),
    )
    if not entries.others:
        return kernel
    from hepfit.model.extensions import extended

    columns = {parameters[index].name: int(column[index]) for index in own[::-1].tolist()}
    return extended(kernel, entries, columns, shifting)


def _normsys(
    columns: slice,
    parameter: Ints,
    sample: Ints,
    spread: Floats,
    entries: Entries,
    segments: Segments,
) -> NormSysFactors | SparseNormSys | None:
    """Choose the quicker form. A listed factor costs about as much as ten places of a table."""
    if not len(parameter):
        return None
    width, hi_lo = entries.width, np.array(entries.hi_lo).reshape(-1, 2).T
    listed = 10 * len(sample) + segments.lengths[sample // width].sum() + 10_000
    if listed < len(spread) * len(segments) * width and not (spread.any() or entries.steep):
        return SparseNormSys(columns, parameter, sample, hi_lo, segments, width)
    samples, floors = len(segments) * width, np.array(entries.steep, dtype=np.intp)
    return NormSysFactors(columns, parameter, sample, hi_lo, samples, spread, floors)
