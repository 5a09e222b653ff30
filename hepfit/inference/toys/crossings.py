"""Find where p-values from toys cross 1 − CL, spending the toys near the crossings.

Every μ lies on a lattice, so that separate jobs with one workspace test the same values.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.errors import ComputationError
from hepfit.inference.toys.tails import Estimate

# A crossing is not sought beyond these multiples of its first guess.
NEAREST, FARTHEST = 1 / 50, 1000.0
# A p-value that has dropped this many standard deviations below 1 − CL does not come back.
DEEPEST = 0.3


class Finding(NamedTuple):
    """What the toys so far say of a crossing."""

    mu: float
    error: float = 0.0
    doubt: float = 0.0
    beyond: bool = False  # the crossing lies outside the range that can be tested
    tests: Sequence[float] = ()  # values of μ to test next
    refine: Sequence[float] = ()  # tested values that need more toys
    growth: float = 1.0

    @property
    def uncertainty(self) -> float:
        return math.hypot(self.error, self.doubt)


@dataclass(frozen=True)
class Lattice:
    """Multiples of `unit` by a few binary digits."""

    unit: float
    spacing: float  # at most this, relative to a scale

    def around(self, mu: float, scale: float) -> tuple[float, float]:
        """Return the neighbours of μ."""
        step = self.unit * 2.0 ** math.floor(math.log2(self.spacing * scale / self.unit))
        below = math.floor(mu / step)
        return float(f"{below * step:.12g}"), float(f"{(below + 1) * step:.12g}")


@dataclass(frozen=True)
class ToyCrossing:
    """The outermost μ, seen from `origin` towards `guess`, whose p-value is above `alpha`."""

    name: str
    p_value: Callable[[float], Estimate]
    alpha: float
    origin: float
    guess: float
    lattice: Lattice
    precision: float
    scale: Callable[[float], float]  # the precision at μ is relative to this
    bound: float = math.inf
    sawtooth: float = 0.0  # the likelihood's width, if the p-value may rise between its drops

    @property
    def sign(self) -> float:
        return math.copysign(1.0, self.guess - self.origin)

    def near(self, distance: float) -> list[float]:
        """Return the values to test at a distance from the origin, the inner one first."""
        mu = self.origin + self.sign * distance
        pair = self.lattice.around(mu, min(self.scale(mu), distance))[:: int(self.sign)]
        return [item if self.sign * (item - self.bound) < 0 else self.bound for item in pair]

    def assess(self, tested: Sequence[float]) -> Finding:
        """Estimate the crossing, and say which toys would improve it."""
        mus = sorted(
            (mu for mu in tested if self.sign * (mu - self.origin) > 0), reverse=self.sign < 0
        )
        first = abs(self.guess - self.origin)
        if not mus:
            return Finding(self.guess, tests=self.near(first)[1:])
        x = abs(np.array(mus) - self.origin)
        y, error, doubt = np.array([self._height(self.p_value(mu)) for mu in mus]).T
        if not len(inside := (y < 0).nonzero()[0]):
            closer = self.near(x[0] / (1.5 if x[0] > first / 2 else 3))[:1]
            return Finding(mus[0], beyond=True, tests=closer * bool(x[0] > NEAREST * first))
        if (last := inside[-1]) == len(mus) - 1:
            if x[last] > FARTHEST * first:
                raise ComputationError(
                    f"the {self.name} does not exist: toys still allow {mus[last]:.3g}; fix or "
                    "bound the nuisance parameters that can absorb any signal"
                )
            farther = self.near(x[last] * (1.3 if x[last] < 2 * first else 2))[1:]
            return Finding(mus[last], beyond=True, tests=farther * (mus[last] != self.bound))
        distance, spread, slope = _root(x, y, error, last, self._target)
        # Both the estimate and the last change of sign must lie between neighbours.
        between = min(max(distance, 1.0001 * x[last]), 0.9999 * x[last + 1])
        wanted = [*self.near(distance), *self.near(between)]
        goal = self.precision * self.scale(self.origin + self.sign * distance)
        if self.sawtooth:
            # The end may lie anywhere between values of μ whose verdict is certain.
            unsure = y < 2 * error
            inner = (y < -2 * error).nonzero()[0].max(initial=0)
            outer = min(unsure.nonzero()[0][-1] + 1, len(x) - 1)
            distance = min(max(distance, x[inner]), x[outer])
            spread = (x[outer] - x[inner]) / math.sqrt(12)
            wanted += self._islands(x[last:], y[last:], unsure[last:])
            if spread > goal:
                gaps = (np.diff(x) * unsure[:-1])[inner:outer]
                # Well inside the doubtful range, a narrow gap changes nothing.
                gaps[:-1] *= gaps[:-1] > spread
                widest = inner + gaps.argmax()
                middle = self.near((x[widest] + x[widest + 1]) / 2)[:1]
                doubtful = [mus[index] for index in range(inner, outer) if unsure[index]]
                wanted += middle if gaps.max() > 2 * goal else doubtful
        return Finding(
            float(self.origin + self.sign * distance),
            float(spread),
            float(doubt[last : last + 2].max() / slope),
            tests=[mu for mu in wanted if mu not in mus and mu != self.origin],
            refine=[mu for mu in wanted if mu in mus and spread > goal],
            growth=min(max(1.2 * (spread / goal) ** 2, 1.5), 4.0),
        )

    def _islands(self, x: Floats, y: Floats, unsure: Bools) -> list[float]:
        """Return where to look for accepted μ beyond x[0], the last that is known.

        Between its drops the p-value recovers by at most 1σ over the likelihood's width, and each
        of its peaks is lower than the one before.
        """
        safe = x + y * self.sawtooth
        gaps = ~unsure & (y < DEEPEST) & (safe < np.fmin([*x[1:], np.inf], x[0] + self.sawtooth))
        distances = [*safe[gaps], *[1.1 * x[-1]] * int(unsure[-1])]
        return [self.near(distance)[1] for distance in distances]

    @property
    def _target(self) -> float:
        return math.sqrt(-2 * math.log(self.alpha))

    def _height(self, p: Estimate) -> tuple[float, float, float]:
        """Return √(−2 ln p) less its target, which is nearly linear in μ, and its errors."""
        root = math.sqrt(max(-2 * math.log(p.value), 0.0))
        gain = 1 / (p.value * max(root, 0.5))
        return root - self._target, max(gain * p.error, 1e-4), gain * p.doubt


def _root(x: Floats, y: Floats, error: Floats, last: int, target: float) -> tuple[float, ...]:
    """Return the zero of a line fitted near a change of sign, its uncertainty, and the slope."""
    used = abs(y) < 0.4 * target
    used[last : last + 2] = True
    # The curve bends, so far points are trusted less: they set the slope, near ones the zero.
    weight = 1 / np.hypot(error, 0.5 * y**2 / target)[used]
    width, rise = x[last + 1] - x[last], y[last + 1] - y[last]
    between = x[last] - y[last] * width / rise
    design = np.stack([weight, weight * (x[used] - between) / width], axis=1)
    covariance = np.linalg.inv(design.T @ design)
    offset, slope = fitted = covariance @ design.T @ (weight * y[used])
    chi2, freedom = np.sum((design @ fitted - weight * y[used]) ** 2), used.sum() - 2
    shift = -offset / slope if slope > 0 else math.inf
    if chi2 < freedom + 3 * math.sqrt(2 * freedom) + 1 and abs(shift) * width < between / 3:
        spread = math.sqrt(np.array([1, shift]) @ covariance @ [1, shift]) / slope
        return float(between + shift * width), float(spread * width), float(slope / width)
    # No line fits: whole counts make the p-value jump. Is either end in doubt?
    near = abs(y[last : last + 2]) < 2 * error[last : last + 2]
    noise = error[last : last + 2][near].max(initial=0.0) * between / target
    return float(between), math.hypot(width / math.sqrt(12), noise), float(rise / width)


def solve(
    crossings: Sequence[ToyCrossing],
    throw: Callable[[dict[float, float]], None],
    can_grow: Callable[[float], bool],
    first: Sequence[float],
) -> list[Finding]:
    """Throw toys at `first`, then wherever the crossings ask, until none asks for more."""
    tested: set[float] = set()
    growth = dict.fromkeys(first, 1.0)
    for _ in range(200):
        throw(dict(sorted(growth.items())))
        tested |= growth.keys()
        findings = [crossing.assess(sorted(tested)) for crossing in crossings]
        growth = {mu: 1.0 for finding in findings for mu in finding.tests if mu not in tested}
        for finding in findings:
            for mu in filter(can_grow, () if set(finding.tests) - tested else finding.refine):
                growth[mu] = max(growth.get(mu, 1.0), finding.growth)
        if not growth:
            return findings
    raise ComputationError("the search with toys did not settle; throw more of them, with --toys")


def imprecise(crossings: Sequence[ToyCrossing], findings: Sequence[Finding]) -> list[str]:
    """Return a note if the toys ran out before they reached their precision."""
    names = [item.name for item, found in zip(crossings, findings, strict=True) if found.refine]
    return [
        f"toys do not reach the precision for the {', '.join(names)}; the uncertainty shown holds"
    ] * bool(names)
