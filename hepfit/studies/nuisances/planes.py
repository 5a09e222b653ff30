"""Scan the profile likelihood over two parameters, and find its contours."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_count, check_loaded
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.refits import batch_rows, interval_ends, lower_start, refits
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.base import optional
from hepfit.results.planes import Contour, Scan2D

LEVELS = (0.68, 0.95)
# The 95% contour reaches 2.45 standard deviations along each axis.
REACH = 3.0
MOST_POINTS = 300

Span = tuple[float, float]


def scan2d(
    model: Model,
    x: str,
    y: str,
    *,
    x_range: Span | None = None,
    y_range: Span | None = None,
    points: int = 25,
    workers: int | None = None,
    scheduler: str | None = None,
    minimizer: MinimizerName = "newton",
) -> Scan2D:
    """Profile the likelihood on a grid of `points` × `points` values of two parameters.

    A range reaches by default to 3σ, or to a bound, on each side.
    """
    check_loaded(model, Model)
    points = check_count("the number of points a side", points, 3, MOST_POINTS)
    indices, spans = [_index(model, x), _index(model, y)], [x_range, y_range]
    if indices[0] == indices[1]:
        raise InputError(f"a scan in two dimensions needs two parameters, not {x!r} twice")
    best = BestFit(_fitter(model, minimizer, indices, spans))
    axes = [
        np.linspace(*(span or _default_span(best, index)), points)
        for index, span in zip(indices, spans, strict=True)
    ]
    with Pool(workers, scheduler) as pool:
        best, ratios = _profiled(best, indices, np.reshape(np.meshgrid(*axes), (2, -1)), pool)
    ratios = ratios.reshape(points, points)
    contours = [_contour(axes, ratios, cl) for cl in LEVELS]
    return Scan2D(
        x=model.labels[indices[0]],
        y=model.labels[indices[1]],
        x_values=axes[0].tolist(),
        y_values=axes[1].tolist(),
        twice_delta_nll=[[optional(value) for value in row] for row in ratios.tolist()],
        best_fit=(float(best.theta[indices[0]]), float(best.theta[indices[1]])),
        contours=contours,
        **best.fitter.record(best.fitter.fit_notes(best.minimum.theta) + _notes(ratios, contours)),
    )


def _index(model: Model, name: str) -> int:
    if len(found := model.select(name)) > 1:
        raise InputError(
            f"{name!r} is {len(found)} parameters; name one, as {model.labels[found[0]]}"
        )
    if model.parameters[found[0]].fixed:
        raise InputError(f"{name!r} is fixed, so it cannot be scanned")
    return found[0]


def _fitter(
    model: Model, minimizer: MinimizerName, indices: list[int], spans: list[Span | None]
) -> Fitter:
    """Let the best fit range over the whole scan, so that no point lies below it."""
    fitter = Fitter(model, minimizer, indices[0])
    for index, span in zip(indices, spans, strict=True):
        if model.labels[index] == model.poi:
            fitter.bounds[:, index] = Fitter.for_intervals(model, minimizer).bounds[:, index]
        if span:
            if not -1e30 < span[0] < span[1] < 1e30:
                raise InputError(f"the range of {model.labels[index]} must be finite, and rise")
            lower, upper = fitter.bounds[:, index, 0]
            fitter.bounds[:, index, 0] = min(lower, span[0]), max(upper, span[1])
    return fitter


def _default_span(best: BestFit, index: int) -> Span:
    if math.isnan(best.sigma[index]):
        raise ComputationError(
            f"the data do not determine {best.model.labels[index]}, so its scan needs a range"
        )
    # Where the rates turn negative before an end, the covariance has to do.
    guess = best.theta[index] + REACH * best.sigma[index] * np.array([-1.0, 1.0])
    ends = interval_ends(best, [index], REACH)[:, 0]
    low, high = np.where(np.isnan(ends), guess, ends).clip(*best.fitter.bounds[:, index, 0])
    return low, high


def _profiled(
    best: BestFit, indices: list[int], grid: Floats, pool: Pool
) -> tuple[BestFit, Floats]:
    """Return the best fit, and −2 ln λ at each point of the grid (2, points)."""
    size = batch_rows(best)
    blocks = [grid[:, first : first + size] for first in range(0, grid.shape[1], size)]
    values, starts = zip(*pool.map(partial(_block, best, indices), blocks, "Points"), strict=True)
    if lower := [start for start in starts if start is not None]:
        best = BestFit(best.fitter, *lower)
    return best, np.maximum(2 * (np.concatenate(values) - best.minimum.value), 0.0)


def _block(best: BestFit, indices: list[int], grid: Floats) -> tuple[Floats, Floats | None]:
    minima = refits(best, np.broadcast_to(np.array(indices)[:, None], grid.shape), grid)
    rates = best.model.likelihood.asimov(minima.theta).counts
    possible = minima.converged & ~((rates == 0) & (minima.counts > 0)).any(axis=0)
    return np.where(possible, minima.value, np.nan), lower_start(best, minima)


def _contour(axes: Sequence[Floats], ratios: Floats, cl: float) -> Contour:
    from contourpy import contour_generator

    level = -2 * math.log1p(-cl)
    # Away from the minimum the root is nearly linear, as the interpolation assumes.
    lines = contour_generator(axes[0], axes[1], np.sqrt(ratios)).lines(math.sqrt(level))
    points = [[(x, y) for x, y in np.asarray(line).tolist()] for line in lines]
    return Contour(cl=cl, level=level, lines=points)


def _notes(ratios: Floats, contours: list[Contour]) -> list[str]:
    notes = []
    if missing := int(np.isnan(ratios).sum()):
        notes.append(f"{missing} points have no fit with a likelihood above 0, and are left blank")
    if (ratios < contours[0].level).sum() < 12 or any(len(item.lines) > 4 for item in contours):
        notes.append("few points lie inside the contours, so they are coarse; raise --points")
    if any(line[0] != line[-1] for line in contours[-1].lines):
        notes.append("the 95% contour is open, as it meets a bound or the edge of the scan")
    return notes
