"""Control, validation and signal regions."""

import copy
import math
from pathlib import Path

import pytest
from scipy.optimize import minimize_scalar
from support import EXAMPLES, close, modifier, on_off, run, run_json, sample, workspace, write

import hepfit
from hepfit.studies.predictions.regions import excess

BLIND = {"blind": True, "signal_region": "SR*"}
ASYMPTOTIC = {"method": "asymptotic"}


def analysis(first=95, second=60, validation=230):
    """The control region measures k = 5."""

    def channel(s, b, n):
        signal = [sample("s", [s], modifier("mu"))] if s else []
        return [*signal, sample("b", [b], modifier("k"))], [n]

    return workspace(
        {
            "SR1": channel(10, 20, first),
            "CR": channel(0, 200, 1000),
            "VR": channel(1, 40, validation),
            "SR2": channel(8, 10, second),
        }
    )


def expected(source, **options):
    return hepfit.limit(hepfit.load(source, **options), **ASYMPTOTIC).expected


def with_roles():
    spec = analysis() | {"version": "hepfit-1"}
    for channel in spec["channels"]:
        channel["role"] = {"CR": "control", "VR": "validation"}.get(channel["name"], "signal")
    return spec


def test_blind_expectation_is_that_of_data_which_match_the_control_fit():
    want = expected(analysis(100, 50), mask="VR")
    assert expected(analysis(), validation="VR", **BLIND) == close(want, 1e-4)
    result = hepfit.limit(hepfit.load(analysis(), validation="VR", **BLIND), **ASYMPTOTIC)
    assert (result.observed, result.notes) == (None, [])
    assert "expected from the control regions" in result.text()


def test_roles_from_every_source_agree():
    builder = hepfit.Builder()
    for channel, counts in zip(*map(with_roles().get, ("channels", "observations")), strict=True):
        own = builder.channel(channel["name"], counts["data"], role=channel["role"])
        for item in channel["samples"]:
            own.sample(item["name"], item["data"]).normfactor(item["modifiers"][0]["name"])
    builder.save("built.json")
    Path("roles.toml").write_text('signal_region = ["SR*"]\n[channels.VR]\nrole = "validation"')
    want = expected(analysis(), validation="VR", **BLIND)
    for source in (with_roles(), builder, "built.json"):
        assert expected(source, blind=True) == close(want, 1e-6)
    assert expected(analysis(), blind=True, layout="roles.toml") == close(want, 1e-6)
    derived = hepfit.load(analysis(), **BLIND).derive(validation="VR")
    assert hepfit.limit(derived, **ASYMPTOTIC).expected == close(want, 1e-6)
    write("plain.json", analysis())
    done = run("rebin", "plain.json", "--bins", 1, "--layout", "roles.toml", "--blind")
    assert "95.0" not in done.stdout
    piped = run_json("limit", "-", "--blind", "--method", "asymptotic", stdin=done.stdout.encode())
    assert piped["expected"] == close(want, 1e-6)


def test_a_datacard_needs_no_count_for_its_blinded_region():
    card = (
        "bin SR CR\nobservation {} 1000\nbin SR SR CR\nprocess s b b\nprocess 0 1 1\n"
        "rate 10 20 200\nk rateParam * b 1 [0,10]\n"
    )
    want = expected(on_off(10, 20, 10, 100, 1000))
    for count in (95, -1):
        Path("card.txt").write_text(card.format(count))
        assert expected("card.txt", **BLIND) == close(want, 1e-3)


@pytest.mark.parametrize("secret", [0, -3, 1e99, None, "hidden"])
@pytest.mark.parametrize("pattern", ["SR*", "SR1[0]"])
def test_whatever_stands_for_a_blinded_count_is_not_read(secret, pattern):
    first, second = (
        hepfit.yields(hepfit.load(analysis(count), blind=True, signal_region=pattern))
        for count in (95, secret)
    )
    assert first.to_json() == second.to_json()
    assert [item.data for item in first.channels[:3]] == [[None], [1000], [230]]


