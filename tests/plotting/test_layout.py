"""What a layout does to pictures, tables, pages and exports."""

import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
from grid_support import counting_grid, example_grid
from matplotlib.path import Path as Outline
from support import EXAMPLES, close, modifier, sample, workspace

import hepfit
from hepfit.plotting.exclusion import smoothed
from hepfit.results.tables import Table
from hepfit.results.yields import events_text

NAME = r"$\x_$<b>"
LAYOUT = {
    "energy": 13.6,
    "luminosity": 140,
    "samples": {"b": {"label": r"$t\bar{t}$ & co"}},
    "channels": {"SR": {"label": "$N_b>1$", "axis": "$m_T$ [GeV]", "edges": [0, 10, 30]}},
    "parameters": {"mu": r"$\mu_H$", "k": r"$\kappa$"},
}


def model(layout=LAYOUT, **changes):
    samples = [
        sample("s", [4, 6], modifier("mu")),
        sample("b", [40, 20], modifier("k", "normsys", {"hi": 1.1, "lo": 0.9})),
        sample(NAME, [10, 10]),
    ]
    return hepfit.load(workspace({"SR": (samples, [57, 36])}), layout=layout | changes)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_labels_are_mathematics_and_names_are_text():
    hepfit.yields(model()).save("yields.json")
    result = hepfit.load_result("yields.json")
    ax = hepfit.plot(result, "a.png")
    assert {r"$t\bar{t}$ & co", r"\$\x_\$<b>", r"Pre-fit signal, $\mu_H$ = 1"} < set(legend(ax))
    assert ax.get_xlabel() == "$m_T$ [GeV]"
    assert "13.6 TeV, 140" in ax.texts[0].get_text()
    assert r"$t\bar{t}$ \& co &" in result.latex()
    assert r"\$\textbackslash{}x\_\$" in result.latex()
    assert r"$N_b\gt 1$" in result.markdown()
    assert r'aria-label="t\bar{t}"' in result._repr_html_()
    assert r"$\x_$&lt;b&gt;" in result._repr_html_()


def test_parameters_have_labels_in_pictures_and_papers_but_names_in_the_terminal():
    pulls = hepfit.pulls(model())
    assert r"$\kappa$" in [text.get_text() for text in hepfit.plot(pulls, "a.png").texts]
    assert r"$\kappa$ &" in pulls.latex()
    assert "kappa" not in pulls.text() + pulls.csv()
    assert hepfit.plot(hepfit.limit(model()), "a.png").get_xlabel() == r"$\mu_H$"


@pytest.mark.parametrize(
    "label", [r"$\input{x}$", "$a^b^c$", "$\tau$", r"$\text{\input x}$", f"${'{' * 99}a{'}' * 99}$"]
)
def test_label_that_does_not_parse_is_refused_on_loading(label):
    with pytest.raises(hepfit.InputError, match="the layout: cannot read the label"):
        model(theory=label)


def test_single_dollar_is_text():
    assert hepfit.plot(hepfit.scan(model()), "a.png", xlabel="US$").get_xlabel() == r"US\$"


def test_new_layout_resumes_the_same_store():
    options = {"method": "toys", "toys": 50, "store": "store", "workers": 1}
    first, second = (hepfit.cls(model(label=text), **options) for text in "AB")
    assert (second.CLs_obs, second.origin.layout.label) == (first.CLs_obs, "B")


def test_hepdata_has_the_labels_and_the_collisions():
    pytest.importorskip("hepdata_lib")
    hepfit.export(hepfit.yields(model()), "all.tar.gz", figures=False)
    with tarfile.open("all.tar.gz") as archive:
        text = "".join(archive.extractfile(item).read().decode() for item in archive)
    for part in (r"$t\bar{t}$ & co (Pre-fit)", r"\$\x_\$< b>", "SQRT(S)", "13600"):
        assert part in text


def test_report_draws_formulas_and_pairs_the_stages():
    hepfit.report(model(), "page.html", toys=20, workers=1)
    page = Path("page.html").read_text("utf-8")
    assert r'aria-label="\kappa"' in page
    assert NAME not in page
    assert page.count('<div class="pairs">') == 1


