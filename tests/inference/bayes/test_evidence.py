"""Evidences and Bayes factors, against conjugate cases and against each other."""

import math

import numpy as np
import pytest
from scipy import special, stats
from support import EXAMPLES, close, counting, modifier

import hepfit


def mixed(n, *gammas):
    """P(n) where the mean is a sum of gamma variables, each (shape, scale)."""
    total = np.ones(1)
    for shape, scale in gammas:
        total = np.convolve(total, stats.nbinom.pmf(np.arange(n + 1), shape, 1 / (1 + scale)))
    return total[n]


def sideband(n):
    """A background of 3 with the prior gamma(9, 1/3), and 2μ events of signal."""
    return hepfit.load(counting(2, 3, n, modifier("b", "shapesys", [1.0])))


def test_nested_sampling_and_savage_dickey_match_the_closed_form():
    result = hepfit.evidence(sideband(9), prior=stats.gamma(2, scale=1.5), odds=0.25)
    signal, background = mixed(9, (9, 1 / 3), (2, 3)), mixed(9, (9, 1 / 3))
    assert result.bayes_factor == close(signal / background, 1e-3)
    assert result.posterior_odds == close(0.25 * signal / background, 1e-3)
    assert result.signal_probability == close(signal / (signal + 4 * background), 1e-3)
    for found, want in ((result.signal, signal), (result.background, background)):
        assert 0 < found.error < 0.1
        assert found.value == pytest.approx(math.log(want), abs=3 * found.error)


@pytest.mark.parametrize(("n", "shape"), [(0, 3), (9, 0.5), (45, 1)])
def test_savage_dickey_from_chains_even_far_in_the_tail(n, shape):
    result = hepfit.evidence(
        sideband(n), prior=f"gamma:{shape},0,4", integration="mcmc", nested=False
    )
    want = math.log(mixed(n, (9, 1 / 3), (shape, 8)) / mixed(n, (9, 1 / 3)))
    assert result.log_bayes_factor == pytest.approx(want, abs=0.03)


@pytest.mark.parametrize("integration", ["quadrature", "mcmc"])
def test_prior_that_leaves_out_zero(integration):
    model = hepfit.load(counting(1, 2, 6))
    result = hepfit.evidence(model, prior="flat:3,8", integration=integration, nested=False)
    want = (special.gammainc(7, 10) - special.gammainc(7, 5)) / 5 / stats.poisson.pmf(6, 2)
    assert result.bayes_factor == close(want, 1e-3)


def test_events_without_background():
    result = hepfit.evidence(hepfit.load(counting(2, 0, 3)), prior="expon")
    assert (result.bayes_factor, result.background, result.signal_probability) == (None, None, 1)
    want = math.log(mixed(3, (1, 2)))
    assert result.signal.value == pytest.approx(want, abs=3 * result.signal.error)
    assert "∞" in result.text()


def test_a_factor_beyond_any_float_keeps_its_logarithm():
    result = hepfit.evidence(hepfit.load(counting(1, 10, 1000)), prior="flat:0,2000", nested=False)
    want = -math.log(2000) - stats.poisson.logpmf(1000, 10)
    assert (result.bayes_factor, result.log_bayes_factor) == (None, close(want, 1e-6))


def test_a_free_factor_without_bounds_has_a_bayes_factor_but_no_evidence():
    model = hepfit.load(EXAMPLES / "control_region.json", stat_only=True)
    result = hepfit.evidence(model, prior="flat:0,3")
    assert result.signal is None
    assert "background_norm has no end" in result.notes[0]
    bounded = hepfit.load(
        EXAMPLES / "control_region.json", stat_only=True, bounds={"background_norm": (0, 5)}
    )
    same = hepfit.evidence(bounded, prior="flat:0,3", nested=False).bayes_factor
    assert result.bayes_factor == close(same, 1e-3)
    with pytest.raises(hepfit.InputError, match="no end"):
        hepfit.evidence(model, prior="flat:0,3", nested=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "flat prior has no end"), ({"prior": "expon", "odds": 0}, "odds must be positive")],
)
def test_bad_options(options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.evidence(sideband(3), **options)
