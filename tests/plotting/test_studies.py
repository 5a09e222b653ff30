"""The pictures of the studies of a fit: what they show, and that they stay legible."""

import itertools
from pathlib import Path

import matplotlib as mpl
import msgspec
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text
from support import EXAMPLES, close, modifier, on_off, sample, workspace

import hepfit

ODD = r"_<script>$\x_$=../"


def crowded(channels, samples, stem):
    """Single-bin channels with many samples, each with a variation of its own."""
    rng = np.random.default_rng(1)
    own = [
        sample(
            f"{stem}sample_{i}",
            [8.0],
            modifier(f"{stem}variation_{i}", "normsys", {"hi": 1.3, "lo": 0.8}),
        )
        for i in range(samples)
    ]
    regions = {
        f"{stem}region_{i}": (
            [
                sample(f"{stem}signal", [i + 1.0], modifier("mu")),
                *own,
                sample("rare", [9.0], modifier(f"{stem}stat_{i}", "staterror", [3.0])),
            ],
            [int(rng.poisson(8 * samples + 10 + i))],
        )
        for i in range(channels)
    }
    return hepfit.load(workspace(regions))


PICTURES = [
    ("pulls", {}, None),
    ("correlations", {"threshold": 0}, None),
    ("components", {}, None),
    ("impacts", {"refit": 25}, "ranking"),
    ("impacts", {"refit": 0}, "global"),
    ("impacts", {"refit": 0, "groups": {ODD: "*variation_1*"}}, "breakdown"),
    ("gof", {"toys": 20}, "channels"),
    ("yields", {}, None),
]


def assert_legible(ax):
    """No two texts overlap, and none is tiny."""
    drawn = []
    original = Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, to: (drawn.append(text), original(text, to)))
        ax.figure.draw_without_rendering()
    texts = [text for text in dict.fromkeys(drawn) if text.get_visible() and text.get_text()]
    boxes = [text.get_window_extent().padded(-1) for text in texts]
    pairs = itertools.combinations(zip(texts, boxes, strict=True), 2)
    assert [(a.get_text(), b.get_text()) for (a, x), (b, y) in pairs if x.overlaps(y)] == []
    assert min(text.get_size() for text in texts) >= 10
    saved = ax.figure.get_tightbbox().transformed(ax.figure.dpi_scale_trans)
    assert all(saved.contains(*box.min) and saved.contains(*box.max) for box in boxes)


@pytest.fixture(scope="module")
def large():
    return crowded(100, 20, "a_very_long_name_of_the_kind_that_analyses_use_")


@pytest.mark.parametrize(("name", "options", "picture"), PICTURES)
def test_large_model_stays_legible(large, name, options, picture):
    result = getattr(hepfit, name)(large, **options)
    assert_legible(
        hepfit.plot(result, "a.svg", picture=picture, experiment="ATLAS", label="Internal")
    )


@pytest.mark.parametrize(
    ("name", "options", "picture"),
    [*PICTURES, ("jackknife", {}, None), ("compatibility", {}, None)],
)
def test_names_stay_text(name, options, picture):
    result = getattr(hepfit, name)(crowded(2, 2, ODD), **options)
    with mpl.rc_context({"svg.fonttype": "none"}):
        assert_legible(hepfit.plot(result, "a.svg", picture=picture))
    assert ODD.replace("<", "&lt;").replace(">", "&gt;") in Path("a.svg").read_text("utf-8")


def test_every_one_of_600_pulls_has_room(search):
    pulls = hepfit.pulls(search)
    many = [msgspec.structs.replace(pulls["lumi"], name=f"p{i}", pull=i / 300) for i in range(600)]
    result = msgspec.structs.replace(pulls, parameters=many)
    names = [text.get_text() for text in hepfit.plot(result, "a.svg").texts]
    assert names == [f"p{i}" for i in range(540, 600)] + ["60 of 600"]
    assert_legible(hepfit.plot(result, "a.svg", top=600))


def legend(ax):
    handles, texts = ax.get_legend().legend_handles, ax.get_legend().texts
    return {text.get_text(): handle for text, handle in zip(texts, handles, strict=True)}


def test_twenty_samples_all_look_different(large):
    handles = legend(hepfit.plot(hepfit.yields(large, postfit=False), "a.svg"))
    looks = [
        (to_hex(h.get_facecolor()), h.get_hatch()) for k, h in handles.items() if "sample_" in k
    ]
    assert len(set(looks)) == 20


def test_stack_shows_the_yields_and_hides_the_masked_bin():
    layout = {
        "experiment": "CMS",
        "channels": {"w_control": {"edges": [0, 10, 20, 50, 100], "axis": "m [GeV]"}},
        "samples": {"wjets": {"color": "#123456", "label": "W"}},
        "order": ["wjets"],
    }
    result = hepfit.yields(
        hepfit.load(EXAMPLES / "search.json", mask="w_control[1]"), layout=layout
    )
    ax = hepfit.plot(result, "a.png", channel="w_control")
    channel, ratio = result["w_control"], ax.figure.axes[1]
    counts = np.array(channel.data, dtype=float)
    dots, ratios = (
        next(x for x in panel.lines if x.get_label() == "Data") for panel in (ax, ratio)
    )
    np.testing.assert_array_equal(dots.get_xydata().T, [[5, 15, 35, 75], counts])
    np.testing.assert_allclose(ratios.get_ydata(), counts / channel.postfit.total.values)
    top = next(item for item in ax.collections if item.get_label() == "W")
    assert top.get_paths()[0].vertices[:, 1].max() == close(channel.postfit.total.values[0], 1e-9)
    assert to_hex(legend(ax)["W"].get_facecolor()) == "#123456"
    assert ("Not fitted" in legend(ax), ratio.get_xlabel()) == (True, "m [GeV]")
    assert [text.get_text() for text in ax.texts] == ["CMS"]
    assert_legible(ax)


