"""The minimiser's face to the layers above."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, slices
from hepfit.errors import check_choice
from hepfit.minimize import minuit
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.ladder import Ladder
from hepfit.minimize.nearby import LIGHT_ROWS, Nearby
from hepfit.minimize.policy import DISTINCT, REPORTED, TIGHT, Policy
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.search import DISPROOF, Search
from hepfit.minimize.starts import Starts
from hepfit.minimize.starts.flips import Flips, promising_flips
from hepfit.minimize.starts.lagrangian import best_of_each_row
from hepfit.model.likelihood import Likelihood
from hepfit.names import MinimizerName

# A fit that its last checks have lowered this many times is sliding away, and has failed.
MOST_FINISHES = 10
# Among neighbouring fits, a flip is first tried in this many: those in which it promises most.
SCOUTS = 4


@dataclass(frozen=True)
class Minimizer:
    """Minimises batches of fits of one likelihood. A fit that fails is not `converged`."""

    likelihood: Likelihood
    name: MinimizerName = "newton"
    poi: int = 0  # its position: this factor may have any scale, and often ends at 0
    near: Nearby | None = None  # a minimum that most of the fits lie close to

    def __post_init__(self) -> None:
        check_choice("minimizer", self.name, get_args(MinimizerName))

    def minimize(self, fits: Fits, policy: Policy, fallbacks: Sequence[Floats] = ()) -> Minima:
        """Find each row's nearest minimum, and then search for lower ones if `policy` says so.

        A fit that fails begins again from each of `fallbacks`, which are (parameters, 1).
        """
        minima = self._nearest(fits, policy)
        for start in fallbacks:
            failed = (~minima.converged).nonzero()[0]
            self.retry(minima, failed, start.repeat(len(failed), axis=1), policy)
        return self.search(minima, policy)

    def search(
        self,
        minima: Minima,
        policy: Policy,
        cold: Floats | None = None,
        spared: Bools | None = None,
    ) -> Minima:
        """Lower `minima` in place by the restarts of `policy`, and return them.

        Its distant starts include `cold`, (parameters, 1). The `spared` rows get none of those.
        """
        only_flips = policy == Policy(policy.tolerance, flips=policy.flips)
        alike = self.near and self.near.same_counts and len(minima) > SCOUTS
        if alike and policy.flips and only_flips:
            if len(rows := self._scouted(minima, policy)):
                minima.put(rows, replace(self, near=None).search(minima.take(rows), policy))
        else:
            Search(self._ladder, policy, self.poi, minima).run(cold, spared)
        return minima

    def retry(self, minima: Minima, rows: Ints, starts: Floats, policy: Policy) -> Ints:
        """Fit `rows` again from the columns of `starts`. Lower them in place, and say which."""
        return Search(self._ladder, policy, self.poi, minima).retry(Starts(rows, starts)).improved

    def finish(self, minimum: Minima) -> tuple[Minima, Curvature]:
        """Make sure that one fit is no saddle point, and let MIGRAD have the last word."""
        for _ in range(MOST_FINISHES):
            curvature = Curvature(self.likelihood, minimum)
            if (direction := curvature.downhill()) is not None:
                both_ways = minimum.theta + np.outer(direction, [1, -1])
                if len(self.retry(minimum, np.array([0, 0]), both_ways, REPORTED)):
                    minimum = self.search(minimum, REPORTED)
                    continue
            if self.name == "migrad":
                return minimum, curvature
            polished = minuit.polish(self.likelihood, minimum, curvature, REPORTED.tolerance)
            fall = minimum.value[0] - polished.value[0]
            if fall < DISTINCT:
                return polished, curvature
            # A little further down the same valley, another search would only repeat the last.
            minimum = self.minimize(polished, REPORTED if fall > DISPROOF else TIGHT)
        minimum.converged[:] = False
        return minimum, curvature

    def _nearest(self, fits: Fits, policy: Policy) -> Minima:
        if not self.near or self.name == "migrad":
            return self._ladder.climb(fits, policy)
        minima = self.near.descend(self.likelihood, fits, policy.tolerance)
        if len(rows := np.flatnonzero(~minima.converged)):
            minima.put(rows, self._ladder.climb(minima.take(rows).restart(), policy))
        return minima

    def _scouted(self, minima: Minima, policy: Policy) -> Ints:
        """Return the rows that a flip may lower, since it has lowered one of its scouts.

        The data resist a flip about equally in neighbouring fits. So if it fails where the
        Lagrangian gains most, it fails in the others too.
        """
        likelihood, rows = self.likelihood, minima.converged.nonzero()[0]
        if likelihood.is_multilinear or likelihood.turns or not len(rows):
            return rows  # there are no flips, or dips besides them
        size = LIGHT_ROWS * likelihood.kernel.batch_size
        with np.errstate(all="ignore"):  # a scan may leave the domain
            parts = [rows[part] for part in slices(len(rows), size)]
            flips = Flips.join(
                [promising_flips(likelihood, minima, x, policy.flips) for x in parts]
            )
        kinds = flips.kinds(minima)
        scouts = best_of_each_row(kinds, flips.gain, SCOUTS)
        starts = flips.take(scouts).starts(minima)
        lowered = np.isin(starts.row, self.retry(minima, starts.row, starts.theta, policy))
        return np.unique_all(flips.row[np.isin(kinds, kinds[scouts[lowered]])]).values

    @property
    def _ladder(self) -> Ladder:
        return Ladder(self.likelihood, self.name)
