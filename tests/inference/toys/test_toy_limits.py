"""Limits and Feldman-Cousins intervals from toys."""

import numpy as np
import pytest
from scipy import optimize, stats
from support import EXAMPLES, counting, limits, modifier, on_off

import hepfit
from hepfit.inference.toys.crossings import outermost
from hepfit.inference.toys.tails import Estimate

TOYS = {"method": "toys", "workers": 1}
FC = {"method": "feldman-cousins", "workers": 1}


def exact_limit(b, n, alpha=0.05):
    return optimize.brentq(
        lambda s: stats.poisson.cdf(n, s + b) / stats.poisson.cdf(n, b) - alpha, 0, 500
    )


def errors(result):
    return np.array([result.observed_error, *result.expected_error])


@pytest.mark.parametrize("b", [0, 0.5, 3])
def test_no_events_exclude_three_whatever_the_background(b):
    result = hepfit.limit(hepfit.load(counting(1, b, 0)), **TOYS)
    assert result.observed == pytest.approx(3.00, abs=0.02)


@pytest.mark.parametrize(("b", "n", "cl"), [(5.1, 5, 0.95), (3, 7, 0.9), (10, 200, 0.99)])
def test_counting_limits_and_bands(b, n, cl):
    result = hepfit.limit(hepfit.load(counting(1, b, n)), cl, **TOYS)
    counts = [n, *stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), b)]
    want = np.array([exact_limit(b, count, 1 - cl) for count in counts])
    assert (abs(limits(result) - want) < 4 * errors(result)).all()
    assert (errors(result) <= 0.02 * want * [1, 2, 1, 1, 1, 2]).all()


def test_errors_of_a_count_describe_the_scatter_about_exact_sums():
    model = hepfit.load(counting(1, 3.3, 5))
    results = [hepfit.limit(model, toys=200, seed=seed, **TOYS) for seed in range(30)]
    want = np.array([exact_limit(3.3, n) for n in (5, 0, 2, 3, 5, 7)])
    pulls = np.array([(limits(item) - want) / errors(item) for item in results])[:, [0, 3]]
    assert (abs(pulls.mean(axis=0)) < 0.6).all()
    assert pulls.std(axis=0) == pytest.approx([1, 1], abs=0.35)


def test_two_bins_of_whole_counts_against_exact_sums():
    """The order of the outcomes changes with μ, and equal ones must tie at every μ."""
    s, b, n = np.array([1.0, 0.6]), np.array([0.4, 2.5]), np.array([1, 2])
    counts, grid = np.mgrid[:30, :30].reshape(2, -1), np.linspace(0, 8, 1601)
    logs = stats.poisson.logpmf(counts[..., None], (np.outer(s, grid) + b[:, None])[:, None]).sum(0)
    ratios = np.maximum.accumulate(logs, axis=1) - logs
    tail = ratios >= ratios[30 * n[0] + n[1]] - 1e-9
    cls = (np.exp(logs) * tail).sum(axis=0) / (np.exp(logs[:, :1]) * tail).sum(axis=0)
    result = hepfit.limit(hepfit.counting(s, b, observed=n), **TOYS)
    assert abs(result.observed - grid[cls > 0.05][-1]) < 4 * result.observed_error + 0.005


def test_a_deep_deficit():
    result = hepfit.limit(hepfit.load(counting(1, 20, 2)), **TOYS)
    assert abs(result.observed - exact_limit(20, 2)) < 4 * result.observed_error


def test_bands_of_an_injected_signal():
    result = hepfit.limit(hepfit.load(counting(1, 2.2, 2)), inject=3.3, **TOYS)
    counts = [2, *stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), 5.5)]
    want = np.array([exact_limit(2.2, count) for count in counts])
    assert (abs(limits(result) - want) < 4 * errors(result)).all()


def test_the_limit_is_the_outermost_crossing():
    heights = [0.9, 0.2, 0.03, 0.04, 0.09, 0.06, 0.04, 0.01]
    curve = {float(mu): Estimate(p, 0.01 * p) for mu, p in enumerate(heights)}
    end = outermost(curve, 0.05, None)
    assert 5.4 < end.mu < 5.5
    assert end.error < 0.05
    marginal = curve | {4.0: Estimate(0.049, 0.002), 5.0: Estimate(0.04, 0.002)}
    assert outermost(marginal, 0.05, None).error > 1


def test_a_band_that_does_not_exist_is_none():
    spec = counting(10, 100, 100)
    spec["channels"][0]["samples"][0]["modifiers"].append(modifier("g", "staterror", [4.0]))
    result = hepfit.limit(hepfit.load(spec), toys=100, **TOYS)
    assert result.expected[4] is result.expected_error[4] is None
    assert result.expected[0] < result.observed < 10
    assert "missing" in result.note_kinds
    assert "none" in result.text()