def test_a_count_that_is_blinded_later_leaves_no_trace():
    first, second = (
        hepfit.load(analysis(second=count), blind=True, signal_region="SR1").derive(
            signal_region="SR2"
        )
        for count in (60, 70)
    )
    assert hepfit.fit(first) == hepfit.fit(second)


def test_a_blinded_bin_cannot_come_back_as_zero():
    model = hepfit.load(EXAMPLES / "search.json", blind=True, signal_region="signal_region[4:]")
    assert hepfit.yields(model)["signal_region"].data[4:] == [None] * 4
    with pytest.raises(hepfit.InputError, match="no observation"):
        hepfit.load(model.workspace)
    with pytest.raises(hepfit.InputError, match="'signal_region' needs counts too"):
        model.derive(data={"top_control": [1, 2, 3, 4]})


def test_every_method_expects_the_control_fit():
    blind = hepfit.load(analysis(), validation="VR", **BLIND)
    matched = hepfit.load(analysis(100, 50), mask="VR")
    for options in ({"method": "toys", "workers": 1}, {"method": "bayes"}):
        got, want = (hepfit.limit(x, precision=0.05, **options) for x in (blind, matched))
        assert got.expected[2] == close(want.expected[2], 0.2)
    got, want = hepfit.measure(blind), hepfit.measure(matched.derive(data={"SR1": 110, "SR2": 58}))
    assert got["mu"].value == pytest.approx(1, abs=1e-3)
    assert got["mu"].uncertainty == close(want["mu"].uncertainty, 1e-3)
    assert hepfit.measure(blind.derive(poi=["mu", "k"]))["k"].value == close(5, 1e-4)
    grid = hepfit.load_grid({1: analysis()}, validation="VR", **BLIND)
    (point,) = hepfit.grid(grid, workers=1, **ASYMPTOTIC).points
    assert point.expected == close(hepfit.limit(matched, **ASYMPTOTIC).expected, 1e-4)


def test_a_projection_keeps_the_factors_of_the_control_fit():
    model = hepfit.load(analysis(), validation="VR", **BLIND).derive(luminosity=4)
    assert hepfit.fit(model).values["k"] == close(5, 1e-4)


def test_blinding_says_what_it_assumes():
    (note,) = hepfit.limit(hepfit.load(analysis(), blind=True), **ASYMPTOTIC).notes
    assert "value of k is assumed" in note
    assert "--signal-region" in note
    spec = analysis()
    spec["channels"][0]["samples"].append(sample("fakes", [3], modifier("rate")))
    assert "no control region measures rate" in repr(hepfit.fit(hepfit.load(spec, **BLIND)))


def test_a_validation_region_is_shown_and_never_fitted():
    first, second = (hepfit.load(analysis(validation=n), validation="VR") for n in (230, 9000))
    assert hepfit.fit(first).values == hepfit.fit(second).values
    assert hepfit.gof(first, toys=0).dof == 1
    assert hepfit.yields(second)["VR"].data == [9000]
    assert hepfit.inspect(second).channels[2].observed == 9000
    assert hepfit.yields(hepfit.load(analysis()), layout={"validation": "VR"})["VR"].masked == [
        True
    ]
    assert any("left out: VR" in note for note in hepfit.convert(with_roles(), "pyhf.json"))
    assert expected("pyhf.json") == close(expected(with_roles()), 1e-6)


def test_channels_and_visible_take_their_control_regions_from_the_roles():
    found = hepfit.channels(hepfit.load(analysis(), signal_region="SR*"), workers=1, **ASYMPTOTIC)
    assert ([row.name for row in found.channels], found.control) == (["SR1", "SR2"], ["CR", "VR"])
    options = {"workers": 1, **ASYMPTOTIC}
    both = hepfit.visible(hepfit.load_regions(with_roles()), **options)
    assert ([item.name for item in both.regions], both.control) == (["SR1", "SR2"], ["CR"])
    one = hepfit.visible(hepfit.load_regions(with_roles(), "SR2"), **options)
    assert one.regions == both.regions[1:]


