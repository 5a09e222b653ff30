"""Impacts, against closed forms and against separate fits."""

import math
from pathlib import Path

import numpy as np
import pytest
from generate import random_workspace
from support import EXAMPLES, close, counting, modifier, on_off, run_json, sample, workspace

import hepfit

TEMPLATES = ("hi_data", "lo_data")


def shift(name, size, nominal=100):
    return modifier(name, "histosys", {"hi_data": [nominal + size], "lo_data": [nominal - size]})


@pytest.fixture(scope="module")
def linear():
    """μ̂ = (n − b − 6a − 8b − 5c)/s."""
    return hepfit.load(counting(20, 100, 144, shift("a", 6), shift("b", 8), shift("c", 5)))


def test_ranking_of_a_linear_model(linear):
    result = hepfit.impacts(linear)
    assert [item.name for item in result.ranking] == ["b", "a", "c"]
    b = result["b"]
    moves = b.postfit_up, b.postfit_down, b.prefit_up, b.prefit_down, b.linear, b.global_impact
    assert moves == close((-0.4, 0.4, -0.4, 0.4, -0.4, -0.4), 1e-4)


def test_breakdown_of_a_linear_model(linear):
    result = hepfit.impacts(linear, groups={"ab": ["a", "b"]})
    parts = [result.statistical, result.systematic, *result.breakdown]
    want = {"statistical": 0.6, "systematic": 125**0.5 / 20, "ab": 0.5, "other systematics": 0.25}
    assert {part.name: part.global_impact for part in parts} == close(want, 1e-4)
    assert {part.name: part.frozen for part in parts} == close(want, 1e-4)


def one_sided(name, value):
    return modifier(name, "histosys", {"hi_data": [value], "lo_data": [value]})


def test_one_sided_variation_has_its_part():
    model = hepfit.load(counting(10, 100, 150, one_sided("n", 130)))
    result, want = hepfit.impacts(model), hepfit.interval(model, method="wilks")
    below, above = 5 - want.lower, want.upper - 5
    assert (below, above) == close((3.23, 1.26), 3e-3)
    assert result.profile_errors == close((-below, above), 1e-4)
    total, statistical = (below + above) / 2, 150**0.5 / 10
    assert (result.uncertainty, result["n"].global_impact) == close((total, -3), 1e-3)
    for definition in ("frozen", "global_impact"):
        got = [getattr(part, definition) for part in (result.statistical, result.systematic)]
        assert got == close([statistical, math.sqrt(total**2 - statistical**2)], 2e-3)
    assert "mu = 5.00 -3.23 +1.26" in result.text()


def test_one_sided_variation_is_among_the_first_to_be_refitted():
    model = hepfit.load(counting(10, 100, 150, shift("a", 6), one_sided("n", 130)))
    first, second = hepfit.impacts(model, refit=1).ranking
    assert (first.name, first.postfit_up, second.postfit_up) == ("n", close(-3, 1e-3), None)


def test_parameter_is_held_where_its_profile_reaches_1():
    # The curvature at 0 is the constraint's, but the control region rules out ±1.
    channels = {
        "SR": ([sample("s", [10], modifier("mu")), sample("b", [100], one_sided("n", 130))], [150]),
        "CR": ([sample("b", [1000], one_sided("n", 1300))], [1000]),
    }
    model = hepfit.load(workspace(channels))
    width = hepfit.interval(model.derive(poi="n"), method="wilks").upper
    assert width < 0.3
    assert hepfit.pulls(model)["n"].constraint == close(width, 1e-3)
    held = hepfit.fit(model.derive(fix={"n": width})).values["mu"]
    assert hepfit.impacts(model)["n"].postfit_up == close(held - 5, 1e-2)


