"""Intervals and scans, against closed forms."""

import math

import pytest
from closed_forms import EXPERIMENTS, Counting, OnOff, solve
from scipy.stats import chi2
from support import close, counting

import hepfit


@pytest.mark.parametrize("cl", [0.6827, 0.95])
@pytest.mark.parametrize("exact", [Counting(10, 50, 90), OnOff(12, 20, 2, 51, 47)], ids=repr)
def test_interval(exact, cl):
    got, level = hepfit.interval(exact.model(), cl, method="wilks"), chi2.ppf(cl, 1)
    ends = solve(exact.t, level, high=exact.best), solve(exact.t, level, low=exact.best)
    assert [got.lower, got.upper, got.best_fit] == close([*ends, exact.best], 1e-5)
    assert not got.lower_at_bound


def test_interval_stops_at_zero_unless_the_bounds_go_lower():
    exact = Counting(10, 50, 38)
    got = hepfit.interval(exact.model(), method="wilks")
    assert (got.lower, got.lower_at_bound) == (0, True)
    assert got.upper == close(solve(exact.t_tilde, 1), 1e-5)
    opened = hepfit.interval(exact.model(bounds={"mu": (-4, 4)}), method="wilks")
    assert opened.lower == close(solve(exact.t, 1, -4, exact.best), 1e-5)


def test_interval_keeps_to_the_users_upper_bound():
    got = hepfit.interval(Counting(10, 50, 66).model(bounds={"mu": (0, 2)}), method="wilks")
    assert (got.upper, got.upper_at_bound) == (2, True)


@pytest.mark.parametrize("exact", EXPERIMENTS, ids=repr)
def test_scan_reaches_three_sigma(exact):
    got = hepfit.scan(exact.model(), points=9)
    assert len(got.values) == 9
    assert got.twice_delta_nll == pytest.approx([exact.t_tilde(mu) for mu in got.values], abs=1e-6)
    assert got.twice_delta_nll[-1] == close(9, 1e-4)


def test_scan_of_given_values_may_go_below_zero():
    exact, values = Counting(10, 50, 38), [1.0, -2.0, 0.0, 1.0]
    got = hepfit.scan(exact.model(), values)
    assert got.values == values
    assert got.twice_delta_nll == pytest.approx([exact.t(mu) for mu in values], abs=1e-6)


@pytest.mark.parametrize("options", [{"points": 1}, {"values": []}, {"values": [0, math.nan]}])
def test_bad_scan(search, options):
    with pytest.raises(hepfit.InputError, match="scan"):
        hepfit.scan(search, **options)


@pytest.mark.parametrize("signal", [3.0, -3e7])
@pytest.mark.parametrize("n", [0, 1])
def test_bounds_that_reach_beyond_a_rate_of_zero(signal, n):
    model = hepfit.load(counting(signal, 2, n), bounds={"mu": (-5, 5)})
    level = chi2.ppf(0.9, 1)

    def t(rate):
        return 2 * (rate - 1 - math.log(rate))

    rates = [solve(t, level, 1e-9, 1), solve(t, level, low=1)] if n else [0, level / 2]
    got = hepfit.interval(model, 0.9, method="wilks")
    assert [got.lower, got.upper] == close(sorted((x - 2) / signal for x in rates), 1e-4)
    assert (got.lower_at_bound or got.upper_at_bound) == (n == 0)
    assert max(hepfit.scan(model, points=3).twice_delta_nll) == pytest.approx(9, abs=0.01)
