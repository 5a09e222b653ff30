"""The fits behind toys, and what becomes of those that fail."""

import numpy as np
import pytest
from generate import random_workspace
from support import counting, modifier, sample

import hepfit
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.fits import following, signed_roots
from hepfit.inference.toys.profiles import DISCRETE, FEW_EVENTS, Profiler
from hepfit.inference.toys.tails import Sampling, Tails

DISTANT = pytest.mark.xfail(strict=True, reason="only random restarts find its minimum at μ = 4.8")


@pytest.mark.parametrize(
    ("seed", "row"),
    [
        pytest.param(seed, row, marks=[DISTANT] if (seed, row) == (2, 5) else [])
        for seed in range(3)
        for row in range(8)
    ],
)
def test_each_toy_has_the_statistic_of_a_careful_fit(seed, row):
    model = hepfit.load(random_workspace(seed))
    toys = model.likelihood.sample(model.nominal, 8, np.random.default_rng(seed))
    roots = signed_roots(Fitter.for_tests(model, "newton"), toys, model.nominal, 1.5, side=1)
    want = hepfit.q_mu_tilde(model.derive(data=toys.take([row])), 1.5)
    assert roots[row] ** 2 == pytest.approx(want, abs=1e-3)


def test_failed_fits_are_counted_and_widen_the_uncertainty():
    statistic = np.arange(1000.0)
    statistic[:50] = np.nan
    tails = Tails(
        statistic, np.zeros((1, 1000)), Sampling(np.ones(1000), np.ones(999, bool), 1, 1000)
    )
    p = tails.p_value(900)
    assert p.value == pytest.approx(100 / 950)
    assert p.uncertainty > 50 / 1000 > p.error


def test_a_start_that_follows_the_auxiliary_data_swamps_no_bin():
    huge = [modifier(name, "normsys", {"hi": 300, "lo": 1}) for name in "abc"]
    spec = counting(3, 20, 20)
    spec["channels"][0]["samples"].append(sample("rare", [1e-4], *huge))
    model = hepfit.load(spec)
    noise = np.outer(model.nominal == 0, [0.1, 2.0])
    starts = following(Fitter.for_tests(model, "newton"), model.nominal, noise)
    assert starts[:, 0] == pytest.approx(model.nominal[:, 0] + 0.8 * noise[:, 0], rel=1e-3)
    assert starts[:, 1].tolist() == model.nominal[:, 0].tolist()


@pytest.mark.parametrize("b", [0.0, 0.3, 20.0])
def test_interpolated_profiles_of_a_count_are_poissons(b):
    model = hepfit.load(counting(1, b, 1))
    fitter, nodes = Fitter.for_tests(model, "newton"), np.geomspace(0.05, 40, 50)
    n = np.arange(40.0)
    profiler = Profiler(fitter, nodes, nodes[None], 0, DISCRETE)
    roots = profiler.roots(hepfit.Data(n[None], np.zeros((1, 40))), np.ones((1, 40)))
    rate, best = nodes[:, None] + b, np.maximum(n, b)
    ratio = 2 * (rate - best - n * np.log(rate / np.maximum(best, 1e-300)))
    assert roots == pytest.approx(np.sign(rate - best) * np.sqrt(abs(ratio)), abs=3e-3)


@pytest.mark.parametrize("seed", [0, 1])
def test_interpolated_profiles_are_close_to_fitted_ones(seed):
    model = hepfit.load(random_workspace(seed))
    fitter, nodes = Fitter.for_tests(model, "newton"), np.linspace(0.2, 4, 12)
    toys = model.likelihood.sample(model.nominal, 30, np.random.default_rng(seed))
    path = np.hstack([fitter.with_mu(model.nominal, mu) for mu in nodes])
    roots = Profiler(fitter, nodes, path, 1, FEW_EVENTS).roots(toys, model.nominal)
    want = np.array([signed_roots(fitter, toys, model.nominal, mu, side=1) for mu in nodes])
    assert np.quantile(abs(roots - want), 0.95) < 0.03