@pytest.mark.parametrize("seed", range(6))
def test_no_part_exceeds_the_total(seed):
    rng = np.random.default_rng(seed)
    variations = [
        modifier(name, "histosys", {key: rng.uniform(70, 150, 2).tolist() for key in TEMPLATES})
        for name in "abc"
    ]
    samples = [sample("s", [20, 5], modifier("mu")), sample("b", [100, 100], *variations)]
    model = hepfit.load(workspace({"SR": (samples, rng.integers(110, 170, 2).tolist())}))
    result = hepfit.impacts(model, groups={"first": "a"}, workers=1)
    parts = [result.statistical, result.systematic, *result.breakdown]
    assert max(max(part.frozen, part.global_impact) for part in parts) <= result.uncertainty
    sizes = [part.global_impact for part in (result.statistical, *result.breakdown)]
    assert math.hypot(*sizes) == close(result.uncertainty, 1e-6)


def test_free_factor_is_statistical():
    result = hepfit.impacts(hepfit.load(on_off(10, 50, 2, 70, 100)), groups={"norm": "k"})
    k = result["k"]
    assert (k.postfit_up, k.prefit_up, k.global_impact) == (close(-0.5, 1e-3), None, None)
    assert result.statistical.frozen == close(result.uncertainty, 1e-6)
    assert (result.breakdown[0].global_impact, result.breakdown[0].frozen) == (
        None,
        close(0.5, 1e-3),
    )


@pytest.mark.parametrize("seed", range(3))
def test_refits_equal_fits_with_the_parameter_fixed(seed):
    spec, bounds = random_workspace(seed), {"mu": (-5, 50)}
    result = hepfit.impacts(hepfit.load(spec, bounds=bounds))
    for item in [item for item in result.ranking if item.constraint][:3]:
        prior = item.uncertainty / item.constraint
        for step, move in ((item.uncertainty, item.postfit_up), (-prior, item.prefit_down)):
            held = hepfit.fit(hepfit.load(spec, bounds=bounds, fix={item.name: item.value + step}))
            want = held.mle_parameters["mu"][0] - result.best_fit
            assert move == pytest.approx(want, abs=1e-3 * result.uncertainty)


@pytest.mark.parametrize("name", ["ttbar_extrapolation", "jet_energy_scale"])
def test_global_impact_is_the_response_to_the_auxiliary_measurement(search, name):
    def best(auxdata):
        patch = [{"op": "add", "path": "/measurements/0/config/parameters/-", "value": auxdata}]
        return hepfit.fit(hepfit.load(EXAMPLES / "search.json", patches=[patch])).mle_parameters[
            "mu"
        ]

    (up,), (down,) = (best({"name": name, "auxdata": [value]}) for value in (0.05, -0.05))
    assert hepfit.impacts(search, refit=0)[name].global_impact == close((up - down) / 0.1, 1e-2)


def test_global_parts_add_up_in_quadrature(search):
    result = hepfit.impacts(search, groups={"jets": "jet_*", "tops": ["ttbar_*", "jet_*"]}, refit=0)
    parts = {part.name: part for part in result.breakdown}
    assert [parts[name].parameters for name in ("jets", "tops", "MC statistics")] == [2, 4, 16]
    sizes = [part.global_impact for part in (result.statistical, *parts.values())]
    assert math.hypot(*sizes) == close(result.uncertainty, 1e-6)
    assert all(item.postfit_up is None for item in result.ranking)


def test_bound_of_the_workspace_does_not_flatten_the_ranking():
    spec = counting(20, 100, 90, shift("a", 6))
    result = hepfit.impacts(hepfit.load(spec))
    assert (result.best_fit, result["a"].postfit_up) == close((-0.5, -0.3), 1e-3)
    assert "lifted" in result.notes[0]
    pinned = hepfit.impacts(hepfit.load(spec, bounds={"mu": (0, 10)}))
    assert (pinned.best_fit, pinned["a"].postfit_up, pinned["a"].global_impact) == (0, 0, None)
    assert "a bound stops mu" in pinned.notes[0]


