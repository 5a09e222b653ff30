"""The one way in which toys are thrown: in seeded blocks, on any workers, through a store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, get_args

import msgspec
import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.errors import ComputationError, InputError, check_choice, check_count
from hepfit.inference.fitter import Fitter
from hepfit.inference.records import origin
from hepfit.inference.settings import EnsembleName, Settings
from hepfit.inference.toys.blocks import Block, check_precision, check_seed, divided, generator
from hepfit.inference.toys.sampler import Sampler, distinct
from hepfit.model.likelihood import Data
from hepfit.parallel import Pool
from hepfit.store import Store

MOST_TOYS = 10**8
# Failed fits widen a result's uncertainty. Beyond this share, the rest describe another ensemble.
MOST_FAILED = 0.1
# The fits of a toy hold several times as many numbers as drawing it does.
FIT_COPIES = 4


class Job(Protocol):
    """Turns a block into a table of (numbers, toys), with NaN where a fit failed."""

    @property
    def name(self) -> str:
        """Tells its blocks from all others in a store."""

    def __call__(self, block: Block) -> Floats: ...


class Drawn(NamedTuple):
    """The different toys of a block."""

    data: Data
    copies: Ints  # how often each came up
    random: np.random.Generator  # for whatever else must be random about them


def draw_block(
    sampler: Sampler, truth: Floats, stream: Sequence[int], block: Block
) -> tuple[Data, np.random.Generator]:
    """Return a block's toys. Those of a shorter block are the first of a longer one."""
    random = generator(block.seed, *stream, block.number)
    return sampler.draw(truth, sampler.block_size, random).take(np.arange(block.size)), random


@dataclass(frozen=True)
class Measurement:
    """The job that draws toys at one point and measures each different one once."""

    name: str
    sampler: Sampler
    truth: Floats
    measure: Callable[[Drawn], Floats]
    stream: tuple[int, ...] = ()  # measurements of one seed differ in this to be independent

    def __call__(self, block: Block) -> Floats:
        toys, random = draw_block(self.sampler, self.truth, self.stream, block)
        data, positions = distinct(toys)
        copies, most = np.bincount(positions), max(self.sampler.most_at_once // FIT_COPIES, 1)
        parts = np.split(np.arange(len(data)), range(most, len(data), most))
        tables = [self.measure(Drawn(data.take(rows), copies[rows], random)) for rows in parts]
        return np.hstack(tables)[:, positions]


class _Entry(msgspec.Struct):
    """A table in a store. JSON has null for NaN, and for a whole toy that failed."""

    rows: list[list[float | None] | None]

    def table(self) -> Floats:
        failed = [None] * max(len(row or ()) for row in self.rows)
        return np.array([row or failed for row in self.rows], dtype=float).T


class Engine:
    """The workers and the store of one calculation, as a context manager.

    `identity` holds whatever its toys depend on, besides the model and the names of its jobs.
    """

    def __init__(self, fitter: Fitter, settings: Settings, identity: Mapping[str, Any]) -> None:
        check_settings(settings)
        self.fitter, self.settings = fitter, settings
        self.sampler = Sampler.of(fitter, settings.ensemble)
        self.store: Store | None = None
        if settings.store is not None:
            model = {"origin": origin(fitter.model), "POI": fitter.name}
            minimizer = {"minimizer": fitter.minimizer.name}
            self.store = Store(settings.store, {**identity, **model, **minimizer})
        self.workers = Pool(settings.workers, settings.scheduler)

    def __enter__(self) -> Self:
        self.workers.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.workers.__exit__()

    def throw(self, jobs: Sequence[Job], blocks: Sequence[Block]) -> list[list[Floats]]:
        """Return each job's table for each block. Only what the store lacks is computed."""
        tasks = [(index, block) for index in range(len(jobs)) for block in blocks]
        tables = {task: self._stored(jobs[task[0]], task[1]) for task in tasks if self.store}
        found = {task: table for task, table in tables.items() if table is not None}
        missing = [task for task in tasks if task not in found]
        for position, table in self.workers.run(partial(_work, jobs), missing, "Toys"):
            index, block = missing[position]
            found[index, block] = table
            if self.store:
                self.store.put(block.key(jobs[index].name), _Entry(table.T.tolist()))
        return [[found[index, block] for block in blocks] for index in range(len(jobs))]

    def measure(self, jobs: Sequence[Job], toys: int, otherwise: str = "") -> list[Floats]:
        """Return each job's table for some toys. `otherwise` is the advice if too many fail."""
        blocks = divided(toys, self.sampler.block_size, self.settings.seed)
        tables = []
        for parts in self.throw(jobs, blocks):
            failed = sum(int(failures(part).sum()) for part in parts)
            check_failures(failed, toys, otherwise)
            numbers = max(len(part) for part in parts)
            tables.append(np.hstack([_padded(part, numbers) for part in parts]))
        return tables

    def merged(self, job: Job) -> list[Block]:
        """Return the blocks of a job that `merge` brought, each at the largest size it has."""
        keys = [key.rsplit("~", 3) for key in self.store.merged()] if self.store else []
        blocks = sorted(Block(*map(int, place)) for name, *place in keys if name == job.name)
        return list({(block.seed, block.number): block for block in blocks}.values())

    def _stored(self, job: Job, block: Block) -> Floats | None:
        entry = self.store.get(block.key(job.name), _Entry) if self.store else None
        return entry.table() if entry else None


def _work(jobs: Sequence[Job], task: tuple[int, Block]) -> Floats:
    return jobs[task[0]](task[1])


def _padded(table: Floats, numbers: int) -> Floats:
    """A stored block in which every toy failed does not say how many numbers a toy has."""
    return table if len(table) else np.full((numbers, table.shape[1]), np.nan)


def failures(table: Floats) -> Bools:
    """Return the toys of a table that lack a number."""
    return np.asarray(np.isnan(table).any(axis=0) | (len(table) == 0))


def check_failures(failed: int, toys: int, otherwise: str = "") -> None:
    """Raise if the fits of too many toys failed."""
    if failed > MOST_FAILED * toys:
        remedy = otherwise or "fix or bound any factor that the data cannot determine"
        raise ComputationError(
            f"the fits of {failed} of {toys} toys failed; look for suspect templates with "
            f"`hepfit inspect`, or {remedy}"
        )


def check_settings(settings: Settings) -> None:
    """Refuse settings with which no toys can be thrown."""
    check_choice("ensemble", settings.ensemble, get_args(EnsembleName))
    check_seed(settings.seed)
    if settings.toys is not None:
        check_count("the number of toys", settings.toys, 1, MOST_TOYS)
    if settings.precision is not None:
        check_precision(settings.precision)
    if settings.toys is not None and settings.precision is not None:
        raise InputError("give either a number of toys or a precision, not both")
