"""Formulas: their grammar, their limits, and inference where they turn the yields."""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from support import close, limits

import hepfit
from hepfit.minimize.starts import dips


def model(formula, signal=1.0, background=50.0, observed=100.0, **parameter):
    builder = hepfit.Builder(poi="c")
    channel = builder.channel("SR", observed)
    channel.sample("signal", signal).formula(formula)
    channel.sample("background", background)
    return hepfit.load(builder.parameter("c", **parameter))


def allowed_rates(count, sigmas=1.0):
    def excess(rate):
        return 2 * (rate - count - count * math.log(rate / count)) - sigmas**2

    return np.array([brentq(excess, 1e-9, count), brentq(excess, count, 10 * count)])


@pytest.mark.parametrize(
    ("formula", "want"),
    [
        ("1 + 2*c - 6/c/2", 6),
        ("-c^2 + 2^-1", -8.5),
        ("2**c**2 / 5e2", 1.024),
        ("c - -{c}", 6),
        ("TMath::Power(c, 2) * TMath::Exp(0)", 9),
        ("sqrt(c + 1) + log(exp(c)) + log10(100) + abs(-c)", 10),
        ("sin(c)^2 + cos(c)^2 + tan(atan(c)) + tanh(c)", 4 + math.tanh(3)),
        ("max(c^2, 4) + TMath::Min(2*c, c^2) + max(1, -c)", 16),
        ("c^c + c^0 + c^1", 31),
        (
            "sinh(c/3) + cosh(c/3) + asinh(sinh(c)) + asin(c/6) + acos(c/6)",
            3 + math.e + math.pi / 2,
        ),
        ("c < 0 ? sqrt(-c) : c < 5 ? c^2 : log(-c)", 9),
        ("(c > 1 && c <= 2 || c != 5)*c + !c + (1 + c >= 2*c == 0)", 4),
        ("TMath::Sq(c)*TMath::Sign(2, 1 - c)/TMath::Pi()", -18 / math.pi),
        ("TMath::Gaus(c, 1, 2) + BreitWigner(c, 2, 2)", math.exp(-0.5) + 0.5 / math.pi),
        ("+".join(["c"] * 1000), 3000),
    ],
    ids=lambda item: str(item)[:20],
)
def test_value_and_derivatives(formula, want):
    cost, step = hepfit.Cost(model(formula)), 1e-5
    assert cost.rates([3]) == close([50 + want], 1e-12)
    for function, derivative in ((cost, cost.grad), (cost.grad, cost.hessian_matrix)):
        difference = (function([3 + step]) - function([3 - step])) / (2 * step)
        assert derivative([3]).item() == pytest.approx(np.sum(difference), rel=1e-6, abs=1e-8)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("__import__('os').getcwd()", "expected an operator at character 11"),
        ("eval(c)", "eval is not one of pow, min, max, sqrt"),
        ("c.real", "expected an operator at character 2"),
        ("2 c", "expected an operator"),
        ("(c", r"expected '\)'"),
        ("pow(c)", "expected ','"),
        ("", "expected a number"),
        ("c + 1e999", "expected a number"),
        ("(" * 5000 + "c" + ")" * 5000, "nested more than 100 deep"),
        ("-" * 5000 + "c", "nested more than 100 deep"),
        ("1||1&&1==1<(" * 5000 + "c", "nested more than 100 deep"),
        ("sign(" * 50 + "c" + ",c)" * 50, "too long when written out"),
        ("c > 1 ? 2", "expected ':'"),
        ("c+" * 60_000 + "c", "longer than"),
        ("log(c - 2)", "no finite value"),
        ("c * 9^9^9", "no finite value"),
    ],
    ids=lambda item: item[:20],
)
def test_what_is_not_arithmetic_is_refused(formula, message):
    with pytest.raises(hepfit.InputError, match=message):
        model(formula)


