"""Find where functions of profile likelihoods cross zero, all in one batch.

Every limit and interval from the formulas, and every profile uncertainty, comes from `solve`. A
search ends at a zero, at a bound, or at the edge beyond which a rate would be negative. The last
two count alike, as `at_bound`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hepfit.errors import ComputationError
from hepfit.inference.domain import edge
from hepfit.inference.profile import Profile, Request, attempt, verify
from hepfit.minimize import LOOSE, REPORTED, Minima, Policy

# Newton's method converges quadratically, so a last step of this relative size leaves about 1e-6.
LAST_STEP = 1e-3
# A goal is of order 1 at the origin. Within the first of these it may end, and beyond the second
# even a loose fit gives its sign.
NEAR_ZERO, CLEAR_SIGN = 0.01, 0.1
# The relative step over which the goal is differentiated, and the bracket that counts as closed.
DIFFERENCE, CLOSED = 1e-6, 1e-7
# A step may multiply the distance by the first of these, or divide it by the second.
GROWTH, SHRINKAGE = 8, 30
# A crossing further out than this many times the first guess is taken not to exist.
FARTHEST = 1e6
# Beyond this many it is enough that the fits fail, as they do where a profile levels off.
FAR = 50.0
# A smooth profile takes about five rounds of fits, and each further branch about as many.
MANY_ROUNDS, MOST_ROUNDS = 40, 200
# Newton's steps go on while each leaves at most this share of the goal's distance from zero.
PROGRESS = 0.9
# A bracket is halved in the logarithm, so its inner end counts as at least this share of the outer.
LEAST_INSIDE = 0.01


@dataclass(eq=False)
class Crossing:
    """A zero of `goal`, which takes the profiles' signed roots and is negative at `origin`."""

    name: str
    profiles: Sequence[Profile]
    goal: Callable[..., float]
    origin: float
    distance: float  # from the origin, with a sign: the first guess, then the next trial
    bound: float = math.inf  # μ may not go beyond this
    reported: bool = False  # whether MIGRAD finishes the first profile's fit

    def __post_init__(self) -> None:
        self.sign, self.guess = math.copysign(1.0, self.distance), abs(self.distance)
        self.distance = min(self.guess, self.room)
        self.jump = math.inf  # where the goal was last seen to jump across zero
        self.error: ComputationError | None = None  # why there is no answer
        self.endless = False  # whether that is because every μ is allowed
        self.reopen()
        self.at_bound = self.done = self.room == 0

    def reopen(self) -> None:
        """Forget the bracket, since the fits behind it may have missed their minima."""
        self.inside, self.outside = 0.0, math.inf  # the distances that bracket the zero
        self.miss = math.inf  # how far the goal was from zero in the last step
        self.done = False

    @property
    def room(self) -> float:
        """The distance from the origin to the bound."""
        return abs(self.bound - self.origin)

    @property
    def mu(self) -> float:
        return self.bound if self.distance >= self.room else self.origin + self.sign * self.distance

    @property
    def answer(self) -> float | None:
        """Where the search has ended, or None if it has failed."""
        return None if self.error else self.mu

    def found(self) -> float:
        """Return the answer, or raise the reason why there is none."""
        if self.error:
            raise self.error
        return self.mu

    def requests(self) -> list[Request]:
        return [(profile, self.mu) for profile in self.profiles]

    def update(self, exact: bool) -> None:
        """Take a Newton step from the fits at `mu`, kept inside the bracket."""
        mu, here = self.mu, self.distance
        value, moved = (
            self.goal(*(profile.root(mu, shift) for profile in self.profiles))
            for shift in (0.0, DIFFERENCE * self.sign * here)
        )
        if exact or abs(value) > CLEAR_SIGN:
            if value < 0:
                self.inside = here
            else:
                self.outside = here
        step = DIFFERENCE * here * value / (value - moved) if moved > value else math.inf

        small = abs(step) < LAST_STEP * here
        near = small and abs(value) < NEAR_ZERO
        jump = not small and self.inside > self.outside * (1 - LAST_STEP / 2)
        # The fits beyond a jump have missed their minima, unless it stays when they are redone.
        if jump and abs(self.inside - self.jump) > LAST_STEP * here:
            self.jump, self.outside, self.miss = self.inside, math.inf, math.inf
        closed = self.inside > self.outside * (1 - CLOSED)
        self.at_bound = here >= self.room and value < 0
        self.done = exact and (near or self.at_bound or closed)

        # Where a profile is flat, its slope is noise, and Newton's steps would only creep.
        progress, self.miss = abs(value) < PROGRESS * self.miss, abs(value)
        low, high = max(self.inside, here / SHRINKAGE), min(self.outside, here * GROWTH)
        if closed:
            trial = self.outside
        elif near or (progress and low < here + step < high):
            trial = here + step
        elif self.outside == math.inf:
            trial = here * GROWTH
        else:
            trial = math.sqrt(max(self.inside, LEAST_INSIDE * self.outside) * self.outside)
        self.distance = min(trial, self.room)
        if self.inside > FARTHEST * self.guess:
            self.give_up()

    def recover(self, profile: Profile, failed: Minima, scale: float) -> None:
        """Go on after a fit at `mu` has failed, or give up. `scale` is the batch's least guess."""
        if not np.isfinite(failed.value[0]):
            valid = min(profile.knots.values(), key=lambda knot: abs(knot.mu - self.origin))
            last = edge(profile.fitter, profile.data, valid.theta[:, None], self.mu)
            if last != self.mu:
                self.bound = last
                self.distance = (min(self.inside, self.room) + self.room) / 2
                self.at_bound = self.done = self.room == 0
                return
        if self.outside == math.inf and self.inside > min(FAR * self.guess, FARTHEST * scale):
            self.give_up()
        else:
            self.give_up(profile.fitter.failure(failed))

    def give_up(self, error: ComputationError | None = None) -> None:
        """End with an error; by default, that every μ so far is allowed."""
        name, mu = self.profiles[0].fitter.name, self.origin + self.sign * self.inside
        self.done, self.endless = True, error is None
        self.error = error or ComputationError(
            f"the {self.name} does not exist, or lies out of reach: the data still allow {name} "
            f"= {mu:.3g}. Some nuisance parameter can absorb or cancel the signal; fix or bound it "
            "(`hepfit inspect` lists free factors and huge variations)"
        )

    def check_runaway(self) -> None:
        """Give up if the fits on the way have driven a free factor towards infinity."""
        fitted = [knot.theta for profile in self.profiles for knot in profile.knots.values()]
        fitter = self.profiles[0].fitter
        if error := fitter.runaway(np.array(fitted).T, f"the fit for the {self.name}"):
            self.give_up(error)

    def allows(self, mu: float) -> bool:
        """Whether the fits at `mu`, if there are any, put the crossing clearly beyond it."""
        known = all(mu in profile.knots for profile in self.profiles)
        return known and self.goal(*(profile.root(mu) for profile in self.profiles)) < -LAST_STEP

    def move_out(self, others: Sequence["Crossing"]) -> bool:
        """Move to the farthest of the others' values that this one still allows, if there is one.

        A fit can overstate −2 ln λ but never understate it, so the crossing lies beyond.
        """
        allowed = [
            other.distance
            for other in others
            if (other.origin, other.sign) == (self.origin, self.sign)
            and other.distance > self.distance
            and self.allows(other.mu)
        ]
        self.distance = max(allowed, default=self.distance)
        return bool(allowed)


