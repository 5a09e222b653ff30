"""Find where functions of profile likelihoods cross zero, all in one batch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hepfit.errors import ComputationError
from hepfit.inference.profile import Profile, Request, evaluate, verify
from hepfit.minimize import LOOSE, TIGHT, Policy

# Newton's method converges quadratically, so a last step of this relative size leaves about 1e-6.
LAST_STEP = 1e-3
# A crossing further out than this many times the first guess is taken not to exist.
FARTHEST = 1e6
# Beyond this many, it is enough that the fits fail.
LEVEL = 50.0
# A smooth profile takes about five rounds of fits, and each further branch about as many.
MANY_ROUNDS, MOST_ROUNDS = 40, 200


@dataclass
class Crossing:
    """A zero of `goal`, which takes the profiles' signed roots and is negative at `origin`."""

    name: str
    profiles: Sequence[Profile]
    goal: Callable[..., float]
    origin: float
    distance: float  # from the origin, with a sign: the first guess, then the next trial
    bound: float = math.inf  # μ may not go beyond this
    reported: bool = False  # whether the first profile is of observed data

    def __post_init__(self) -> None:
        self.sign, self.distance = math.copysign(1.0, self.distance), abs(self.distance)
        self.room = abs(self.bound - self.origin)
        self.guess = self.distance
        self.distance = min(self.distance, self.room)
        self.at_bound, self.jump = False, math.inf
        self.reopen()

    @property
    def mu(self) -> float:
        return self.bound if self.distance >= self.room else self.origin + self.sign * self.distance

    def reopen(self) -> None:
        self.inside, self.outside, self.done = 0.0, math.inf, False
        self.miss = math.inf

    def requests(self) -> list[Request]:
        return [(profile, self.mu) for profile in self.profiles]

    def update(self, exact: bool) -> None:
        """Take a Newton step from the fits at `mu`, kept inside the bracket."""
        mu, here = self.mu, self.distance
        value, moved = (
            self.goal(*(profile.root(mu, shift) for profile in self.profiles))
            for shift in (0.0, 1e-6 * self.sign * here)
        )
        if exact or abs(value) > 0.1:
            self.inside, self.outside = (here, self.outside) if value < 0 else (self.inside, here)
        step = 1e-6 * here * value / (value - moved) if moved > value else math.inf
        self.at_bound = here >= self.room and value < 0
        near = abs(step) < LAST_STEP * here and abs(value) < 0.01
        jump = self.inside > self.outside * (1 - LAST_STEP / 2) and abs(step) > LAST_STEP * here
        # The fits beyond a jump have missed their minima, unless it stays when they are redone.
        if jump and abs(self.inside - self.jump) > LAST_STEP * here:
            self.jump, self.outside, self.miss = self.inside, math.inf, math.inf
        closed = self.inside > self.outside * (1 - 1e-7)
        self.done = exact and (near or self.at_bound or closed)
        trial = here + step
        # Where a profile is flat, its slope is noise, and Newton's steps would only creep.
        nearer, self.miss = abs(value) < 0.9 * self.miss, abs(value)
        low, high = max(self.inside, here / 30), min(self.outside, here * 8)
        if not (near or (nearer and low < trial < high)):
            if self.outside == math.inf:
                trial = here * 8
            else:
                trial = math.sqrt(max(self.inside, self.outside / 100) * self.outside)
        self.distance = min(self.outside if closed else trial, self.room)
        if self.inside > FARTHEST * self.guess:
            raise self.missing()

    def allows(self, mu: float) -> bool:
        """Whether the fits at `mu`, if there are any, put the crossing clearly beyond it."""
        known = all(mu in profile.knots for profile in self.profiles)
        return known and self.goal(*(profile.root(mu) for profile in self.profiles)) < -LAST_STEP

    def leap(self, others: Sequence["Crossing"]) -> bool:
        """Move to the farthest of the others' values that this one still allows, if there is one.

        A fit can overstate −2 ln λ but never understate it, so the crossing lies beyond.
        """
        allowed = [
            other.distance
            for other in others
            if other.sign == self.sign and other.distance > self.distance and self.allows(other.mu)
        ]
        self.distance = max(allowed, default=self.distance)
        return bool(allowed)

    def check_finite(self) -> None:
        """Raise if the fits on the way have driven a free factor towards infinity."""
        fitted = [knot.theta for profile in self.profiles for knot in profile.knots.values()]
        self.profiles[0].fitter.check_finite(np.array(fitted).T, f"the fit for the {self.name}")

    def missing(self) -> ComputationError:
        name, mu = self.profiles[0].fitter.name, self.origin + self.sign * self.inside
        return ComputationError(
            f"the {self.name} does not exist, or lies out of reach: the data still allow {name} "
            f"= {mu:.3g}. Some nuisance parameter can absorb or cancel the signal; fix or bound it "
            "(`hepfit inspect` lists free factors and huge variations)"
        )


def solve(crossings: Sequence[Crossing]) -> None:
    """Advance all the crossings together until each is found, on the lowest minima."""
    profiles = {profile for crossing in crossings for profile in crossing.profiles}
    reported = next((crossing.profiles[0] for crossing in crossings if crossing.reported), None)
    scale = min(crossing.guess for crossing in crossings)
    _round(crossings, LOOSE, scale)
    unverified = list(crossings)
    best = [profile.best.value for profile in profiles]
    for count in range(MOST_ROUNDS):
        if open_ := [crossing for crossing in unverified if not crossing.done]:
            if count >= MANY_ROUNDS:
                open_[0].check_finite()
            _round(open_, TIGHT, scale)
            continue
        lowered = verify(
            [pair for crossing in unverified for pair in crossing.requests()], reported
        )
        before, best = best, [profile.best.value for profile in profiles]
        if best != before:
            unverified = list(crossings)
        else:
            # A lower branch that one crossing finds may pass under the others too.
            changed = {profile for profile, _ in lowered}
            unverified = [item for item in crossings if changed.intersection(item.profiles)]
        unverified = unverified or [
            item
            for item in crossings
            if item.leap(crossings) or (item.allows(item.mu) and not item.at_bound)
        ]
        if not unverified:
            return
        for crossing in unverified:
            crossing.reopen()
    raise ComputationError(
        f"the search for the {unverified[0].name} did not settle, because the likelihood has many "
        "minima; symmetrise the one-sided templates that `hepfit inspect` lists"
    )


def _round(crossings: Sequence[Crossing], policy: Policy, scale: float) -> None:
    try:
        evaluate([pair for crossing in crossings for pair in crossing.requests()], policy)
    except ComputationError:
        # Where a profile levels off, the fits become too ill-conditioned to follow it far.
        for crossing in crossings:
            far = min(LEVEL * crossing.guess, FARTHEST * scale)
            if crossing.outside == math.inf and crossing.inside > far:
                raise crossing.missing() from None
        raise
    for crossing in crossings:
        crossing.update(exact=policy is TIGHT)
