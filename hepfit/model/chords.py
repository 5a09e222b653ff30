"""How the yields change as each parameter alone moves by a finite step up and down.

The *chord* through the yields at both ends of a step has a slope, and a height above the yields at
its middle: the *even part*, which both steps have in common.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import NEGLIGIBLE, Bools, Floats, Ints, padded, slices
from hepfit.model.arrow import Arrow
from hepfit.model.blocks.hessian import BlockHessian, Part
from hepfit.model.blocks.kernel import Block, BlockKernel
from hepfit.model.dense import DenseKernel, DenseRates
from hepfit.model.kernel import MANY_PARAMETERS, Hessian, Kernel

# A change below this share of a yield may be a rounding error.
ROUNDING = 1e-12
# In a large model, an even part counts only if it exceeds this share of the odd one in some sample.
LOPSIDED = 0.2


class _BlockChords(NamedTuple):
    """B, S and P count the block's own bins, samples and shared parameters."""

    block: Block
    shared: Floats  # (B, S, P): the slopes
    local: Floats  # (B, S, G): the same; yields are straight lines in a local parameter
    even: Floats  # (B, S, P)
    yields: Floats  # (B, S)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Return values of all the parameters as those of `shared` (P, …) and `local` (B, G, …)."""
        kernel, own = self.block.kernel, values[self.block.columns]
        return own[: kernel.shared], padded(own[kernel.shared :], 0.0)[kernel.local.slots.T]

    def add_to(self, totals: Floats, shared: Floats, local: Floats) -> None:
        """Undo `split`, adding to `totals`."""
        kernel, columns = self.block.kernel, self.block.columns
        slots = kernel.local.slots.T
        totals[columns[: kernel.shared]] += shared
        totals[columns[kernel.shared + slots[slots >= 0]]] += local[slots >= 0]


@dataclass(frozen=True)
class Chords:
    """The yields as a linear function of the parameters. Masked bins of the kernel are 0."""

    yields: Floats  # (B, S), before any step
    size: int
    shared: int
    _parts: tuple[_BlockChords, ...]

    @classmethod
    def of(cls, kernel: Kernel, theta: Floats, steps: Floats, bounds: Floats) -> Self:
        """Move each parameter by ± its step, or as far as `bounds` (2, parameters) let it."""
        above, below = np.minimum(steps, bounds[1] - theta), np.minimum(steps, theta - bounds[0])
        parts = [
            _chords(block, theta[block.columns], above[block.columns], below[block.columns])
            for block in _blocks(kernel)
        ]
        yields = kernel.at(theta[:, None]).by_sample[..., 0]
        return cls(yields, kernel.size, kernel.shared, tuple(parts))

    def scaled(self, scale: Floats) -> Self:
        """Return the chords in the coordinates θ/`scale`."""
        parts = []
        for part in self._parts:
            shared, local = part.split(scale)
            parts.append(
                part._replace(shared=part.shared * shared, local=part.local * local[:, None])
            )
        return replace(self, _parts=tuple(parts))

    def times(self, moves: Floats) -> Floats:
        """Return the changes of the yields (B, S, K) for K moves of the parameters."""
        changes = []
        for part in self._parts:
            shared, local = part.split(moves)
            changes.append(np.tensordot(part.shared, shared, axes=1) + part.local @ local)
        return self._joined(changes)

    def pull_back(self, forces: Floats) -> Floats:
        """Return the forces on the parameters that K sets of forces (B, K) on the bins make."""
        result = np.zeros((self.size, forces.shape[1]))
        for part in self._parts:
            own = forces[part.block.bins]
            local = part.local.sum(axis=1)[..., None] * own[:, None]
            part.add_to(result, part.shared.sum(axis=1).T @ own, local)
        return result

    def depends_on(self, chosen: Bools) -> Bools:
        """Return the cells (B, S) that change with any of the chosen parameters."""
        sizes = []
        for part in self._parts:
            shared, local = part.split(chosen.astype(float))
            own = shared > 0
            size = (abs(part.shared[..., own]) + abs(part.even[..., own])).sum(axis=-1)
            sizes.append(size[..., None] + abs(part.local) @ local[..., None])
        return self._joined(sizes)[..., 0] > NEGLIGIBLE

    def even_parts(self, indices: Ints) -> Floats:
        """Return those of some shared parameters, as (B, S, indices)."""
        found = []
        for part in self._parts:
            own, wanted = np.nonzero(part.block.shared[:, None] == indices)
            found.append(np.zeros((*part.even.shape[:2], len(indices))))
            found[-1][..., wanted] = part.even[..., own]
        return self._joined(found)

    def even_sums(self, weight: Floats) -> Floats:
        """Return each parameter's even part, summed over the bins with a `weight` (B,)."""
        result = np.zeros(self.size)
        for part in self._parts:
            result[part.block.shared] += weight[part.block.bins] @ part.even.sum(axis=1)
        return result

    def uneven(self, steps: Floats) -> Bools:
        """Return the parameters whose even part counts, given the steps that made the chords."""
        result = np.zeros(self.size, dtype=bool)
        share = LOPSIDED if self.shared > MANY_PARAMETERS else 0.0
        for part in self._parts:
            even, odd = (np.einsum("bsp,bsp->sp", x, x) for x in (part.even, part.shared))
            own = part.block.shared
            noise = ((ROUNDING * part.yields) ** 2).sum(axis=0)[:, None]
            result[own] |= (even > odd * (share * steps[own]) ** 2 + noise).any(axis=0)
        return result

    def information(self, weight: Floats) -> Hessian:
        """Return JᵀWJ for the slopes J of the bins' totals, given a `weight` (B,)."""
        parts = []
        for block, shared, local, *_ in self._parts:
            shared, local, own = shared.sum(axis=1), local.sum(axis=1), weight[block.bins, None]
            weighted = (own * local)[..., None]
            arrow = Arrow(
                shared.T @ (own * shared),
                weighted * shared[:, None],
                weighted * local[:, None],
                block.kernel.local.slots.T,
            )
            parts.append(Part(arrow, block.columns))
        return parts[0].arrow if len(parts) == 1 else BlockHessian(parts, self.size, self.shared)

    def variances(self, hessian: Hessian | None, bins: slice, weights: Floats) -> Floats:
        """Add samples up by `weights` (sums, S), and return the variances (bins + 1, sums).

        The last row is for the sum over the bins. The parameters' covariance is the inverse of
        `hessian`, or else the unit matrix.
        """
        result = np.zeros((bins.stop - bins.start + 1, len(weights)))
        totals, by_sample = np.zeros((self.size, len(weights))), padded(weights.T, 0.0)
        for index, part, rows in self._within(bins):
            own = by_sample[part.block.samples[rows]].transpose(0, 2, 1)
            shared, local = own @ part.shared[rows], own @ part.local[rows]
            of_local = np.zeros((len(part.local), local.shape[2], len(weights)))
            of_local[rows] = local.transpose(0, 2, 1)
            part.add_to(totals, shared.sum(axis=0).T, of_local)
            variances = (
                (shared**2).sum(axis=-1) + (local**2).sum(axis=-1)
                if hessian is None
                else _variances(hessian, index, rows, shared, local)
            )
            result[part.block.bins[rows] - bins.start] = variances
        result[-1] = (totals * (totals if hessian is None else hessian.solve(totals))).sum(axis=0)
        return np.maximum(result, 0.0)

    def _within(self, bins: slice) -> Iterator[tuple[int, _BlockChords, Ints]]:
        for index, part in enumerate(self._parts):
            own = part.block.bins
            if len(rows := np.flatnonzero((bins.start <= own) & (own < bins.stop))):
                yield index, part, rows

    def _joined(self, values: Sequence[Floats]) -> Floats:
        """Put together the values (B, S, K) of each block."""
        bins, width = self.yields.shape
        result = np.zeros((bins, width + 1, values[0].shape[-1]))
        for part, own in zip(self._parts, values, strict=True):
            result[part.block.bins[:, None], part.block.samples] = own
        return result[:, :-1]


