"""Coverage, against sums over a counting experiment's outcomes."""

import numpy as np
import pytest
from scipy import stats
from support import EXAMPLES, counting, on_off, run_json

import hepfit

B, COUNTS = 1.5, np.arange(22)


def holds(of, method, n, mu):
    result = getattr(hepfit, of)(hepfit.load(counting(1, B, int(n))), 0.9, method=method)
    return mu <= result.observed if of == "limit" else result.lower <= mu <= result.upper


def check(point, covered):
    want = stats.poisson.pmf(COUNTS, point.mu + B) @ covered
    assert abs(point.coverage - want) < 4 * point.coverage_error


@pytest.mark.parametrize(
    ("of", "method"), [("limit", "asymptotic"), ("limit", "wilks"), ("interval", "wilks")]
)
def test_formulas(of, method):
    model = hepfit.load(counting(1, B, 2))
    result = hepfit.coverage(
        model, [1.6, 4.4], of=of, method=method, cl=0.9, toys=20_000, workers=1
    )
    for point in result.points:
        check(point, [holds(of, method, n, point.mu) for n in COUNTS])
        bias = stats.poisson.pmf(COUNTS, point.mu + B) @ np.maximum(COUNTS - B, 0) - point.mu
        assert abs(point.bias - bias) < 4 * point.bias_error


def test_toy_cls():
    model = hepfit.load(counting(1, B, 2))
    point = hepfit.coverage(model, [4.4], method="toys", cl=0.9, toys=8000, workers=1).points[0]
    check(point, stats.poisson.cdf(COUNTS, 4.4 + B) / stats.poisson.cdf(COUNTS, B) > 0.1)


def test_feldman_cousins():
    model = hepfit.load(counting(1, B, 2))
    result = hepfit.coverage(model, [3.0], method="feldman-cousins", cl=0.9, toys=8000, workers=1)
    chance = stats.poisson.pmf(COUNTS, 3 + B)
    rank = chance / stats.poisson.pmf(COUNTS, np.maximum(COUNTS, B))
    check(result.points[0], [chance[rank <= own].sum() > 0.1 for own in rank])


def test_pulls_are_standard_at_high_counts():
    model = hepfit.load(on_off(1000, 10_000, 2, 11_000, 20_000))
    point = hepfit.coverage(model, [1.0], of="interval", toys=10_000, workers=1).points[0]
    assert abs(point.coverage - 0.6827) < 4 * point.coverage_error
    assert abs(point.pull_mean) < 4 * point.pull_mean_error
    assert abs(point.pull_width - 1) < 4 * point.pull_width_error
    assert point.spread == pytest.approx((11_000 + 20_000 / 4) ** 0.5 / 1000, rel=0.03)


def test_command_resumes_and_draws():
    command = (
        "coverage",
        EXAMPLES / "counting.json",
        "--range",
        "0,2",
        "--points",
        3,
        "--store",
        "s",
    )
    first = run_json(*command, "-o", "coverage.json")
    assert run_json(*command) == first
    assert [point["mu"] for point in first["points"]] == [0, 1, 2]
    for picture in ("coverage", "bias", "pull"):
        assert (
            hepfit.plot("coverage.json", "a.png", picture=picture).get_ylabel().lower() == picture
        )


def test_true_value_outside_the_range():
    with pytest.raises(hepfit.InputError, match="true value -1 is outside"):
        hepfit.coverage(hepfit.load(counting(1, B, 2)), [-1])


def test_a_gap_in_a_credible_interval_does_not_cover():
    builder = hepfit.Builder(poi="c").parameter("c", 1, bounds=(-3, 3))
    region = builder.channel("SR", observed=100)
    region.sample("signal", 100).formula("c^2")
    # The prior keeps to the sides, so every posterior has a gap around the true value.
    options = {"credible": "highest-density", "prior": "dweibull:4,scale=0.2", "workers": 1}
    region.sample("background", 100)
    result = hepfit.coverage(
        hepfit.load(builder), [0.0], of="interval", method="bayes", toys=4, **options
    )
    assert result.points[0].coverage == 0


def test_default_true_values_keep_the_rates_valid():
    model = hepfit.load(counting(3, 2, 1), bounds={"mu": (-5, 5)})
    result = hepfit.coverage(model, of="interval", method="wilks", points=2, toys=20, workers=1)
    assert result.points[0].mu == pytest.approx(-2 / 3)


def test_a_store_knows_a_prior_from_scipy_by_its_arguments():
    model = hepfit.load(counting(1, 2, 3))
    options = {"method": "bayes", "toys": 2, "store": "store", "workers": 1}
    priors = [stats.gamma(2), stats.gamma(2)]
    first, again = (hepfit.coverage(model, [1.0], prior=item, **options) for item in priors)
    assert first == again
