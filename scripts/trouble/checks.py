"""What can go wrong with one workspace."""

import math
import signal
import traceback
import warnings
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import hepfit
from hepfit.inference.asymptotics import CRITERIA
from hepfit.inference.expectation import Experiment
from hepfit.inference.limits import solved_limits
from trouble.reference import Reference
from trouble.workspaces import rewritten

# A difference in −2 ln L, and a relative one between limits, that count as faults.
LOWER = 0.01
DIFFERENT = 2e-3
HANG_SECONDS = 20
# The generated models are valid, so these are the refusals that can be right.
NO_LIMIT, NO_MINIMUM = "does not exist", "towards infinity"


class Fault(NamedTuple):
    kind: str
    detail: str


def faults(workspace, seed, starts):
    """Return the faults on a workspace, and what became of its limit. `seed` sets what is random.

    Where an error asks for bounds on a factor, they must be the cure.
    """
    found, has_limit = _faults(workspace, seed, starts, None)
    if not any(NO_MINIMUM in fault.detail for fault in found):
        return found, "with a limit" if has_limit else "without"
    others = [fault for fault in found if NO_MINIMUM not in fault.detail]
    return others + _faults(workspace, seed, starts, {"k_*": (0, 10)})[0], "that need bounds"


def _faults(workspace, seed, starts, bounds):
    limits = []

    def checks():
        case = Case(workspace, seed, starts, bounds)
        for check in (case.check_fit, case.check_limit, case.check_invariance):
            try:
                yield from check()
            except hepfit.HepfitError as error:
                yield Fault("refused", f"{check.__name__}: {error}")
        limits.extend(case.limits or ())

    return guarded(checks), bool(limits)


def guarded(checks):
    """Return the faults that `checks` yields, and a crash or a hang as one more."""
    found = []
    signal.signal(signal.SIGVTALRM, _hang)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
        found.extend(checks())
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-5:]
        where = " > ".join(frame.name for frame in place)
        found.append(Fault("crash", f"{error!r} in {where}"))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return found


def _hang(*_):
    raise TimeoutError(f"no answer in {HANG_SECONDS} s")


def strictly(function, *arguments):
    """Call hepfit, whose users would see any warning."""
    with warnings.catch_warnings(action="error"):
        return function(*arguments)


def existing(function, *arguments):
    """Return None where there is no limit."""
    try:
        return strictly(function, *arguments)
    except hepfit.ComputationError as error:
        if NO_LIMIT not in str(error):
            raise
    return None


class Case:
    def __init__(self, workspace, seed, starts, bounds):
        self.workspace = workspace
        self.seed, self.starts, self.rng = seed, starts, np.random.default_rng([seed, 2])
        self.load = partial(hepfit.load, bounds=bounds)
        self.model = strictly(self.load, workspace)
        self.reference = Reference(workspace, self.model.labels)
        self.twice_nll = self.limits = None

    def check_fit(self) -> Iterator[Fault]:
        model, result = self.model, strictly(hepfit.fit, self.model)
        self.twice_nll = result.twice_nll
        values = [value for group in result.mle_parameters.values() for value in group]
        errors = [error or 0 for group in result.uncertainties.values() for error in group]
        if not np.isfinite([*values, *errors, *np.ravel(result.correlations.matrix)]).all():
            yield Fault("impossible", "a number of the fit is not finite")
        theta = np.array([values[result.labels.index(label)] for label in model.labels])
        value = result.twice_nll - 2 * model.likelihood.constant(model.data)
        yield from self.improve("fit", model.data, theta, value, held=False)

    def check_limit(self) -> Iterator[Fault]:
        """Search again the fits behind the observed limit, and behind one of the bands."""
        experiment = Experiment(self.model, None, 0.0, "newton")
        crossings = existing(solved_limits, experiment, CRITERIA["asymptotic"], 0.95) or []
        self.limits = [math.inf if crossing.error else crossing.mu for crossing in crossings]
        if np.isnan(self.limits).any() or sorted(self.limits[:5]) != self.limits[:5]:
            yield Fault("impossible", f"limits {self.limits}")
        observed, asimov = experiment.observed, experiment.background
        # The fit has just been searched, and is the same problem.
        gap = observed.best.value + 2 * self.model.likelihood.constant(self.model.data)
        if self.twice_nll is not None and gap - self.twice_nll > _allowed(gap):
            yield Fault("not lowest", f"free fit of the limit: {gap - self.twice_nll:.3g} above")
        fits = [("data", observed, 0.0)]
        if self.limits:
            band, limit = self.limits[self.seed % 5], self.limits[5]
            fits += [("data", observed, limit), ("Asimov", asimov, limit), ("Asimov", asimov, band)]
        for name, profile, mu in fits:
            if mu < math.inf:
                knot = profile.knots[mu]
                yield from self.improve(f"{name} at {mu:.4g}", profile.data, knot.theta, knot.value)

    def improve(self, name, data, theta, value, held=True) -> Iterator[Fault]:
        """Check a minimum's value, and look for a lower one."""
        if abs((own := self.reference.value(theta, data)) - value) > _allowed(value):
            yield Fault("wrong value", f"{name}: {value:.8g}, not {own:.8g}")
        bounds, poi = self.model.bounds[..., 0].copy(), self.model.poi_index
        if held:
            bounds[:, poi] = theta[poi]
        nominal = self.model.start[:, 0]
        starts = [theta, nominal]
        for _ in range(self.starts):
            # A parameter that starts at 0 is an α, and the others are factors.
            shakes = self.rng.normal(size=(10, len(theta)))
            trials = np.where(nominal == 0, 1.5 * shakes, np.exp(shakes / 3)).clip(*bounds)
            starts.append(min(trials, key=lambda trial: self.reference.value(trial, data) >= 1e30))
        lowest, _ = self.reference.lowest(data, bounds, starts)
        if lowest < value - _allowed(value):
            yield Fault("not lowest", f"{name}: {value:.6g}, but MIGRAD finds {lowest:.6g}")

    def check_invariance(self) -> Iterator[Fault]:
        rng = np.random.default_rng([self.seed, 3])
        scale = 10 ** rng.uniform(-6, 6)
        model, change = self.load(rewritten(self.workspace, scale, rng)), f"signal × {scale:.3g}"
        if self.twice_nll is not None:
            gap = strictly(hepfit.fit, model).twice_nll - self.twice_nll
            if abs(gap) > _allowed(self.twice_nll):
                yield Fault("not invariant", f"{change}: −2 ln L moves by {gap:.3g}")
        if self.limits is not None:
            result = existing(partial(hepfit.limit, method="asymptotic"), model)
            found = (*result.expected, result.observed) if result else ()
            limits = [math.inf if mu is None else scale * mu for mu in found]
            if len(limits) != len(self.limits) or not np.allclose(
                limits, self.limits, DIFFERENT, 0
            ):
                shown = (" ".join(f"{mu:.4g}" for mu in mus) for mus in (self.limits, limits))
                yield Fault("not invariant", "{}: limits [{}] become [{}]".format(change, *shown))


def _allowed(value):
    return LOWER + 1e-9 * math.fabs(value)
