"""Smoothing, repair, automatic bins, and which variations move together."""

import itertools
import math

import numpy as np
import pytest
from cabinetry.smooth import smooth_353qh_twice
from cards import RandomCard
from generate import random_workspace
from support import EXAMPLES, close, counting, modifier, on_off, run, sample, workspace, write

import hepfit
from hepfit.preparation.binning import Spectrum, most_sensitive
from hepfit.preparation.smoothers import twice_353qh

SEARCH = EXAMPLES / "search.json"
X = np.linspace(0, 1, 30)


def spectrum(signal, background, error=0.02, up=None):
    builder = hepfit.Builder()
    channel = builder.channel("SR", np.round(background).clip(0))
    channel.sample("signal", signal).normfactor("mu")
    top = channel.sample("top", background, variances=(error * np.asarray(background)) ** 2)
    if up is not None:
        top.histosys("scale", up)
    return builder


def median(source):
    return hepfit.limit(hepfit.load(source, blind=True), method="asymptotic").expected[2]


def up_of(result):
    return np.array(result.channels[0].samples[1].modifiers[1].data.hi_data)


def variances(source):
    found = hepfit.yields(hepfit.load(source), postfit=False)
    return [item.prefit.total.sum_uncertainty**2 for item in found.channels]


@pytest.mark.parametrize("size", [3, 4, 5, 6, 9, 40])
def test_353qh_is_cabinetrys(size):
    for values in np.random.default_rng(size).normal(10, 1, (25, size)):
        assert twice_353qh(values) == close(smooth_353qh_twice(values), 1e-12)


@pytest.mark.parametrize("method", ["weighted", "353qh"])
def test_smoothing_removes_noise_and_keeps_the_sum(method):
    top, truth = 1000 * np.exp(-2 * X), 1 + 0.1 * X
    noisy = top * (truth + np.random.default_rng(0).normal(0, 0.02, len(X)))
    result = hepfit.smooth(spectrum(30 * X**4, top, up=noisy), method=method)
    assert up_of(result).sum() == close(noisy.sum(), 1e-12)
    assert np.std(up_of(result) / top - truth) < 0.7 * np.std(noisy / top - truth)
    assert "smoothed 1 variations of scale; the expected limit moves" in result.reading.notes[-1]


def test_weighted_smoothing_keeps_what_the_errors_or_the_lack_of_noise_prove():
    top = np.full(len(X), 100.0)
    spike = top + 20 * (np.arange(len(X)) == 12)
    assert up_of(hepfit.smooth(spectrum(X, top, 0.01, spike)))[12] > 116.9
    assert up_of(hepfit.smooth(spectrum(X, top, 0.01, spike), method="353qh"))[12] < 101
    wave = top + 2 * np.sin(6 * X)  # as from weights: far below the errors, but without noise
    assert up_of(hepfit.smooth(spectrum(X, top, 0.1, wave))) == close(wave, 1e-4)
    assert (
        "only 353qh can smooth SR/top" in hepfit.smooth(spectrum(X, top, 0, spike)).reading.notes[0]
    )


def test_repair_makes_a_model_of_what_was_none():
    broken = spectrum([1, 2, 3, 4], [50, 30, -8, 0], 0.2, up=[60, -5, 1, 0])
    broken._channels[0].sample("subtracted", [-1, -1, 0, 0])
    result = hepfit.repair(broken)
    signal, top, subtracted = result.channels[0].samples
    weight = (10**2 + 6**2 + 1.6**2) / 72
    assert top.data == close([45, 27, weight, weight], 1e-12)
    assert top.modifiers[0].data == close([10, 6, weight, weight], 1e-12)
    assert top.modifiers[1].data.hi_data == close([56, 0, weight, weight], 1e-12)
    assert (signal.data, subtracted.data) == ([1, 2, 3, 4], [-1, -1, 0, 0])
    assert (
        "negative yields of SR/top, and gave a background to SR[2], SR[3]"
        in result.reading.notes[0]
    )
    assert hepfit.repair(result).channels == result.channels
    assert math.isfinite(median(result))


def test_transformation_d_shares_out_signal_and_background():
    x = (np.arange(600) + 0.5) / 600
    source = spectrum(0.2 * x, np.ones(600), 0.3)
    for rule, z_s, z_b in (("D:0,4", 0, 4), ("D:4,0", 4, 0), ("D:3,2", 3, 2)):
        signal, top = (np.array(s.data) for s in hepfit.rebin(source, rule).channels[0].samples)
        z = z_s * signal / signal.sum() + z_b * top / top.sum()
        assert z == close(np.ones(z_s + z_b), 0.02)


