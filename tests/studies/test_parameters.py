"""Pulls, correlations and principal components, against closed forms."""

import math

import numpy as np
import pytest
from support import close, counting, modifier, on_off, sample, workspace

import hepfit


def test_pull_of_a_measured_shift():
    # With μ fixed, 10,000 events measure α to ±0.5, and its constraint to ±1.
    shift = modifier("a", "histosys", {"hi_data": [10_200], "lo_data": [9_800]})
    pull = hepfit.pulls(hepfit.load(counting(0, 10_000, 10_100, shift), fix="mu"))["a"]
    assert (pull.pull, pull.constraint) == close((0.4, 1 / math.sqrt(5)), 1e-2)


@pytest.mark.parametrize("kind", ["staterror", "shapesys"])
def test_pull_of_a_gamma_is_in_units_of_its_own_width(kind):
    model = hepfit.load(counting(0, 10_000, 10_100, modifier("g", kind, [200])), fix="mu")
    pull = hepfit.pulls(model)["g[0]"]
    assert (pull.pull, pull.constraint) == close((0.4, 1 / math.sqrt(5)), 1e-2)


def test_pulls_are_measured_from_the_auxiliary_data():
    setting = {"name": "lumi", "auxdata": [1.1], "sigmas": [0.05]}
    model = hepfit.load(counting(5, 10, 20, modifier("lumi", "lumi"), settings=[setting]))
    result = hepfit.pulls(model)
    assert (result["lumi"].pull, result["lumi"].constraint) == pytest.approx((0, 1), abs=1e-4)
    assert (result["mu"].pull, result["mu"].value) == (None, pytest.approx(1.8, 1e-4))


def test_correlation_and_components_of_on_off():
    model = hepfit.load(on_off(10, 50, 2, 70, 100))
    rho = -25 / math.sqrt((70 + 25) * 25)
    assert hepfit.correlations(model)["mu", "k"] == close(rho, 1e-4)
    result = hepfit.components(model)
    (most,), (least,) = result.most_constrained, result.least_constrained
    assert (most.width, least.width) == close((math.sqrt(1 + rho), math.sqrt(1 - rho)), 1e-4)
    assert most.weights == close({"mu": 0.5**0.5, "k": 0.5**0.5}, 1e-6)
    assert least.weights == close({"mu": 0.5**0.5, "k": -(0.5**0.5)}, 1e-6)


def test_thinning_keeps_the_poi_and_the_strongest_pairs(search):
    full = hepfit.fit(search).correlations
    strongest = (abs(np.array(full.matrix)) - np.eye(len(full.labels))).max(axis=0)
    wanted = [name for name, r in zip(full.labels, strongest, strict=True) if r >= 0.3]
    assert hepfit.correlations(search, 0.3).labels == ["mu", *wanted]
    small = hepfit.correlations(search, size=3)
    assert small.labels == ["mu", "ttbar_norm", "b_tagging"]
    assert small["ttbar_norm", "b_tagging"] == close(full["ttbar_norm", "b_tagging"], 1e-9)


def test_undetermined_parameters_are_named_and_left_out():
    twins = sample("background", [50], modifier("a"), modifier("b"))
    signal = sample("signal", [10], modifier("mu"))
    model = hepfit.load(workspace({"CR": ([twins], [60]), "SR": ([signal], [12])}))
    result = hepfit.correlations(model)
    assert (result.labels, result.notes[0][-4:]) == (["mu"], "a, b")
    assert hepfit.pulls(model)["a"].state == "undetermined"


@pytest.mark.parametrize(
    "call",
    [
        lambda model: hepfit.correlations(model, 20),
        lambda model: hepfit.correlations(model, math.nan),
        lambda model: hepfit.correlations(model, size=1),
        lambda model: hepfit.components(model, 0),
    ],
)
def test_bad_options(search, call):
    with pytest.raises(hepfit.InputError):
        call(search)


@pytest.mark.parametrize(
    "shift",
    [
        modifier("a", "normsys", {"hi": 1.2, "lo": 0.8}),
        modifier("a", "staterror", [5.0]),
        modifier("a", "shapesys", [5.0]),
    ],
)
def test_a_pull_does_not_depend_on_where_the_fit_starts(shift):
    """The signal takes up the excess, so the constraint is met exactly."""
    model = hepfit.load(counting(5, 50, 60, shift, settings=[{"name": "a", "inits": [0.8]}]))
    assert hepfit.pulls(model).parameters[-1].pull == pytest.approx(0, abs=1e-4)
    assert hepfit.impacts(model, workers=1).ranking[0].pull == pytest.approx(0, abs=1e-4)


def test_an_uncertainty_is_the_profiles_where_another_parameter_leaves_its_bound():
    builder = hepfit.Builder()
    channel = builder.channel("SR", [0, 0, 1])
    channel.sample("signal", [1.35, 0.77, 0.9]).normfactor("mu")
    channel.sample("known", [0.56, 0.49, 0.45])
    free = channel.sample("free", [0.71, 0.22, 0.73]).normfactor("k")
    free.histosys("shape", [1.52, 0.35, 1.82], [0.09, 0.054, 0.41])
    model = hepfit.load(builder)
    best = hepfit.fit(model, minos="shape")
    below, above = best.minos["shape"]
    assert best.uncertainties["shape"][0] == pytest.approx(1)  # k = 0 hides it from the Hessian
    assert above - below > 2.4
    assert hepfit.pulls(model)["shape"].uncertainty == pytest.approx((above - below) / 2, rel=2e-3)