TOKENS = [
    "c",
    "k",
    "0",
    "1",
    "2.5",
    "1e300",
    *"+-*/^(),{}@ <?:!",
    "**",
    "sqrt(",
    "log(",
    "pow(",
    "é",
]


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=6).map("".join))
def test_any_text_loads_or_is_refused(text):
    with contextlib.suppress(hepfit.InputError):
        cost = hepfit.Cost(model(f"c*{text}"))
        assert np.isfinite(cost.rates(cost.start)).all()


@pytest.mark.parametrize(("scale", "events"), [(1, 1), (1e5, 1), (1e-5, 1), (1, 1e5)])
def test_interference_allows_two_ranges(scale, events):
    formula, unbounded = f"(1 + c/{scale})^2", (-math.inf, math.inf)
    got = hepfit.interval(model(formula, 20 * events, 50 * events, 100 * events, bounds=unbounded))
    low, high = np.sqrt((allowed_rates(100 * events) / events - 50) / 20)
    want = scale * (np.array([[-high, -low], [low, high]]) - 1)
    assert np.array(got.ranges) == close(want, 1e-6)
    assert [got.lower, got.upper] == close([want[0, 0], want[1, 1]], 1e-6)
    assert "Allowed ranges" in got.text()


def test_a_narrow_gap_between_ranges_is_found():
    # At c = −1 the rate is just below the lowest that the data allow.
    background = allowed_rates(100)[0] - 0.002
    got = hepfit.interval(model("(1 + c)^2", 20, background, bounds=(-9, 9)))
    assert [got.ranges[0][1], got.ranges[1][0]] == close([-1.01, -0.99], 1e-5)


def test_a_periodic_formula_keeps_to_its_bounds():
    got = hepfit.interval(model("1 + cos(c)", 30, 50, 80, bounds=(-7, 7)))
    high, low = np.arccos((allowed_rates(80) - 80) / 30)
    assert len(got.ranges) == 4
    assert got.ranges[2] == close((low, high), 1e-6)


def test_an_interval_without_an_end_is_an_error():
    with pytest.raises(hepfit.ComputationError, match="end does not exist"):
        hepfit.interval(model("tanh(c)", 3, 50, 55))


def test_the_fit_leaves_the_nearer_minimum_for_the_lower():
    builder = hepfit.Builder(poi="c")
    channel = builder.channel("SR", [90, 30])
    channel.sample("quadratic", [10, 0]).formula("c^2")
    channel.sample("linear", [0, 1]).formula("c")
    channel.sample("background", [50, 32])
    fit = hepfit.fit(hepfit.load(builder.parameter("c", 1, bounds=(-10, 10))))
    assert fit.mle_parameters["c"] == close([-2], 1e-5)


@pytest.mark.parametrize(
    ("formula", "power"), [("c^2", 2), ("sqrt(c)", 0.5), ("sqrt(c)*sqrt(c)", 1)]
)
def test_a_limit_follows_a_change_of_variable(formula, power):
    want = np.array(limits(hepfit.limit(hepfit.counting(20, 50, 60)))) ** (1 / power)
    assert limits(hepfit.limit(model(formula, 20, 50, 60))) == close(want, 1e-4)


def test_no_single_limit_where_a_larger_value_is_allowed_again():
    with pytest.raises(hepfit.ComputationError, match="rise and fall"):
        hepfit.limit(model("c - 3*sqrt(c)", 10, 50, 50))


def test_a_gently_constrained_parameter_of_a_formula_is_not_scanned(monkeypatch):
    monkeypatch.setattr(dips, "trial_values", lambda *_: pytest.fail("it was scanned"))
    builder = hepfit.Builder().parameter("k", 0, sigma=1, bounds=(-4, 4))
    channel = builder.channel("SR", 110)
    channel.sample("signal", 10).normfactor("mu")
    channel.sample("background", 100).formula("max(0, 1 + 0.1*k)/max(0, 1 + 0.02*k)")
    assert hepfit.fit(hepfit.load(builder)).values["mu"] == close(1, 1e-4)
