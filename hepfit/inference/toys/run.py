"""The toys of one calculation: which blocks it needs, and where they come from."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast, get_args

import msgspec
import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice, check_count
from hepfit.files import PathLike
from hepfit.inference.fitter import Fitter, origin
from hepfit.inference.toys.blocks import check_precision, check_seed
from hepfit.inference.toys.ensembles import Block, Ensemble, EnsembleKind, Outcomes, Statistic, Test
from hepfit.inference.toys.fits import check_failures
from hepfit.inference.toys.sampler import Sampler
from hepfit.inference.toys.tails import Tails
from hepfit.parallel import Pool
from hepfit.results.toys import Toys
from hepfit.store import Store

# Without a fixed number, each test starts with at least this many toys for each hypothesis.
FIRST_TOYS = 500
MOST_TOYS = 10**8

Truth = Callable[[float], Floats]


@dataclass
class Settings:
    """How toys are thrown. `hepfit.limit` explains each."""

    toys: int | None = None
    precision: float | None = None
    ensemble: EnsembleKind = "frequentist"
    seed: int = 0
    workers: int | None = None
    scheduler: Any = None
    store: PathLike | None = None

    def __post_init__(self) -> None:
        check_choice("ensemble", self.ensemble, get_args(EnsembleKind))
        self.seed = check_seed(self.seed)
        toys, precision = self.toys, self.precision
        if toys is not None:
            self.toys = check_count("the number of toys", toys, 1, MOST_TOYS)
        if precision is not None:
            check_precision(precision)
        if toys is not None and precision is not None:
            raise InputError("give either a number of toys or a precision, not both")

    @property
    def goal(self) -> float:
        return self.precision or 0.02


class _Stored(msgspec.Struct):
    statistic: list[float | None]
    log_ratio: list[float]


@contextmanager
def running(
    fitter: Fitter, truth: Truth, asimov: str, options: Mapping[str, Any]
) -> Iterator["Run"]:
    """Open the store and the workers of a calculation."""
    settings = Settings(**options)
    identity = {
        "calculation": "toys",
        "origin": origin(fitter.model),
        "POI": fitter.name,
        "ensemble": settings.ensemble,
        "asimov": asimov,
        "minimizer": fitter.minimizer.name,
    }
    store = None if settings.store is None else Store(settings.store, identity)
    with Pool(settings.workers, settings.scheduler) as pool:
        yield Run(
            Ensemble(fitter, Sampler.of(fitter), settings.ensemble), truth, settings, pool, store
        )


class Run:
    """Throws toys as tests ask for them. `truth` gives the parameters of the hypothesis μ."""

    def __init__(
        self,
        ensemble: Ensemble,
        truth: Truth,
        settings: Settings,
        pool: Pool,
        store: Store | None,
    ) -> None:
        self.ensemble, self.truth, self.settings = ensemble, truth, settings
        self.pool, self.store = pool, store
        self.block = ensemble.sampler.block_size
        # Where a precision cannot be reached, the search for it ends here.
        self.most = min(self.block * math.ceil(200 * max(0.02 / settings.goal, 1) ** 2), 4 << 20)
        self.first = FIRST_TOYS
        self.tails: dict[Test, Tails] = {}
        self.outcomes: dict[str, Outcomes] = {}
        self.merged: dict[Test, list[tuple[int, int, int]]] = {}
        for key in store.merged() if store else ():
            statistic, hypotheses, *place = key.split("~")
            test = Test(cast(Statistic, statistic), tuple(map(float, hypotheses.split("_"))))
            self.merged.setdefault(test, []).append((int(place[0]), int(place[1]), int(place[2])))

    def resolve(self, p_value: float) -> None:
        """Start each test with enough toys that an empty tail lies surely below this p-value."""
        needed, allowed = math.ceil(8 / p_value - 1e-6), self.settings.toys or self.most
        if needed > allowed:
            raise InputError(
                f"{allowed:,} toys cannot measure a p-value of {p_value:.3g}; give --toys "
                f"{needed} or more, or lower --cl"
            )
        self.first = max(self.first, needed)

    def can_grow(self, test: Test) -> bool:
        return self.settings.toys is None and max(self.tails[test].sizes) < self.most

    def throw(self, growth: Mapping[Test, float]) -> None:
        """Give new tests their first toys, and multiply those of known tests by a factor."""
        plans = {
            test: [self._blocks(test, index, factor) for index in range(len(test.hypotheses))]
            for test, factor in growth.items()
        }
        blocks = [block for plan in plans.values() for part in plan for block in part]
        # A block that is too short is thrown anew, so none holds toys of two runs.
        missing = [block for block in blocks if self._known(block) < block.size]
        for index, outcomes in self.pool.run(self.ensemble, missing, "Toys"):
            key = _key(missing[index])
            self.outcomes[key] = outcomes
            if self.store:
                self.store.put(key, _Stored(*(item.tolist() for item in vars(outcomes).values())))
        for test, plan in plans.items():
            samples = [Outcomes.join([self._first(block) for block in part]) for part in plan]
            for sample in samples:
                check_failures(int(np.isnan(sample.statistic).sum()), len(sample), share=0.5)
            self.tails[test] = Tails(samples)

    def _blocks(self, test: Test, hypothesis: int, factor: float) -> list[Block]:
        """List the blocks of one hypothesis: those merged from other jobs, then its own."""
        truths = [self.truth(mu) for mu in test.hypotheses]
        seed, fixed = self.settings.seed, self.settings.toys
        had = self.tails[test].sizes[hypothesis] if test in self.tails else 0
        left = fixed or min(max(math.ceil(had * factor), self.first), self.most)
        places = sorted(place for place in self.merged.get(test, []) if place[0] == hypothesis)
        blocks = []
        for place in places:
            block = Block(test, truths, *place, 0)
            if size := min(self._known(block), left if fixed else self.block):
                blocks.append(block._replace(size=size))
                left -= size
        taken, number = set(places), 0
        while left > 0:
            if (hypothesis, seed, number) not in taken:
                size = min(left, self.block) if fixed else self.block
                blocks.append(Block(test, truths, hypothesis, seed, number, size))
                left -= size
            number += 1
        return blocks

    def _known(self, block: Block) -> int:
        """Return how many of a block's toys are at hand, reading them from the store."""
        key = _key(block)
        if key not in self.outcomes and self.store and (stored := self.store.get(key, _Stored)):
            columns = np.array([stored.statistic, stored.log_ratio], dtype=float)
            self.outcomes[key] = Outcomes(*columns)
        return len(self.outcomes.get(key, ()))

    def _first(self, block: Block) -> Outcomes:
        return Outcomes(*(item[: block.size] for item in vars(self.outcomes[_key(block)]).values()))

    def record(self) -> Toys:
        """Return what a result says of its toys."""
        settings = self.settings
        merged = {place[1] for test in self.tails for place in self.merged.get(test, ())}
        return Toys(
            ensemble=settings.ensemble,
            seed=settings.seed,
            merged_seeds=sorted(merged),
            each=settings.toys,
            precision=None if settings.toys else float(settings.goal),
            thrown=sum(sum(tails.sizes) for tails in self.tails.values()),
            failed=sum(tails.failed for tails in self.tails.values()),
        )


def _key(block: Block) -> str:
    hypotheses = "_".join(map(repr, block.test.hypotheses))
    return f"{block.test.statistic}~{hypotheses}~{block.hypothesis}~{block.seed}~{block.number}"
