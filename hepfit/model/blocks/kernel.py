"""The kernel of a large, sparse model: blocks of bins, each a dense kernel of few parameters."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.model.blocks.hessian import BlockHessian, Part
from hepfit.model.blocks.slopes import BlockSlopes, Layout
from hepfit.model.dense import MOST_NUMBERS, DenseKernel
from hepfit.model.factors import LocalBins
from hepfit.model.jacobian import SplitJacobian


class Block(NamedTuple):
    """A dense kernel, and its place in the whole model."""

    kernel: DenseKernel
    bins: Ints
    columns: Ints  # its parameters, in rising order
    samples: Ints  # (its bins, its samples): their numbers in their channels, or −1

    @property
    def shared(self) -> Ints:
        return self.columns[: self.kernel.shared]


@dataclass(frozen=True)
class BlockKernel:
    """Each bin is in one block, and each parameter in one or more. `Kernel` explains the rest."""

    blocks: tuple[Block, ...]
    width: int  # the number of samples in the widest channel
    scales: slice
    shared: int
    size: int

    @cached_property
    def bins(self) -> int:
        return sum(len(block.bins) for block in self.blocks)

    @property
    def alphas(self) -> slice:
        return slice(self.scales.stop, self.shared)

    @cached_property
    def is_multilinear(self) -> bool:
        return all(block.kernel.is_multilinear for block in self.blocks)

    @property
    def has_functions(self) -> bool:
        return any(block.kernel.has_functions for block in self.blocks)

    @property
    def luminosity(self) -> float:
        return self.blocks[0].kernel.luminosity

    @cached_property
    def batch_size(self) -> int:
        """The blocks take turns in the cache, but all of them stay in memory."""
        kernels = [block.kernel for block in self.blocks]
        in_memory = MOST_NUMBERS // sum(kernel.numbers for kernel in kernels)
        return max(min(in_memory, *(kernel.batch_size for kernel in kernels)), 1)

    @cached_property
    def layout(self) -> Layout:
        bins, columns = [x.bins for x in self.blocks], [x.shared for x in self.blocks]
        return Layout(bins, columns, self.scales.stop)

    @cached_property
    def local(self) -> LocalBins:
        homes = np.empty(self.size, dtype=np.intp)
        for kernel, bins, columns, _ in self.blocks:
            homes[columns[kernel.shared :]] = bins[kernel.local.bins]
        return LocalBins(homes[self.shared :], self.bins)

    def at(self, theta: Floats) -> BlockRates:
        return BlockRates(self, theta)

    def masking(self, bins: Bools) -> Self:
        blocks = (x._replace(kernel=x.kernel.masking(bins[x.bins])) for x in self.blocks)
        return replace(self, blocks=tuple(blocks))

    def holding(self, names: Collection[str]) -> Self:
        blocks = (x._replace(kernel=x.kernel.holding(names)) for x in self.blocks)
        return replace(self, blocks=tuple(blocks))

    def with_luminosity(self, luminosity: float) -> Self:
        blocks = (x._replace(kernel=x.kernel.with_luminosity(luminosity)) for x in self.blocks)
        return replace(self, blocks=tuple(blocks))


class BlockRates:
    """The rates of a kernel in blocks. `Rates` explains its interface."""

    def __init__(self, kernel: BlockKernel, theta: Floats) -> None:
        self.kernel, self.rows = kernel, theta.shape[1]
        self.parts = [(x, x.kernel.at(theta.take(x.columns, axis=0))) for x in kernel.blocks]
        self.total: Floats = np.empty((kernel.bins, self.rows))
        for block, rates in self.parts:
            self.total[block.bins] = rates.total

    @property
    def by_sample(self) -> Floats:
        cells = np.zeros((self.kernel.bins, self.kernel.width + 1, self.rows))
        for block, rates in self.parts:
            cells[block.bins[:, None], block.samples] = rates.cells
        return cells[:, :-1]

    @cached_property
    def jacobian(self) -> SplitJacobian[BlockSlopes]:
        kernel, local = self.kernel, np.empty((self.kernel.size, self.rows))
        for block, rates in self.parts:
            local[block.columns[block.kernel.shared :]] = rates.jacobian.local
        shared = BlockSlopes(kernel.layout, [x.jacobian.shared.array for _, x in self.parts])
        return SplitJacobian(shared, local[kernel.shared :], kernel.local)

    def pull_back(self, weight: Floats) -> Floats:
        result = np.zeros((self.kernel.size, self.rows))
        for block, rates in self.parts:
            result[block.columns] += rates.pull_back(weight[block.bins])
        return result

    def curvature(self, weight: Floats) -> Floats:
        result = np.zeros((self.kernel.size, self.rows))
        for block, rates in self.parts:
            result[block.columns] += rates.curvature(weight[block.bins])
        return result

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        result = np.zeros((self.kernel.shared, len(alphas), self.rows))
        for block, rates in self.parts:
            own = block.columns[block.kernel.alphas]
            result[own] += rates.finite_changes(weight[block.bins], alphas)
        return result[self.kernel.alphas]

    def hessian(self, slope: Floats, curvature: Floats) -> BlockHessian:
        parts = [
            Part(rates.hessian(slope[block.bins], curvature[block.bins]), block.columns)
            for block, rates in self.parts
        ]
        return BlockHessian(parts, self.kernel.size, self.kernel.shared)
