"""What the model has beyond pyhf: Combine's modifiers, formulas and more constraints."""

import math
import pickle

import numpy as np
import pytest
from cards import RandomCard
from derivatives import check_derivatives, native, shaken
from generate import random_workspace
from scipy import stats
from support import close, counting, limits, modifier, sample, workspace

import hepfit


@pytest.mark.parametrize("seed", range(6))
def test_rates_follow_combines_formulas(seed):
    card = RandomCard(seed)
    cost = hepfit.Cost(hepfit.load(card.write()))
    for point in (cost.start, shaken(cost, seed), shaken(cost, seed, 2.5)):
        at = dict(zip(cost.names, point, strict=True))
        assert cost.rates(point) == close(card.rates(at), 1e-10)


@pytest.mark.parametrize(("seed", "rough"), [(seed, seed > 3) for seed in range(7)])
def test_derivatives_of_a_card(seed, rough):
    cost = hepfit.Cost(hepfit.load(RandomCard(seed, rough).write()))
    check_derivatives(cost, shaken(cost, seed))


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("statistics", ["", "a autoMCStats 10 0 2"])
def test_derivatives_of_each_way_to_keep_the_area(statistics, rough):
    cost = hepfit.Cost(hepfit.load(RandomCard(5, rough).write(statistics)))
    check_derivatives(cost, shaken(cost, 5))


def test_derivatives_of_a_shape_without_a_constraint():
    edit = "nuisance edit drop fake * res\nnuisance edit changepdf res shapeU"
    cost = hepfit.Cost(hepfit.load(RandomCard(1).write(edit)))
    check_derivatives(cost, shaken(cost, 1))


@pytest.mark.parametrize("seed", range(4))
def test_derivatives_beside_histfactorys_modifiers(seed):
    spec = native(random_workspace(seed))
    samples = [item for channel in spec["channels"] for item in channel["samples"]]
    alphas = sorted({m["name"] for s in samples for m in s["modifiers"] if m["type"] == "normsys"})
    for index, item in enumerate(samples):
        alpha = alphas[index % len(alphas)]
        item["modifiers"] += [
            modifier(alpha, "lnN", {"hi": 1.2, "lo": 0.7}),
            modifier("f", "formula", f"exp(c*{{{alpha}}}/9) + mu^2/(1+c)"),
            modifier("g", "formula", "c^mu"),
        ][: index + 1]
    spec["measurements"][0]["config"]["parameters"] += [
        {"name": alphas[0], "constraint": "lognormal", "spread": 0.3},
        {"name": alphas[-1], "constraint": "gamma", "spread": 0.2},
    ]
    cost = hepfit.Cost(hepfit.load(spec))
    check_derivatives(cost, shaken(cost, seed))


@pytest.mark.parametrize("formula", ["mu - 1", "(mu - 1)*k", "mu*k - 1"])
def test_derivatives_where_a_formula_is_zero(formula):
    spec = counting(5, 10, 12, modifier("k"))
    spec["channels"][0]["samples"][0]["modifiers"] += [modifier("f", "formula", formula)]
    cost = hepfit.Cost(hepfit.load(native(spec)))
    check_derivatives(cost, cost.start)


def test_a_batch_equals_its_rows_and_cells_sum_to_the_rates():
    model = pickle.loads(pickle.dumps(hepfit.load(RandomCard(5, rough=True).write(), mask="a[1]")))
    theta = model.start + np.random.default_rng(0).uniform(-0.3, 0.3, (len(model.start), 3))
    data = model.data.take([0, 0, 0])
    batch = model.likelihood.at(theta, data)
    for row in range(3):
        single = model.likelihood.at(theta[:, [row]], model.data)
        assert batch.gradient[:, row] == pytest.approx(single.gradient[:, 0], rel=1e-10)
    assert batch.rates.by_sample.sum(axis=1) == pytest.approx(batch.rates.total)
    assert not batch.rates.total[1].any()
    doubled = model.derive(luminosity=2).likelihood.rates(theta).total
    assert doubled == pytest.approx(2 * batch.rates.total)