def test_transformation_f_closes_bins_at_its_threshold_and_its_cap():
    # With m bins, √(2 m/100) + √(m/10 × ln 1.01) first exceeds 1 at m = 34.
    source = spectrum(np.full(100, 0.1), np.full(100, 10.0), 0.02)
    assert "edges 0,66,100;" in hepfit.rebin(source, "F:1,2").reading.notes[0]
    # An error of 0.02/√m is below 0.3% from m = 45.
    assert "edges 0,55,100;" in hepfit.rebin(source, "F:1,2", mc_error=0.003).reading.notes[0]


@pytest.mark.parametrize("seed", range(3))
def test_most_sensitive_bins_beat_all_others(seed):
    s, b, variance = np.random.default_rng(seed).uniform(0.5, 9, (3, 9))

    def q(cuts):
        own_s, own_b, own_v = (np.add.reduceat(x, cuts[:-1]) for x in (s, b, variance))
        terms = (own_s - own_b * np.log1p(own_s / own_b)) * own_b / (own_b + own_v)
        return terms.sum() if (own_v < (0.5 * own_b) ** 2).all() else -1

    every = ([0, *inner, 9] for inner in itertools.combinations(range(1, 9), 2))
    assert most_sensitive(Spectrum(s, b, variance), 1.0, 3, 0.5) == max(every, key=q)


def test_best_bins_keep_the_cap_and_ignore_the_data():
    top = 300 * np.exp(-7 * X)
    source = spectrum(3 * X**3, top, 0.3 * np.exp(X - 1))
    result = hepfit.rebin(source, "best:4", mc_error=0.12)
    merged = result.channels[0].samples[1]
    assert max(np.divide(merged.modifiers[0].data, merged.data)) < 0.12
    assert median(result) < median(hepfit.rebin(source, 8))
    blind = hepfit.rebin(hepfit.read(source, blind=True), "best:4", mc_error=0.12)
    assert (blind.channels, blind.reading.notes) == (result.channels, result.reading.notes)


def two_channels():
    def channel(up):
        shape = modifier("jes", "histosys", {"hi_data": up, "lo_data": [40, 60]})
        scale = modifier("jes", "normsys", {"hi": 1.02, "lo": 0.97})
        samples = [
            sample("signal", [2, 9], modifier("mu"), scale),
            sample("top", [50, 50], shape, scale),
        ]
        return samples, [50, 55]

    return workspace(
        {"e": channel([60, 50]), "m": channel([55, 55])}, [{"name": "jes", "bounds": [[-3, 3]]}]
    )


@pytest.mark.parametrize(
    ("by", "parts"), [("channel", "e m"), ("sample", "signal top"), ("shape", "norm shape")]
)
def test_parts_that_move_together_are_the_whole(by, parts):
    result = hepfit.decorrelate(two_channels(), "j*", by)
    model = hepfit.load(result)
    assert sorted(model.labels) == [*(f"jes_{part}" for part in parts.split()), "mu"]
    assert model.parameters[model.select("jes_*")[1]].bounds == (-3, 3)
    for value in (-1, 1):
        got, want = (
            hepfit.yields(hepfit.load(x, fix={"jes*": value}), postfit=False).channels
            for x in (result, two_channels())
        )
        for new, old in zip(got, want, strict=True):
            assert new.prefit.total.values == close(old.prefit.total.values, 1e-12)
    joined = hepfit.rename(result, {f"jes_{part}": "jes" for part in parts.split()})
    assert median(joined) == close(median(two_channels()), 2e-2 if by == "shape" else 1e-6)


@pytest.mark.parametrize("rho", [-1, -0.4, 0, 0.7, 1])
def test_a_correlation_gives_the_likelihood_of_that_covariance(rho):
    def source(*shifts):
        items = [
            modifier(name, "histosys", {"hi_data": [100 + x], "lo_data": [100 - x]})
            for name, x in zip("ab", shifts, strict=False)
        ]
        return counting(10, 100, 105, *items)

    total = math.sqrt(3**2 + 8**2 + 2 * rho * 3 * 8)
    result = hepfit.correlate(source(3, 8), {("a", "b"): rho})
    assert median(result) == close(median(source(total)), 1e-5)
    assert variances(result) == close([total**2], 1e-9)


