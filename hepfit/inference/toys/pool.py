"""The toys of one test, limit or interval: how many are needed, and what they say at any μ."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile
from hepfit.inference.settings import Settings
from hepfit.inference.toys.blocks import PRECISION, Block, divided
from hepfit.inference.toys.engine import Engine, check_failures
from hepfit.inference.toys.mixture import OVERSAMPLING, Mixture
from hepfit.inference.toys.tails import Sampling, Tails
from hepfit.results.toys import Toys

# Fewer toys than this tell too little about their own uncertainty.
FIRST_TOYS = 512
# A block of toys that do not repeat is at most this large, since a pool seldom needs more.
LARGEST_BLOCK = 2048
# A pilot only has to tell whether the range of μ is wide enough.
PILOT_TOYS = 256, 1024
# Where the default precision cannot be reached, the search for it ends after this many blocks.
MOST_BLOCKS = 200
MOST_TOYS = 4 << 20
# Each round multiplies the toys by a factor in this range. A larger one would trust a rough error.
GROWTH = 1.1, 2.0
# A weight whose logarithm is below this counts for nothing.
LEAST_LOG_WEIGHT = -50

Found = TypeVar("Found")


class Source(Protocol):
    """Toys that test some values of μ."""

    @property
    def nodes(self) -> Floats:
        """The values of μ, rising."""

    @property
    def continuous(self) -> bool:
        """Whether the values between the nodes can be tested too."""

    def tails(self, mu: float) -> Tails: ...

    def observed(self, mu: float) -> float:
        """Return the statistic of the data."""

    def record(self, lowest: float = -math.inf, highest: float = math.inf) -> Toys:
        """Return what a result says of its toys, counting the failures in a range of μ."""


def engine_for_tests(fitter: Fitter, settings: Settings, asimov: str) -> Engine:
    """Return the engine of limits, tests and intervals, which may share a store."""
    identity = {"calculation": "toys", "ensemble": settings.ensemble, "asimov": asimov}
    return Engine(fitter, settings, identity)


def statistic_of(roots: Floats, side: int) -> Floats:
    """Return the test statistic of signed roots, of which one `side` counts, or both for 0."""
    return (np.maximum(side * roots, 0.0) if side else roots) ** 2


@dataclass(frozen=True)
class Sample:
    """Some blocks of a pool, as a `Source`."""

    pool: "ToyPool"
    blocks: Sequence[Block]
    table: Floats  # of `Mixture`, without its first row
    sampling: Sampling
    continuous = True

    @property
    def nodes(self) -> Floats:
        return self.pool.mixture.profiler.nodes

    def tails(self, mu: float) -> Tails:
        count, (rows, shares) = len(self.nodes), _interpolation(self.nodes, mu)
        statistic = statistic_of(shares @ self.table[rows], self.pool.mixture.profiler.side)
        # No weight exceeds the number of hypotheses by much, but an interpolated one can run off.
        logs = self.table[count + rows]
        spread = np.ptp(logs.clip(LEAST_LOG_WEIGHT), axis=0)
        tested = np.minimum(shares @ logs, logs.max(axis=0) + spread)
        return Tails(statistic, np.vstack([tested, self.table[2 * count :]]), self.sampling)

    def observed(self, mu: float) -> float:
        rows, shares = _interpolation(self.nodes, mu)
        root = shares @ self.pool.observed[rows]
        return float(statistic_of(root, self.pool.mixture.profiler.side))

    def record(self, lowest: float = -math.inf, highest: float = math.inf) -> Toys:
        first, last = self.nodes.searchsorted([lowest, highest])
        roots = self.table[: len(self.nodes)][max(first - 1, 0) : last + 1]
        copies = self.sampling.copies
        thrown, failed = int(copies.sum()), int(copies[np.isnan(roots).any(axis=0)].sum())
        check_failures(failed, thrown)
        merged = [block.seed for block in self.blocks if block in self.pool.merged]
        return toys_record(self.pool.engine.settings, merged, thrown, failed)


def toys_record(settings: Settings, merged: Sequence[int], thrown: int, failed: int) -> Toys:
    return Toys(
        ensemble=settings.ensemble,
        seed=int(settings.seed),
        merged_seeds=sorted(set(merged)),
        each=None if settings.toys is None else int(settings.toys),
        precision=None if settings.toys else float(settings.precision or PRECISION),
        thrown=thrown,
        failed=failed,
    )


class ToyPool:
    """Throws the toys of a mixture as they are needed. `data` must be fitted at its nodes."""

    def __init__(self, engine: Engine, mixture: Mixture, data: Profile | None) -> None:
        self.engine, self.mixture = engine, mixture
        self.observed = self._observed(data) if data else np.zeros(0)
        self.merged = engine.merged(mixture)
        self.block_size = engine.sampler.block_size
        if not engine.sampler.discrete:
            self.block_size = min(self.block_size, LARGEST_BLOCK)
        self._few = min(max(self.block_size, PILOT_TOYS[0]), PILOT_TOYS[1])
        self.tables: dict[Block, Floats] = {}

    def first(self) -> Sample:
        """Return the first few toys of this seed."""
        if self.engine.settings.toys is None:
            return self._sample(self._blocks(FIRST_TOYS, exact=False))
        return self._sample(divided(self._few, self.block_size, self.engine.settings.seed))

    def pilot(self) -> Sample:
        """Return a few toys that are the same for every seed.

        Separate jobs thus come to the same mixture, and their toys add up.
        """
        blocks = divided(self._few, self.block_size, seed=0)
        if self.engine.settings.seed == 0:
            return self._sample(blocks)
        # They are none of this job's toys, and must not count among those that are merged.
        apart = replace(self.mixture, label="-pilot")
        return self._joined(blocks, self.engine.throw([apart], blocks)[0])

    def exactly(self, each: int) -> Sample:
        """Return so many toys for each hypothesis."""
        return self._sample(self._blocks(each * len(self.mixture.hypotheses), exact=True))

    def refine(self, assess: Callable[[Source], tuple[Found, float]]) -> tuple[Sample, Found]:
        """Throw the toys that the settings ask for, and return them with what they say.

        `assess` returns a result, and the relative error that is to reach the precision.
        """
        settings = self.engine.settings
        if settings.toys is not None:
            sample = self.exactly(int(settings.toys))
            return sample, assess(sample)[0]
        precision = settings.precision or PRECISION
        blocks = MOST_BLOCKS * max(PRECISION / precision, 1.0) ** 2
        toys, most = FIRST_TOYS, min(int(blocks * self.block_size), MOST_TOYS)
        while True:
            needed, next_round = (self._blocks(n, exact=False) for n in (toys, 2 * toys))
            self._throw(needed, spare=next_round[len(needed) :])
            sample = self._sample(needed)
            found, error = assess(sample)
            toys = sum(block.size for block in sample.blocks)
            if error <= precision or toys >= most:
                return sample, found
            factor = np.clip((error / precision) ** 2, *GROWTH)
            toys = min(math.ceil(toys * factor), most)

    def _blocks(self, toys: int, exact: bool) -> list[Block]:
        """Return the merged blocks, and as many of this seed as it takes to have some toys."""
        blocks, seed = [], int(self.engine.settings.seed)
        for block in self.merged:
            if block.size <= toys or not exact:
                blocks.append(block)
                toys -= block.size
        taken, number = {block.number for block in blocks if block.seed == seed}, 0
        while toys > 0:
            if number not in taken:
                size = min(toys, self.block_size) if exact else self.block_size
                blocks.append(Block(seed, number, size))
                toys -= size
            number += 1
        return blocks

    def _sample(self, blocks: Sequence[Block]) -> Sample:
        self._throw(blocks)
        return self._joined(blocks, [self.tables[block] for block in blocks])

    def _throw(self, blocks: Sequence[Block], spare: Sequence[Block] = ()) -> None:
        """Throw the blocks that are lacking. Workers that would be idle throw `spare` ones."""
        missing = [block for block in blocks if block not in self.tables]
        missing += spare[: self.engine.workers.idle_beside(len(missing))]
        self.tables.update(zip(missing, self.engine.throw([self.mixture], missing)[0], strict=True))

    def _joined(self, blocks: Sequence[Block], tables: Sequence[Floats]) -> Sample:
        table = np.hstack(tables)
        neighbours = np.ones(table.shape[1], dtype=bool)
        neighbours[np.cumsum([part.shape[1] for part in tables]) - 1] = False
        each = float(table[0].sum()) / len(self.mixture.hypotheses)
        sampling = Sampling(table[0], neighbours[:-1], OVERSAMPLING, each)
        return Sample(self, blocks, table[1:], sampling)

    def _observed(self, data: Profile) -> Floats:
        """Return the data's roots as a toy would get them, so that equal toys tie with the data.

        Where that misses a minimum which the careful fits have found, those count.
        """
        profiler = self.mixture.profiler
        careful = np.array([data.root(mu) for mu in profiler.nodes.tolist()])
        if len(careful) == 1 or not profiler.care.ties:
            return careful
        as_toy = profiler.roots(data.data, data.best.theta[:, None])[:, 0]
        careful[profiler.side * careful < 0] = 0.0
        return np.where(abs(as_toy - careful) < 3 * profiler.care.interpolation, as_toy, careful)


def _interpolation(nodes: Floats, mu: float) -> tuple[Ints, Floats]:
    """Return the nodes about μ, and their shares in a parabola through them.

    An outermost node may lie where a rate is 0 and logarithms diverge, so it takes part only in a
    straight line to its neighbour.
    """
    upper = int(nodes.searchsorted(mu))
    if nodes[upper] == mu:
        return np.array([upper]), np.ones(1)
    rows = [upper - 1, upper]
    if 1 < upper < len(nodes) - 1 and len(nodes) > 4:
        rows.append(upper + 1 if upper < len(nodes) - 2 else upper - 2)
    shares = [
        math.prod(
            (mu - nodes[other]) / (nodes[row] - nodes[other]) for other in rows if other != row
        )
        for row in rows
    ]
    return np.array(rows), np.array(shares)
