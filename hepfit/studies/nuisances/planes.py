"""Scan the profile likelihood over two parameters, and find its contours."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hepfit.arrays import Floats, slices
from hepfit.errors import ComputationError, InputError, as_list, check_count, check_loaded
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.holding import with_held
from hepfit.inference.poi_bounds import poi_range
from hepfit.inference.records import fit_notes, record
from hepfit.inference.refits import extremes, lower_start, refits
from hepfit.inference.uncertainties import interval_ends
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.parallel import Pool
from hepfit.results.base import optional
from hepfit.results.notes import Note
from hepfit.results.planes import Contour, Scan2D
from hepfit.workspace.checks import LARGEST

if TYPE_CHECKING:
    from distributed import Client

LEVELS = (0.68, 0.95)
# The 95% contour reaches 2.45 standard deviations along each axis.
SCAN_SIGMAS = 3.0
# This many a side are 90,000 fits.
MOST_POINTS = 300
# Contours are coarse with fewer points than this inside, or if they break into more lines.
FEWEST_INSIDE, MOST_LINES = 12, 4

Span = tuple[float, float]


def scan2d(
    model: Model,
    x: str,
    y: str,
    *,
    x_range: Span | None = None,
    y_range: Span | None = None,
    points: int = 25,
    hold: str | Sequence[str] = (),
    statistical: bool = False,
    workers: int | None = None,
    scheduler: str | Client | None = None,
    minimizer: MinimizerName = "newton",
) -> Scan2D:
    """Profile the likelihood on a grid of `points` × `points` values of two parameters.

    The 68% and 95% contours lie at −2 ln λ = −2 ln(1 − CL), by Wilks's theorem.

    Parameters
    ----------
    model
        What `load` returns.
    x, y
        The names of the two parameters.
    x_range, y_range
        The ends of each axis. By default they lie at 3σ, or at a bound.
    points
        The number of values on each axis.
    hold
        Patterns of parameters that keep their best-fit values.
    statistical
        Whether all constrained nuisance parameters do, which leaves the statistical uncertainty.
    workers, scheduler
        The number of processes, or the address of a Dask cluster.
    minimizer
        As for `fit`.

    Returns
    -------
    Scan2D
        `x_values`, `y_values`, `twice_delta_nll` with one row for each y, and the `contours`.

    Raises
    ------
    InputError
        If a name is not one floating parameter, or a range does not rise.
    ComputationError
        If the fit fails, or a parameter without a range is undetermined.

    Examples
    --------
    >>> model = hepfit.load("workspaces/search.json")
    >>> result = hepfit.scan2d(model, "ttbar_norm", "wjets_norm", points=9, workers=1)
    >>> [round(contour.level, 2) for contour in result.contours]
    [2.28, 5.99]
    """
    check_loaded(model, Model)
    points = check_count("the number of points a side", points, 3, MOST_POINTS)
    indices, spans = [_index(model, x), _index(model, y)], [x_range, y_range]
    if indices[0] == indices[1]:
        raise InputError(f"a scan in two dimensions needs two parameters, not {x!r} twice")
    best = BestFit(_fitter(model, minimizer, indices, spans))
    best = with_held(best, indices, as_list(hold), statistical)
    axes = [
        np.linspace(*(span or _default_span(best, index)), points)
        for index, span in zip(indices, spans, strict=True)
    ]
    with Pool(workers, scheduler) as pool:
        grid = np.reshape(np.meshgrid(*axes), (2, -1))
        best, ratios, fits = _profiled(best, indices, grid, pool)
    fits[indices] = best.minimum.theta[indices]  # an axis may well end at a bound
    ratios = ratios.reshape(points, points)
    contours = [_contour(axes, ratios, cl) for cl in LEVELS]
    first, second = model.nominal[indices, 0].tolist()
    return Scan2D(
        x=model.labels[indices[0]],
        y=model.labels[indices[1]],
        x_values=axes[0].tolist(),
        y_values=axes[1].tolist(),
        twice_delta_nll=[[optional(value) for value in row] for row in ratios.tolist()],
        best_fit=(float(best.theta[indices[0]]), float(best.theta[indices[1]])),
        contours=contours,
        prediction=(first, second) if set(indices) <= set(model.poi_indices) else None,
        hold=tuple(as_list(hold)),
        statistical=bool(statistical),
        **record(best.fitter, fit_notes(best.fitter, fits) + _notes(ratios, contours)),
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
    for index in model.poi_indices:
        if not model.parameters[index].fixed:
            fitter.bounds[:, index, 0] = poi_range(model, index)
    for index, span in zip(indices, spans, strict=True):
        if span:
            if not -LARGEST < span[0] < span[1] < LARGEST:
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
    guess = best.theta[index] + SCAN_SIGMAS * best.sigma[index] * np.array([-1.0, 1.0])
    ends = interval_ends(best, [index], SCAN_SIGMAS)[:, 0]
    low, high = np.where(np.isnan(ends), guess, ends).clip(*best.fitter.bounds[:, index, 0])
    return low, high


def _profiled(
    best: BestFit, indices: list[int], grid: Floats, pool: Pool
) -> tuple[BestFit, Floats, Floats]:
    """Return the best fit, −2 ln λ over the grid (2, points), and the fits' extremes."""
    blocks = [grid[:, part] for part in slices(grid.shape[1], best.fitter.batch_rows)]
    done = pool.map(partial(_block, best, indices), blocks, "Points")
    values, fits, starts = zip(*done, strict=True)
    if lower := [start for start in starts if start is not None]:
        best = BestFit(best.fitter, *lower)
    ratios = np.maximum(2 * (np.concatenate(values) - best.minimum.value), 0.0)
    return best, ratios, np.hstack([best.minimum.theta, *fits])


def _block(best: BestFit, indices: list[int], grid: Floats) -> tuple[Floats, Floats, Floats | None]:
    minima = refits(best, np.broadcast_to(np.array(indices)[:, None], grid.shape), grid)
    rates = best.model.likelihood.asimov(minima.theta).counts
    possible = minima.converged & ~((rates == 0) & (minima.counts > 0)).any(axis=0)
    # The corners lie far outside the contours, where a bound on another parameter matters little.
    near = minima.take(np.flatnonzero(2 * (minima.value - best.minimum.value) < SCAN_SIGMAS**2))
    return np.where(possible, minima.value, np.nan), extremes(best, near), lower_start(best, minima)


def _contour(axes: Sequence[Floats], ratios: Floats, cl: float) -> Contour:
    from contourpy import contour_generator

    level = -2 * math.log1p(-cl)
    # Away from the minimum the root is nearly linear, as the interpolation assumes.
    lines = contour_generator(axes[0], axes[1], np.sqrt(ratios)).lines(math.sqrt(level))
    points = [[(x, y) for x, y in np.asarray(line).tolist()] for line in lines]
    return Contour(cl=cl, level=level, lines=points)


def _notes(ratios: Floats, contours: list[Contour]) -> list[Note]:
    notes = []
    if missing := int(np.isnan(ratios).sum()):
        text = f"{missing} points have no fit with a likelihood above 0, and are left blank"
        notes.append(Note(text, "missing"))
    inside = (ratios < contours[0].level).sum()
    if inside < FEWEST_INSIDE or any(len(item.lines) > MOST_LINES for item in contours):
        text = "few points lie inside the contours, so they are coarse; raise --points"
        notes.append(Note(text, "convergence"))
    if any(line[0] != line[-1] for line in contours[-1].lines):
        text = "the 95% contour is open, as it meets a bound or the edge of the scan"
        notes.append(Note(text, "bound"))
    return notes