def test_correlated_factors_multiply_to_the_same_logarithmic_covariance():
    source = on_off(5, 20, 3, 25, 66)
    for channel, name, factor in zip(source["channels"], "ab", (1.1, 1.3), strict=True):
        channel["samples"][-1]["modifiers"] = [
            modifier(name, "normsys", {"hi": factor, "lo": 1 / factor})
        ]
    channels = hepfit.correlate(source, {("a", "b"): 0.6}).channels
    logs = np.log([[item.data.hi for item in x.samples[-1].modifiers] for x in channels])
    sigmas = np.log([1.1, 1.3])
    assert logs @ logs.T == close(np.outer(sigmas, sigmas) * [[1, 0.6], [0.6, 1]], 1e-12)


def test_correlated_shapes_of_a_datacard_have_that_covariance():
    def shape(name, shift):
        return modifier(
            name,
            "shape",
            {
                "hi_data": [50 + shift, 50 - shift],
                "lo_data": [50 - shift, 50 + shift],
                "scale": 0.5,
            },
        )

    samples = [
        sample("s", [1, 5], modifier("mu")),
        sample("b", [50, 50], shape("a", 6), shape("b", 8)),
    ]
    source = workspace({"SR": (samples, [50, 50])}) | {"version": "hepfit-1"}
    model = hepfit.load(hepfit.correlate(source, {("a", "b"): 0.5}))
    errors = hepfit.yields(model, postfit=False)["SR"].prefit.total.uncertainties
    assert errors == close([math.sqrt(3**2 + 4**2 + 3 * 4)] * 2, 1e-6)


def test_best_bins_leave_a_validation_region_alone():
    builder = hepfit.Builder()
    for name, role in (("SR", "signal"), ("VR", "validation")):
        channel = builder.channel(name, role=role)
        channel.sample("s", [1, 1, 9]).normfactor("mu")
        channel.sample("b", [50, 50, 10])
    assert [channel.bins for channel in hepfit.rebin(builder, "best").channels][1] == 3


def test_combining_a_combination_is_combining_all():
    def analysis(count):
        source = on_off(5, 20, 3, count, 66)
        for name, kind, data in (("e", "staterror", [3]), ("j", "normsys", {"hi": 1.2, "lo": 0.8})):
            source["channels"][0]["samples"][1]["modifiers"].append(modifier(name, kind, data))
        return source

    def summary(*parts):
        model = hepfit.load(hepfit.combine(*parts, separate="j"))
        return len(model.labels), hepfit.fit(model).twice_nll

    a, b, c, d = map(analysis, (25, 12, 40, 31))
    ab, cd = hepfit.combine(a, b, separate="j"), hepfit.combine(c, d, separate="j")
    assert summary(ab, c) == close(summary(a, b, c), 1e-6)
    assert summary(c, ab) == close(summary(a, b, c), 1e-6)
    assert summary(ab, cd) == close(summary(a, b, c, d), 1e-6)


def test_a_factor_on_the_background_of_either_workspace_is_not_shared():
    first, second = on_off(5, 20, 3, 25, 66), workspace({"X": ([sample("s", [5])], [6])})
    second["channels"][0]["samples"][0]["modifiers"] += [modifier("mu"), modifier("k")]
    for pair in ((first, second), (second, first)):
        assert set(hepfit.load(hepfit.combine(*pair)).labels) == {"mu", "k", "ws2_k"}


def test_a_repair_gives_the_limit_that_it_makes_possible():
    samples = [sample("s", [5, 1], modifier("mu")), sample("b", [30, -2])]
    repaired = hepfit.repair(workspace({"SR": (samples, [28, 0])}))
    median = hepfit.limit(hepfit.load(repaired, blind=True), method="asymptotic").expected[2]
    assert f"limit is {median:#.4g}, and there was none before" in repaired.reading.notes[-1]


@pytest.mark.parametrize(("down", "is_noted"), [(1 / 1.2, False), (1.1, True)])
def test_an_approximate_correlation_says_so(down, is_noted):
    builder = hepfit.Builder(poi="")
    builder.channel("SR").sample("top", [100]).normsys("a", 1.2, down).normsys("b", 1.1)
    notes = hepfit.correlate(builder, {("a", "b"): 0.5}).reading.notes
    assert any("of a are asymmetric" in note for note in notes) == is_noted


