"""The two kinds of Newton step. Each solves H d = gradient, for a move to θ − d."""

from collections.abc import Callable

import numpy as np

from hepfit.arrays import Floats
from hepfit.minimize.hessians import equilibrated, made_positive
from hepfit.model.kernel import LEAST_CURVATURE
from hepfit.model.likelihood import Point

# (point, weight of each bin, curvature added to each parameter, gradient) -> d
StepRule = Callable[[Point, Floats, Floats, Floats], Floats]

# The rates' second derivatives may lower a constraint's curvature to this share, but no further,
# so that the Gauss-Newton matrix stays positive definite.
LEAST_SHARE_OF_CONSTRAINT = 0.25
# A shared parameter gets only this share of a bound's curvature, since the full amount slows every
# fit. There are few enough of them to cut the step short at the first bound that one meets.
SHARED_BOUND_SHARE = 0.01


def gauss_newton(point: Point, weight: Floats, added: Floats, gradient: Floats) -> Floats:
    """Use the rates' first derivatives, and their second ones on the diagonal only."""
    return point.solve_normal(weight, _diagonal(point, weight) + added, gradient)


def _diagonal(point: Point, weight: Floats) -> Floats:
    """Return what the constraints and the rates' second derivatives add to the diagonal of JᵀWJ."""
    of_constraints: Floats = point.penalty_curvature
    if point.likelihood.kernel.is_multilinear:
        return of_constraints
    # The weight knows n/ν on the floor of a valley, which the point itself may lie beside.
    of_rates = point.rates.curvature(1 - weight * point.positive_rates)
    total: Floats = np.maximum(
        of_constraints + of_rates, of_constraints * LEAST_SHARE_OF_CONSTRAINT
    )
    return total


def newton(point: Point, weight: Floats, added: Floats, gradient: Floats) -> Floats:
    """Use the exact Hessian, made positive definite. This goes row by row, and so is slow."""
    step = np.full_like(gradient, np.nan)
    for row in range(step.shape[1]):
        hessian, scale = equilibrated(point.take([row]).hessian(weight[:, [row]]), added[:, row])
        if positive := made_positive(hessian, point.penalty_curvature[:, row] * scale**2):
            step[:, row] = scale * positive.solve((gradient[:, row] * scale)[:, None])[:, 0]
    return step


def bound_curvature(point: Point, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return the curvature to add, to stand for the bound that the gradient pushes towards.

    A total of |gradient|/distance ends a parameter's step at its bound (Coleman and Li, SIAM J.
    Optim. 6 (1996) 418). On the bound it is ∞, which holds the parameter.
    """
    distance = np.where(gradient > 0, point.theta - lower, upper - point.theta)
    total = abs(gradient) / distance
    total[: point.likelihood.kernel.shared] *= SHARED_BOUND_SHARE
    added = np.maximum(total - point.penalty_curvature, LEAST_CURVATURE)
    return np.where(distance > 0, added, np.inf)


def natural_metric(point: Point) -> Floats:
    """Return 1/unit² of each parameter: its constraint's width, or a free factor's own size."""
    constraint = point.penalty_curvature
    return np.where(constraint == 0, 1 / (point.theta**2 + LEAST_CURVATURE), constraint)
