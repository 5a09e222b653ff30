"""Reads the toys that hepfit 0.1 stored: a separate test of each μ, with no weights for another.

They are used where they suffice on their own, and are never mixed with the toys of a pool.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.profile import Profile
from hepfit.inference.settings import Settings
from hepfit.inference.toys.blocks import PRECISION
from hepfit.inference.toys.design import fit_along
from hepfit.inference.toys.engine import Engine
from hepfit.inference.toys.mixture import STATISTICS
from hepfit.inference.toys.pool import statistic_of, toys_record
from hepfit.inference.toys.tails import Sampling, Tails
from hepfit.model.model import Model
from hepfit.results.toys import Toys

# A crossing must lie between tests that are at most this share of the whole range apart.
WIDEST_GAP = 0.25


class _Entry(msgspec.Struct):
    statistic: list[float | None]
    log_ratio: list[float]  # of the toy's probabilities under the first and the last hypothesis


def had_other_bounds(model: Model) -> bool:
    """Whether hepfit 0.1 fitted this model's toys with a bound of 10 that nobody had written."""
    kinds = [
        item.kind for item in model.parameters if item.bounds[1] == math.inf and not item.fixed
    ]
    return "shapefactor" in kinds


@dataclass(frozen=True)
class SeparateTests:
    """A `Source` of toys. Each test has a (2, toys) table of `_Entry` for each hypothesis."""

    tests: dict[float, list[Floats]]
    data: Profile | None
    side: int
    settings: Settings
    merged_seeds: list[int]
    continuous = False

    @classmethod
    def of(
        cls, engine: Engine, data: Profile | None, side: int, only: Sequence[float] = ()
    ) -> Self | None:
        """Read the tests of one statistic, or `only` the one with these hypotheses.

        A key is STATISTIC~MU_MU~HYPOTHESIS~SEED~NUMBER. The first μ is the tested one.
        """
        store, settings = engine.store, engine.settings
        if store is None or engine.sampler.revision or had_other_bounds(engine.fitter.model):
            return None
        merged, seeds = set(store.merged()), []
        parts: dict[tuple[float, ...], dict[int, list[Floats]]] = {}
        keys = [key.split("~") for key in store.names() if key.startswith(f"{STATISTICS[side]}~")]
        for fields in sorted(keys, key=lambda fields: [int(field) for field in fields[2:]]):
            key, hypotheses = "~".join(fields), tuple(map(float, fields[1].split("_")))
            ours = key in merged or int(fields[3]) == settings.seed
            wanted = not only or hypotheses == tuple(only)
            if ours and wanted and (entry := store.get(key, _Entry)):
                table = np.array([entry.statistic, entry.log_ratio], dtype=float)
                parts.setdefault(hypotheses, {}).setdefault(int(fields[2]), []).append(table)
                if key in merged:
                    seeds.append(int(fields[3]))
        tests = {}
        for hypotheses, blocks in sorted(parts.items()):
            tables = [np.hstack(blocks[index])[:, : settings.toys] for index in sorted(blocks)]
            enough = all(table.shape[1] >= (settings.toys or 1) for table in tables)
            if enough and len(tables) == len(hypotheses) and (only or side == 0 or hypotheses[0]):
                tests[hypotheses[0]] = tables
        if not tests or (data and fit_along(data, list(tests), list(tests))):
            return None
        return cls(tests, data, side, settings, seeds)

    def suffice(self, error: float, crossings: Sequence[float] = ()) -> bool:
        """Whether a result with this relative error will do, and has tests close about it."""
        nodes = self.nodes
        for mu in crossings:
            if not nodes[0] < mu < nodes[-1]:
                return False
            if np.diff(nodes)[nodes.searchsorted(mu) - 1] > WIDEST_GAP * np.ptp(nodes):
                return False
        if self.settings.toys is not None:
            return error < math.inf
        # These toys were stopped by an estimate of the error that was made otherwise.
        return error <= 2 * (self.settings.precision or PRECISION)

    @property
    def nodes(self) -> Floats:
        return np.array(list(self.tests))

    def tails(self, mu: float) -> Tails:
        tables = self.tests[mu]
        statistic, log_ratio = np.hstack(tables)
        sizes = np.array([table.shape[1] for table in tables])
        shares = np.log(sizes / sizes.sum())
        logs = np.vstack([log_ratio, np.zeros(len(log_ratio))])[: len(tables)]
        neighbours = np.arange(1, sizes.sum()) != sizes[0]
        sampling = Sampling(np.ones(sizes.sum()), neighbours, math.inf, float(sizes.min()))
        return Tails(statistic, logs - np.logaddexp.reduce(logs + shares[:, None]), sampling)

    def observed(self, mu: float) -> float:
        return float(statistic_of(np.array(self.data.root(mu) if self.data else 0.0), self.side))

    def record(self, lowest: float = -math.inf, highest: float = math.inf) -> Toys:
        statistics = np.hstack([table[0] for tables in self.tests.values() for table in tables])
        failed = int(np.isnan(statistics).sum())
        return toys_record(self.settings, self.merged_seeds, len(statistics), failed)
