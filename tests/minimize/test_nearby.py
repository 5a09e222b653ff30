"""Fits that share one Hessian end where the ladder does."""

from dataclasses import replace

import numpy as np
import pytest
from generate import random_workspace
from support import close, counting, modifier

import hepfit
from hepfit.inference.best_fit import BestFit
from hepfit.inference.refits import refits
from hepfit.minimize import REFIT, TIGHT, Nearby
from hepfit.minimize.minimizer import SCOUTS


def both(best, near, fits):
    likelihood = best.model.likelihood
    return near.descend(likelihood, fits, 1e-8), best.fitter.minimizer.minimize(fits, TIGHT)


@pytest.mark.parametrize("seed", range(4))
def test_refits_are_the_ladders(seed):
    best = BestFit.of(hepfit.load(random_workspace(seed)), "newton")
    held = np.flatnonzero(best.determined)[None]
    values = (best.theta + best.sigma / 4).clip(*best.fitter.bounds[..., 0])[held]
    fits = best.fitter.holding(best.model.data, best.minimum.theta, held, values)
    near = replace(Nearby.of(best.curvature), same_counts=False)  # no start counts as too far
    got, want = both(best, near, fits)
    assert got.converged.mean() > 0.7
    assert got.value[got.converged] == pytest.approx(want.value[got.converged], abs=1e-7)


def test_toys_stop_at_a_bound_and_only_there():
    shift = modifier("a", "histosys", {"hi_data": [1050], "lo_data": [950]})
    best = BestFit.of(hepfit.load(counting(100, 1000, 1020, shift)), "newton")
    likelihood, truth = best.model.likelihood, best.minimum.theta
    toys = likelihood.sample(truth, 40, np.random.default_rng(0))
    near = Nearby.for_toys(likelihood, truth, best.curvature.fixed)
    got, want = both(best, near, best.fitter.fits(toys, truth))
    assert 5 < (want.theta[best.fitter.index] == 0).sum() < 35
    assert got.converged.all()
    assert got.theta == pytest.approx(want.theta, abs=1e-3)


def test_a_parameter_that_should_leave_its_bound_does():
    shift = modifier("a", "histosys", {"hi_data": [110], "lo_data": [90]})
    best = BestFit.of(hepfit.load(counting(10, 100, 95, shift)), "newton")
    assert best.theta[best.fitter.index] == 0
    minima = refits(best, np.array([[best.model.labels.index("a")]]), np.array([[-1.5]]))
    assert best.fitter.mu(minima) == close(1.0, 1e-3)


def test_scouts_find_the_flip_of_every_row():
    # Only a move of `a` to either side can make up for the signal that is missing.
    even = modifier("a", "histosys", {"hi_data": [130], "lo_data": [130]})
    best = BestFit.of(hepfit.load(counting(10, 100, 150, even)), "newton")
    values = np.linspace(0, 2.5, 4 * SCOUTS)[None]
    fits = best.fitter.fits(best.model.data, best.minimum.theta, values)
    stuck, want = (best.fitter.minimizer.minimize(fits, x) for x in (TIGHT, REFIT))
    assert (stuck.value > want.value + 0.1).all()
    got = refits(best, np.full(values.shape, best.fitter.index), values)
    assert got.value == pytest.approx(want.value, abs=1e-5)
