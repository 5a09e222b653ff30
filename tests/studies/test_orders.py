"""The F-test, on polynomials with so many events that least squares give the answers."""

import numpy as np
import pytest
from scipy import stats
from support import EXAMPLES, run

import hepfit
from hepfit.studies.consistency import orders

BINS, EVENTS = 20, 1e6
EDGES = np.linspace(-1, 1, BINS + 1)
X = (EDGES[1:] + EDGES[:-1]) / 2
COUNTS = np.random.default_rng(5).poisson(EVENTS * (1 + 0.002 * X + 0.0005 * X**2))
SHAPES = {f"order{n}": f"chebychev({', '.join(f'a{n}{k}' for k in range(n))})" for n in (1, 2, 3)}


def built(shapes, counts=COUNTS):
    builder = hepfit.Builder(poi="")
    channel = builder.channel("x", counts, edges=EDGES)
    channel.envelope("all", shapes, BINS * EVENTS, index="i").normfactor("n")
    builder.channel("other", [95]).sample("flat", [100]).normsys("k", 1.1)
    return hepfit.load(builder)


def test_f_and_its_p_values_are_those_of_least_squares():
    result = hepfit.ftest(built({"order0": "1"} | SHAPES), toys=600, workers=1)
    other = hepfit.gof(built({"order0": "1"}).derive(mask="x"), toys=0).saturated.value
    chi2 = [np.polyfit(X, COUNTS, n, full=True)[1][0] / EVENTS + other for n in range(4)]
    for n, order in enumerate(result.orders[:-1]):
        dof = BINS + 1 - (n + 2)
        f = (chi2[n] - chi2[n + 1]) / (chi2[n + 1] / dof)
        assert order.f == pytest.approx(f, rel=0.01, abs=0.005)
        assert order.p_fisher == pytest.approx(stats.f.sf(f, 1, dof), abs=0.005)
        assert order.p_value == pytest.approx(order.p_fisher, abs=0.06)
    assert result.chosen == "order1"


def test_separate_models_give_what_an_envelope_does(tmp_path):
    models = {name: built({name: shape}) for name, shape in SHAPES.items()}
    apart, together = (hepfit.ftest(x, toys=0) for x in (models, built(SHAPES)))
    assert [x.deviance for x in apart.orders] == pytest.approx(
        [x.deviance for x in together.orders]
    )
    apart.save(tmp_path / "f.json")
    assert hepfit.load_result(tmp_path / "f.json") == apart
    with pytest.raises(hepfit.InputError, match="no more parameters"):
        hepfit.ftest(models, ["order2", "order1"])
    with pytest.raises(hepfit.InputError, match="differ in their data"):
        hepfit.ftest(models | {"order3": built({"a": SHAPES["order3"]}, COUNTS + 1)})
    with pytest.raises(hepfit.InputError, match="has 0 whose index floats"):
        hepfit.ftest(hepfit.load(EXAMPLES / "two_bin.json"))


def test_the_command():
    done = run("gof", EXAMPLES / "spectrum.json", "--ftest", "dijet*", "--toys", "0")
    assert "chosen" in done.stdout


def test_a_store_keeps_the_toys_of_each_pair(tmp_path, monkeypatch):
    model, options = built(SHAPES), {"toys": 40, "workers": 1, "store": tmp_path / "store"}
    first = hepfit.ftest(model, **options)
    assert first.orders[0].f_toys != first.orders[1].f_toys
    monkeypatch.setattr(orders, "_toy_f", lambda *_: pytest.fail("the toys were fitted again"))
    assert hepfit.ftest(model, **options).orders == first.orders
    with pytest.raises(hepfit.InputError, match="functions"):
        hepfit.ftest(model, ["order1", "order3"], **options)


def test_the_picture_marks_each_observed_f():
    result = hepfit.ftest(built(SHAPES), toys=40, workers=1)
    lines = {line.get_label(): line for line in hepfit.plot(result).lines}
    first = result.orders[0]
    assert lines["order1 against order2"].get_xydata().tolist() == [[first.f, first.p_value]]


def test_the_bias_of_a_wrong_function_is_its_spurious_signal():
    builder = hepfit.Builder().parameter("mu", 0, bounds=(None, None))
    channel = builder.channel("x", COUNTS, edges=EDGES)
    channel.density("signal", "gaussian(0, 0.2)", 1000).normfactor("mu")
    shapes = {"flat": "1", "curved": "1 + 0.005*x^2"}
    channel.envelope("all", shapes, BINS * EVENTS, index="i").normfactor("n")
    model = hepfit.load(builder, fix={"i": 0})
    peak = 1000 * np.diff(stats.norm.cdf(EDGES, 0, 0.2))
    spurious = np.polyfit(peak, EVENTS * 0.005 * X**2, 1)[0]
    options = {"method": "wilks", "of": "interval", "toys": 400, "workers": 1}
    for number, want in enumerate([0, spurious]):
        result = hepfit.coverage(model, [3], truth={"i": number}, **options)
        assert result.points[0].bias == pytest.approx(want, abs=3 * result.points[0].bias_error)
    assert result.points[0].coverage < 0.05
    assert "drawn with i=1" in result.text()
    with pytest.raises(hepfit.InputError, match="apart from `truth`"):
        hepfit.coverage(model, truth={"mu": 1})