def test_errors_describe_the_scatter_between_seeds():
    model = hepfit.load(on_off(300, 10_000, 2, 10_050, 20_000))
    results = [hepfit.limit(model, toys=300, seed=seed, **TOYS) for seed in range(12)]
    want = np.array(limits(hepfit.limit(model, method="asymptotic")))
    pulls = np.array([(limits(item) - want) / errors(item) for item in results])
    assert abs(pulls.mean()) < 0.5
    assert 0.7 < pulls.std() < 1.35
    assert {item.toys.thrown for item in results} == {8 * 300}


@pytest.mark.parametrize(("b", "want"), [(1.2, 9.31), (5.1, 5.41)])
def test_clsb_is_the_classical_limit(b, want):
    result = hepfit.limit(hepfit.load(counting(1, b, 5)), criterion="clsb", **TOYS)
    assert abs(result.observed - want) < 4 * result.observed_error


def test_clsb_that_excludes_everything_is_a_bound():
    result = hepfit.limit(hepfit.load(counting(1, 10.6, 4)), criterion="clsb", **TOYS)
    assert 0 < result.observed < 0.2
    assert result.observed_error is None
    assert "observed" in result.bounds


def test_scale_of_the_signal_does_not_matter():
    first, second = (hepfit.limit(hepfit.load(counting(s, 3, 4)), **TOYS) for s in (1, 1e-7))
    assert limits(second) == pytest.approx(1e7 * np.array(limits(first)), rel=1e-6)


@pytest.mark.parametrize(
    ("b", "n", "lower", "upper"),
    [
        (0, 5, 1.84, 9.99),
        (0, 10, 5.50, 16.50),
        (3, 0, 0, 0.95),
        (2.5, 0, 0, 1.18),  # the end of an island, which begins at 1.09
        (3, 6, 0.15, 8.47),
        (3, 10, 2.63, 13.5),
    ],
)
def test_feldman_and_cousins_tables(b, n, lower, upper):
    result = hepfit.interval(hepfit.load(counting(1, b, n)), 0.9, **FC)
    assert abs(result.lower - lower) <= 3 * result.lower_error + 0.005
    assert abs(result.upper - upper) <= 3 * result.upper_error + 0.005
    assert result.lower_at_bound == (lower == 0)
    assert result.upper_error < 0.02 * upper


def test_feldman_cousins_with_a_profiled_background():
    """At high counts this is their unit Gaussian: x = 2.6 gives [1.02, 4.24]."""
    sigma = 2e6**0.5
    result = hepfit.interval(hepfit.load(on_off(sigma, 1e6, 1, 1e6 + 2.6 * sigma, 1e6)), 0.9, **FC)
    assert abs(result.lower - 1.02) < 3 * result.lower_error + 0.005
    assert abs(result.upper - 4.24) < 3 * result.upper_error + 0.005


@pytest.mark.parametrize(
    ("function", "method"),
    [("cls", "toys"), ("significance", "toys"), ("limit", "toys"), ("interval", "feldman-cousins")],
)
def test_results_save_and_draw(function, method):
    model = hepfit.load(EXAMPLES / "two_bin.json")
    result = getattr(hepfit, function)(model, method=method, toys=300, workers=1)
    result.save("result.json")
    assert hepfit.load_result("result.json") == result
    assert "±" in result.text()
    assert hepfit.plot("result.json", "result.png").get_legend().get_texts()


def test_feldman_cousins_down_to_a_rate_of_zero():
    """With the signal free to cancel the background, this is the table for b = 0."""
    model = hepfit.load(counting(1, 2, 1), bounds={"mu": (-5, 50)})
    result = hepfit.interval(model, 0.9, toys=4000, **FC)
    assert abs(result.lower + 2 - 0.105) < 3 * result.lower_error + 0.005
    assert abs(result.upper + 2 - 4.36) < 3 * result.upper_error + 0.005


def test_hybrid_toys_repeat_the_measurement_that_constrains_the_poi():
    """The count says nothing of x, so its limit is that of a unit Gaussian."""
    spec = counting(1, 10, 10, modifier("x", "normsys", {"hi": 1.001, "lo": 0.999}))
    model = hepfit.load(spec, poi="x", fix={"mu": 0})
    result = hepfit.limit(model, ensemble="hybrid", toys=2000, **TOYS)
    assert abs(result.expected[2] - 1.96) < 4 * result.expected_error[2] < 0.3


def test_bands_that_coincide_stay_in_order():
    result = hepfit.limit(hepfit.load(on_off(2, 1, 3, 3, 0)), toys=500, **TOYS)
    assert result.expected == sorted(result.expected)


def test_feldman_cousins_at_a_level_beyond_the_first_block_of_toys():
    model = hepfit.load(counting(1, 3, 12))
    result = hepfit.interval(model, 0.9995, precision=0.1, **FC)
    exact = hepfit.belt("poisson", 12, 0.9995, background=3)
    assert abs(result.upper - exact.upper) < 3 * result.upper_error < 0.2 * exact.upper
    with pytest.raises(hepfit.InputError, match="give --toys 16000 or more"):
        hepfit.interval(model, 0.9995, toys=1000, **FC)
