"""The jackknife and the compatibility of channels."""

import math

import numpy as np
import pytest
from scipy import stats
from support import EXAMPLES, close, modifier, on_off, sample, workspace

import hepfit


def channels(*counts, extra=()):
    """Channels A, B, … that each expect 100μ + 400 events."""
    samples = [sample("signal", [100], modifier("mu")), sample("background", [400], *extra)]
    return workspace({name: (samples, [n]) for name, n in zip("ABCD", counts, strict=False)})


def test_jackknife_equals_the_masked_model(search):
    result = hepfit.jackknife(search, 0.9)
    masked = hepfit.load(EXAMPLES / "search.json", mask="w_control")
    fit, limit, got = hepfit.fit(masked), hepfit.limit(masked, 0.9), result["w_control"]
    want = *fit.mle_parameters["mu"], *fit.uncertainties["mu"], limit.observed, limit.expected[2]
    assert (got.best_fit, got.uncertainty, got.observed, got.expected) == close(want, 1e-3)
    assert result.full.observed == hepfit.limit(search, 0.9).observed
    assert result["signal_region"].best_fit is None
    assert result.notes == ["without signal_region, the data do not determine mu"]


def test_jackknife_of_groups_averages_the_rest():
    model = hepfit.load(channels(450, 520, 380, 610))
    result = hepfit.jackknife(model, groups={"BD": ["B", "D"]}, limits=False)
    got = {item.name: item.best_fit for item in result.without}
    assert got == close({"A": 3.1 / 3, "BD": 0.15, "C": 3.8 / 3}, 1e-4)
    assert (result.cl, result.full.observed) == (None, None)


def test_jackknife_of_a_measurement_sets_limits_only_on_request():
    model = hepfit.load(channels(900, 920))
    assert hepfit.jackknife(model).cl is None
    assert hepfit.jackknife(model, limits=True).full.observed > 5.1


def test_compatibility_is_the_likelihood_ratio():
    counts = np.array([450, 520, 380])
    result = hepfit.compatibility(hepfit.load(channels(*counts.tolist())))
    statistic = 2 * (counts * np.log(counts / counts.mean())).sum()
    assert (result.statistic, result.dof) == (close(statistic, 1e-6), 2)
    assert result.p_value == close(stats.chi2.sf(statistic, 2), 1e-4)
    assert [item.best_fit for item in result.separate] == close([0.5, 1.2, -0.2], 1e-4)
    for end in (result["C"].lower, result["C"].upper):
        rate = 100 * end + 400
        assert 2 * (rate - 380 - 380 * math.log(rate / 380)) == close(1, 1e-3)


def test_compatibility_shares_the_nuisance_parameters():
    spec = channels(450, 520, extra=[modifier("a", "normsys", {"hi": 1.1, "lo": 0.9})])
    result = hepfit.compatibility(hepfit.load(spec))
    # A shift of both backgrounds widens each interval, but cannot explain their difference.
    assert result.statistic == close(
        hepfit.compatibility(hepfit.load(channels(450, 520))).statistic, 1e-5
    )
    assert result["A"].errors[1] == close(math.hypot(450**0.5, 40) / 100, 2e-2)
    fixed = hepfit.compatibility(hepfit.load(spec, fix={"a": 1}))
    assert fixed["A"].best_fit == close(0.1, 1e-3)


def test_channel_that_a_free_factor_absorbs_adds_no_freedom():
    spec = channels(450, 520, 500)
    spec["channels"][2]["samples"] = [
        *spec["channels"][2]["samples"],
        sample("x", [9], modifier("k")),
    ]
    result = hepfit.compatibility(hepfit.load(spec))
    assert (result.dof, result["C"].best_fit) == (1, None)


def test_interval_of_an_empty_channel_ends_where_its_rate_does():
    few = [sample("signal", [2], modifier("mu")), sample("background", [1])]
    result = hepfit.compatibility(hepfit.load(workspace({"A": (few, [0]), "B": (few, [6])})))
    # −2 ln L = 2(2μ + 1) ends where the rate does.
    assert (result["A"].best_fit, result["A"].upper) == close((-0.5, -0.25), 1e-3)
    assert result["A"].lower == close(-0.5, 1e-6)
    assert "fewer than 5 events" in result.notes[0]


@pytest.mark.parametrize(
    ("function", "spec", "groups", "message"),
    [
        (hepfit.compatibility, on_off(5, 5, 1, 9, 5), None, "two channels or groups that depend"),
        (hepfit.jackknife, channels(1, 2), {"all": "*"}, "at least two"),
        (hepfit.jackknife, channels(1, 2), {"x": "Z"}, "no channel 'Z'"),
        (hepfit.jackknife, channels(1, 2, 3), {"A": "B"}, "has the name of a channel"),
    ],
)
def test_bad_input(function, spec, groups, message):
    with pytest.raises(hepfit.InputError, match=message):
        function(hepfit.load(spec), groups=groups)


def test_control_region_gets_its_own_poi_only_on_request():
    spec = channels(450, 520)
    control = [sample("signal", [0.5], modifier("mu")), sample("background", [400])]
    spec["channels"].append({"name": "CR", "samples": control})
    spec["observations"].append({"name": "CR", "data": [430]})
    result = hepfit.compatibility(model := hepfit.load(spec))
    assert ([item.name for item in result.separate], result.dof) == (["A", "B"], 1)
    assert result.notes[0].endswith("keep the combined value: CR")
    assert hepfit.compatibility(model, groups={"CR": "CR"})["CR"].best_fit == close(60, 1e-3)


def test_compatibility_of_a_signal_that_would_empty_its_bins():
    samples = [sample("s", [-200], modifier("mu")), sample("b", [100])]
    result = hepfit.compatibility(
        hepfit.load(workspace({"A": (samples, [80]), "B": (samples, [60])}))
    )
    assert [item.best_fit for item in result.separate] == pytest.approx([0.1, 0.2], abs=1e-4)
