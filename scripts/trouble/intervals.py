"""Hold `measure` to the region that a measurement's plain likelihood allows.

Random walks find every part of that region. SLSQP then pushes each quantity to its extremes there,
which are the ends of its profile interval.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.stats import chi2

import hepfit
from trouble.checks import LOWER, Fault, guarded, strictly
from trouble.measurements import Measurement

WALKERS, STEPS = 300, 400
# The walks cool from the first of these temperatures to the second, times the interval's level.
HOT, COLD = 100.0, 0.1
# An end may be wrong by this share of its range, and gets so many searches.
MISS, SEARCHES = 5e-3, 10
DIFFERENCE = 1e-7


def faults(seed):
    """Return the faults on a seed's measurement, and its kind."""
    case = Measurement(seed)
    return guarded(lambda: _faults(case, seed)), case.kind.__name__


def _faults(case, seed) -> Iterator[Fault]:
    model = strictly(hepfit.load, case.builder())
    try:
        result = strictly(
            partial(hepfit.measure, derive={"derived": case.signal.derived[0]}), model, case.cl
        )
    except hepfit.HepfitError as error:
        yield Fault("refused", str(error))
        return
    ours = np.array([*(item.value for item in result.parameters), 0.0, 0.0])
    held = [*((value, value) for value in ours[:-2]), *case.bounds[-2:]]
    ours = _minimum(case.deviance, ours, held)
    lowest, rise = case.deviance(ours[None])[0], chi2.ppf(case.cl, 1)
    rng = np.random.default_rng([seed, 5])
    points = rng.uniform(*np.transpose(case.spans), (WALKERS, len(case.spans)))
    points = _walked(case.deviance, points, case.bounds, rise * np.geomspace(HOT, COLD, STEPS), rng)
    best = _minimum(case.deviance, points[case.deviance(points).argmin()], case.bounds)
    if (fall := lowest - case.deviance(best[None])[0]) > LOWER:
        yield Fault("not lowest", f"{ours[:-2]} lies {fall:.3g} above {best[:-2]}")
        return
    points = np.vstack([ours, points[case.deviance(points) < lowest + rise]])
    for name, quantity in case.quantities().items():
        yield from _check_ranges(case, result[name], quantity, points, lowest + rise, rng)


def _check_ranges(case, got, quantity, points, level, rng) -> Iterator[Fault]:
    values = quantity(points)
    ranges = np.array(got.ranges, dtype=float).reshape(-1, 2)
    ranges = np.where(np.isnan(ranges), [-np.inf, np.inf], ranges)
    seen = list(values)
    for low, high in ranges:
        inside = points[(low <= values) & (values <= high)]
        margin = MISS * (high - low if high - low < np.inf else np.ptp(values))
        for sign, end in ((-1, low), (1, high)):
            if not (np.isfinite(end) and len(inside)):
                continue
            for reached in _extremes(case, quantity, sign, inside, level, rng):
                seen.append(reached - sign * margin)
                if sign * (reached - end) > -margin:
                    break
            else:
                yield Fault("too wide", f"{got.name}: {end:.5g}, but only {reached:.5g} is allowed")
    if missed := [x for x in seen if not any(low <= x <= high for low, high in ranges)]:
        detail = f"{got.name}: {got.ranges} leaves out {min(missed):.5g} to {max(missed):.5g}"
        yield Fault("too narrow", detail)


def _walked(function, points, bounds, temperatures, rng):
    """Return the ends of Metropolis walks, whose steps are shares of the walkers' distances."""
    points, values, (lower, upper) = points.copy(), function(points), np.transpose(bounds)
    for temperature in temperatures:
        distances = rng.permutation(points) - rng.permutation(points)
        shares = 10 ** rng.uniform(-3, 0, (WALKERS, 1)) * rng.choice([0, 1, 1], points.shape)
        trials = (points + shares * distances).clip(lower, upper)
        new = function(trials)
        taken = new < values + 2 * temperature * rng.exponential(size=WALKERS)
        points[taken], values[taken] = trials[taken], new[taken]
    return points


def _with_slopes(function):
    """Return a function of one point and its gradient, given one of many points."""

    def value(point):
        return min(function(point[None])[0], 1e10)

    def gradient(point):
        steps = DIFFERENCE * np.eye(len(point))
        up, down = np.split(function(np.vstack([point + steps, point - steps])).clip(None, 1e10), 2)
        return (up - down) / (2 * DIFFERENCE)

    return value, gradient


def _minimum(function, start, bounds, constraints=()):
    value, gradient = _with_slopes(function)
    options = {"ftol": 1e-9, "maxiter": 100}
    return minimize(
        value, start, (), "SLSQP", gradient, bounds=bounds, constraints=constraints, options=options
    ).x


def _extremes(case, quantity, sign, points, level, rng):
    """Yield ever further values of a quantity, at which the deviance is below `level`."""

    def height(points):
        return -sign * quantity(points)

    def allowed_height(points):
        return np.where(case.deviance(points) < level + LOWER / 10, height(points), np.inf)

    room, slopes = _with_slopes(lambda points: level - case.deviance(points).clip(None, 1e10))
    allowed = {"type": "ineq", "fun": room, "jac": slopes}
    point = _minimum(height, points[height(points).argmin()], case.bounds, allowed)
    points = np.vstack([points, point])
    yield -sign * allowed_height(points).min()
    # At a corner, or against a rate of 0, SLSQP stalls. Walks do not.
    for _ in range(SEARCHES):
        points = points[allowed_height(points).argsort()[: len(points) // 2 + 1]]
        points = points[rng.integers(len(points), size=WALKERS)]
        points = _walked(allowed_height, points, case.bounds, np.zeros(STEPS), rng)
        yield -sign * allowed_height(points).min()
