"""Formulas as arrays: values, derivatives, what differs by bin, and where dips are sought."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy.special import erf
from support import close

import hepfit
from hepfit.inference.fitter import Fitter
from hepfit.minimize import REPORTED, TOY
from hepfit.minimize.starts import dips
from hepfit.model.formulas.forms import bound
from hepfit.model.formulas.table import FormulaTable, Use
from hepfit.model.formulas.turns import dependences
from hepfit.workspace.calculus import value_of
from hepfit.workspace.formulas import parse
from hepfit.workspace.spec import Formula

X = np.array([0.0, 0.4, 1.0, 2.0])
POINT = {"mu": 0.7, "a": 1.3, "b": 0.6, "c": 0.9, "t0": 1.1, "t1": 0.8, "t2": 1.4, "alpha": 0.3}
SUM = "1 + x*a - 0.2*b + (2 - x)*c^2 + a*b/3 + x*x*alpha + 0.1*a*a"
FORMULAS = [
    "2",
    "1 + x",
    "a*b/c*mu",
    "a*b/(a + b + c)",
    "a^x + x^b + c^mu",
    "t*exp(-a*x) + t^2",
    "t*t0 + erf(b*x)",
    SUM,
    f"mu*({SUM})/(2 + a + b + c + mu^2 + b*c)",
    f"sqrt({SUM})*a + t",
    "(1 + a + b/2 + x*c - mu/4)^2",
    "1 + a + b + c + mu + a*b*c + a^4",
]


def builder_with(formula):
    builder = hepfit.Builder()
    for name in ("first", "second"):
        channel = builder.channel(name, [30, 41, 25, 60])
        channel.sample("signal", [1, 2, 3, 4]).normfactor("mu").formula("a/b")
        sample = channel.sample("background", [10, 9, 8, 7], variances=[1, 1, 1, 1])
        sample.normsys("alpha", 1.1).histosys("alpha", [11, 9, 8, 6]).formula("c")
        names = hepfit.workspace.formulas.names_in(formula)
        sample.formula(
            formula,
            constants={"x": X} if "x" in names else {},
            parameters={"t": ["t0", "t1", "t2", "t0"]} if "t" in names else {},
        )
    return builder


def at_point(model):
    return np.array([[POINT.get(label, 1.05)] for label in model.labels])


@pytest.mark.parametrize("formula", FORMULAS, ids=range(len(FORMULAS)))
def test_values_are_those_of_numpy(formula):
    model, plain = (hepfit.load(builder_with(text)) for text in (formula, "1"))
    t = np.array([POINT[name] for name in ("t0", "t1", "t2", "t0")])
    names = POINT | {"x": X, "t": t, "exp": np.exp, "sqrt": np.sqrt, "erf": erf}
    want = eval(formula.replace("^", "**"), names) * np.ones(4)
    got, without = (x.likelihood.rates(at_point(x)).by_sample[:, 1, 0] for x in (model, plain))
    assert got / without == close(np.tile(want, 2), 1e-13)


@pytest.mark.parametrize("formula", FORMULAS, ids=range(len(FORMULAS)))
def test_derivatives_agree_with_differences(formula):
    builder = builder_with(formula).constraint("a*b - exp(alpha) + mu^2", 0.3, 0.2, measured=True)
    model = hepfit.load(builder.constraint("a + b + c + mu*a + alpha^2", 0.5))
    theta, size = at_point(model), len(model.labels)
    data, steps = model.data.take([0] * size), 1e-5 * np.eye(size)
    up, down = (model.likelihood.at(theta + sign * steps, data) for sign in (1, -1))
    point = model.likelihood.at(theta, model.data)
    assert point.gradient[:, 0] == pytest.approx((up.value - down.value) / 2e-5, 1e-6, 1e-6)
    hessian = point.hessian().columns(np.arange(size))
    assert hessian == pytest.approx((up.gradient - down.gradient) / 2e-5, 1e-6, 1e-6)


def test_bins_survive_a_file_and_edits(tmp_path):
    builder = builder_with("t*exp(-a*x)")
    builder.save(tmp_path / "model.json")
    model, saved = hepfit.load(builder), hepfit.load(tmp_path / "model.json")
    want = model.likelihood.rates(at_point(model)).total
    assert saved.likelihood.rates(at_point(saved)).total == close(want, 1e-14)
    # A parameter takes the name that stood for a constant.
    renamed = hepfit.workspace.editing.rename_parameters(builder.workspace, {"a": "x", "t0": "u"})
    other = hepfit.load(renamed)
    old = [{"x": "a", "u": "t0"}.get(label, label) for label in other.labels]
    theta = np.array([[POINT.get(label, 1.05)] for label in old])
    assert other.likelihood.rates(theta).total == close(want, 1e-14)


def test_only_bins_with_one_formula_are_merged():
    builder = hepfit.Builder()
    sample = builder.channel("SR", [3, 4, 5, 6]).sample("signal", [1, 2, 3, 4])
    sample.formula("mu + x", constants={"x": [1, 1, 5, 5]})
    merged = hepfit.load(hepfit.rebin(builder, {"SR": 2}))
    assert merged.likelihood.rates(merged.nominal).total[:, 0] == close([6, 42], 1e-14)
    with pytest.raises(hepfit.InputError, match="'x' differs between the bins 0 to 3"):
        hepfit.rebin(builder, {"SR": 4})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constants": {"x": [1, 2, 3]}}, "bins"),
        ({"constants": {"x": [1, np.nan]}}, "finite"),
        ({"constants": {"y": [1, 2]}}, "'y' is given for each bin, but is not used"),
        ({"parameters": {"x": ["a"]}}, "stands for 1 parameters, but there are 2 bins"),
        ({"parameters": {"x": "ab"}}, "needs a parameter's name for each bin"),
        ({"parameters": {"x": ["free[0]", "free[1]"]}}, "belongs to single bins"),
        ({"constants": {"x": [1, 2]}, "parameters": {"x": ["a", "b"]}}, "both a constant"),
    ],
)
def test_wrong_bins_are_refused(options, message):
    builder = hepfit.Builder()
    sample = builder.channel("SR", [3, 4]).sample("signal", [1, 2]).shapefactor("free")
    with pytest.raises(hepfit.InputError, match=message):  # noqa: PT012
        sample.formula("mu*x", **options)
        hepfit.load(builder)


@pytest.mark.parametrize(
    ("formulas", "want"),
    [
        (["a*b/c"], "plain"),
        (["b*c/a", "c/a"], "plain"),
        (["1 - a", "2*a + b"], []),
        (["sqrt(a)*b"], []),
        (["exp(-b*a)"], []),
        (["a*a*b/c^2"], ["a"]),
        (["b*a/(a + c)"], ["a", "c"]),
        (["1/(1 - a)"], None),
        (["1 + a + a^2"], None),
        (["(a - 1)^2"], None),
        (["a", "1/a"], None),
        (["a", "-sqrt(a)"], None),
        (["2 + cos(a)"], None),
        (["a*exp(-a)"], None),
    ],
    ids=str,
)
def test_what_can_turn_the_rates(formulas, want):
    builder = hepfit.Builder(poi="a").parameter("a", 0.5)
    channel = builder.channel("SR", 10)
    channel.sample("background", 10)
    for index, formula in enumerate(formulas):
        channel.sample(str(index), 1).formula(formula)
    model = hepfit.load(builder)
    turn = model.likelihood.turns.get(model.poi_index)
    if turn is None or turn.unless_positive is None:
        assert want == (None if turn else "plain")
    else:
        assert [model.labels[index] for index in turn.unless_positive] == want


@pytest.mark.parametrize("scanned", [0, 6])
def test_toys_of_a_polynomial_find_the_lowest_minimum(scanned, monkeypatch):
    monkeypatch.setattr(dips, "FEW_QUADRATIC", scanned)
    random, builder = np.random.default_rng(1), hepfit.Builder(poi="c0")
    amplitudes = np.vstack([np.ones(8), random.normal(0.5, 0.3, (2, 8))])
    names, terms, constants = ["1", "c0", "c1"], [], {}
    for i, j in combinations_with_replacement(range(3), 2):
        constants[f"k{i}{j}"] = amplitudes[i] * amplitudes[j] * (1 if i == j else 1.4)
        terms.append(f"k{i}{j}*{names[i]}*{names[j]}")
    channel = builder.channel("SR", [60] * 8)
    channel.sample("signal", [30] * 8).formula(" + ".join(terms), constants=constants)
    channel.sample("background", [30] * 8)
    model = hepfit.load(builder.parameter("c0", 0, bounds=(-9, 9)).parameter("c1", 0, fixed=True))
    fitter, toys = (
        Fitter.for_intervals(model, "newton"),
        model.likelihood.sample(model.nominal, 60, random),
    )
    far = fitter.with_mu(model.nominal, -3.0)
    quick, thorough = (fitter.nearest(fitter.fits(toys, far), x) for x in (TOY, REPORTED))
    assert (thorough.theta[model.poi_index] > -1).mean() > 0.5
    assert quick.value == pytest.approx(thorough.value, abs=1e-3)


def random_formula(random, depth):
    if depth == 0 or random.random() < 0.15:
        return random.choice(["a", "a", "b", "c", "2", "0.5", "-1.5"])
    left, right = (random_formula(random, depth - 1) for _ in range(2))
    pattern = random.choice(
        ["L + R"] * 4
        + ["L - R", "(L)*(R)", "(L)*(R)", "(L)/(R)", "(L)^2", "(L)^-1", "sqrt(L)", "tanh(L)"]
    )
    return pattern.replace("L", left).replace("R", right)


def test_random_formulas_keep_their_values_and_what_is_claimed_of_them():
    random, claims = np.random.default_rng(0), 0
    for _ in range(300):
        text = random_formula(random, 4)
        steps = bound([Formula("f", text)], {"a": 0, "b": 1, "c": 2})
        theta = random.uniform(0.2, 2, (3, 1)).repeat(40, axis=1)
        theta[0] = np.geomspace(0.05, 5, 40)
        want = value_of(parse(text, "f"), dict(zip("abc", theta, strict=True))) * np.ones(40)
        if not (abs(want) < 1e6).all():
            continue
        with np.errstate(all="ignore"):
            got = FormulaTable([Use(steps, np.array([0]))], 1).at(theta).value[0]
        assert got == pytest.approx(want, rel=1e-7, abs=1e-7), text
        claim = dependences(steps).get(0)
        if claim and claim.monotonic and claim.signs is not None:
            changes, claims = np.diff(want), claims + 1
            assert (changes > -1e-9).all() or (changes < 1e-9).all(), text
    assert claims > 40
