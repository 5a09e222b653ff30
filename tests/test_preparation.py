"""Preparing and converting models."""

import math
from pathlib import Path

import numpy as np
import pyhf
import pytest
from cards import RandomCard
from closed_forms import Counting
from generate import random_workspace
from support import (
    EXAMPLES,
    close,
    counting,
    limits,
    modifier,
    read,
    run,
    run_json,
    sample,
    workspace,
)

import hepfit

SEARCH = EXAMPLES / "search.json"
CARD = "bin SR\nobservation 41\nbin SR SR\nprocess sig bkg\nprocess 0 1\nrate 12 20\n"


def limit(source, **options):
    return limits(hepfit.limit(hepfit.load(source, **options)))


def card(text=""):
    Path("card.txt").write_text(CARD + text)
    return "card.txt"


def pyhfs_start_value(path):
    saved = pyhf.Workspace(read(path))
    model = saved.model()
    return -2 * model.logpdf(model.config.suggested_init(), saved.data(model))[0]


def start_value(source):
    cost = hepfit.Cost(hepfit.load(source))
    return cost(cost.start)


def three_bins(*modifiers, settings=()):
    samples = [sample("s", [1, 2, 3], modifier("mu")), sample("b", [30, 20, 10], *modifiers)]
    return workspace({"SR": (samples, [31, 22, 9])}, settings)


def test_rebin_sums_yields_and_adds_errors_in_quadrature():
    spec = three_bins(
        modifier("jes", "histosys", {"hi_data": [33, 21, 12], "lo_data": [29, 18, 9]}),
        modifier("stat", "staterror", [3, 4, 1]),
        settings=[{"name": "stat", "bounds": [[0, 2]] * 3, "inits": [1] * 3}],
    )
    for bins in (2, [0, 2, 3], {"S*": np.array([0, 2, 3])}):
        result = hepfit.rebin(spec, bins)
        background = result.channels[0].samples[1]
        assert (background.data, result.observations[0].data) == ([50, 10], [53, 9])
        assert (background.modifiers[0].data.hi_data, background.modifiers[1].data) == (
            [54, 12],
            [5, 1],
        )
    assert limit(hepfit.rebin(three_bins(), 3)) == close(Counting(6, 60, 62).cls_limits(0.95), 1e-5)