def test_combine_shares_a_free_background_factor_only_when_told():
    def analysis(name):
        source = on_off(5, 20, 3, 25, 66)
        for own in (name, *(f"common_{i}" for i in range(7))):
            item = modifier(own, "normsys", {"hi": 1.1, "lo": 0.9})
            source["channels"][0]["samples"][1]["modifiers"].append(item)
        return source

    def labels(**options):
        model = hepfit.load(hepfit.combine(analysis("JES"), analysis("scale_j"), **options))
        return {name for name in model.labels if not name.startswith("common")}

    assert labels() == {"mu", "k", "ws2_k", "JES", "scale_j"}
    assert labels(share="k", separate="common_0") == {"mu", "k", "JES", "scale_j", "ws2_common_0"}
    assert labels(share={"jets": ["JES", "scale_j"]}) == {"mu", "k", "ws2_k", "jets"}
    notes = " ".join(hepfit.combine(analysis("JES"), analysis("scale_j")).reading.notes)
    assert all(f"common_{i}" in notes for i in range(7))
    for share, message in (
        ("JES", "only one"),
        ({"k": "scale_j"}, "would stand for"),
        ("x", "no param"),
    ):
        with pytest.raises(hepfit.InputError, match=message):
            labels(share=share)


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        (hepfit.rename, [{"absent": "a"}], "no parameter 'absent'"),
        (hepfit.rename, [{"jes": "mu"}], "differ in type"),
        (hepfit.decorrelate, ["mu"], "no nuisance parameter"),
        (hepfit.decorrelate, ["jes", "year"], "no division 'year'"),
        (hepfit.correlate, [{("jes", "mu"): 0.5}], "cannot correlate 'mu'"),
        (hepfit.correlate, [{("jes", "jes"): 0.5}], "must differ"),
        (hepfit.repair, ["absent"], "no sample 'absent'"),
        (hepfit.rebin, ["D:4"], "no rule"),
        (hepfit.rebin, ["D:0,0"], "above 0"),
    ],
)
def test_wrong_edits(edit, arguments, message):
    with pytest.raises(hepfit.InputError, match=message):
        edit(two_channels(), *arguments)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("make", [random_workspace, lambda seed: RandomCard(seed).write()])
def test_edits_of_any_model_keep_its_prefit_yields(make, seed):
    def totals(source):
        found = hepfit.yields(hepfit.load(source, blind=True), postfit=False)
        return [item.prefit.total.sum for item in found.channels]

    # Without a POI no limits are compared, which keeps this quick.
    patch = [{"op": "replace", "path": "/measurements/0/config/poi", "value": ""}]
    source = hepfit.read(make(seed), patches=[patch])
    kinds = {"normsys", "histosys", "lnN", "shape"}
    parameters = hepfit.load(source).parameters
    plain = [x.name for x in parameters if set(x.kind.split("+")) <= kinds]
    usual = [name for name in plain if name not in ("moved", "held", "xs")]
    edits = [
        *(hepfit.smooth(source, method=method) for method in ("weighted", "353qh")),
        *(hepfit.decorrelate(source, "*", by) for by in ("channel", "sample", "shape")),
        hepfit.rename(source, {name: f"new {name}" for name in plain}),
        hepfit.correlate(source, dict.fromkeys(itertools.pairwise(usual), 0.3)),
        hepfit.rebin(source, "D:0,2"),
        hepfit.repair(source),
    ]
    for result in edits:
        hepfit.write(result, "edited.json")
        assert totals("edited.json") == close(totals(source), 1e-9)


def test_command_edits_in_turn_and_the_picture_shows_the_original():
    noisy = 100 + np.random.default_rng(1).normal(5, 2, len(X))
    spectrum(X, np.full(len(X), 100.0), up=noisy).save("raw.json")
    done = run("edit", "raw.json", "--repair", "*", "--smooth", "*", "-o", "smooth.json")
    assert "no bin needed repair" in done.stderr
    assert "the expected limit moves" in done.stderr
    original = hepfit.load("raw.json")
    result = hepfit.inspect(hepfit.load("smooth.json"), variations="*", original=original)
    (variation,) = result.variations
    assert variation.original.up == noisy.tolist() != variation.templates.up
    drawn = hepfit.plot(result, "variations.png").patches[0].get_data().values
    assert drawn == close(np.array(variation.templates.up) - 100, 1e-9)
    write("two.json", two_channels())
    edits = ["--decorrelate", "jes=channel", "--rename", "jes_e=a", "--correlate", "a,jes_m=0.5"]
    assert "correlated a with jes_m by 0.5; the expected" in run("edit", "two.json", *edits).stderr
