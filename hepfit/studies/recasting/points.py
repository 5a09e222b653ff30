"""Test many signals against one background, with the fits of all of them in one batch."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.asymptotics import CRITERIA, deficit, log_cls
from hepfit.inference.expectation import Experiment
from hepfit.inference.profile import Knot, Profile, Request, evaluate, verify
from hepfit.inference.records import bound_notes
from hepfit.inference.settings import AsimovKind
from hepfit.inference.validity import ENOUGH_EVENTS, effective_events
from hepfit.minimize import LOOSE, REPORTED, Policy
from hepfit.names import MinimizerName
from hepfit.results.base import Record
from hepfit.results.hypotheses import BANDS
from hepfit.studies.recasting.background import OpenModel
from hepfit.studies.recasting.batches import Limits, fits_to_data, solved_together
from hepfit.workspace.checks import LARGEST

# So many of the kernel's batches keep it busy while slow fits end. More points than this gain
# nothing, and would only make the pieces of a run coarse.
BATCHES, MOST_POINTS = 4, 250
# A signal beyond this −2 ln λ is excluded at 5σ. Its fit is poor, so it would get random and
# distant starts, which would take most of a scan's time. Single parameters are still flipped.
FAR_EXCLUDED = 25.0
# This gives a limit or a CLs to about 1e-4, and spares each fit its last steps.
SUFFICIENT = dataclasses.replace(REPORTED, tolerance=1e-6)
FLIPS_ONLY = dataclasses.replace(SUFFICIENT, random_starts=None, distant_starts=False)
# CLs follows the root of −2 ln λ, so below this the fits need their full precision.
SMALL_RATIO = 0.1

Fields = dict[str, Any]  # some of a `Point`'s


class Point(Record, frozen=True, kw_only=True):
    """What was found for one signal, and why the rest was not."""

    CLs_obs: float | None = None
    CLs_exp: list[float] | None = None
    log_likelihood_ratio: float | None = None
    observed: float | None = None
    expected: list[float | None] | None = None
    failure: str | None = None
    few_events: bool = False
    bound_notes: Sequence[str] = ()


class Recaster:
    """Holds what all signals share: the compiled model, the background's fit and Asimov data."""

    def __init__(
        self,
        source: OpenModel,
        asimov: AsimovKind | None,
        cl: float | None,
        minimizer: MinimizerName,
    ) -> None:
        """Limits are set if there is a `cl`."""
        self.source, self.cl = source, cl
        self.shared = shared = Experiment(source.model, asimov, 0.0, minimizer)
        self.null = None if shared.blind else shared.fitter.conditional(source.model.data, 0.0)
        self.truth = self.null.theta if self.null and shared.kind == "postfit" else shared.truth(0)
        # With events in a bin that has no background, no ratio to it is finite.
        self.impossible = bool(shared.fitter.impossible_bin(self.truth, source.model.data))
        self.asimov = source.model.asimov(self.truth)
        self.size = min(BATCHES * source.model.likelihood.kernel.batch_size, MOST_POINTS)

    def __call__(self, yields: Floats) -> list[Point]:
        """Test the signals (points, bins)."""
        finite = np.asarray((abs(yields) < LARGEST).all(axis=1))
        found = iter(self._isolating(yields[finite]) if finite.any() else ())
        lost = Point(failure="a yield is missing or not finite")
        return [next(found) if is_finite else lost for is_finite in finite]

    def _isolating(self, yields: Floats) -> list[Point]:
        """Halve a batch in which a fit fails, until the points to blame are alone."""
        try:
            return self._together(yields, test=True, cl=self.cl)
        except ComputationError as error:
            failure = str(error)
        if len(yields) > 1:
            return [point for half in np.array_split(yields, 2) for point in self._isolating(half)]
        # A signal that no fit allows at μ = 1 may still have limits, and the reverse.
        if self.cl:
            for test, cl in ((False, self.cl), (True, None)):
                with suppress(ComputationError):
                    return [replace(self._together(yields, test, cl)[0], failure=failure)]
        return [Point(failure=failure)]

    def _together(self, yields: Floats, test: bool, cl: float | None) -> list[Point]:
        """`test` says whether to test μ = 1. Limits are set if there is a `cl`."""
        experiments = self._experiments(yields)
        fields: list[Fields] = [{} for _ in experiments]
        if test:
            _fit_signals([profile for item in experiments for profile in item.profiles()])
            # The searches for the limits may forget these fits.
            fields = [self._test(item) for item in experiments]
        if cl:
            searches = solved_together(experiments, CRITERIA["asymptotic"], cl, SUFFICIENT)
            fields = [own | _limit_fields(x) for own, x in zip(fields, searches, strict=True)]
        points = []
        for item, own, signal in zip(experiments, fields, yields, strict=True):
            few = self._has_few_events(signal * (own.get("observed") or 1.0))
            points.append(Point(**own, few_events=few, bound_notes=self._bound_notes(item)))
        return points

    def _experiments(self, yields: Floats) -> list[Experiment]:
        """Return an experiment for each signal, with its free fit made."""
        fitter, source = self.shared.fitter, self.source
        bounds = fitter.bounds.repeat(len(yields), axis=2)
        bounds[:, source.columns] = (yields / source.unit).T
        truths, likelihood = self.truth.clip(*bounds), source.model.likelihood
        experiments = []
        for row in range(len(yields)):
            own = copy.copy(self.shared)
            own.fitter = fitter.within(bounds[..., row, None])
            if likelihood.choices or likelihood.joint:  # the truth need not be the best fit
                own.background = Profile.asimov(own.fitter, truths[:, [row]])
            else:
                best = Knot(mu=0.0, value=0.0, slope=0.0, theta=truths[:, row])
                own.background = Profile(own.fitter, self.asimov, best)
            experiments.append(own)
        if self.null:
            bests = fits_to_data(experiments, self.null.theta)
            for own, best in zip(experiments, bests, strict=True):
                own.observed = Profile(own.fitter, source.model.data, best)
        return experiments

    def _test(self, experiment: Experiment) -> Fields:
        separation = experiment.background.root(1.0)
        fields: Fields = {"CLs_exp": [math.exp(log_cls(separation - n, separation)) for n in BANDS]}
        if self.null and (observed := experiment.observed):
            found = deficit(max(observed.root(1.0), 0.0), separation)
            fields["CLs_obs"] = math.exp(log_cls(found, separation))
            if not self.impossible:
                ratio = float(self.null.value[0]) - observed.knots[1.0].value / 2
                fields["log_likelihood_ratio"] = ratio
        return fields

    def _has_few_events(self, yields: Floats) -> bool:
        """Count with the other parameters held, since a fit for this alone would slow a scan."""
        fitted, bins = ~self.source.model.masked[self.source.bins], self.source.bins
        background = self.asimov.counts[bins, 0][fitted]
        return effective_events(background, background + yields[fitted], background) < ENOUGH_EVENTS

    def _bound_notes(self, experiment: Experiment) -> list[str]:
        fits = [self.truth, *(profile.reported_fits() for profile in experiment.profiles())]
        return list(bound_notes(self.shared.fitter, np.hstack(fits)))


def _fit_signals(profiles: Sequence[Profile]) -> None:
    """Fit each profile at μ = 1."""
    evaluate([(profile, 1.0) for profile in profiles], LOOSE)
    requests: dict[Policy, list[Request]] = {}
    for profile in profiles:
        requests.setdefault(_policy(profile.ratio(1.0)), []).append((profile, 1.0))
    for policy, own in requests.items():
        verify(own, policy=policy)


def _policy(ratio: float) -> Policy:
    if ratio > FAR_EXCLUDED:
        return FLIPS_ONLY
    return SUFFICIENT if ratio > SMALL_RATIO else REPORTED


def _limit_fields(crossings: Limits) -> Fields:
    if isinstance(crossings, ComputationError):
        return {"failure": str(crossings)}
    limits = [item.answer for item in crossings]
    return {
        "expected": limits[: len(BANDS)],
        "observed": limits[-1] if len(limits) > len(BANDS) else None,
        "failure": next((str(item.error) for item in crossings if item.error), None),
    }
