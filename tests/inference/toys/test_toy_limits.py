"""Limits and Feldman-Cousins intervals from toys."""

import numpy as np
import pytest
from scipy import optimize, stats
from support import EXAMPLES, counting, limits, modifier, on_off

import hepfit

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
    assert (errors(result) <= 0.02 * want).all()


def test_errors_describe_the_scatter_between_seeds():
    model = hepfit.load(on_off(300, 10_000, 2, 10_050, 20_000))
    results = [hepfit.limit(model, toys=1000, seed=seed, **TOYS) for seed in range(12)]
    want = np.array(limits(hepfit.limit(model)))
    pulls = np.array([(limits(item) - want) / errors(item) for item in results])
    assert abs(pulls.mean()) < 0.5
    assert 0.7 < pulls.std() < 1.35
    assert all(item.toys.thrown == 2000 * len(item.curve.mu) for item in results)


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