@pytest.mark.parametrize("scale", [1e-7, 1e7])
def test_scale_of_the_signal_does_not_matter(scale):
    result = hepfit.impacts(hepfit.load(counting(20 * scale, 100, 144, shift("a", 6))))
    assert (result.best_fit, result["a"].postfit_up) == close((2.2 / scale, -0.3 / scale), 1e-3)


def test_any_parameter_can_be_the_poi():
    result = hepfit.impacts(hepfit.load(EXAMPLES / "search.json", poi="jet_energy_scale"), refit=2)
    assert result.ranking[0].name == "wjets_scale"
    assert [item.postfit_up is not None for item in result.ranking[:3]] == [True, True, False]


def test_command_takes_groups(search):
    arguments = "--group", "j=jet_energy_s*, lumi", "--group", "j=b_*", "--workers", 2
    got = run_json("impacts", EXAMPLES / "search.json", *arguments)
    groups = {"j": ["jet_energy_s*", "lumi", "b_*"]}
    assert got == hepfit.impacts(search, groups=groups, workers=1).to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": {"x": "absent*"}}, "no parameter 'absent"),
        ({"groups": {"x": "*", "y": "a"}}, "'y' is empty"),
        ({"refit": -1}, "refit must be an integer .* not -1"),
    ],
)
def test_bad_options(linear, options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.impacts(linear, **options)


def test_empty_bin_keeps_its_statistical_uncertainty():
    # −2 ln L = 2(3μ + 1) from μ = −1/3, where the rate is 0.
    result = hepfit.impacts(hepfit.load(counting(3, 1, 0)))
    got = result.best_fit, result.uncertainty, result.statistical.global_impact
    assert got == close((-1 / 3, 1 / 6, 1 / 6), 1e-3)
    assert result.statistical.frozen == close(1 / 6, 1e-3)


def test_groups_of_a_datacard_are_the_default():
    lines = ["bin a", "observation 144", "bin a a", "process s b", "process 0 1", "rate 20 100"]
    lines += ["x lnN - 1.05", "y lnN - 1.02", "z lnN - 1.01", "theory group = x y"]
    Path("card.txt").write_text("\n".join(["imax 1", "jmax 1", "kmax *", *lines]))
    parts = hepfit.impacts(hepfit.load("card.txt")).breakdown
    assert [(part.name, part.parameters) for part in parts] == [
        ("theory", 2),
        ("other systematics", 1),
    ]


def test_a_workspaces_groups_survive_pruning_and_a_parameter_of_their_name():
    sizes = {"a": 0.001, "b": 0.2, "c": 0.1}
    shifts = [modifier(name, "normsys", {"hi": 1 + x, "lo": 1 - x}) for name, x in sizes.items()]
    groups = {"version": "hepfit-1", "groups": {"tiny": ["a"], "b": ["b", "c"]}}
    pruned = hepfit.prune(counting(3, 10, 10, *shifts) | groups).workspace
    result = hepfit.impacts(hepfit.load(pruned), workers=1)
    assert [(part.name, part.parameters) for part in result.breakdown] == [("b", 2)]
    assert result.breakdown[0].global_impact == pytest.approx(result.systematic.global_impact)


def test_fit_and_impacts_quote_the_range_of_the_best_fit():
    """The rates 100 + 10 (c − 1)² allow two ranges, which mirror each other."""
    square = modifier("square", "formula", "(c - 1)**2")
    samples = [sample("s", [10], square), sample("b", [100])]
    spec = workspace({"SR": (samples, [130])}, [{"name": "c", "inits": [2], "bounds": [[-9, 9]]}])
    model = hepfit.load(spec | {"version": "hepfit-1"}, poi="c")
    errors = hepfit.fit(model).profile_errors
    assert errors == close(hepfit.impacts(model, workers=1).profile_errors, 1e-4)
    assert errors[1] - errors[0] < 1


def test_a_fit_on_a_bound_has_no_interval_if_its_one_side_is_the_parabolas():
    result = hepfit.fit(hepfit.load(counting(100, 1e4, 9900)))
    assert (result.at_bound, result.profile_errors) == (["mu"], None)
