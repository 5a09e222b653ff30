"""A model's derivatives against finite differences."""

import numpy as np
import pytest


def native(spec):
    return spec | {"version": "hepfit-1"}


def shaken(cost, seed, size=1.0):
    rng = np.random.default_rng(seed)
    shifts = np.where(cost.start == 0, size, 0.15) * rng.uniform(-1, 1, len(cost.start))
    return cost.start + shifts * [0.3 if "prop" in name else 1 for name in cost.names]


def check_derivatives(cost, point, step=1e-6):
    shifts = step * np.eye(len(point))
    for function, derivative in ((cost, cost.grad), (cost.grad, cost.hessian_matrix)):
        want = [(function(point + h) - function(point - h)) / (2 * step) for h in shifts]
        assert derivative(point) == pytest.approx(np.array(want), rel=2e-5, abs=2e-5)
    at = cost._at(point)
    assert at.gradient_alone() == pytest.approx(at.gradient, rel=1e-9, abs=1e-9)
