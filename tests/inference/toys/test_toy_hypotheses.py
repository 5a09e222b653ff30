"""CLs and significances from toys, against Poisson sums."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import EXAMPLES, counting, modifier, on_off

import hepfit

TOYS = {"method": "toys", "workers": 1}


def exact_cls(s, b, n):
    return stats.poisson.cdf(n, s + b) / stats.poisson.cdf(n, b)


def agrees(value, error, want):
    return abs(value - want) < 4 * error


def test_ties_count_in_the_tail():
    result = hepfit.cls(hepfit.load(counting(3, 1.5, 2)), toys=200_000, **TOYS)
    assert result.CLs_obs == pytest.approx(0.2146, abs=0.002)
    assert agrees(result.CLsb, result.CLsb_error, stats.poisson.cdf(2, 4.5))
    assert agrees(result.CLb, result.CLb_error, stats.poisson.cdf(2, 1.5))
    counts = stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), 1.5)
    assert result.CLs_exp == pytest.approx(exact_cls(3, 1.5, counts), rel=0.02)
    assert (result.toys.each, result.toys.thrown, result.toys.failed) == (200_000, 400_000, 0)


@pytest.mark.parametrize(("s", "b", "n"), [(3, 1.5, 2), (25, 40, 35), (60, 100, 100)])
def test_errors_describe_the_scatter_between_seeds(s, b, n):
    model = hepfit.load(counting(s, b, n))
    results = [hepfit.cls(model, toys=2000, seed=seed, **TOYS) for seed in range(40)]
    pulls = [(item.CLs_obs - exact_cls(s, b, n)) / item.CLs_obs_error for item in results]
    assert abs(np.mean(pulls)) < 0.6
    assert 0.65 < np.std(pulls) < 1.35


def test_toys_vary_the_auxiliary_data():
    """A shapesys is an on/off experiment, whose toys can be summed over."""
    s, b, tau, n = 6.0, 4.0, 16.0, 3
    spec = counting(s, b, n, modifier("g", "shapesys", [b / math.sqrt(tau)]))
    result = hepfit.cls(hepfit.load(spec), toys=100_000, **TOYS)

    def profiled(on, off, mu):
        total = b + tau
        half = (on + off - total * mu * s / b) / (2 * total)
        return half + np.sqrt(half**2 + off * mu * s / b / total)

    def log_likelihood(on, off, mu):
        g = profiled(on, off, mu)
        return stats.poisson.logpmf(on, mu * s + g * b) + stats.poisson.logpmf(off, g * tau)

    def statistic(on, off):
        best = np.clip((on - off * b / tau) / s, 0, 1)
        return 2 * (log_likelihood(on, off, best) - log_likelihood(on, off, 1.0))

    on, off = np.meshgrid(np.arange(50), np.arange(1, 60))
    tail = statistic(on, off) >= statistic(n, tau) - 1e-9
    for mu, value, error in (1, result.CLsb, result.CLsb_error), (0, result.CLb, result.CLb_error):
        g = profiled(n, tau, mu)
        chance = stats.poisson.pmf(on, mu * s + g * b) * stats.poisson.pmf(off, g * tau)
        assert agrees(value, error, chance[tail].sum())


def test_hybrid_ensemble_averages_over_the_constraint():
    spec = counting(5, 4, 3, modifier("g", "staterror", [1.0]))
    result = hepfit.cls(hepfit.load(spec), ensemble="hybrid", toys=50_000, **TOYS)

    def smeared(s):
        return integrate.quad(
            lambda g: stats.poisson.cdf(3, s + 4 * g) * stats.gamma.pdf(g, 16, scale=1 / 16), 0, 3
        )[0]

    assert agrees(result.CLs_obs, result.CLs_obs_error, smeared(5) / smeared(0))


def test_hybrid_toys_of_a_constrained_poi_need_no_smearing():
    setting = {"name": "mu", "constraint": "gaussian", "auxdata": [0.5], "sigmas": [0.4]}
    model = hepfit.load(counting(4, 3, 3, settings=[setting]) | {"version": "hepfit-1"})
    result = hepfit.cls(model, 1.5, ensemble="hybrid", toys=20_000, **TOYS)
    # The tails are sums over the count n and the measurement a of μ, with q̃ from a grid of μ.
    n, a, mu = np.ogrid[0:25, -2:3.5:2201j, 0:1.5:151j]
    curves = 2 * (4 * mu + 3 - n * np.log(4 * mu + 3)) + ((a - mu) / 0.4) ** 2
    q = curves[..., -1] - curves.min(axis=2)
    tail = q >= q[3, 1000]
    for got, error, truth in (
        (result.CLsb, result.CLsb_error, 1.5),
        (result.CLb, result.CLb_error, 0),
    ):
        chances = stats.poisson.pmf(n, 4 * truth + 3) * stats.norm.pdf(a, truth, 0.4) * 0.0025
        assert agrees(got, error, chances[tail].sum())


def test_events_without_background_give_bounds_and_no_count_of_sigmas():
    model = hepfit.load(counting(1, 0, 2))
    result = hepfit.significance(model, toys=50, **TOYS)
    assert result.bounds == ["expected", "observed"]
    assert result.expected == pytest.approx(stats.norm.isf(3 / 50))
    assert not [note for note in hepfit.limit(model, method="asymptotic").notes if "σ" in note]


def test_high_counts_agree_with_the_formulas():
    model = hepfit.load(on_off(300, 10_000, 2, 10_050, 20_000))
    toys, formulas = hepfit.cls(model, toys=20_000, **TOYS), hepfit.cls(model, method="asymptotic")
    assert agrees(toys.CLs_obs, toys.CLs_obs_error, formulas.CLs_obs)
    assert all(map(agrees, toys.CLs_exp, toys.CLs_exp_error, formulas.CLs_exp))
    found = toys.distributions
    assert np.array(found.toys) == pytest.approx(np.array(found.asymptotic), abs=0.012)


def test_default_reaches_the_precision():
    result = hepfit.cls(hepfit.load(EXAMPLES / "two_bin.json"), precision=0.005, **TOYS)
    assert 0.002 < result.CLs_obs_error / result.CLs_obs <= 0.005


@pytest.mark.parametrize(("s", "b", "n"), [(3, 1.5, 4), (15, 2, 14), (4, 0.01, 1)])
def test_significance(s, b, n):
    result = hepfit.significance(hepfit.load(counting(s, b, n)), **TOYS)
    assert agrees(result.p_value, result.p_value_error, stats.poisson.sf(n - 1, b))
    assert agrees(
        result.observed, result.observed_error, stats.norm.isf(stats.poisson.sf(n - 1, b))
    )
    median = stats.poisson.median(s + b)
    want = stats.norm.isf(stats.poisson.sf(median - 1, b))
    assert agrees(result.expected, result.expected_error, want)


def test_deficit_has_no_significance():
    result = hepfit.significance(hepfit.load(counting(3, 5, 2)), **TOYS)
    assert (result.observed, result.p_value) == (0, 1)


@pytest.mark.parametrize(("s", "b", "n"), [(1, 30, 58), (1, 1, 30), (500, 1, 30)])
def test_the_alternative_follows_the_excess(s, b, n):
    """The toys of the nominal signal lie short of these data, or far beyond them."""
    result = hepfit.significance(hepfit.load(counting(s, b, n)), toys=1000, **TOYS)
    want = stats.norm.isf(stats.poisson.sf(n - 1, b))
    assert agrees(result.observed, result.observed_error, want)
    assert result.observed_error < 0.02


def test_cls_beyond_any_toy_is_a_bound():
    result = hepfit.cls(hepfit.load(counting(5000, 10, 10)), toys=1000, **TOYS)
    assert 0.003 < result.CLs_obs < 0.007
    assert result.CLs_obs_error is None
    assert "observed" in result.bounds


def test_a_deep_deficit_is_measured():
    result = hepfit.cls(hepfit.load(counting(3, 25, 1)), toys=1000, **TOYS)
    assert agrees(result.CLb, result.CLb_error, stats.poisson.cdf(1, 25))
    assert result.CLs_obs == pytest.approx(exact_cls(3, 25, 1), rel=0.05)


def test_too_few_toys_for_clb_are_refused():
    with pytest.raises(hepfit.ComputationError, match=r"CLb .* too small to measure"):
        hepfit.cls(hepfit.load(counting(3, 25, 10)), toys=1, **TOYS)


def test_expected_cls_of_an_injected_signal():
    result = hepfit.cls(hepfit.load(counting(3, 2.2, 2)), 3, inject=1.1, toys=20_000, **TOYS)
    counts = stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1]), 5.5)
    assert all(map(agrees, result.CLs_exp, result.CLs_exp_error, exact_cls(9, 2.2, counts)))


def test_blind_toys_ignore_the_data():
    first, second = (
        hepfit.cls(hepfit.load(counting(3, 1.5, n), blind=True), toys=2000, **TOYS) for n in (0, 9)
    )
    assert first == second
    assert first.CLs_obs is first.distributions.observed is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"toys": 0}, "must be an integer"),
        ({"toys": 2.5}, "must be an integer"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
        ({"precision": 2}, "precision"),
        ({"toys": 10, "precision": 0.1}, "not both"),
        ({"ensemble": "other"}, "ensemble 'other'"),
        ({"inject": -1}, "injected signal"),
        ({"method": "asymptotic", "toys": 100}, "belongs to the method 'auto' or 'toys'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.cls(hepfit.load(counting(3, 1.5, 2)), **TOYS | options)


@pytest.mark.parametrize(("s", "m"), [(3, 0), (5, 1)])
def test_expected_significance_fits_the_background_to_the_expected_data(s, m):
    """With no event seen, the fit to the data has too little background to test a signal with."""
    result = hepfit.significance(hepfit.load(on_off(s, 2, 1, 0, m)), workers=1)
    on, off = (counts.ravel() for counts in np.mgrid[:40, :40])
    mean = (on + off) / 2
    q_0 = np.where(on > off, special.kl_div(on, mean) + special.kl_div(off, mean), 0.0)
    order = q_0.argsort()
    chances = stats.poisson.pmf(on, s + m / 2) * stats.poisson.pmf(off, m / 2)
    median = q_0[order][chances[order].cumsum().searchsorted(0.5)]
    background = (s + m) / 2
    null = stats.poisson.pmf(on, background) * stats.poisson.pmf(off, background)
    exact = stats.norm.isf(null[q_0 > median - 1e-9].sum())
    assert result.expected == pytest.approx(exact, abs=0.03)
