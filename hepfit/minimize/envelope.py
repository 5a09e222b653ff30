"""Fits over an envelope: each row is fitted with every alternative, and keeps the lowest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.errors import InputError, listed
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.minimizer import Minimizer
from hepfit.minimize.policy import DISTINCT, Policy
from hepfit.minimize.problems import Fits, Minima, with_choices_held
from hepfit.minimize.search import DISPROOF

if TYPE_CHECKING:
    from hepfit.model.envelope import Choices, Index

# Up to this many combinations of several envelopes' alternatives are all fitted. Beyond it, groups
# of envelopes take turns until none can lower the fit.
MOST_COMBINATIONS = 128

# Every alternative is fitted to this tolerance. Only those that then lie within the margin of the
# lowest −ln L go on: functions with more parameters than the data determine take long to finish.
ROUGH, MARGIN = 1e-4, 0.05

# Fits some trials, given the row that each belongs to.
Run = Callable[[Fits, Ints, Policy], Minima]


@dataclass(frozen=True)
class EnvelopeMinimizer(Minimizer):
    """A `Minimizer` that also chooses the alternatives, among those within an index's bounds."""

    @property
    def _plain(self) -> Minimizer:
        return Minimizer(self.likelihood, self.name, self.poi)

    @property
    def _choices(self) -> Choices:
        assert self.likelihood.choices
        return self.likelihood.choices

    def minimize(self, fits: Fits, policy: Policy, fallbacks: Sequence[Floats] = ()) -> Minima:
        def run(trials: Fits, _: Ints, rough: Policy) -> Minima:
            return self._plain.minimize(trials, rough, fallbacks)

        return self._lowest(fits, run, policy)

    def search(
        self,
        minima: Minima,
        policy: Policy,
        cold: Floats | None = None,
        spared: Bools | None = None,
    ) -> Minima:
        rows = minima.converged.nonzero()[0]

        def run(trials: Fits, owners: Ints, rough: Policy) -> Minima:
            nearest = self._plain.minimize(trials, rough.without_search())
            own = None if spared is None else spared[rows[owners]]
            return self._plain.search(nearest, rough, cold, own)

        if len(rows) and policy != policy.without_search():
            _lower(minima, rows, self._lowest(minima.take(rows).restart(), run, policy))
        return minima

    def retry(self, minima: Minima, rows: Ints, starts: Floats, policy: Policy) -> Ints:
        if not len(rows):
            return rows
        trials = self.minimize(minima.take(rows).restart(starts), policy.without_search())
        return _lower(minima, rows, trials, policy.tolerance)

    def finish(self, minimum: Minima) -> tuple[Minima, Curvature]:
        finished, curvature = self._plain.finish(with_choices_held(self.likelihood, minimum))
        return replace(finished, lower=minimum.lower, upper=minimum.upper), curvature

    def _lowest(self, fits: Fits, run: Run, policy: Policy) -> Minima:
        first, *others = groups = list(_groups(self._choices.indices))
        minima = self._lowest_in(first, fits, np.arange(len(fits)), run, policy)
        rows = np.arange(len(fits) if others else 0)
        while len(rows):
            lowered = []
            for group in reversed(groups):
                trials = self._lowest_in(group, minima.take(rows).restart(), rows, run, policy)
                lowered.append(_lower(minima, rows, trials))
            rows = np.unique(np.concatenate(lowered))
        return minima

    def _lowest_in(
        self, group: Sequence[Index], fits: Fits, rows: Ints, run: Run, policy: Policy
    ) -> Minima:
        """Fit every combination of one group's alternatives."""
        columns = [index.column for index in group]
        combinations = np.array(list(product(*(range(len(index.names)) for index in group)))).T
        lower, upper = (bound[columns].T[..., None] for bound in (fits.lower, fits.upper))
        allowed = np.asarray(((lower <= combinations) & (combinations <= upper)).all(axis=1))
        if not allowed.any(axis=1).all():
            names = listed([index.name for index in group])
            raise InputError(f"{names} chooses among alternatives, and takes only their numbers")
        # In this order a batch has one function to evaluate, and not a few rows of each.
        combination, owner = allowed.T.nonzero()
        trials = fits.take(owner)
        trials.theta = trials.theta.clip(trials.lower, trials.upper)
        trials.theta[columns] = combinations[:, combination]
        rough = replace(policy, tolerance=max(policy.tolerance, ROUGH))
        found = run(with_choices_held(self.likelihood, trials), rows[owner], rough)
        if policy.tolerance < ROUGH:
            lowest = found.value[_best_of_each(owner, found)][owner]
            if len(close := (found.converged & (found.value < lowest + MARGIN)).nonzero()[0]):
                found.put(close, self._plain.minimize(found.take(close), policy.without_search()))
        best = found.take(_best_of_each(owner, found))
        # The next fit starts each of the other alternatives where this one left it.
        fitted = ~self._choices.unused(found.theta) & found.converged
        parameter, trial = (fitted & self._choices.unused(best.theta)[:, owner]).nonzero()
        best.theta[parameter, owner[trial]] = found.theta[parameter, trial]
        return replace(best, lower=fits.lower.copy(), upper=fits.upper.copy())


def _groups(indices: Sequence[Index]) -> Iterator[list[Index]]:
    group: list[Index] = []
    for index in indices:
        if group and math.prod(len(item.names) for item in [*group, index]) > MOST_COMBINATIONS:
            yield group
            group = []
        group.append(index)
    yield group


def _best_of_each(owners: Ints, trials: Minima) -> Ints:
    """Return each owner's lowest trial. One that failed counts only if it disproves the others."""
    order = (trials.value + np.where(trials.converged, 0.0, DISPROOF)).argsort(kind="stable")
    best: Ints = order[np.unique_all(owners[order]).indices]
    return best


def _lower(minima: Minima, rows: Ints, trials: Minima, tolerance: float = 0.0) -> Ints:
    """Put in the trials that beat their rows, and return those rows that have now converged."""
    best = _best_of_each(rows, trials)
    rows, trials = rows[best], trials.take(best)
    known = np.where(minima.converged[rows], minima.value[rows], np.inf)
    lower = trials.value < known - tolerance - np.where(trials.converged, DISTINCT, DISPROOF)
    minima.put(rows[lower], trials.take(lower.nonzero()[0]))
    return rows[lower & trials.converged]
