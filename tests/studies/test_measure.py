"""Several parameters of interest, against generalised least squares and closed forms."""

import numpy as np
import pytest
from closed_forms import solve
from iminuit import Minuit
from scipy.stats import chi2
from support import close, counting, limits, modifier, run_json, sample, workspace, write

import hepfit

RESPONSE = np.array([[9, 2, 0], [4, 6, 1], [1, 5, 3], [0, 2, 7], [0, 0, 4.0]]) * 1e6
BACKGROUND = np.array([5, 4, 3, 2, 1.0]) * 1e6
SHIFTS = {"slope": np.array([4, 2, 0, -2, -4.0]) * 1e3, "bump": np.array([0, 1, 5, 1, 0.0]) * 1e3}
COUNTS = RESPONSE.sum(axis=1) + BACKGROUND + np.array([5, -3, 4, 1, -2.0]) * 1e3


def unfolding():
    builder = hepfit.Builder(poi=["r1", "r2", "r10"])
    channel = builder.channel("reco", COUNTS)
    for name, column in zip(("r1", "r2", "r10"), RESPONSE.T, strict=True):
        channel.sample(name, column).normfactor(name)
    background = channel.sample("background", BACKGROUND)
    for name, shift in SHIFTS.items():
        background.histosys(name, BACKGROUND + shift)
    return builder


def least_squares(*systematics):
    noise = np.diag(COUNTS) + sum(np.outer(SHIFTS[name], SHIFTS[name]) for name in systematics)
    covariance = np.linalg.inv(RESPONSE.T @ np.linalg.solve(noise, RESPONSE))
    return covariance @ RESPONSE.T @ np.linalg.solve(noise, COUNTS - BACKGROUND), covariance


def test_high_counts_give_generalised_least_squares():
    derive = {"sum": "r1 + r2 + r10", "share": "r1 / sum"}
    got = hepfit.measure(hepfit.load(unfolding()), derive=derive, groups={"tilt": "slope"})
    values, covariance = least_squares(*SHIFTS)
    sigmas, tolerance = np.sqrt(covariance.diagonal()), 1e-3 * covariance.max()
    for item, value, sigma in zip(got.parameters, values, sigmas, strict=True):
        assert item.value == pytest.approx(value, abs=2e-3 * sigma)
        sides = [item.uncertainty, item.value - item.lower, item.upper - item.value]
        assert [*sides, item.expected.uncertainty] == close([sigma] * 4, 2e-3)
        assert np.hypot(item.statistical, item.systematic) == close(item.uncertainty, 1e-9)
    for matrix, want in (
        (got.covariance, covariance),
        (got.statistical_covariance, least_squares()[1]),
        (got.systematic_covariance, covariance - least_squares()[1]),
        (got.group_covariances["tilt"], covariance - least_squares("bump")[1]),
    ):
        assert np.array(matrix) == pytest.approx(want, abs=tolerance)
    slopes = np.array([[1, 1, 1], [2 / 9, -1 / 9, -1 / 9]])
    assert np.array(got.derived_covariance) == close(slopes @ covariance @ slopes.T, 5e-3)
    assert got["sum"].upper - got["sum"].value == close(np.sqrt(covariance.sum()), 2e-3)
    statistic = (values - 1) @ np.linalg.solve(covariance, values - 1)
    assert (got.dof, got.p_value) == (3, close(chi2.sf(statistic, 3), 5e-3))
    assert got.notes == []


def few_events(observed=(14, 6, 9)):
    norm = modifier("norm", "normsys", {"hi": 1.3, "lo": 0.8})
    samples = [
        sample("a", [8, 2, 0], modifier("mu")),
        sample("b", [1, 3, 5], modifier("nu")),
        sample("background", [3, 2, 2], norm),
    ]
    return workspace({"SR": (samples, observed)})


def test_intervals_are_those_of_minos():
    model = hepfit.load(few_events(), poi=["mu", "nu"], bounds={"?u": (-5, 9)})
    cost = hepfit.Cost(model)
    minuit = Minuit(cost, cost.start).migrad().minos()
    for item in hepfit.measure(model).parameters:
        want = minuit.merrors[item.name]
        ends = [want.min + want.lower, want.min + want.upper]
        assert [item.lower, item.upper] == pytest.approx(ends, abs=2e-3)


@pytest.mark.parametrize("counts", [(30, 12), (5, 40), (400, 9)])
def test_interval_of_a_ratio_is_the_binomial_one(counts):
    samples = [sample("a", [10, 0], modifier("mu")), sample("b", [0, 20], modifier("nu"))]
    model = hepfit.load(workspace({"SR": (samples, [1, 1])}), poi=["mu", "nu"], blind=True)
    got = hepfit.measure(model.derive(data={"SR": counts}), 0.9, derive={"ratio": "mu / nu"})

    def t(ratio):
        shares = np.array([ratio, 2]) / (ratio + 2)
        return 2 * np.dot(counts, np.log(counts / shares / sum(counts)))

    best, level = 2 * counts[0] / counts[1], chi2.ppf(0.9, 1)
    want = [solve(t, level, 1e-3, best), solve(t, level, best, 1e4)]
    assert [got["ratio"].lower, got["ratio"].upper] == close(want, 1e-3)


