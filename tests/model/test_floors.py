"""What ROOT's models need beyond pyhf's: floors under samples, and constrained shapefactors."""

import numpy as np
import pytest
from derivatives import check_derivatives, native, shaken
from generate import random_workspace
from scipy import stats
from support import close, modifier, sample, workspace

import hepfit


def floored(name, yields, *modifiers):
    return sample(name, yields, *modifiers) | {"floored": True}


def model(other, observed=(12, 9), settings=()):
    samples = [sample("signal", [2, 1], modifier("mu")), sample("background", [10, 10]), other]
    return hepfit.load(native(workspace({"SR": (samples, list(observed))}, list(settings))))


def test_a_histosys_stops_at_zero():
    shift = modifier("a", "histosys", {"hi_data": [3, -1], "lo_data": [-1, -3]})
    cost = hepfit.Cost(model(floored("nlo", [1, -2], shift)))
    for alpha, want in ((0, [1, 0]), (-2, [0, 0]), (3, [7, 1])):
        assert cost.rates([0, alpha]) == close(np.add(want, 10), 1e-12)


def test_a_histosys_that_shifts_nothing_still_has_its_floor():
    shift = modifier("a", "histosys", {"hi_data": [1, -2], "lo_data": [1, -2]})
    assert hepfit.Cost(model(floored("nlo", [1, -2], shift))).rates([0, 0]) == close(
        [11, 10], 1e-12
    )


def test_a_steep_normsys_stops_at_zero():
    steep = sample("fake", [1, -1], modifier("a", "normsys", {"hi": 90, "lo": 0.1}))
    assert hepfit.Cost(model(steep)).rates([0, -0.3])[0] < 10
    cost = hepfit.Cost(model(steep | {"floored": True}))
    assert cost.rates([0, -0.3]) == close([10, 10], 1e-12)
    assert cost.rates([0, 0]) == close([11, 9], 1e-12)


def test_a_fit_ends_in_the_corner_of_a_normsys():
    steep = floored("fake", [3, 3], modifier("a", "normsys", {"hi": 90, "lo": 0.1}))
    own = model(steep, observed=(5, 5))
    cost, alpha = hepfit.Cost(own), hepfit.fit(own).mle_parameters["a"][0]
    assert 10 < cost.rates([0, alpha])[0] < 10.003
    check_derivatives(cost, np.array([1, alpha]), step=1e-8)


def test_a_fit_ends_in_the_corner():
    shift = modifier("a", "histosys", {"hi_data": [6, 6], "lo_data": [-4, -4]})
    fit = hepfit.fit(model(floored("fake", [1, 1], shift), observed=(5, 5)))
    assert fit.mle_parameters["a"] == pytest.approx([-0.2], abs=1e-3)


def test_derivatives_in_the_corner():
    shift = modifier("a", "histosys", {"hi_data": [6, 6], "lo_data": [-4, 2]})
    other = floored("fake", [1, 4], shift, modifier("k"), modifier("g", "shapesys", [0.1, 0.3]))
    cost = hepfit.Cost(model(other))
    check_derivatives(cost, np.where(np.array(cost.names) == "a", -0.2003, 1.1), step=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_derivatives_of_random_models(seed):
    spec = native(random_workspace(seed))
    for channel in spec["channels"]:
        zeros = np.zeros(len(channel["samples"][0]["data"]))
        templates = {"hi_data": (zeros + 2).tolist(), "lo_data": (zeros - 3).tolist()}
        shift = modifier(f"floor_{channel['name']}", "histosys", templates)
        channel["samples"].append(floored("extra", zeros.tolist(), shift))
    cost = hepfit.Cost(hepfit.load(spec))
    check_derivatives(cost, shaken(cost, seed))


@pytest.mark.parametrize("channels", ["a", "ab"])
def test_a_constrained_shapefactor(channels):
    shared = modifier("g", "shapefactor")
    samples = [sample("signal", [2, 1], modifier("mu"), shared), sample("top", [10, 20], shared)]
    setting = {"name": "g", "constraint": "poisson", "auxdata": [25, 9], "factors": [25, 9]}
    spec = native(workspace(dict.fromkeys(channels, (samples, [15, 18])), [setting]))
    cost, gamma = hepfit.Cost(hepfit.load(spec)), np.array([1.2, 0.7])
    want = len(channels) * stats.poisson.logpmf([15, 18], gamma * [12, 21]).sum()
    want += stats.poisson.logpmf([25, 9], gamma * [25, 9]).sum()
    assert cost([1, *gamma]) == close(-2 * want, 1e-10)
    check_derivatives(cost, np.array([1, *gamma]))
    with pytest.raises(hepfit.InputError, match="constraints of the shapefactor 'g'"):
        hepfit.rebin(spec, {"*": 2})
