"""Newton steps. Each rule returns d, for a move to θ − d."""

from collections.abc import Callable

import numpy as np

from hepfit.arrays import Floats, diagonal
from hepfit.model.arrow import Arrow
from hepfit.model.likelihood import Point
from hepfit.model.rates import Jacobian

# (point, weight of each bin, stiffness of each parameter's bound, gradient) -> d
StepRule = Callable[[Point, Floats, Floats, Floats], Floats]

# This share of a parameter's own curvature is added, so that degenerate models can be solved.
RIDGE = 1e-10
# The least curvature. It keeps a parameter with no effect, such as a factor on μ = 0, in place.
FLOOR = 1e-30


def bound_stiffness(point: Point, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return the curvature that stands for the bound which the gradient pushes towards.

    It is ∞ on the bound. Elsewhere |g|/distance (Coleman and Li's scaling) stops a local
    parameter's step at the bound. A shared one gets only a hundredth of that, which converges
    faster; the caller cuts the step short at the first bound that one of them meets.
    """
    room = np.where(gradient > 0, point.theta - lower, upper - point.theta)
    needed = abs(gradient) / room
    needed[: point.likelihood.kernel.shared] *= 0.01
    return np.where(room > 0, np.maximum(needed - point.penalty_bend, FLOOR), np.inf)


def metric(point: Point) -> Floats:
    """Return the cost of moves in units of each constraint, and of a free factor's own size."""
    cost: Floats = point.penalty_bend + (point.penalty_bend == 0) / (point.theta**2 + FLOOR)
    return cost


def gauss_newton(point: Point, weight: Floats, stiffness: Floats, vector: Floats) -> Floats:
    """Use the bins' first derivatives, and the exact second ones on the diagonal only."""
    curvature = point.penalty_bend
    if point.likelihood.kernel.is_curved:
        # The tracked n/ν is that of the valley's floor, which the point itself may lie beside.
        own = point.rates.curvature(1 - weight * point.positive_rates)
        curvature = np.maximum(curvature + own, curvature / 4)
    return solve_normal(point.rates.jacobian, weight, curvature + stiffness, vector)


def solve_normal(jacobian: Jacobian, weight: Floats, curvature: Floats, vector: Floats) -> Floats:
    """Solve (diag(curvature) + Jᵀ diag(weight) J) d = vector in every row.

    The local parameters are folded into their bins' variances. What remains is solved in the
    smaller of the space of shared parameters and, by Woodbury's identity, that of the bins.
    """
    shared, local, layout = jacobian.shared, jacobian.local, jacobian.layout
    _, bins, count = shared.shape
    freedom = 1 / (curvature[count:] + RIDGE * local * local * weight.take(layout.bins, axis=0))
    reach = local * freedom
    pushed = layout.by_bin(reach * vector[count:]).T[..., None]
    variance = (1 / (weight + FLOOR**2) + layout.by_bin(reach * local)).T[..., None]
    right = vector[:count].T[..., None]
    flipped = shared.transpose(0, 2, 1)
    force: Floats
    step: Floats
    # NumPy halves the work of a product of one array with its own transpose.
    if count <= bins:
        scaled = shared * variance**-0.5
        matrix = scaled.transpose(0, 2, 1) @ scaled
        own = diagonal(matrix)
        own += RIDGE * own + np.minimum(curvature[:count].T, 1e250)
        step = _solve(matrix, right - flipped @ (pushed / variance))
        force = (shared @ step + pushed) / variance
    else:
        own = curvature[:count].T.copy()
        linear = shared[..., : jacobian.linear]
        own[:, : jacobian.linear] += RIDGE * (linear * linear / variance).sum(axis=1)
        scaled = shared * np.sqrt(1 / own)[:, None]
        matrix = scaled @ scaled.transpose(0, 2, 1)
        spread = diagonal(matrix)
        spread += 1e-14 * spread + variance[..., 0]
        force = _solve(matrix, shared @ (right / own[..., None]) + pushed)
        step = (right - flipped @ force) / own[..., None]
    own_force = force[..., 0].T.take(layout.bins, axis=0)
    return np.concatenate([step[..., 0].T, freedom * vector[count:] - reach * own_force])


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    if matrices.shape[-1] == 1:
        return vectors / matrices
    try:
        return np.linalg.solve(matrices, vectors).astype(float, copy=False)
    except np.linalg.LinAlgError:  # one singular row must not fail the others
        if len(matrices) == 1:
            return np.full_like(vectors, np.nan)
        pairs = zip(matrices, vectors, strict=True)
        return np.concatenate([_solve(matrix[None], vector[None]) for matrix, vector in pairs])


def newton(point: Point, weight: Floats, stiffness: Floats, vector: Floats) -> Floats:
    """Use the exact Hessian, damped until it is positive definite. This goes row by row."""
    step = np.full_like(vector, np.nan)
    for row in range(step.shape[1]):
        hessian, scale = equilibrated(
            point.take([row]).hessian(weight[:, [row]]), stiffness[:, row]
        )
        if definite := damped(hessian, point.penalty_bend[:, row] * scale**2):
            step[:, row] = scale * definite.solve((vector[:, row] * scale)[:, None])[:, 0]
    return step


def damped(hessian: Arrow, softness: Floats) -> Arrow | None:
    """Add to an equilibrated Hessian's diagonal until it is positive definite, if it can be.

    `softness` is the constraints' share of the diagonal. Damping in proportion to it leaves the
    directions that the data pin alone.
    """
    softness = np.minimum(softness, 1.0)
    softness[softness == 0] = softness.min(where=softness > 0, initial=1.0)
    candidate = hessian
    for strength in 4.0 ** np.arange(-3, 25):
        if candidate.positive_definite:
            return candidate
        candidate = hessian.scaled(np.ones_like(softness))
        candidate.add_to_diagonal(strength * softness)
    return None


def equilibrated(hessian: Arrow, stiffness: Floats, ridge: float = RIDGE) -> tuple[Arrow, Floats]:
    """Add `stiffness` to the diagonal, and rescale that to ±1. Return the scale too.

    A parameter of infinite stiffness gets the scale 0, and a 1 alone in its row and column.
    """
    held = np.isinf(stiffness)
    scale = (abs(hessian.diagonal()) + stiffness + FLOOR) ** -0.5
    scaled = hessian.scaled(scale)
    scaled.add_to_diagonal(np.where(held, 0.0, stiffness + FLOOR) * scale**2 + held + ridge)
    return scaled, scale