def test_rebin_chooses_mc_statistics_anew():
    result = hepfit.rebin(RandomCard(1).write(), {"a": 4})
    assert "prop_bina_bin0" in hepfit.load(result).labels
    assert result.channels[0].edges == [0, 4]


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        (0, "whole number"),
        ([0, 1.5, 3], "no edge at 1.5"),
        ([0, 2], "rise from 0 to 3"),
        ({"CR": 2}, "no channel"),
    ],
)
def test_rebin_refuses(bins, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.rebin(three_bins(), bins)


def test_symmetrize_mirrors_the_larger_side_of_one_sided_bins():
    spec = three_bins(
        modifier("a", "histosys", {"hi_data": [33, 21, 10], "lo_data": [29, 23, 40]}),
        modifier("b", "normsys", {"hi": 1.25, "lo": 1.1}),
        modifier("c", "normsys", {"hi": 1, "lo": 4}),
        modifier("d", "normsys", {"hi": 1.1, "lo": 0.7}),
    )
    a, *others = (item.data for item in hepfit.symmetrize(spec).channels[0].samples[1].modifiers)
    assert (a.hi_data, a.lo_data) == ([33, 17, 0], [29, 23, 40])
    assert [(item.hi, item.lo) for item in others] == [(1.25, 0.75), (0.25, 4), (1.1, 0.7)]
    assert "1 one-sided" in hepfit.symmetrize(spec, "b").reading.notes[0]


def test_prune_reports_both_limits():
    small, large = (
        modifier(n, "normsys", {"hi": 1 + x, "lo": 1 - x}) for n, x in (("a", 0.04), ("b", 0.2))
    )
    result = hepfit.prune(counting(5, 100, 104, small, large), 0.05)
    assert result.removed == 1
    assert limits(result.before) == close(limit(counting(5, 100, 104, small, large)), 1e-9)
    assert limits(result.after) == close(limit(counting(5, 100, 104, large)), 1e-9) == limit(result)
    assert f"({result.after.observed / result.before.observed - 1:+.2%})" in repr(result)


def test_rescale():
    want = Counting(48, 80, 80).cls_limits(0.95)
    assert limit(hepfit.rescale(card(), 4)) == close(want, 1e-5)
    for scale_mc, error in ((False, 8), (True, 4)):
        result = hepfit.rescale(hepfit.counting(12, 20, 41, 2), 4, scale_mc=scale_mc)
        assert limit(result) == close(limit(hepfit.counting(48, 80, 80, error)), 1e-9)


def test_a_background_only_workspace_can_be_prepared():
    spec = three_bins(modifier("a", "normsys", {"hi": 1.2, "lo": 1.1}))
    del spec["channels"][0]["samples"][0]
    result = hepfit.rescale(hepfit.symmetrize(hepfit.rebin(spec, 3)), 2)
    assert result.observations[0].data == [120]


def test_combine_formats():
    both = hepfit.combine(counting(12, 20, 41), card())
    assert [item.name for item in both.channels] == ["ws1_SR", "ws2_SR"]
    assert limit(both) == close(Counting(24, 40, 82).cls_limits(0.95), 1e-5)


def test_combine_shares_only_what_can_be_one_parameter():
    spec = counting(
        *(12, 20, 41),
        modifier("xs", "normsys", {"hi": 1.1, "lo": 0.9}),
        modifier("lumi", "lumi"),
        settings=[{"name": "lumi", "sigmas": [0.02]}],
    )
    both = hepfit.combine(card("xs lnN - 1.2\nlumi lnN 1.1 -"), spec)
    assert sorted(hepfit.load(both).labels) == ["lumi", "r", "ws2_lumi", "xs"]
    with pytest.raises(hepfit.InputError, match=r"disagree .* 'xs'"):
        hepfit.combine(card("xs lnN - 1.2\nnuisance edit freeze xs"), spec)


@pytest.mark.parametrize("seed", range(3))
def test_a_combination_has_the_product_of_the_likelihoods(seed):
    parts = [RandomCard(seed).write(), random_workspace(seed)]
    assert start_value(hepfit.combine(*parts)) == close(sum(map(start_value, parts)), 1e-10)
    twice = hepfit.load(hepfit.combine(parts[0], parts[0]))
    local = sum(item.channel is not None for item in hepfit.load(parts[0]).parameters)
    assert sum(item.channel is not None for item in twice.parameters) == 2 * local


@pytest.mark.parametrize("seed", range(3))
def test_round_trips_keep_the_likelihood(seed):
    hepfit.convert(random_workspace(seed), "pyhf.json")
    assert pyhfs_start_value("pyhf.json") == close(start_value(random_workspace(seed)), 1e-10)
    hepfit.convert(path := RandomCard(seed).write(), "native.json", native=True)
    assert hepfit.load("native.json").digest == hepfit.load(path).digest


@pytest.mark.parametrize(
    "text", ["cr gmN 40 - 0.5", "k rateParam SR sig 30 [29,31]\nf rateParam SR bkg (2*@0) r"]
)
def test_some_cards_convert_exactly(text):
    hepfit.convert(card(text), "out.json")
    assert pyhfs_start_value("out.json") == close(start_value("card.txt"), 1e-10)
    assert hepfit.fit(hepfit.load("out.json")).twice_nll == close(
        hepfit.fit(hepfit.load("card.txt")).twice_nll, 1e-7
    )


def test_a_change_is_written_only_when_accepted():
    refused = run("convert", card("xs lnN 1.1 1.3"), "out.json")
    assert (refused.returncode, Path("out.json").exists()) == (2, False)
    assert "lnN becomes normsys" in refused.stderr
    assert "limit moves from" in refused.stderr
    assert run("convert", "card.txt", "out.json", "--accept-changes").returncode == 0
    assert limit("out.json") == close(limit("card.txt"), 1e-3)


def test_every_approximation_is_named_and_is_valid_for_pyhf():
    changes = hepfit.convert(RandomCard(0).write(), "out.json", accept_changes=True)
    starts = {"lnN", "lnU", "shape", "shapeN", "autoMCStats"}
    assert starts <= {change.split()[0] for change in changes}
    assert any("formula" in change for change in changes)
    assert math.isfinite(pyhfs_start_value("out.json"))
    new, old = (hepfit.Cost(hepfit.load(path)) for path in ("out.json", "card.txt"))
    assert new.rates(new.start) == close(old.rates(old.start), 1e-12)


def test_a_poi_in_a_formula_has_no_approximation():
    with pytest.raises(hepfit.InputError, match="the POI acts through the formula 'f'"):
        hepfit.convert(card("f rateParam SR sig sqrt(@0) r"), "out.json", accept_changes=True)


def test_an_input_is_never_overwritten():
    with pytest.raises(hepfit.InputError, match="will not write"):
        hepfit.write(hepfit.rebin(card(), 1), "./card.txt")


def test_commands_chain_through_pipes():
    text = SEARCH.read_bytes()
    for arguments in (["rebin", "--bins", 2], ["symmetrize"], ["rescale", "--factor", 2]):
        text = run(*arguments, "-", stdin=text).stdout.encode()
    want = hepfit.rescale(hepfit.symmetrize(hepfit.rebin(SEARCH, 2)), 2)
    assert run_json("limit", "-", stdin=text)["expected"] == close(limit(want)[1:], 1e-9)


@pytest.mark.parametrize(
    ("before", "after"), [((0, 0.5), (0, 2)), ((0.5, 0), (2, 0)), ((1.5, 4), (0.25, 4))]
)
def test_extreme_factors_are_mirrored(before, after):
    source = counting(3, 10, 10, modifier("a", "normsys", {"hi": before[0], "lo": before[1]}))
    factors = hepfit.symmetrize(source).channels[0].samples[1].modifiers[0].data
    assert (factors.hi, factors.lo) == after


def test_a_later_workspace_cannot_fix_the_poi_of_a_combination():
    held = counting(5, 50, 60, settings=[{"name": "mu", "fixed": True, "inits": [0]}])
    result = hepfit.fit(hepfit.load(hepfit.combine(counting(5, 50, 50), held)))
    assert result.mle_parameters["mu"] == pytest.approx([1.0], abs=1e-4)


def test_bins_that_share_a_shapefactor_are_merged_alike():
    samples = [sample("b", [5, 6, 7], modifier("mu"), modifier("f", "shapefactor"))]
    source = workspace({name: (samples, [5, 6, 7]) for name in "AB"})
    assert [item.bins for item in hepfit.rebin(source, [0, 1, 3]).channels] == [2, 2]
    with pytest.raises(hepfit.InputError, match="share the shapefactor 'f'"):
        hepfit.rebin(source, {"A": [0, 1, 3], "B": [0, 2, 3]})


@pytest.mark.parametrize(
    ("item", "setting"),
    [
        (modifier("x"), {"constraint": "gaussian", "auxdata": [1.0], "sigmas": [0.1]}),
        (modifier("x", "shapesys", [4.0]), {"constraint": "gaussian"}),
    ],
)
def test_a_second_measurement_keeps_its_own_constraint(item, setting):
    spec = counting(5, 10, 16, item) | {"version": "hepfit-1"}
    config = {"poi": "mu", "parameters": [{"name": "x", **setting}]}
    spec["measurements"].append({"name": "second", "config": config})
    hepfit.write(spec, "saved.json")
    before, after = (hepfit.load(x, measurement="second") for x in (spec, "saved.json"))
    assert limits(hepfit.limit(after)) == limits(hepfit.limit(before))
    with pytest.raises(hepfit.InputError, match="constrain x in different ways"):
        hepfit.convert(spec, "pyhf.json", accept_changes=True)


def test_a_chosen_measurement_reaches_what_is_made_of_it():
    spec = counting(5, 10, 16, modifier("k"))
    held = {"name": "k", "inits": [3.0], "fixed": True}
    spec["measurements"].append({"name": "held", "config": {"poi": "mu", "parameters": [held]}})
    for source in hepfit.load(spec, measurement="held"), hepfit.read(spec, measurement="held"):
        assert hepfit.rescale(source, 2).observations[0].data == [60]
        assert hepfit.load(source).measurement.name == "held"


def test_a_channel_whose_bins_stay_keeps_their_settings():
    settings = [{"name": "g", "auxdata": [18.0]}]
    spec = counting(2, 3, 5, modifier("g", "shapesys", [1.0]), settings=settings)
    assert hepfit.rebin(spec, 2).measurements == hepfit.read(spec).measurements