def solve(crossings: Sequence[Crossing], policy: Policy = REPORTED) -> None:
    """Advance all the crossings together until each is found on the lowest minima, or given up.

    `policy` says how hard the fits at the answers are searched for lower minima.
    """
    if not (unverified := [crossing for crossing in crossings if not crossing.done]):
        return
    profiles = all_profiles(crossings)
    reported = next((crossing.profiles[0] for crossing in crossings if crossing.reported), None)
    scale = min(crossing.guess for crossing in crossings)
    _advance(unverified, LOOSE, scale)
    bests = [profile.best for profile in profiles]
    for count in range(MOST_ROUNDS):
        if searching := [crossing for crossing in unverified if not crossing.done]:
            _advance(searching, policy.without_search(), scale)
            if count >= MANY_ROUNDS and not searching[0].done:
                searching[0].check_runaway()
            continue
        found = [item for item in crossings if not item.error and item.room]
        requests = [pair for item in unverified if item in found for pair in item.requests()]
        # A lower branch that one crossing finds may pass under the others too.
        lowered = verify(requests, reported, policy) if requests else []
        changed = {profile for profile, _ in lowered}
        before, bests = bests, [profile.best for profile in profiles]
        if any(old is not new for old, new in zip(before, bests, strict=True)):
            changed = set(profiles)
        unverified = [item for item in found if any(own in changed for own in item.profiles)]
        unverified = unverified or _too_near(found)
        if not unverified:
            return
        for crossing in unverified:
            crossing.reopen()
    for crossing in unverified:
        crossing.give_up(
            crossing.error
            or ComputationError(
                f"the search for the {crossing.name} did not settle, because the likelihood has "
                "many minima; symmetrise the one-sided templates that `hepfit inspect` lists"
            )
        )


def all_profiles(crossings: Sequence[Crossing]) -> list[Profile]:
    """Return each of the crossings' profiles once."""
    return list(dict.fromkeys(profile for crossing in crossings for profile in crossing.profiles))


def _too_near(found: Sequence[Crossing]) -> list[Crossing]:
    """Return the crossings that their own fits, or those of another, put further out."""
    users: dict[Profile, list[Crossing]] = {}
    for crossing in found:
        for profile in crossing.profiles:
            users.setdefault(profile, []).append(crossing)
    return [
        item
        for item in found
        if item.move_out(users[item.profiles[0]]) or (item.allows(item.mu) and not item.at_bound)
    ]


def _advance(crossings: Sequence[Crossing], policy: Policy, scale: float) -> None:
    """Fit at each crossing's trial value, and let it choose the next."""
    failures = attempt([pair for crossing in crossings for pair in crossing.requests()], policy)
    for crossing in crossings:
        if failed := [pair for pair in crossing.requests() if pair in failures]:
            crossing.recover(failed[0][0], failures[failed[0]], scale)
        else:
            crossing.update(exact=policy is not LOOSE)
