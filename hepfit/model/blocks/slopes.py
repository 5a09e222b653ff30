"""The Jacobian of a kernel in blocks, and three ways to solve its normal equations."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, column_dot
from hepfit.model.blocks.cliques import Pattern
from hepfit.model.jacobian import HUGE_CURVATURE, DenseSlopes
from hepfit.model.kernel import RIDGE
from hepfit.model.symmetric import Symmetric

# Costs count the operations of a matrix product. A pass over a number in memory takes about this
# many, and the Python calls for one block in one pass about that many.
PASS, CALLS = 20, 50_000
# The factorisation of a clique makes about as many Python calls as this many passes do.
CLIQUE_PASSES = 50
# Conjugate gradients end when the residual has fallen to this share. The error of a fit's Newton
# decrement goes with its square, so even a condition number of 1e6 costs only a percent of that.
RESIDUAL = 1e-4
# They may spend this share of what a factorisation would, and are not tried for fewer steps.
ITERATIVE_SHARE, FEWEST_ITERATIONS = 0.4, 20


class Layout:
    """The bins and the shared parameters of each block."""

    def __init__(self, bins: Sequence[Ints], columns: Sequence[Ints], scales: int) -> None:
        self.bins, self.columns, self.scales = bins, columns, scales
        self.shape = sum(map(len, bins)), int(np.concatenate(columns).max(initial=-1)) + 1

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(self.columns, self.shape[1])

    @cached_property
    def dense_cost(self) -> float:
        fewer, more = sorted(self.shape)
        return fewer**2 * (more + 2 * fewer / 3) + 3 * PASS * fewer * more

    @cached_property
    def clique_cost(self) -> float:
        border = len(self.pattern.border)
        cost = border**2 * (border / 3 + 2 * PASS)
        for bins, clique in zip(self.bins, self.pattern.cliques, strict=True):
            size, rows = len(clique.order), min(len(bins), len(clique.order))
            cost += (
                4 * len(bins) * rows * size  # the QR decomposition, and the products after it
                + len(clique.places) ** 2 * (rows + PASS)  # its part of the border's matrix
                + CLIQUE_PASSES * CALLS
            )
        return cost

    @cached_property
    def iterations(self) -> int:
        """The number of steps that conjugate gradients are worth."""
        pairs = zip(self.bins, self.columns, strict=True)
        step = sum(2 * (PASS * len(bins) * len(columns) + CALLS) for bins, columns in pairs)
        return int(ITERATIVE_SHARE * min(self.dense_cost, self.clique_cost) / step)


class BlockSlopes:
    """`Slopes` as one dense array (R, bins, parameters) for each block."""

    def __init__(self, layout: Layout, arrays: Sequence[Floats]) -> None:
        self.layout, self.arrays, self.count = layout, arrays, layout.shape[1]
        self.blocks = [
            (bins, columns, DenseSlopes(array, 0))
            for bins, columns, array in zip(layout.bins, layout.columns, arrays, strict=True)
        ]

    def times(self, step: Floats) -> Floats:
        result = np.empty((self.layout.shape[0], step.shape[1]))
        for bins, columns, slopes in self.blocks:
            result[bins] = slopes.times(step.take(columns, axis=0))
        return result

    def transposed_times(self, weight: Floats) -> Floats:
        result = np.zeros((self.count, len(self.arrays[0])))
        for bins, columns, slopes in self.blocks:
            result[columns] += slopes.transposed_times(weight.take(bins, axis=0))
        return result

    def squares(self, weight: Floats) -> Floats:
        result = np.zeros((self.count, len(self.arrays[0])))
        for bins, columns, slopes in self.blocks:
            result[columns] += slopes.squares(weight.take(bins, axis=0))
        return result

    def columns(self, chosen: Bools) -> Floats:
        result = np.zeros((len(self.arrays[0]), self.layout.shape[0], chosen.sum()))
        places = chosen.cumsum() - 1
        for bins, columns, slopes in self.blocks:
            own = chosen[columns]
            result[:, bins[:, None], places[columns[own]]] = slopes.columns(own)
        return result

    def with_rows(self, columns: Ints, slopes: Floats) -> "BlockSlopes":
        old, order = self.layout, columns.argsort()
        bins = old.shape[0] + np.arange(slopes.shape[1])
        layout = Layout([*old.bins, bins], [*old.columns, columns[order]], old.scales)
        return BlockSlopes(layout, [*self.arrays, slopes[..., order]])

    def solve(
        self, curvature: Floats, variance: Floats, offset: Floats, vector: Floats
    ) -> tuple[Floats, Floats]:
        """Iterate where that may be quicker, and factorise for the rows in which it was not."""
        layout, weight = self.layout, 1 / variance
        iterate = layout.iterations >= FEWEST_ITERATIONS
        dense = layout.dense_cost < layout.clique_cost
        if dense and not iterate:
            return self._dense().solve(curvature, variance, offset, vector)
        target, squares = vector - self.transposed_times(offset * weight), self.squares(weight)
        added = np.minimum(curvature, HUGE_CURVATURE) + RIDGE * squares
        step: Floats = np.empty(target.shape)
        solved = np.zeros(target.shape[1], dtype=bool)
        if iterate:
            step, solved = self._iterated(added, weight, target, 1 / (added + squares))
        for row in np.flatnonzero(~solved):
            one = BlockSlopes(layout, [array[row : row + 1] for array in self.arrays])
            if dense:
                given = (array[:, [row]] for array in (curvature, variance, offset, vector))
                step[:, [row]] = one._dense().solve(*given)[0]
            else:
                step[:, row] = np.nan
                with suppress(np.linalg.LinAlgError):
                    step[:, row] = one._factorised(added[:, row], weight[:, row], target[:, row])
        return step, (self.times(step) + offset) * weight

    def _dense(self) -> DenseSlopes:
        return DenseSlopes(self.columns(np.ones(self.count, dtype=bool)), self.layout.scales)

    def _factorised(self, added: Floats, weight: Floats, target: Floats) -> Floats:
        """Solve (diag(added) + JᵀWJ) d = target in a batch of one row, given as vectors.

        A block's own parameters are folded into the covariance of its bins, as local ones are into
        their variances. What remains is one matrix over the border.
        """
        pattern, step, folded, spanning = self.layout.pattern, np.empty(self.count), [], []
        matrix, force = np.diag(added[pattern.border]), target[pattern.border]
        for array, bins, clique in zip(self.arrays, self.layout.bins, pattern.cliques, strict=True):
            slopes = array[0].take(clique.order, axis=1) * np.sqrt(weight[bins, None])
            if len(slopes) > len(clique.order):  # fewer rows have the same JᵀWJ
                slopes = np.linalg.qr(slopes, mode="r")
            own, rest = np.split(slopes, [len(clique.own)], axis=1)
            width = added[clique.own] ** -0.5
            own, pull = own * width, target[clique.own] * width
            whitening = Symmetric(np.eye(len(own)) + own @ own.T, self.count).whitening()
            rest, offset = whitening @ rest, whitening @ (own @ pull)
            if len(clique.places) == len(matrix):  # these share one product
                spanning.append(rest)
            else:
                pattern.add_to_border(matrix, clique, rest.T @ rest)
            force[clique.places] -= offset @ rest
            folded.append((own, width, pull, whitening, rest, offset))
        if spanning:
            stacked = np.concatenate(spanning)
            matrix += stacked.T @ stacked
        step[pattern.border] = border = Symmetric(matrix, self.count).solve(force)
        for clique, parts in zip(pattern.cliques, folded, strict=True):
            own, width, pull, whitening, rest, offset = parts
            forces = (rest @ border[clique.places] + offset) @ whitening
            step[clique.own] = width * (pull - forces @ own)
        return step

    def _normal_times(self, weight: Floats, vectors: Floats) -> Floats:
        """Return JᵀWJ vectors. Each block is used twice while it is in the cache."""
        result = np.zeros(vectors.shape)
        for bins, columns, slopes in self.blocks:
            change = slopes.times(vectors.take(columns, axis=0))
            result[columns] += slopes.transposed_times(weight.take(bins, axis=0) * change)
        return result

    def _iterated(
        self, added: Floats, weight: Floats, target: Floats, preconditioner: Floats
    ) -> tuple[Floats, Bools]:
        """Solve the same in every row by conjugate gradients, and say where they converged.

        Each row stops on its own, so that its result does not depend on the others in its batch.
        """
        step, residual = np.zeros(target.shape), target.copy()
        direction = preconditioner * residual
        size = column_dot(residual, direction)
        goal = RESIDUAL**2 * size
        for _ in range(self.layout.iterations):
            if not (unsolved := size > goal).any():
                break
            image = added * direction + self._normal_times(weight, direction)
            length = np.divide(
                size, column_dot(direction, image), np.zeros(len(size)), where=unsolved
            )
            step += length * direction
            residual -= length * image
            downhill = preconditioner * residual
            size, last = column_dot(residual, downhill), size
            beta = np.divide(size, last, np.zeros(len(size)), where=unsolved)
            direction = downhill + beta * direction
        return step, size <= goal