def test_events_per_width_keep_their_poisson_intervals():
    channels = {"SR": {**LAYOUT["channels"]["SR"], "per": 5, "ratio": [0.5, 1.5]}}
    ax = hepfit.plot(hepfit.yields(model(channels=channels)), "a.png")
    dots = next(line for line in ax.lines if line.get_label() == "Data")
    assert dots.get_ydata().tolist() == [57 / 2, 36 / 4]
    assert ax.collections[-1].get_segments()[1][:, 1] * 4 == close([30.03, 43.05], 1e-3)
    assert (ax.get_ylabel(), ax.figure.axes[1].get_ylim()) == ("Events / 5 GeV", (0.5, 1.5))


def test_signal_as_a_line_leaves_the_stack_and_the_ratio():
    samples = {"s": {"line": True, "scale": 3}}
    result = hepfit.yields(model(samples=samples, order=[NAME, "b"]))
    ax = hepfit.plot(result, "a.png", picture="prefit")
    assert legend(ax) == ["Data", r"\$\x_\$<b>", "b", "Uncertainty", "s × 3"]
    assert ax.patches[-1].get_data().values.tolist() == [12, 18]
    ratios = next(line for line in ax.figure.axes[1].lines if line.get_label() == "Data")
    assert ratios.get_ydata() == close([57 / 50, 36 / 30], 1e-12)


@pytest.mark.parametrize("log", [False, True])
def test_legend_is_inside_and_above_the_data_and_the_figure_can_be_edited(search, log):
    ax = hepfit.plot(hepfit.yields(search), "a.png", log=log)
    box = ax.get_legend().get_window_extent()
    assert ax.bbox.contains(*box.min)
    assert ax.bbox.contains(*box.max)
    dots = next(line for line in ax.lines if line.get_label() == "Data")
    assert not any(
        box.x0 < x < box.x1 and y > box.y0 for x, y in ax.transData.transform(dots.get_xydata())
    )
    ax.set(xlabel="Region", xlim=(0, 1))
    assert (ax.figure.axes[1].get_xlabel(), ax.figure.axes[1].get_xlim()) == ("Region", (0, 1))


def test_plain_savefig_crops_no_name(search):
    figure = hepfit.plot(hepfit.impacts(search, refit=0), "a.png").figure
    assert all(figure.bbox_inches.contains(*corner) for corner in figure.get_tightbbox().corners())


@pytest.mark.parametrize("seed", range(3))
def test_smooth_contours_keep_every_verdict(seed):
    rng = np.random.default_rng(seed)
    signals = {
        (x, y): 40 * np.exp(rng.normal(-x * y / 12, 0.5)) for x in range(6) for y in range(5)
    }
    grid = counting_grid(signals)
    inner = [x for x in grid.points if 0 < x.values[0] < 5 and 0 < x.values[1] < 4]
    contours = smoothed(grid).contours
    for name, curve in grid.curves().items():
        assert contours[name].lines != grid.contours[name].lines
        for point in inner:
            around = sum(Outline(line).contains_point(point.values) for line in contours[name].area)
            assert around % 2 == (point.limits[curve.limit] < 1)


def test_boundary_and_earlier_limit():
    earlier = {"label": "Run 1", "points": [[300, 50], [500, 0]]}
    layout = {
        "axes": {"parent": "$m_1$"},
        "exclusion": {"boundary": {"gap": 125}, "earlier": [earlier]},
    }
    ax = hepfit.plot(example_grid("two_masses"), "a.png", layout=layout)
    x, y = next(line for line in ax.lines if line.get_label() == "_boundary").get_data()
    assert x - y == close([125] * len(x), 1e-9)
    assert (legend(ax)[-1], ax.get_xlabel()) == ("Run 1", "$m_1$ [GeV]")


def test_scan_gives_the_profiles_interval(search):
    fit = hepfit.fit(search, minos=True)
    down, up = fit.minos["mu"]
    (entry,) = legend(hepfit.plot(hepfit.scan(search), "a.png"))
    written = [float(number) for number in re.findall(r"\d\.\d+", entry)]
    assert written == pytest.approx([fit.values["mu"], up, -down], abs=0.006)  # two decimals


