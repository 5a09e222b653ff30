"""A masked or blinded count changes no output."""

import pytest
from support import EXAMPLES, close, read

import hepfit

STUDIES = {
    "fit": {},
    "limit": {},
    "cls": {"method": "toys", "toys": 20},
    "channels": {},
    "significance": {},
    "interval": {},
    "scan": {"points": 3},
    "inspect": {},
    "pulls": {},
    "correlations": {},
    "components": {},
    "impacts": {"refit": 2},
    "jackknife": {"limits": False},
    "compatibility": {},
    "yields": {},
    "gof": {"toys": 10},
    "scan2d": {"x": "mu", "y": "lumi", "points": 3},
}


def with_secret(count):
    spec = read(EXAMPLES / "search.json")
    leak = {
        "name": "signal",
        "data": [1, 2, 3, 4],
        "modifiers": [{"name": "mu", "type": "normfactor"}],
    }
    spec["channels"][0]["samples"].append(leak)
    next(item for item in spec["observations"] if item["name"] == "signal_region")["data"][6] = (
        count
    )
    return spec


def outcome(name, spec, **options):
    try:
        result = getattr(hepfit, name)(hepfit.load(spec, **options), **STUDIES[name])
    except hepfit.HepfitError as error:
        return str(error)
    result.save("result.json")
    assert hepfit.load_result("result.json") == result
    return result.to_json(), result.text(), result.markdown(), result.latex(), result.csv()


@pytest.mark.parametrize(
    "options", [{"mask": "signal_region[6]"}, {"mask": "signal_*"}, {"blind": True}], ids=str
)
@pytest.mark.parametrize("name", STUDIES)
def test_hidden_count_changes_nothing(name, options):
    first, second = (outcome(name, with_secret(count), **options) for count in (5, 987_654))
    assert first == second
    refused = [("gof", {"blind": True}), ("compatibility", {"mask": "signal_*"})]
    assert isinstance(first, str) == ((name, options) in refused)


def test_masked_channel_is_as_good_as_absent():
    spec, pruned = with_secret(5), with_secret(5)
    del pruned["channels"][1]
    masked, absent = hepfit.load(spec, mask="w_control"), hepfit.load(pruned)
    assert hepfit.limit(masked).observed == close(hepfit.limit(absent).observed, 1e-4)
    assert hepfit.impacts(masked).uncertainty == close(hepfit.impacts(absent).uncertainty, 1e-4)
    got, want = (hepfit.gof(model, toys=0) for model in (masked, absent))
    assert (got.saturated.value, got.dof) == (close(want.saturated.value, 1e-5), want.dof)
    assert [item.name for item in got.channels] == ["top_control", "signal_region"]


def test_poi_of_a_masked_signal_region_is_undetermined():
    model = hepfit.load(EXAMPLES / "search.json", mask="signal_region")
    assert hepfit.fit(model).uncertainties["mu"] == [None]
    assert hepfit.gof(model, toys=0).dof == 8 - 2
    for study in (hepfit.limit, hepfit.interval, hepfit.impacts, hepfit.jackknife):
        with pytest.raises(hepfit.ComputationError, match="mu"):
            study(model)
