"""Whether the asymptotic formulas hold, judged from Asimov data and two quick fits of them.

The formulas take μ̂ to be Gaussian with a fixed width. That fails where few events carry the
sensitivity, where nuisance parameters bend the profile, and where they let a signal take the shape
of the noise. `scripts/calibrate_auto.py` compares the rule with toys.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import NEGLIGIBLE, Floats
from hepfit.errors import ComputationError
from hepfit.inference.expectation import Experiment
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile, attempt
from hepfit.inference.scale import check_rising, rough_uncertainty
from hepfit.minimize import LOOSE
from hepfit.model.kernel import LEAST_CURVATURE
from hepfit.results.base import Result
from hepfit.results.notes import Note

# The Asimov data are fitted this many standard deviations away: at a limit, and at its +2σ band.
NEAR, FAR = 2.0, 4.0
# The formulas need this many events,
ENOUGH_EVENTS = 10.0
# a profile whose width changes by less than this factor on the way to the far fit,
MOST_WIDENING = 1.4
# and a signal that brings fewer degrees of freedom than this, besides its strength.
MOST_FREEDOM = 1.0
# An estimate of this many events, from the fits at hand, spares the fit that would count them.
PLENTY_OF_EVENTS = 3 * ENOUGH_EVENTS
# Curvatures are raised by this share, so that a flat direction leaves a Hessian its inverse. That
# of a held parameter is set this high.
RIDGE, HELD = 1e-9, 1e30
# A rate that falls counts by the logarithm of its change, up to this: a factor of twenty.
STEEPEST_FALL = 3.0
# An interval is judged this many standard deviations below the best fit, where events are fewest.
BELOW = 3.0
# A count is raised to the first, so that it has a logarithm. A third moment below the second is 0.
LEAST_COUNT, LEAST_MOMENT = 1e-30, 1e-100

Found = TypeVar("Found", bound=Result)


class Shape(NamedTuple):
    """How far a likelihood is from a Gaussian one."""

    events: float  # that carry the sensitivity
    widening: float = 1.0  # of the profile, between the near fit and the far one
    freedom: float = 0.0  # the degrees of freedom that a signal brings, besides its strength
    penalised: bool = False  # whether a constraint that is no measurement acts on the POI

    def objection(self) -> str | None:
        """Say why the formulas do not hold, if they do not."""
        if self.events < ENOUGH_EVENTS:
            return _too_few(self.events)
        if not 1 / MOST_WIDENING < self.widening < MOST_WIDENING:
            return "nuisance parameters bend the likelihood far from a Gaussian"
        if self.freedom > MOST_FREEDOM:
            return f"the uncertain shape of the signal adds {self.freedom:.1f} degrees of freedom"
        if self.penalised:
            return "a penalty acts on the POI, and does not fluctuate as a measurement would"
        return None


def of_search(experiment: Experiment) -> Shape:
    """Describe the likelihood that a limit or a test rests on: that of the background."""
    shape, index = _shape(experiment.background, _measured(experiment)), experiment.fitter.index
    joint = experiment.model.likelihood.joint
    if joint and index in joint.used_columns and index not in joint.measured_columns:
        return shape._replace(penalised=True)
    return shape


def few_event_notes(tested: Mapping[Experiment, float]) -> dict[Experiment, Note]:
    """Advise toys for the searches that have too few events, as `of_search` counts them.

    Each comes with the μ that its result is about. They share a likelihood, and a batch of fits.
    """
    requests = {}
    for experiment, mu in tested.items():
        with suppress(ComputationError):  # without a sensitivity, there is nothing to count
            asimov = experiment.background
            moved = experiment.fitter.with_mu(asimov.start(mu)[:, None], mu)[:, 0]
            if _events(asimov, moved, _measured(experiment)) < PLENTY_OF_EVENTS:
                probe, near, _ = _probe(asimov)
                requests[experiment] = probe, near
    failed = attempt(list(requests.values()), LOOSE) if requests else {}
    notes = {}
    for experiment, (probe, near) in requests.items():
        if (probe, near) in failed:
            continue
        count = _events(probe, probe.knots[near].theta, _measured(experiment))
        if count < ENOUGH_EVENTS:
            text = (
                f"{_too_few(count)}, so the asymptotic formulas are unreliable here; toys are the "
                "better method (--method toys)"
            )
            notes[experiment] = Note(text, "few-events")
    return notes


def advised(formulas: Found, experiment: Experiment, mu: float) -> Found:
    """Return the result of the formulas, with a note if it has too few events for them."""
    return replace(formulas, notes=[*formulas.notes, *few_event_notes({experiment: mu}).values()])


def _too_few(events: float) -> str:
    return f"only about {max(events, 0.1):.1f} events carry the sensitivity"


def _measured(experiment: Experiment) -> Floats:
    """Return parameters whose free factors are as the data measure them, if the data may."""
    fit = experiment.observed if experiment.kind == "postfit" else None
    return (fit or experiment.background).best.theta


def of_measurement(profile: Profile) -> Shape:
    """Describe the likelihood that an interval rests on, given the profile of the data."""
    fitter, best = profile.fitter, profile.best
    sigma = rough_uncertainty(fitter, best.theta, profile.data)
    theta = fitter.with_mu(best.theta[:, None], max(best.mu - BELOW * sigma, fitter.lowest))
    if fitter.model.likelihood.asimov(theta).counts.min() < 0:
        return Shape(events=0.0)  # a bin runs out of events on the way
    return _shape(Profile.asimov(fitter, theta), best.theta)


def objection_to_wilks(profile: Profile) -> str | None:
    """Say why an interval needs toys, if it does and they can give one."""
    try:
        check_rising(profile.fitter, profile.best.theta)
    except ComputationError:
        return None
    return of_measurement(profile).objection()


def _shape(asimov: Profile, fit: Floats) -> Shape:
    """Describe the profile of Asimov data. `fit` has the free factors as the data measure them."""
    fitter, truth = asimov.fitter, asimov.best
    probe, near, far = _probe(asimov)
    if attempt([(probe, near), (probe, far)], LOOSE):
        return Shape(math.inf, math.inf)
    widening = 1.0
    # A bound may end the profile before it can bend. A formula bends it, and does no harm by that.
    if far < fitter.highest and not fitter.in_formula:
        widening = FAR / NEAR * probe.root(near) / max(probe.root(far), NEGLIGIBLE)
    theta = truth.theta[:, None]
    freedom = _freedom(fitter, fitter.with_mu(theta, near)) - _freedom(fitter, theta)
    return Shape(_events(probe, probe.knots[near].theta, fit), widening, freedom)


def _probe(asimov: Profile) -> tuple[Profile, float, float]:
    """Return a copy of a profile, whose rough fits stand behind no result, and the μ of those."""
    fitter, truth = asimov.fitter, asimov.best
    sigma = rough_uncertainty(fitter, truth.theta, asimov.data)
    near, far = (min(truth.mu + steps * sigma, fitter.highest) for steps in (NEAR, FAR))
    probe = Profile(fitter, asimov.data, truth)
    probe.knots |= asimov.knots
    return probe, near, far


def _freedom(fitter: Fitter, theta: Floats) -> float:
    """Return how many constrained parameters the bins determine, if `theta` is true.

    Each counts by the share of its variance that they take away.
    """
    likelihood, held = fitter.model.likelihood, (fitter.bounds[0] == fitter.bounds[1])[:, 0]
    with np.errstate(all="ignore"):
        point = likelihood.at(theta, likelihood.asimov(theta))
        hessian, precision = point.hessian(), point.penalty_curvature[:, 0]
        ridge = RIDGE * abs(hessian.diagonal()) + LEAST_CURVATURE
        hessian.add_to_diagonal(np.where(held, HELD, ridge))
        shares = 1 - hessian.inverse_diagonal() * precision
    return float(shares[~held & (precision > 0)].sum())


def _events(asimov: Profile, moved: Floats, fit: Floats) -> float:
    """Return the effective events of the bins and Poisson constraints, from the truth to `moved`.

    The counts are those expected before a signal region can pull anything: constrained parameters
    have their pre-fit values.
    """
    fitter, truth = asimov.fitter, asimov.best.theta
    model = fitter.model
    kinds = np.array([parameter.constraint or "" for parameter in model.parameters])
    before = np.where(kinds == "", fit, model.nominal[:, 0])
    before[fitter.index] = truth[fitter.index]
    data = model.likelihood.asimov(np.column_stack([truth, moved, before]))
    counted = np.isin(kinds, ("poisson", "gamma"))
    return effective_events(*np.vstack([data.counts, data.auxiliary[counted]]).T)


def effective_events(start: Floats, end: Floats, expected: Floats) -> float:
    """Return the count of a single bin whose likelihood ratio is as skewed as that of these.

    Each bin's `expected` events count by how far a signal moves its rate, from `start` to `end`.
    """
    start, end, expected = np.maximum([start, end, expected], LEAST_COUNT)
    change = np.where(end > start, 1 - start / end, np.minimum(np.log(start / end), STEEPEST_FALL))
    # Half the signal counts where it dominates, or a bin with no background would have no say.
    events = np.where(end > 2 * start, expected + (end - start) / 2, expected)
    variance, third = events @ change**2, events @ change**3
    return float(variance**3 / third**2) if third > LEAST_MOMENT else math.inf
