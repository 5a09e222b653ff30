"""Limits by channel, and model-independent limits."""

import pytest
from closed_forms import Counting, OnOff
from grid_support import example
from scipy.stats import norm, poisson
from support import close, counting, limits, modifier, on_off, sample, workspace

import hepfit


def search(s=10.0, leak=0.0):
    """Two searches with known backgrounds, and one whose background a control region measures."""
    mu, k = modifier("mu"), modifier("k")
    return workspace(
        {
            "ee": ([sample("s", [s], mu), sample("b", [20])], [25]),
            "emu": ([sample("s", [8], mu), sample("b", [30])], [22]),
            "on": ([sample("s", [12], mu), sample("b", [15], k)], [19]),
            "off": ([sample("s", [leak], mu), sample("b", [60], k)], [66]),
        }
    )


def test_each_channel_keeps_the_control_regions():
    model = hepfit.load(search())
    result = hepfit.channels(model, workers=1)
    exact = [Counting(10, 20, 25), Counting(8, 30, 22), OnOff(12, 15, 4, 19, 66)]
    assert ([row.name for row in result.channels], result.control) == (["ee", "emu", "on"], ["off"])
    for row, item in zip(result.channels, exact, strict=True):
        assert limits(row) == close(item.cls_limits(0.95), 1e-4)
    assert limits(result.combined) == limits(hepfit.limit(model))


def test_groups_and_contaminated_control_regions():
    spec = search(leak=0.5)
    result = hepfit.channels(hepfit.load(spec), control="of*", groups={"e": "e*"}, workers=1)
    assert limits(*result.channels) == limits(hepfit.limit(hepfit.load(spec, mask="on")))
    unnamed = hepfit.channels(hepfit.load(spec), workers=1)
    assert [row.name for row in unnamed.channels] == ["ee", "emu", "on", "off"]
    assert "free factor k alone" in unnamed.notes[-1]
    with pytest.raises(hepfit.InputError, match="no channel 'mumu'"):
        hepfit.channels(hepfit.load(spec), control="mumu")


def test_channels_on_a_grid():
    signals = hepfit.load_grid({1: search(10), 2: search(0)})
    first, second = hepfit.grid(signals, channels=True, workers=1).points
    assert first.channels == hepfit.channels(hepfit.load(search(10)), workers=1).channels
    assert [row.name for row in second.channels] == ["emu", "on"]


def test_visible_limits_do_not_depend_on_the_workspaces_signal():
    result = hepfit.visible(hepfit.load_regions(on_off(3, 15, 4, 25, 66)), 139, workers=1)
    (region,), exact = result.regions, OnOff(1, 15, 4, 25, 66)
    assert limits(region) == close(exact.cls_limits(0.95), 1e-4)
    assert region.cross_section == region.observed / 139
    assert region.CLb == close(exact.tails(region.observed)[1], 1e-4)
    assert region.p_value == close(norm.sf(exact.q_0() ** 0.5), 1e-4)
    assert (region.name, result.control) == ("on", ["off"])


def test_visible_limits_by_toys():
    regions = hepfit.load_regions(counting(7, 1.5, 0))
    (region,) = hepfit.visible(regions, method="toys", workers=1).regions
    assert abs(region.observed - 3.00) < 3 * region.errors[0]
    assert abs(region.CLb - poisson.pmf(0, 1.5)) < 3 * region.CLb_error
    assert (region.p_value, region.cross_section) == (0.5, None)


def test_each_region_hides_the_others():
    base = example("two_masses")[0]
    together = hepfit.visible(hepfit.load_regions(base, ["soft", "m*"], mask="hard"), workers=1)
    alone = hepfit.visible(hepfit.load_regions(base, "soft", mask=["hard", "medium"]), workers=1)
    assert (together.regions[0], together.control) == (alone.regions[0], ["control"])


def test_a_bin_as_region_and_a_blind_one():
    spec = workspace({"SR": ([sample("b", [50, 20])], [99, 25])})
    (region,) = hepfit.visible(hepfit.load_regions(spec, "SR[1]")).regions
    assert limits(region) == close(Counting(1, 20, 25).cls_limits(0.95), 1e-4)
    (blind,) = hepfit.visible(hepfit.load_regions(spec, "SR[1]", blind=True), 10).regions
    assert [blind.observed, blind.CLb, blind.p_value, blind.cross_section] == [None] * 4
    for regions, message in (("SR", "has 2 bins"), ((), "--region"), ("CR", "no one-bin region")):
        with pytest.raises(hepfit.InputError, match=message):
            hepfit.load_regions(spec, regions)


def test_each_channel_keeps_the_models_luminosity():
    def source(scale, *names):
        samples = [sample("s", [2 * scale], modifier("mu")), sample("b", [5 * scale])]
        return hepfit.load(workspace({name: (samples, [20]) for name in names}))

    result = hepfit.channels(source(1, "A", "B").derive(luminosity=4), workers=1)
    alone = hepfit.limit(source(4, "A"))
    assert result.channels[0].expected == pytest.approx(alone.expected, rel=1e-4)


def test_a_systematic_or_a_tiny_signal_can_be_the_poi():
    shift = modifier("theory", "normsys", {"hi": 1.5, "lo": 0.7})
    samples = [sample("s", [1e-9], modifier("mu")), sample("b", [1e8]), sample("c", [1e4], shift)]
    source = workspace({name: (samples, [1e8 + 1e4]) for name in "AB"})
    for options in ({"fix": "theory"}, {"poi": "theory", "fix": "mu"}):
        result = hepfit.channels(hepfit.load(source, **options), workers=1)
        assert [row.name for row in result.channels] == ["A", "B"]


def test_visible_limits_where_only_the_signal_fills_a_channel_or_has_a_staterror():
    signal = sample("signal", [2.0], modifier("mu"), modifier("mc", "staterror", [0.2]))
    background = sample("background", [20.0], modifier("mc", "staterror", [2.0]))
    channels = {"A": ([signal, background], [23]), "B": ([signal], [0])}
    spec = workspace(channels, [{"name": "mc", "inits": [1.0, 1.0]}])
    first, second = hepfit.visible(
        hepfit.load_regions(spec, ["A", "B"]), workers=1, method="asymptotic"
    ).regions
    alone = hepfit.load(counting(1, 20, 23, modifier("mc", "staterror", [2.0])))
    assert limits(first) == close(limits(hepfit.limit(alone, method="asymptotic")), 1e-4)
    assert second.observed == close(norm.ppf(0.975) ** 2 / 2, 1e-4)
