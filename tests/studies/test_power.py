"""The power of tests, against Poisson sums and closed forms."""

import math

import numpy as np
import pytest
from closed_forms import OnOff, solve
from scipy import stats
from support import close, counting, modifier, on_off, run, sample, workspace, write

import hepfit


def bins(signal, background):
    samples = [sample("s", signal, modifier("mu")), sample("b", background)]
    return hepfit.load(workspace({"SR": (samples, background)}))


@pytest.mark.parametrize(("s", "b", "size"), [(3, 1.5, 0.05), (25, 10, 2.87e-7), (300, 1e4, 0.01)])
def test_counting_experiment(s, b, size):
    result = hepfit.power(hepfit.load(counting(s / 2, b, 0)), 2.0, size=size)
    least = stats.poisson.isf(size, b) + 1
    for test in (result.neyman_pearson, result.profiled):
        want = stats.poisson.sf(least - 1, [b, s + b]).tolist()
        assert [test.cut.size, test.cut.power] == close(want, 1e-6)
        assert test.cut.threshold == close(least * math.log1p(s / b) - s, 1e-9)
    divergence, reverse = (s + b) * math.log1p(s / b) - s, s - b * math.log1p(s / b)
    assert [result.divergence, result.reverse_divergence] == close([divergence, reverse], 1e-9)
    assert result.pinsker_bound == close(min(math.sqrt(reverse / 2), 1), 1e-9)
    assert result.neyman_pearson.best_gain <= result.pinsker_bound
    for item in result.reach:
        events = item.mu * s / 2
        assert 2 * ((events + b) * math.log1p(events / b) - events) == close(item.sigmas**2, 1e-4)
        assert item.luminosity == close(item.sigmas**2 / (2 * divergence), 1e-4)


@pytest.mark.parametrize("count", [2, 12])
def test_bins_of_one_purity_act_as_one(count):
    """Two bins are summed exactly, and twelve by toys, which reach a size of 1e-5 all the same."""
    shares = np.arange(1, count + 1) / (count * (count + 1) / 2)
    test = hepfit.power(bins(18 * shares, 9 * shares), size=1e-5).neyman_pearson
    least = round((test.cut.threshold + 18) / math.log(3))
    assert test.exact == (count == 2)
    assert test.cut.size == close(stats.poisson.sf(least - 1, 9), 1e-6 if test.exact else 0.1)
    want = stats.poisson.sf(least - 1, 27)
    assert test.cut.power == pytest.approx(want, abs=4 * test.cut.power_error + 1e-9)


def test_profiled_test_against_a_double_sum():
    result = hepfit.power(hepfit.load(on_off(8, 5, 2, 0, 0)), workers=1)
    pairs = [(n, m) for n in range(1, 45) for m in range(1, 40)]
    ratios = np.array([(e := OnOff(8, 5, 2, *pair)).profile(0) - e.profile(1) for pair in pairs])
    n, m = np.array(pairs)[ratios / 2 >= result.profiled.cut.threshold - 1e-4].T
    size, power = (stats.poisson.pmf(n, mean) @ stats.poisson.pmf(m, 10) for mean in (5, 13))
    cut = result.profiled.cut
    assert cut.size == pytest.approx(size, abs=4 * cut.size_error)
    assert cut.power == pytest.approx(power, abs=4 * cut.power_error)
    assert result.profiled.best_gain < result.neyman_pearson.best_gain

    def z(mu, k):
        return OnOff(8 * k, 5 * k, 2, k * (8 * mu + 5), 10 * k).q_0() ** 0.5

    five = result.reach[1]
    assert five.mu == close(solve(lambda mu: z(mu, 1), 5), 1e-4)
    assert five.luminosity == close(solve(lambda k: z(1, k), 5), 1e-4)


def test_a_systematic_uncertainty_puts_discovery_out_of_reach():
    """However much data there is, the significance stays below s/σ = 4."""
    model = hepfit.load(counting(40, 100, 100, modifier("stat", "staterror", [10.0])))
    result = hepfit.power(model, toys=100, workers=1)
    assert result.reach[0].luminosity > 1
    assert result.reach[1].luminosity is None
    assert result == hepfit.power(model, toys=100, workers=1)


def test_decisions():
    model = hepfit.load(counting(6, 4, 0))
    test = hepfit.power(model, losses=(10, 2), signal_probability=0.2).neyman_pearson
    least = np.arange(40)
    risks = np.array([10 * stats.poisson.sf(least - 1, 4), 2 * stats.poisson.cdf(least - 1, 10)])
    assert test.minimax.loss == close(risks.max(axis=0).min(), 1e-9)
    assert test.least_expected_loss.loss == close(([0.8, 0.2] @ risks).min(), 1e-9)
    # Bayes's rule cuts where the likelihood ratio passes the ratio of the weighted losses.
    excess = test.least_expected_loss.cut.threshold - math.log(0.8 * 10 / (0.2 * 2))
    assert 0 <= excess < math.log(10 / 4)


def test_no_background():
    result = hepfit.power(hepfit.load(counting(2, 0, 0)))
    cut = result.neyman_pearson.cut
    assert (cut.size, cut.power) == (0, close(1 - math.exp(-2), 1e-9))
    assert (result.divergence, result.reverse_divergence, result.reach) == (
        None,
        close(2, 1e-9),
        [],
    )


def test_roc_curve_of_a_saved_result():
    write("model.json", counting(3, 1.5, 0))
    assert run("power", "model.json", "--losses", "10,1", "-o", "power.json").returncode == 0
    sizes, powers = hepfit.plot("power.json", "roc.svg").lines[0].get_data()
    counts = np.arange(6, -1, -1)
    assert list(sizes[-7:]) == close(stats.poisson.sf(counts - 1, 1.5).tolist(), 1e-9)
    assert list(powers[-7:]) == close(stats.poisson.sf(counts - 1, 4.5).tolist(), 1e-9)


@pytest.mark.parametrize(
    "options",
    [{"mu": 0}, {"size": 1}, {"losses": (1, 0)}, {"signal_probability": 1}, {"toys": 0.5}],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(hepfit.InputError, match=r"signal|size|losses|toys"):
        hepfit.power(hepfit.load(counting(3, 1.5, 0)), **options)


def test_a_cut_that_background_cannot_pass_has_no_finite_threshold():
    cut = hepfit.power(hepfit.load(counting(3, 0, 0))).neyman_pearson.cut
    assert (cut.threshold, cut.size) == (None, 0)
    assert cut.power == pytest.approx(1 - math.exp(-3))


def test_a_negative_signal_reaches_no_further_than_an_empty_bin():
    three, five = hepfit.power(bins([-2], [10])).reach
    rate = 10 - 2 * three.mu
    assert 2 * (rate * math.log(rate / 10) + 10 - rate) == close(9, 1e-4)
    assert five.mu is None  # an empty bin gives √20