@pytest.mark.parametrize("events", [1e2, 1e7, 1e10])
def test_ticks_of_a_narrow_scan_do_not_collide(events):
    ax = hepfit.plot(hepfit.scan(hepfit.counting(events, 1, events)), "a.png")
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.get_xticklabels()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)


@pytest.mark.parametrize("study", [hepfit.pulls, hepfit.impacts])
def test_several_fits_in_one_picture(search, study):
    results = {
        "data": study(search),
        "blind": study(hepfit.load(EXAMPLES / "search.json", blind=True)),
    }
    ax = hepfit.plot(results, "a.png", layout={"results": {"blind": "$A$"}})
    names = [text.get_text() for text in ax.texts]
    for label, result in zip(("data", "$A$"), results.values(), strict=True):
        pulls = next(line for line in ax.lines if line.get_label() == label).get_xdata()
        assert pulls[names.index("jet_energy_scale")] == result["jet_energy_scale"].pull


def test_a_misspelt_parameter_is_noted_but_a_derived_quantity_is_not():
    labels = {"mu": "a", "kk": "b", "ratio": "c"}
    notes = hepfit.measure(model(parameters=labels), derive={"ratio": "2 * mu"}).notes
    assert [note for note in notes if "layout" in note] == [
        "a label of the layout is not used: there is no parameter 'kk'; choose from 'mu', 'k'"
    ]
    assert not hepfit.limit(model()).notes


def test_a_picture_warns_of_misspelt_names():
    plain = model({})
    limit, grid = hepfit.limit(plain), example_grid("bump_hunt")
    for result, layout, name in (
        (limit, {"parameters": {"Mu": "a"}}, "parameter 'Mu'"),
        (grid, {"axes": {"m": "a"}}, "axis 'm'"),
        ({"all": limit, "stat": limit}, {"results": {"stats": "a"}}, "result 'stats'"),
        (hepfit.yields(plain), {"samples": {"B": {"label": "a"}}}, "sample or group 'B'"),
    ):
        with pytest.warns(UserWarning, match=name):
            hepfit.plot(result, "a.svg", layout=layout)
    hepfit.plot(grid, "a.svg", layout={"axes": {"mass": "m", "pt": "p"}, "parameters": {"k": "k"}})


def test_the_terminal_shows_a_name_in_place_of_a_formula():
    text = hepfit.yields(model(), by_bin=True).text()
    assert "bar" not in text
    assert "yields of SR" in text


def test_regions_are_named_by_their_bins_and_show_the_signal():
    def summary(**channel):
        own = model(signal_region="SR[1]", channels={"SR": channel})
        result = hepfit.yields(own, background_only=True)
        ax = hepfit.plot(result, "a.svg")
        assert [item.signal for item in result.regions] == [4, 6]
        assert any("= 1" in text for text in legend(ax))
        return [text.get_text() for text in ax.figure.axes[1].texts]

    assert summary() == ["SR[0]", "SR[1]"]
    assert summary(edges=[0, 10, 30]) == ["SR, 0 to 10", "SR, 10 to 30"]
    assert summary(label="A", bins=["low", "$m>1$"]) == ["A, low", "A, $m>1$"]
    with pytest.raises(hepfit.InputError, match="2 labels of bins"):
        summary(bins=["low"])


def test_every_channel_is_stacked_in_one_order():
    def channel(first, second):
        samples = [sample("s", [1], modifier("mu")), sample("a", [first]), sample("b", [second])]
        return samples, [first + second]

    result = hepfit.yields(hepfit.load(workspace({"X": channel(90, 5), "Y": channel(2, 9)})))
    for name in "XY":
        entries = legend(hepfit.plot(result, "a.svg", channel=name))
        assert entries.index("a") < entries.index("b")


def test_a_paper_has_minus_signs_and_powers_of_ten():
    table = Table("", [], [["e-mu", "1.000e-06 ± 9.9e-07", "2.0 -0.5", events_text(0.726, 0.0996)]])
    assert (
        r"e-{}mu & 1.000$\times 10^{-6}$ $\pm$ 9.9$\times 10^{-7}$ & 2.0 $-$0.5 & 0.73 $\pm$ 0.10 "
        in table.latex()
    )
