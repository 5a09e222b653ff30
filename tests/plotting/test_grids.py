"""Pictures of grids, and overlays."""

from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from grid_support import counting_grid, example, example_grid
from matplotlib.figure import Figure
from msgspec.structs import replace
from support import close, counting, run

import hepfit


def draw(result, **options):
    return hepfit.plot(result, ax=Figure((8, 6)).add_subplot(), **options)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def lines(ax, label):
    return [item.get_xydata() for item in ax.lines if item.get_label() == label]


def test_limits_against_mass_are_on_the_cross_section():
    result = example_grid("bump_hunt")
    ax, sizes = draw(result), np.array([point.theory.value for point in result.points])
    (observed,), (theory,) = lines(ax, "Observed"), lines(ax, "Theory")
    assert observed[:, 1] == close([point.observed for point in result.points] * sizes, 1e-12)
    assert theory.tolist() == [[x.values[0], x.theory.value] for x in result.points]
    outer = set(ax.collections[1].get_paths()[0].vertices[:, 1])
    assert outer == {x.expected[i] * x.theory.value for x in result.points for i in (0, 4)}
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("mass [GeV]", "95% CL limit on σ [fb]")


def test_contours_and_their_band():
    result = example_grid("two_masses")
    ax = draw(result, points="false", layout={"exclusion": {"smooth": False}})
    for name in ("observed", "observed_theory_down", "observed_theory_up", "expected"):
        assert [[*map(tuple, x)] for x in lines(ax, f"_{name}")] == result.contours[name].lines
    assert legend(ax) == ["Observed", "Observed, theory ±1σ", "Expected", "Expected ±1σ"]
    ax.figure.savefig("band.png")
    image = plt.imread("band.png")[::-1]
    pixels = ax.transData.transform([(700, 60), (1125, 60), (1250, 60)]).astype(int)
    assert [image[y, x, 2] < 0.5 for x, y in pixels] == [False, True, False]


def test_legend_says_where_a_contour_has_no_line():
    result = counting_grid({(0, 0): 90, (0, 1): 90, (1, 0): 90})
    assert legend(draw(result))[0] == "Observed: all excluded"


def test_overlays():
    first, second = counting_grid({1: 30, 2: 20}), counting_grid({1: 10, 3: 5})
    ax = draw({"_first": first, "$second$": second})
    assert legend(ax)[:2] == ["_first", r"\$second\$"]
    assert [x[1, 1] for x in lines(ax, "Observed")] == [
        x.points[1].observed for x in (first, second)
    ]
    plane = example_grid("two_masses")
    assert len(lines(draw([plane, plane]), "_observed")) == 2 * len(
        plane.contours["observed"].lines
    )
    with pytest.raises(hepfit.InputError, match="one grid spans mass and another parent"):
        draw([first, plane])
    with pytest.raises(hepfit.InputError, match="different quantities"):
        draw([replace(first, units=["GeV"]), example_grid("bump_hunt")])


def test_limits_overlay_as_curves_or_rows():
    model = hepfit.load(counting(20, 100, 110))
    results = {
        "formulas": hepfit.limit(model),
        "toys": hepfit.limit(model, method="toys", toys=300, workers=1),
    }
    curves = [item.get_ydata() for item in draw(results).lines if item.get_linestyle() == "-"]
    assert list(curves[1]) == [1, *results["toys"].curve.observed]
    (dots,) = lines(draw(results, picture="rows"), "Observed")
    assert dots[:, 0].tolist() == [item.observed for item in results.values()]
    toys = draw(results["toys"])
    assert (len(toys.collections), "±" in legend(toys)[0]) == (4, True)  # two are error bands


def test_channels_beside_the_combination():
    signals = hepfit.load_grid(*example("bump_hunt"))
    few = hepfit.load_grid({x.values[0]: x.model().workspace for x in signals.points[:2]})
    assert {"electrons", "muons"} < set(legend(draw(hepfit.grid(few, channels=True, workers=1))))
    result = hepfit.channels(signals.points[0].model(), workers=1)
    (dots,) = lines(draw(result), "Observed")
    assert dots[:, 0].tolist() == [x.observed for x in (*result.channels, result.combined)]


def test_local_p_values():
    signals = hepfit.load_grid({m: counting(m, 100, 130) for m in (10, 20)})
    result = hepfit.elsewhere(signals, toys=0, workers=1)
    (found,) = lines(draw(result, expected=True), "Observed")
    assert found[:, 1] == close([point.p_value for point in result.points], 1e-9)


def test_labels_stay_text():
    result = replace(counting_grid({1: 30, 2: 20}), labels=[r"$\oops_$"])
    with mpl.rc_context({"svg.fonttype": "none"}):
        hepfit.plot(result, "a.svg", ylabel="5$ or 6$")
    text = Path("a.svg").read_text(encoding="utf-8")
    assert r">$\oops_$</text>" in text
    assert ">5$ or 6$</text>" in text


def test_options_are_checked():
    result = example_grid("bump_hunt")
    with pytest.raises(hepfit.InputError, match="no option 'top'; choose from 'points'"):
        draw(result, top=3)
    with pytest.raises(hepfit.InputError, match="'many' is no value"):
        draw(result, points="many")
    result.save("a.json")
    assert run("plot", "a.json", "a.json", "--name", "one").returncode == 2


def test_rows_put_a_power_of_ten_in_their_label(tmp_path):
    result = hepfit.limit(hepfit.load(counting(1e-6, 50, 50)))
    ax = hepfit.plot(result, tmp_path / "rows.png", picture="rows")
    assert "10^{7}" in ax.get_xlabel()
    assert not ax.xaxis.get_offset_text().get_text()


def test_no_curve_reaches_across_a_failed_point():
    ax = draw(counting_grid({100: 50, 200: 40, 300: 0, 400: 20, 500: 10}))
    observed = next(line for line in ax.lines if line.get_label() == "Observed")
    assert np.isnan(observed.get_ydata()).tolist() == [False, False, True, False, False]
    assert "Failed" in legend(ax)


def test_a_short_logarithmic_axis_is_numbered_in_full():
    models = {mass: hepfit.counting(signal, 100, 100) for mass, signal in ((1, 40), (2, 15))}
    ax = hepfit.plot(hepfit.grid(hepfit.load_grid(models), workers=1), log=True)
    ax.set_ylim(0.25, 2.2)
    ax.figure.draw_without_rendering()
    assert {"0.3", "1", "2"} <= {text.get_text() for text in ax.get_yticklabels(which="both")}
