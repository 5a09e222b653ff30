"""The five test statistics, against closed forms."""

import math

import pytest
from closed_forms import EXPERIMENTS, Counting

import hepfit


@pytest.mark.parametrize("mu", [0.0, 0.5, 3.0])
@pytest.mark.parametrize("exact", EXPERIMENTS, ids=repr)
@pytest.mark.parametrize(
    ("name", "formula"),
    [("t_mu", "t"), ("t_mu_tilde", "t_tilde"), ("q_mu", "q"), ("q_mu_tilde", "q_tilde")],
)
def test_statistic(name, formula, exact, mu):
    got = getattr(hepfit, name)(exact.model(), mu)
    assert got == pytest.approx(getattr(exact, formula)(mu), abs=1e-6)


@pytest.mark.parametrize("exact", EXPERIMENTS, ids=repr)
def test_q_0(exact):
    assert hepfit.q_0(exact.model()) == pytest.approx(exact.q_0(), abs=1e-6)


def test_only_the_plain_statistics_take_a_negative_mu():
    exact = Counting(10, 50, 38)
    assert hepfit.t_mu(exact.model(), -2.0) == pytest.approx(exact.t(-2.0), abs=1e-6)
    with pytest.raises(hepfit.InputError, match="not negative"):
        hepfit.t_mu_tilde(exact.model(), -2.0)


@pytest.mark.parametrize("mu", [math.nan, math.inf])
def test_mu_must_be_finite(search, mu):
    with pytest.raises(hepfit.InputError, match="finite"):
        hepfit.q_mu(search, mu)