def test_visible_takes_out_the_signal_of_every_poi():
    spec = analysis()
    spec["channels"][3]["samples"][0]["modifiers"] = [modifier("mu_2")]
    got, want = (
        hepfit.visible(hepfit.load_regions(x, "SR?", poi="mu*"), workers=1, **ASYMPTOTIC)
        for x in (spec, analysis())
    )
    assert got.regions == want.regions


def test_a_combination_opens_nothing_that_its_parts_would_hide():
    both = hepfit.load(hepfit.combine(with_roles(), on_off(5, 20, 3, 25, 66)), blind=True)
    shown = [item.name for item in hepfit.inspect(both).channels if item.observed is not None]
    assert shown == ["CR", "VR"]


def test_the_layout_names_the_pois():
    assert hepfit.load(analysis(), layout={"pois": ["k", "mu"]}).pois == ["k", "mu"]
    assert hepfit.load(analysis(), layout={"pois": ["k", "mu"]}, poi="mu").pois == ["mu"]


def test_background_only_fit():
    result = hepfit.yields(hepfit.load(with_roles()), background_only=True)
    got = [(x.name, x.role, x.fitted, x.data) for x in result.regions]
    assert got[:3] == [
        ("SR1", "signal", False, 95),
        ("CR", "control", True, 1000),
        ("VR", "validation", False, 230),
    ]
    assert [x.prediction for x in result.regions] == close([100, 1000, 200, 50], 1e-5)
    assert result.regions[2].uncertainty == close(200 / math.sqrt(1000), 1e-3)
    # The validation region and the control region are an on/off experiment.
    on = hepfit.significance(hepfit.load(on_off(1, 200, 5, 230, 1000)), **ASYMPTOTIC)
    assert result.regions[2].significance == close(on.observed, 1e-3)
    result.save("fit.json")
    assert hepfit.load_result("fit.json") == result
    assert hepfit.plot(result, "summary.png").figure.axes[1].get_ylabel() == "Significance"
    blind = hepfit.yields(hepfit.load(with_roles(), blind=True), background_only=True)
    assert [x.significance is None for x in blind.regions] == [True, False, False, True]


def test_bins_with_different_roles_are_different_regions():
    model = hepfit.load(EXAMPLES / "search.json", signal_region="signal_region[5:]")
    result = hepfit.yields(model, background_only=True)
    low, high = result.regions[2:]
    assert (low.name, low.fitted, high.name) == ("signal_region[0:5]", True, "signal_region[5:8]")
    assert high.prediction == close(sum(result["signal_region"].postfit.total.values[5:]), 1e-12)


@pytest.mark.parametrize("n", [0, 3, 10, 25])
@pytest.mark.parametrize("sigma", [1e-7, 0.01, 2, 30])
def test_significance_is_that_of_the_profile_likelihood(n, sigma):
    b, m = 10, (10 / max(sigma, 1e-2)) ** 2

    def deviance(k):
        return 2 * (k * b - n + (n and n * math.log(n / (k * b))) + m * (k - 1 - math.log(k)))

    best = minimize_scalar(deviance, bounds=(1e-4, 5), options={"xatol": 1e-10}).fun
    want = math.copysign(math.sqrt(max(best, 0)), n - b)
    assert excess(n, b, sigma) == pytest.approx(want, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal_region": "absent"}, "no channel 'absent'"),
        ({"signal_region": "absent", "blind": True}, "no channel 'absent'"),
        ({"validation": "*"}, "no data are left"),
        ({"validation": "VR[3]"}, "bins 0 to 0"),
        ({"layout": {"channels": {"VR": {"role": "test"}}}}, "channels.VR"),
        ({"layout": {"channels": {"VR": {"role": "control"}}}}, "remove one of the two roles"),
    ],
)
def test_wrong_roles(options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load(copy.deepcopy(with_roles()), **options)