def test_a_ratio_whose_denominator_may_vanish_has_no_end():
    model = hepfit.load(few_events((14, 6, 3)), poi=["mu", "nu"], bounds={"nu": (0, 9)})
    ratio = hepfit.measure(model, derive={"ratio": "mu / nu"})["ratio"]
    assert (ratio.lower < ratio.value, ratio.upper) == (True, None)


def test_only_a_written_bound_stops_a_strength():
    spec = counting(10, 100, 80)
    assert hepfit.measure(hepfit.load(spec))["mu"].value == close(-2, 1e-4)
    spec = counting(10, 100, 80, settings=[{"name": "mu", "bounds": [[-1, 0.5]], "inits": [0]}])
    got = hepfit.measure(hepfit.load(spec))
    assert (got["mu"].value, got["mu"].lower, got.notes[0].kind) == (-1, -1, "bound")


def test_what_the_data_do_not_determine_is_blank():
    spec = few_events()
    spec["channels"][0]["samples"].append(sample("twin", [1, 3, 5], modifier("twin")))
    got = hepfit.measure(hepfit.load(spec, poi=["mu", "nu", "twin"]))
    assert [item.uncertainty is None for item in got.parameters] == [False, True, True]
    assert (got.dof, got.covariance[0][1]) == (2, None)
    assert "determine nu, twin" in " ".join(got.notes)
    got.save("result.json")
    assert hepfit.load_result("result.json") == got


def test_patterns_name_pois_in_natural_order_and_a_test_takes_the_first():
    model = hepfit.load(unfolding(), poi="r*", fix="*")
    assert (model.poi, model.pois) == ("r1", ["r1", "r2", "r10"])
    assert hepfit.fit(model).fixed == ["bump", "slope"]
    both, alone = (hepfit.load(few_events(), poi=poi) for poi in (["nu", "mu"], "nu"))
    assert limits(hepfit.limit(both, method="wilks")) == limits(hepfit.limit(alone, method="wilks"))
    signals = [item.name for item in hepfit.yields(both).samples if item.signal]
    assert sorted(signals) == ["a", "b"]


def test_several_pois_survive_a_native_file():
    unfolding().save("native.json", native=True)
    assert hepfit.load("native.json").pois == ["r1", "r2", "r10"]
    assert "further POIs" in hepfit.write(unfolding(), "plain.json")[0]


CARD = """imax *
jmax *
kmax *
bin a b
observation 30 50
bin a a a b b b
process ggH qqH bkg ggH qqH bkg
process 0 -1 1 0 -1 1
rate 10 2 10 5 20 10
"""


@pytest.fixture
def card(tmp_path):
    (tmp_path / "card.txt").write_text(CARD)
    return "card.txt"


@pytest.mark.parametrize(
    ("maps", "want"),
    [
        ([".*/ggH:g[1,-5,5]", ".*/qqH:q[1,-5,5]"], {"g": 32 / 19, "q": 30 / 19}),
        ([".*/..H:s[1,0,9]", "a/qqH:0", "b/.*:1"], {"s": 2.0}),  # the last match wins
        (["a/gg:s"], {"s": 1.8}),  # a pattern matches the start, and the rest is not scaled
        (["a/bkg,b/nothing:k[1,0,1.5]"], {"k": 1.5}),  # the range is the user's
    ],
)
def test_maps(card, maps, want):
    got = run_json("measure", card, *(word for item in maps for word in ("--map", item)))
    assert {item["name"]: item["value"] for item in got["parameters"]} == close(want, 1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".*/ggH", "must look like"),
        (".*/ggH:r[1,2]", "three numbers"),
        (".*/ggH:r[9,0,5]", "start inside"),
        ("(/ggH:r", "regular expression"),
        (".*/ttH:r", "matches nothing"),
        ([".*/ggH:r", ".*:s"], "take every process from 'r'"),
    ],
)
def test_bad_maps(card, text, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load(card, map=text)


@pytest.mark.parametrize(
    ("derive", "message"),
    [
        ({"mu": "2 * mu"}, "name of a parameter"),
        ({"x": "2 * mew"}, "no parameter 'mew'"),
        ({"x": "2"}, "depends on no parameter"),
        ({"x": "y", "y": "x"}, "depends on itself"),
    ],
)
def test_bad_derived_quantities(derive, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.measure(hepfit.load(write("ws.json", few_events())), derive=derive)
