"""Divide a large model's bins into blocks, so that each block has few of the parameters.

The bins first form *atoms*: whole channels, or like bins of a large one. A block then grows by the
atom that it saves most time on, until it would save none on any.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, slices
from hepfit.model.blocks.cutting import Cutter, can_cut
from hepfit.model.entries import Names, Piece, whole
from hepfit.workspace.settings import Parameter
from hepfit.workspace.spec import Channel

# About how many nanoseconds one step of one fit spends on each of these.
BLOCK = 100_000  # the Python calls, shared among a few rows
CELL = 10
CELL_SHIFT = 1.5  # a cell and a parameter with templates
CELL_SLOPE = 0.3  # a cell and any parameter
SAMPLE_FACTOR = 6  # a sample of a channel and a parameter with factors on whole samples
BIN_SLOPE = 8  # a bin and a parameter
PAIR = 0.3  # two parameters
# A model or a channel that costs less than this stays whole, and so does a model whose blocks would
# cost more than this share of it.
WORTH_CUTTING, WORTHWHILE_SHARE = 10 * BLOCK, 0.6
# The search takes a time that grows with the square of the number of atoms.
MOST_ATOMS = 2000


class Atom(NamedTuple):
    channel: int
    bins: Ints
    samples: int  # that are filled in these bins
    share: float  # of a cut channel's samples, each counted by the part of its bins that is here
    parameters: Sequence[int]


def cost(sizes: Floats, samples: Floats) -> Floats:
    """Estimate the time for blocks, given their bins, channels and parameters of three kinds."""
    bins, channels, parameters, shifting, scaling = sizes
    per_sample = (
        bins * (CELL + CELL_SHIFT * shifting + CELL_SLOPE * parameters)
        + SAMPLE_FACTOR * np.ceil(channels) * scaling
    )
    result: Floats = (
        BLOCK + samples * per_sample + parameters * (BIN_SLOPE * bins + PAIR * parameters)
    )
    return result


def partition(
    channels: Sequence[Channel], parameters: Sequence[Parameter], names: Names
) -> list[list[Piece]]:
    """Return the pieces of each block. An ordinary model has one block, of whole channels."""
    kinds = _kinds(parameters)
    single = [[whole(channel) for channel in channels]]
    sizes = np.array([sum(item.bins for item in channels), len(channels), *kinds.sum(axis=0)])
    whole_cost = cost(sizes, np.array(max(len(item.samples) for item in channels)))
    if whole_cost < WORTH_CUTTING:
        return single

    atoms, cutters = [], {}
    for index, channel in enumerate(channels):
        own = names.used_by(channel)
        sizes = np.array([channel.bins, 1, *kinds[own].sum(axis=0)])
        if cost(sizes, np.array(len(channel.samples))) > WORTH_CUTTING and can_cut(channel):
            cutters[index] = Cutter(channel, names)
            atoms += [Atom(index, *group) for group in cutters[index].like_bins()]
        else:
            atoms.append(Atom(index, np.arange(channel.bins), len(channel.samples), 0.0, own))
    blocks, total = _grown(atoms, channels, kinds)
    if total > WORTHWHILE_SHARE * whole_cost:
        return single

    # The bins of each channel, by the block that they go to.
    bins: dict[int, dict[int, list[Ints]]] = defaultdict(lambda: defaultdict(list))
    for number, block in enumerate(blocks):
        for atom in block:
            bins[atom.channel][number].append(atom.bins)
    pieces: list[list[Piece]] = [[] for _ in blocks]
    for index, by_block in sorted(bins.items()):
        cut = [whole(channels[index])]
        if len(by_block) > 1:
            cut = cutters[index].cut([np.sort(np.concatenate(x)) for x in by_block.values()])
        for number, piece in zip(by_block, cut, strict=True):
            pieces[number].append(piece)
    return pieces


def _kinds(parameters: Sequence[Parameter]) -> Floats:
    """Return 1 where a parameter is shared, has templates, and has factors, as (parameters, 3)."""

    def traits(kind: str) -> tuple[bool, bool, bool]:
        parts = set(kind.split("+"))
        shapes = bool(parts & {"shape", "shapeN", "shapeU"})
        return True, shapes or "histosys" in parts, shapes or bool(parts & {"normsys", "lnN"})

    by_kind = {kind: traits(kind) for kind in {item.kind for item in parameters}}
    result = np.zeros((len(parameters), 3))
    if shared := [index for index, item in enumerate(parameters) if item.channel is None]:
        result[shared] = [by_kind[parameters[index].kind] for index in shared]
    return result


def _grown(
    atoms: list[Atom], channels: Sequence[Channel], kinds: Floats
) -> tuple[list[list[Atom]], float]:
    """Return the atoms of each block, and what all the blocks cost."""
    groups = [atoms[part] for part in slices(len(atoms), math.ceil(len(atoms) / MOST_ATOMS))]
    is_shared = kinds[:, 0] > 0
    places, kinds = is_shared.cumsum() - 1, kinds[is_shared]
    acts: Bools = np.zeros((len(kinds), len(groups)), dtype=bool)
    sizes = np.zeros((5, len(groups)))  # as `cost` takes them
    for index, group in enumerate(groups):
        for atom in group:
            own = np.array(atom.parameters, dtype=np.intp)
            acts[places[own[is_shared[own]]], index] = True
            sizes[:2, index] += len(atom.bins), len(atom.bins) / channels[atom.channel].bins
        sizes[2:, index] = kinds[acts[:, index]].sum(axis=0)
    samples = np.array([max(atom.samples for atom in group) for group in groups], dtype=float)
    shares = np.array([sum(atom.share for atom in group) for group in groups])
    alone, waiting = cost(sizes, samples), np.ones(len(groups), dtype=bool)

    blocks, total = [], 0.0
    while waiting.any():
        block, index = [], int(waiting.argmax())
        # `merged` has the sizes that the block would have with each atom added.
        merged, widest, inside = sizes.copy(), samples, np.zeros(len(kinds), dtype=bool)
        costs, cut_share = alone, 0.0
        while True:
            block += groups[index]
            waiting[index], block_cost = False, float(costs[index])
            added = acts[:, index] & ~inside
            inside |= added
            merged[:2] += sizes[:2, [index]]
            merged[2:] += kinds[added].T @ ~acts[added]
            cut_share += shares[index]
            widest = np.maximum(np.maximum(widest, samples[index]), cut_share + shares)
            costs = cost(merged, widest)
            saving = np.where(waiting, block_cost + alone - costs, 0.0)
            index = int(saving.argmax())
            if not saving[index] > 0:
                break
        blocks.append(block)
        total += block_cost
    return blocks, total
