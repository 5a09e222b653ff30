"""One definition of signal: what depends on a POI or is marked, whatever kind the POI is."""

import math

import pytest
from support import close

import hepfit


def mass_measurement(start=172.0):
    """Two templates, of 170 and 174, with a background. The data are those of 173."""
    builder = hepfit.Builder(poi="mt").parameter("mt", start, bounds=(170, 174))
    for name in ("electrons", "muons"):
        channel = builder.channel(name, observed=[550, 750])
        channel.sample("light", [600, 400]).formula("(174 - mt) / 4").normsys("tiny", 1.001)
        channel.sample("heavy", [400, 600]).formula("(mt - 170) / 4")
        channel.sample("fakes", [100, 200]).normsys("fakes", 1.1)
    return builder


def unfolding(**marks):
    builder = hepfit.Builder(poi="r0")
    channel = builder.channel("reco", observed=[130, 120])
    channel.sample("gen0", [80, 20]).normfactor("r0")
    channel.sample("gen1", [10, 60], **marks).normfactor("r1")
    channel.sample("fakes", [40, 40])
    return builder


def signals(result):
    return [item.name for item in result.samples if item.signal]


@pytest.mark.parametrize(("start", "signal"), [(172, [500, 500]), (170, [600, 400])])
def test_samples_that_depend_on_a_mass_are_signal(start, signal):
    result = hepfit.yields(hepfit.load(mass_measurement(start)))
    assert signals(result) == ["light", "heavy"]
    assert (result["muons"].signal, result["muons"].prefit.background.sum) == (signal, 300)
    assert result["muons"].postfit.background.sum == close(300, 1e-4)
    legend = hepfit.plot(result, "a.png").get_legend()
    assert "Pre-fit signal" in [text.get_text() for text in legend.get_texts()]


@pytest.mark.parametrize(
    ("marks", "layout"),
    [
        ({"signal": True}, None),
        ({}, {"samples": {"gen1": {"signal": True}}}),
        ({}, {"groups": {"gen1": "gen1*"}, "samples": {"gen1": {"signal": True}}}),
    ],
)
def test_marked_samples_are_signal(marks, layout):
    result = hepfit.yields(hepfit.load(unfolding(**marks)), layout=layout)
    assert signals(result) == ["gen0", "gen1"]
    assert (result["reco"].signal, result["reco"].postfit.background.sum) == ([90, 80], 80)


def test_mask_holds_a_mass_at_its_prefit_value():
    builder = mass_measurement()
    builder.channel("control", observed=[1000]).sample("fakes", [1000]).normsys("fakes", 1.1)
    result = hepfit.yields(hepfit.load(builder, mask=["electrons", "muons"]))
    assert (result.best_fit, result.poi_fixed) == (172, True)
    assert result["muons"].postfit.total.values == close([600, 700], 1e-4)


def test_rescale_removes_signal_only_from_a_search():
    assert hepfit.rescale(mass_measurement(), 2).observations[0].data == [1200, 1400]
    assert hepfit.rescale(unfolding(signal=True), 2).observations[0].data == [80, 80]


@pytest.mark.parametrize(
    "edit",
    [
        lambda source: hepfit.rebin(source, 2),
        lambda source: hepfit.rescale(source, 2),
        lambda source: hepfit.prune(source).workspace,
        lambda source: hepfit.combine(source, source),
        hepfit.symmetrize,
    ],
)
def test_preparations_keep_the_marks(edit):
    samples = edit(unfolding(signal=True)).channels[-1].samples
    assert [item.signal for item in samples] == [False, True, False]


def test_prune_compares_the_intervals_of_a_mass():
    result = hepfit.prune(mass_measurement())
    assert (result.removed, result.after.best_fit) == (2, close(173, 1e-5))
    assert "the interval of mt moves from [172." in repr(result)


def test_report_on_a_mass_tests_no_value_of_0():
    report = hepfit.report(hepfit.load(mass_measurement()), toys=0, workers=1)
    assert list(report.missing) == ["limit", "significance", "compatibility"]
    assert (report.jackknife.cl, report.inspect.without_background) == (None, [])
    assert report.jackknife["muons"].best_fit == close(173, 1e-5)


def test_report_shows_the_profile_interval_and_a_bin_without_background():
    report = hepfit.report(hepfit.counting([1], [0], observed=[2]), toys=0, workers=1)
    for end in (2 + side for side in report.profile_errors):
        assert 2 * (end - 2 - 2 * math.log(end / 2)) == close(1, 1e-3)
    assert report.headlines()[0] == ("best fit of mu", "2.00 -1.10 +1.77")
    assert "Signal with no background" in [item.title for item in report.attention]


def test_the_rest_of_a_fraction_is_a_background():
    builder = hepfit.Builder(poi="f").parameter("f", 0.1, bounds=(0, 1))
    channel = builder.channel("SR", observed=[90, 3])
    channel.sample("peak", [70, 30]).formula("f")
    channel.sample("rest", [100, 0]).formula("1 - f")
    assert [item.bin for item in hepfit.inspect(hepfit.load(builder)).without_background] == [1]


def test_mask_that_hides_several_signals_holds_them_all():
    builder = hepfit.Builder(poi=["first", "second"])
    region = builder.channel("SR", [30])
    for name in ("first", "second"):
        region.sample(name, [5]).normfactor(name)
    region.sample("background", [20]).normfactor("k")
    builder.channel("CR", [100]).sample("background", [100]).normfactor("k")
    total = hepfit.yields(hepfit.load(builder, mask="SR"))["SR"].postfit.total
    assert (total.sum, total.sum_uncertainty) == pytest.approx((20, 2), rel=1e-3)
    without = hepfit.load(builder, fix={"first": 0, "second": 0})
    assert hepfit.yields(without, postfit=False)["SR"].signal == [10]