def test_shape_is_floored_and_keeps_its_area():
    data = {"hi_data": [2, 18], "lo_data": [10, 10]}
    samples = [
        sample("s", [0, 1], modifier("mu")),
        sample("b", [6, 14], modifier("x", "shape", data)),
    ]
    cost = hepfit.Cost(hepfit.load(native(workspace({"SR": (samples, [1, 20])}))))
    assert cost.rates([0, 1]) == close([2, 18], 1e-12)
    assert cost.rates([0, 3]) == pytest.approx([0, 20], abs=1e-12)


def test_both_minimizers_agree_on_rough_templates():
    model = hepfit.load(RandomCard(2, rough=True).write())
    ours = hepfit.fit(model).twice_nll
    assert ours < hepfit.fit(model, minimizer="migrad").twice_nll + 1e-3


CONSTRAINTS = {
    "split": (
        {"constraint": "gaussian", "auxdata": [1], "sigmas": [0.3], "sigmas_below": [0.1]},
        None,
    ),
    "poisson": ({"constraint": "poisson", "auxdata": [4]}, None),
    "gamma": ({"constraint": "gamma", "spread": 0.5}, {"hi": 1.5, "lo": 0.5}),
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_draws_follow_the_constraints_terms(name):
    setting, data = CONSTRAINTS[name]
    own = modifier("k", "normsys" if data else "normfactor", data)
    model = hepfit.load(native(counting(5, 10, 12, own, settings=[{"name": "k", **setting}])))
    (constraint,), rng = model.likelihood.constraints, np.random.default_rng(1)
    auxiliary, centre = (item[constraint.columns] for item in (model.data.auxiliary, model.nominal))
    drawn = constraint.draw_parameters(auxiliary.repeat(4000, axis=1), rng)[0]
    grid = np.linspace(drawn.min(), drawn.max(), 2000)
    mass = np.exp(-constraint.terms(grid[None], auxiliary)[0]).cumsum()
    assert stats.kstest(drawn, lambda x: np.interp(x, grid, mass / mass[-1])).pvalue > 0.01
    # The score of data that are drawn at the truth averages to 0.
    truth = centre.repeat(4000, axis=1)
    slopes = constraint.terms(truth, constraint.draw_auxiliary(truth, rng))[1]
    assert abs(slopes.mean()) < 3 * slopes.std() / math.sqrt(4000)


def test_gamma_constraint_is_a_poisson_count():
    """With variations that make it linear, it is the on/off problem of a shapesys."""
    shifts = modifier("k", "histosys", {"hi_data": [12.5], "lo_data": [7.5]})
    setting = {"name": "k", "constraint": "gamma", "spread": 0.25}
    pair = native(counting(5, 10, 12, shifts, settings=[setting])), hepfit.counting(5, 10, 12, 2.5)
    got, want = (hepfit.limit(hepfit.load(item)) for item in pair)
    assert limits(got) == close(limits(want), 1e-5)
    # A shapesys has a prior of its own, but a counted factor keeps its constraint for one.
    counted = {"name": "k", "constraint": "poisson", "auxdata": [16], "factors": [16]}
    pair = pair[0], native(counting(5, 10, 12, modifier("k"), settings=[counted]))
    got, want = (hepfit.limit(hepfit.load(item), method="bayes", bands=False) for item in pair)
    assert got.observed == close(want.observed, 1e-3)


def test_lognormal_constraint_warps_alpha():
    own = modifier("k", "normsys", {"hi": 1.2, "lo": 0.9})
    setting = {"name": "k", "constraint": "lognormal", "spread": 0.5}
    cost = hepfit.Cost(hepfit.load(native(counting(5, 10, 12, own, settings=[setting]))))
    assert cost.rates([0, 2]) == close([10 * 1.2 ** ((1.5**2 - 1) / 0.5)], 1e-12)


def test_toys_of_a_card_agree_with_the_asymptotic_formulas():
    model = hepfit.load(RandomCard(0).write())
    want = hepfit.cls(model, 0.3).CLs_obs
    got = hepfit.cls(model, 0.3, method="toys", toys=300, workers=1)
    assert got.CLs_obs == pytest.approx(want, abs=0.12)
