"""The parts of the POI's uncertainty, from the covariance."""

import math
from dataclasses import replace

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.inference.best_fit import BestFit, constrained
from hepfit.minimize.curvature import Curvature
from hepfit.results.impacts import Part


def global_impacts(best: BestFit) -> Floats:
    """Return the covariance with the POI over the constraint's width (arXiv:2307.04007)."""
    precision = np.sqrt(abs(best.curvature.point.penalty_curvature[:, 0]))
    shifts = best.covariances([best.fitter.index])[:, 0] * precision
    exists = constrained(best.model) & best.determined[best.fitter.index]
    return np.where(exists, shifts, np.nan)


def breakdown(best: BestFit, groups: dict[str, list[int]], total: float) -> list[Part]:
    """Return the statistical and the systematic part, and then that of each group."""
    model, shifts, indices = best.model, global_impacts(best), np.arange(len(best.theta))
    nuisance = ~best.curvature.fixed & (indices != best.fitter.index)
    systematic = nuisance & constrained(model)
    masks = {name: nuisance & np.isin(indices, own) for name, own in groups.items()}
    rest = systematic & ~np.isin(indices, [index for own in groups.values() for index in own])
    per_bin = np.array([parameter.channel is not None for parameter in model.parameters])
    defaults = {"MC statistics": rest & per_bin, "other systematics": rest & ~per_bin}
    variance = total**2

    def part(name: str, mask: Bools) -> Part:
        squares = shifts[mask & systematic] ** 2
        return Part(
            name=name,
            parameters=int(mask.sum()),
            global_impact=_root(squares.sum()) if len(squares) or not mask.any() else None,
            frozen=_root(variance - _held_variance(best, mask, total), variance),
        )

    statistical = Part(
        name="statistical",
        parameters=int((nuisance & ~systematic).sum()),
        global_impact=_root(variance - (shifts[systematic] ** 2).sum(), variance),
        frozen=_root(_held_variance(best, systematic, total)),
    )
    parts = [part(name, mask) for name, mask in masks.items()]
    parts += [
        part(name + " (the rest)" * (name in masks), mask)
        for name, mask in defaults.items()
        if mask.any()
    ]
    return [statistical, part("systematic", systematic), *parts]


def _held_variance(best: BestFit, held: Bools, total: float) -> float:
    """Return the POI's variance with some parameters held at their best fit."""
    if total != best.sigma[best.fitter.index]:
        return math.nan  # the curvature does not describe this fit
    minimum = best.minimum
    lower, upper = (
        np.where(held[:, None], minimum.theta, bound) for bound in (minimum.lower, minimum.upper)
    )
    curvature = Curvature(best.model.likelihood, replace(minimum, lower=lower, upper=upper))
    sigma = float(curvature.uncertainties()[best.fitter.index])
    # A rate of 0 may be all that then holds the POI.
    return math.nan if best.emptied is not None and sigma < 1e-3 * total else sigma**2


def _root(variance: float, scale: float = 0.0) -> float | None:
    """Return a standard deviation, or None if the variance is negative beyond rounding."""
    return math.sqrt(max(variance, 0.0)) if variance >= -1e-6 * scale else None
