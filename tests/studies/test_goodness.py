"""The goodness of fit."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.stats import chi2
from support import close, modifier, on_off, sample, workspace

import hepfit
from hepfit.studies.consistency.goodness import chi2_tail

SHAPE = np.array([40.0, 30, 20, 10])


def shape_fit(counts, *modifiers):
    return workspace({"SR": ([sample("s", SHAPE.tolist(), modifier("mu"), *modifiers)], counts)})


def test_statistics_are_scipys():
    counts = np.array([50, 22, 27, 21])
    result, rates = hepfit.gof(hepfit.load(shape_fit(counts.tolist())), toys=4000), SHAPE * 1.2
    for got, power in ((result.saturated, "log-likelihood"), (result.pearson, "pearson")):
        want = stats.power_divergence(counts, rates, lambda_=power)
        assert (got.value, got.p_chi2) == close((want.statistic, want.pvalue), 1e-4)
        assert got.p_value == close(want.pvalue, 0.3)
    gap = abs((counts - rates).cumsum()).max() / 120
    assert result["SR"].kolmogorov.value == close(gap * 120**0.5, 1e-4)
    assert (result.dof, result.chi2_holds) == (3, True)


def test_p_values_are_uniform_under_the_null_hypothesis():
    tilt = modifier("tilt", "histosys", {"hi_data": [9, 4, 2, 0.7], "lo_data": [7, 4, 2, 1.3]})
    background = sample("b", [8, 4, 2, 1], tilt, modifier("g", "staterror", [1, 0.6, 0.4, 0.3]))
    channels = {
        "A": ([sample("s", [9, 9, 9, 9], modifier("mu")), background], [0] * 4),
        "B": ([sample("s", [3, 2, 4], modifier("mu"))], [0] * 3),
    }
    model = hepfit.load(workspace(channels))
    data = model.likelihood.sample(model.nominal, 80, np.random.default_rng(4))
    results = [
        hepfit.gof(model.derive(data=data.take([row])), toys=99, seed=row, workers=1)
        for row in range(80)
    ]
    table = [
        [item.p_value for item in (r.saturated, r.pearson, r["A"].saturated, r["A"].kolmogorov)]
        for r in results
    ]
    assert stats.kstest(table, "uniform").pvalue.min() > 0.01


def test_free_factors_that_do_the_same_count_once():
    result = hepfit.gof(hepfit.load(shape_fit([50, 22, 27, 21], modifier("twin"))), toys=0)
    assert (result.dof, result.saturated.p_value) == (3, None)


@pytest.mark.parametrize(
    "spec", [on_off(5, 20, 1, 30, 22), shape_fit([5, 9, 7, 8], modifier("free", "shapefactor"))]
)
def test_model_that_fits_anything_passes_no_test(spec):
    result = hepfit.gof(hepfit.load(spec), toys=20)
    assert (result.dof, result.saturated.p_chi2, result.p_value) == (0, None, None)


def test_chi2_is_flagged_for_few_events():
    result = hepfit.gof(hepfit.load(shape_fit([3, 0, 2, 1])), toys=0)
    assert (result.chi2_holds, result.p_value) == (False, None)
    assert f"({result.saturated.p_chi2:.4f})" in result.text()


def test_terrible_fit_is_never_given_a_p_value_of_zero():
    result = hepfit.gof(hepfit.load(shape_fit([10, 20, 30, 400])), toys=99)
    assert result.p_value == 0.01
    assert "far smaller" in result.notes[0]


def test_seed_decides_the_toys(search):
    first, again, other = (hepfit.gof(search, toys=30, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first.saturated_toys != other.saturated_toys
    assert len(first.saturated_toys) == 30


@pytest.mark.parametrize(
    ("blind", "options"), [(True, {}), (False, {"toys": -1}), (False, {"seed": -1})]
)
def test_bad_input(spec, blind, options):
    with pytest.raises(hepfit.InputError):
        hepfit.gof(hepfit.load(spec, blind=blind), **options)


def test_rough_fits_of_many_bins_give_the_same_p_values(monkeypatch):
    rng, nominal = np.random.default_rng(0), np.linspace(40, 10, 40)
    tilt = {"hi_data": (nominal + 3).tolist(), "lo_data": (nominal - 2).tolist()}
    own = sample("s", nominal.tolist(), modifier("mu"), modifier("a", "histosys", tilt))
    model = hepfit.load(workspace({"SR": ([own], rng.poisson(nominal).tolist())}))
    rough = hepfit.gof(model, toys=400, workers=1)
    monkeypatch.setattr("hepfit.studies.consistency.goodness.MANY_DOF", 100)
    exact = hepfit.gof(model, toys=400, workers=1)
    assert rough.p_value == exact.p_value
    assert rough.pearson.p_value == pytest.approx(exact.pearson.p_value, abs=0.01)
    assert rough.saturated_toys == pytest.approx(exact.saturated_toys, abs=0.01)


@pytest.mark.parametrize("dof", [1, 2, 3, 8, 51, 20_001])
def test_the_tail_of_chi2(dof):
    values = [0, 1e-9, dof / 2, dof, dof + 20 * dof**0.5, math.inf]
    assert [chi2_tail(value, dof) for value in values] == pytest.approx(
        chi2.sf(values, dof), rel=1e-9, abs=0
    )