def _blocks(kernel: Kernel) -> tuple[Block, ...]:
    if isinstance(kernel, BlockKernel):
        return kernel.blocks
    assert isinstance(kernel, DenseKernel)
    samples = np.tile(np.arange(kernel.nominal.shape[1]), (kernel.bins, 1))
    return (Block(kernel, np.arange(kernel.bins), np.arange(kernel.size), samples),)


def _variances(hessian: Hessian, index: int, rows: Ints, shared: Floats, local: Floats) -> Floats:
    """Given the shared parameters, the local ones of different bins are independent."""
    if isinstance(hessian, BlockHessian):
        arrow, covariance = hessian.parts[index].arrow, hessian.shared_inverse(index)
    else:
        assert isinstance(hessian, Arrow)
        arrow, covariance = hessian, hessian.shared_inverse()
    conditional, response = (array[rows] for array in arrow.eliminated)
    shared = shared - local @ response
    of_shared = np.einsum("bsp,bsp->bs", np.tensordot(shared, covariance, axes=1), shared)
    result: Floats = of_shared + (local @ conditional * local).sum(axis=-1)
    return result


def _chords(block: Block, theta: Floats, above: Floats, below: Floats) -> _BlockChords:
    kernel = block.kernel
    count, slots = kernel.shared, kernel.local.slots.T
    rates = kernel.at(theta[:, None])
    up, down = (_changes(rates, ends) for ends in (theta + above, theta - below))
    spans = np.where(above + below > 0, above + below, 1.0)
    shared = (up[..., :count] - down[..., :count]) / spans[:count]
    local = (up[..., count:] - down[..., count:]) / padded(spans[count:], 1.0)[slots][:, None]
    even = up[..., :count] - shared * above[:count]
    return _BlockChords(block, shared, local, even, rates.cells[..., 0])


def _changes(rates: DenseRates, ends: Floats) -> Floats:
    """Return how the cells change as each shared parameter goes to its end, then each slot.

    A local parameter touches one bin, so those of all the bins can move at once.
    """
    kernel, theta, count = rates.kernel, rates.theta[:, 0], rates.kernel.shared
    groups = [[index] for index in range(count)] + [x[x >= 0] + count for x in kernel.local.slots]
    changes = np.zeros((*rates.cells.shape[:2], len(groups)))
    known, moves = rates.lone_shifts(ends[:, None])
    changes[..., known] = moves
    moving = np.array([(ends[group] != theta[group]).any() for group in groups[count:]])
    moving = np.concatenate([ends[:count] != theta[:count], moving])
    moving[known] = False
    numbers = np.flatnonzero(moving)
    for part in slices(len(numbers), kernel.batch_size):
        chunk = numbers[part]
        points = theta[:, None].repeat(len(chunk), axis=1)
        for row, number in enumerate(chunk.tolist()):
            points[groups[number], row] = ends[groups[number]]
        changes[..., chunk] = kernel.at(points).cells - rates.cells
    return changes
