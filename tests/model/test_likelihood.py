"""The likelihood and its derivatives, on random workspaces."""

import numpy as np
import pyhf
import pytest
from generate import random_point, random_workspace
from scipy.stats import poisson
from support import CASES, close, counting, modifier, sample, workspace

import hepfit
from hepfit.model.arrow import Arrow
from hepfit.model.sparse import SparseNormSys


def pyhf_twice_nll(spec, values):
    parsed = pyhf.Workspace(spec)
    model = parsed.model()
    point = model.config.suggested_init()
    for label, value in values.items():
        name, _, index = label.rstrip("]").partition("[")
        point[model.config.par_slice(name).start + int(index or 0)] = value
    return -2 * float(model.logpdf(point, parsed.data(model))[0])


def differences(function, point, step=1e-5):
    shifts = step * np.eye(len(point))
    return np.array([(function(point + h) - function(point - h)) / (2 * step) for h in shifts])


def test_generator_makes_every_type_of_modifier():
    samples = [item for channel in random_workspace(0)["channels"] for item in channel["samples"]]
    kinds = {item["type"] for sample in samples for item in sample["modifiers"]}
    assert kinds == set(pyhf.modifiers.histfactory_set)


@pytest.mark.parametrize("seed", range(25))
def test_value_equals_pyhfs(seed):
    spec = random_workspace(seed)
    cost = hepfit.Cost(hepfit.load(spec))
    for point in (cost.start, random_point(cost, seed)):
        want = pyhf_twice_nll(spec, dict(zip(cost.names, point, strict=True)))
        assert cost(point) == close(want, 1e-9)


@pytest.mark.parametrize("seed", range(15))
def test_derivatives_match_finite_differences(seed):
    cost = hepfit.Cost(hepfit.load(random_workspace(seed)))
    point = random_point(cost, seed)
    assert cost.grad(point) == pytest.approx(differences(cost, point), rel=1e-6, abs=1e-6)
    want = differences(cost.grad, point)
    assert cost.hessian_matrix(point) == pytest.approx(want, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("alpha", "factor"), [(0, 1), (1, 1.3), (-1, 0.9), (3, 1.3**3), (-2, 0.81)]
)
def test_normsys_is_exponential_beyond_its_variations(alpha, factor):
    spec = counting(5, 10, 12, modifier("a", "normsys", {"hi": 1.3, "lo": 0.9}))
    assert hepfit.Cost(hepfit.load(spec)).rates([1, alpha]) == close([5 + 10 * factor], 1e-12)


@pytest.mark.parametrize(("alpha", "background"), [(0, 10), (1, 13), (-1, 9), (3, 19), (-2, 8)])
def test_histosys_is_linear_beyond_its_variations(alpha, background):
    spec = counting(5, 10, 12, modifier("a", "histosys", {"hi_data": [13], "lo_data": [9]}))
    assert hepfit.Cost(hepfit.load(spec)).rates([1, alpha]) == close([5 + background], 1e-12)


def test_negative_rate_is_outside_the_domain():
    cost = hepfit.Cost(hepfit.load(counting(5, 10, 0)))
    assert cost([-1.9]) == close(-2 * poisson.logpmf(0, 0.5), 1e-12)
    assert cost([-2.1]) == np.inf


def test_huge_counts_cost_no_precision():
    # One standard deviation above 1e12 events; the next term of the series is 7e-7.
    assert hepfit.t_mu(hepfit.load(counting(1e6, 1e12, 1e12)), 1.0) == close(1.0, 2e-6)


@pytest.mark.parametrize("kind", ["staterror", "shapesys"])
def test_gamma_without_uncertainty_stays_at_one(kind):
    result = hepfit.fit(hepfit.load(counting(5, 10, 3, modifier("g", kind, [0.0]))))
    assert (result.mle_parameters["g"], result.fixed) == ([1.0], ["g[0]"])


def test_staterror_has_its_own_gammas_in_each_channel():
    model = hepfit.load(CASES / "cls_staterror_shared_name.json")
    cost = hepfit.Cost(model)
    gammas = [index for index, name in enumerate(cost.names) if "[" in name]
    moved = [cost.rates(cost.start + np.eye(len(cost.start))[index]) for index in gammas]
    changed = np.array(moved) != cost.rates(cost.start)
    assert changed.sum(axis=0).tolist() == changed.sum(axis=1).tolist() == [1] * len(gammas)


def test_hessian_of_a_rate_pressed_against_zero_keeps_its_soft_directions():
    # Unit constraints, and one stiff direction that runs through a shared and two local parameters.
    along = np.array([1.0, 0.7, 1.3])
    matrix = np.eye(3) + 1e11 * np.outer(along, along)
    scale = matrix.diagonal() ** -0.5
    arrow = Arrow(matrix[:1, :1], matrix[None, 1:, :1], matrix[None, 1:, 1:], np.array([[0, 1]]))
    arrow = arrow.scaled(scale)
    assert arrow.positive_definite
    want = 1 - along**2 / (along @ along)
    assert arrow.inverse_diagonal() * scale**2 == pytest.approx(want, rel=1e-3)


def combination(seed):
    """Many small analyses, each with systematics of its own, and one that they share."""
    rng, channels = np.random.default_rng(seed), {}

    def normsys(name):
        return modifier(name, "normsys", {"hi": rng.uniform(1, 1.5), "lo": rng.uniform(0.6, 1.1)})

    for number in range(64):
        bins = 1 + number % 2
        signal = sample("signal", rng.uniform(0, 1, bins), modifier("mu"), normsys("shared"))
        own = [normsys(f"{name}_{number}") for name in "ab"]
        background = sample("background", rng.uniform(5, 9, bins), *own, normsys("shared"))
        channels[f"region_{number}"] = [signal, background], rng.poisson(7, bins).tolist()
    return workspace(channels)


def test_sparse_combination_equals_pyhf_and_its_own_differences():
    model = hepfit.load(spec := combination(0))
    assert isinstance(model.likelihood.kernel.normsys, SparseNormSys)
    cost = hepfit.Cost(model)
    point = np.where(cost.start == 0, np.random.default_rng(1).normal(size=len(cost.start)), 0.7)
    want = pyhf_twice_nll(spec, dict(zip(cost.names, point, strict=True)))
    assert cost(point) == close(want, 1e-9)
    assert cost.grad(point) == pytest.approx(differences(cost, point), rel=1e-6, abs=1e-6)
    want = differences(cost.grad, point)
    assert cost.hessian_matrix(point) == pytest.approx(want, rel=1e-6, abs=1e-6)


def test_sparse_finite_changes_are_those_of_the_rates():
    model, rng = hepfit.load(combination(2)), np.random.default_rng(3)
    kernel = model.likelihood.kernel
    theta = model.start + rng.normal(size=(len(model.start), 2)) * (model.start == 0)
    weight, rates = rng.normal(size=(kernel.bins, 2)), kernel.at(theta)
    for name, value in (("shared", -3.0), ("a_3", -0.4), ("b_10", 2.0)):
        moved, index = theta.copy(), model.labels.index(name)
        moved[index] = value
        want = (weight * (kernel.at(moved).total - rates.total)).sum(axis=0)
        changes = rates.finite_changes(weight, np.array([value]))
        assert changes[index - kernel.alphas.start, 0] == close(want, 1e-9)
