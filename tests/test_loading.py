"""The options of `load`."""

import copy

import pytest
from closed_forms import Counting, OnOff
from support import EXAMPLES, close, limits, modifier, run, sample, workspace, write

import hepfit

EXACT = OnOff(s=12, b=20, tau=2, n=41, m=47)


def test_measurement(spec):
    assert hepfit.fit(hepfit.load(spec)).fixed == []
    got = hepfit.fit(hepfit.load(spec, measurement="exact_extrapolation"))
    assert (got.fixed, got.origin.measurement) == (["extrapolation"], "exact_extrapolation")


def test_poi():
    got = hepfit.interval(EXACT.model(poi="k"))
    assert (got.poi, got.best_fit) == ("k", close(47 / 40, 1e-5))


@pytest.mark.parametrize(("fix", "b"), [("k", 20), (["k*"], 20), ("*", 20), ({"?": 1.5}, 30)])
def test_fix(fix, b):
    want = Counting(12, b, 41).cls_limits(0.95)
    assert limits(hepfit.limit(EXACT.model(fix=fix))) == close(want, 1e-5)


def test_fix_one_bin():
    model = hepfit.load(EXAMPLES / "two_bin.json", fix="background_uncertainty[1]")
    assert hepfit.fit(model).fixed == ["background_uncertainty[1]"]


def test_fixed_poi_gives_a_conditional_fit_but_no_limit():
    model = EXACT.model(fix={"mu": 0.5})
    assert hepfit.fit(model).mle_parameters["k"] == close([EXACT.background(0.5) / 20], 1e-5)
    with pytest.raises(hepfit.InputError, match="cannot be fixed"):
        hepfit.limit(model)


def test_stat_only_leaves_free_factors_floating(spec):
    want = OnOff(s=15, b=24, tau=5, n=36, m=138).cls_limits(0.95)
    assert limits(hepfit.limit(hepfit.load(spec, stat_only=True))) == close(want, 1e-5)


def test_callers_dict_is_untouched(spec):
    before = copy.deepcopy(spec)
    hepfit.load(spec, blind=True, patches=[[{"op": "remove", "path": "/channels/0"}]])
    assert spec == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measurement": "best"}, "no measurement 'best'.*'nominal'"),
        ({"poi": "nu"}, "no parameter 'nu'"),
        ({"fix": "jet*"}, r"no parameter 'jet\*'"),
        ({"fix": {"lumi": float("inf")}}, "cannot fix 'lumi'"),
        ({"bounds": {"mu": (2, 1)}}, "bounds of 'mu'"),
    ],
)
def test_bad_options(spec, options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load(spec, **options)


def test_blind_results_are_prefit_and_have_nothing_observed():
    model = EXACT.model(blind=True)
    limit, cls, significance = hepfit.limit(model), hepfit.cls(model), hepfit.significance(model)
    assert limit.expected == close(EXACT.cls_limits(0.95, prefit=True)[1:], 1e-5)
    assert {limit.observed, limit.curve.observed, cls.CLs_obs, significance.observed} == {None}
    assert hepfit.fit(model).mle_parameters["mu"] == close([1], 1e-6)
    with pytest.raises(hepfit.InputError, match="blind"):
        hepfit.limit(model, asimov="postfit")


@pytest.mark.parametrize(
    "command", ["limit", "cls", "significance", "fit", "interval", "scan", "inspect"]
)
def test_blind_output_is_independent_of_the_observations(spec, command):
    first = run(command, write("first.json", spec), "--blind", "--json")
    spec["observations"] = [{"name": "signal_region", "data": [-7, "secret"]}]
    second = run(command, write("second.json", spec), "--blind", "--json")
    assert '"digest"' in first.stdout
    assert (first.stdout, first.stderr) == (second.stdout, second.stderr)


def test_saved_bounds_can_be_given_again(spec):
    first = hepfit.fit(hepfit.load(spec, bounds={"mu": (-1, float("inf"))}))
    assert hepfit.fit(hepfit.load(spec, bounds=first.origin.bounds)) == first
    with pytest.raises(hepfit.InputError, match="bounds of 'mu' must be two numbers"):
        hepfit.load(spec, bounds={"mu": 5})


def test_background_only_workspace_is_fitted_without_a_poi():
    background = sample("background", [10], modifier("k"))
    model = hepfit.load(workspace({"CR": ([background], [25])}), poi="")
    assert hepfit.fit(model).mle_parameters["k"] == pytest.approx([2.5], rel=1e-5)