def test_blind_stack_has_a_signal_overlay_and_no_data():
    result = hepfit.yields(hepfit.load(EXAMPLES / "search.json", blind=True))
    ax = hepfit.plot(result, "a.png", channel="signal_region", picture="prefit")
    overlay = next(item for item in ax.patches if "signal" in item.get_label())
    assert overlay.get_data().values.tolist() == result["signal_region"].signal
    assert "Data" not in legend(ax)


def test_ranking_draws_the_impacts(search):
    result = hepfit.impacts(search)
    ax = hepfit.plot(result, "a.png", top=3)
    bars = next(x for x in ax.figure.axes[1].collections if x.get_label() == "Post-fit +1σ")
    assert [path.vertices[1, 0] for path in bars.get_paths()] == [
        item.postfit_up for item in result.ranking[:3]
    ]
    assert [text.get_text() for text in ax.texts] == [item.name for item in result.ranking[:3]]


def test_contours_are_those_of_the_result():
    result = hepfit.scan2d(hepfit.load(on_off(10, 50, 2, 90, 100)), "mu", "k")
    ax = hepfit.plot(result, "a.png")
    line = next(item for item in ax.lines if item.get_label() == "95% CL")
    assert list(map(tuple, line.get_xydata()[:-1])) == result.contours[1].lines[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("μ", "k")


@pytest.mark.parametrize("options", [{"channel": "absent"}, {"top": 3}])
def test_bad_options(search, options):
    with pytest.raises(hepfit.InputError):
        hepfit.plot(hepfit.yields(search), "a.png", **options)


def test_negative_sample_hangs_below_the_stack_and_hides_nothing():
    samples = [sample("s", [2], modifier("mu")), sample("b", [10]), sample("fakes", [-3])]
    ax = hepfit.plot(hepfit.yields(hepfit.load(workspace({"SR": (samples, [9])}))), "a.png")
    heights = {item.get_label(): item.get_paths()[0].vertices[:, 1] for item in ax.collections}
    spans = [end(heights[name]) for name in ("b", "s") for end in (min, max)]
    assert spans == close([0, 10, 10, 12], 1e-4)
    assert min(map(min, heights.values())) == close(-3, 1e-4)
    assert ax.get_ylim()[0] < -3 < 12 < ax.get_ylim()[1]
    assert "Total" in legend_of(ax)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_logarithmic_axis_does_not_hide_a_negative_sample():
    samples = [sample("s", [2, 1], modifier("mu")), sample("b", [900, 3]), sample("f", [-300, 0])]
    result = hepfit.yields(hepfit.load(workspace({"SR": (samples, [600, 4])})))
    assert hepfit.plot(result, "a.png").get_yscale() == "linear"
    assert "f (< 0 not shown)" in legend_of(hepfit.plot(result, "a.png", log=True))


def test_table_and_picture_agree_on_a_signal_that_is_held_at_0():
    result = hepfit.yields(hepfit.load(EXAMPLES / "counting.json", fix={"mu": 0}))
    ax = hepfit.plot(result, "a.png", picture="prefit")
    (line,) = [item for item in ax.patches if item.get_label().startswith("Signal if")]
    name, cell = result.tables()[0].rows[-1]
    assert (name, [float(cell)]) == ("Signal if mu = 1", line.get_data().values.tolist())
    assert not [text for text in legend_of(ax) if "Pre-fit signal" in text]


def test_wide_last_bin_does_not_crowd_the_others_out(search):
    layout = {"channels": {"w_control": {"edges": [0, 10, 20, 30, 5000]}}}
    ax = hepfit.plot(hepfit.yields(search, layout=layout), "a.png", channel="w_control")
    places = (ax.transData - ax.transAxes).transform([(x, 1) for x in (10, 30, 5000)])[:, 0]
    assert places == pytest.approx([0.25, 0.75, 1])
    assert_legible(ax)


def test_label_of_a_stack_goes_under_its_ratios(search):
    ax = hepfit.plot(hepfit.yields(search), "a.png", channel="signal_region", xlabel="m [GeV]")
    assert [panel.xaxis.get_label_text() for panel in ax.figure.axes] == ["", "m [GeV]"]


def test_new_label_keeps_the_power_of_ten_of_the_ticks():
    result = hepfit.limit(hepfit.counting(1e6, 100, 100))
    label = hepfit.plot(result, "a.png", xlabel="BR").get_xlabel()
    assert label == r"BR  [$\mathdefault{\times 10^{-5}}$]"
