"""Pictures: what they show, and what they leave behind."""

from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from support import CASES, EXAMPLES

import hepfit


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def limit(search):
    return hepfit.limit(search)


def legend_texts(ax):
    return [text.get_text() for text in (ax.get_legend().get_title(), *ax.get_legend().texts)]


def line(ax, label):
    return next(item for item in ax.lines if item.get_label().startswith(label))


def test_brazil_plot_shows_the_curve_and_marks_the_limits(limit):
    ax = hepfit.plot(limit)
    assert list(line(ax, "Observed: 1.58").get_ydata()) == limit.curve.observed
    assert list(line(ax, "Expected: 0.901").get_ydata()) == limit.curve.expected[2]
    marks = np.vstack([item.get_xydata() for item in ax.lines if item.get_marker() == "o"])
    assert marks == pytest.approx(np.array([[limit.observed, 0.05], [limit.expected[2], 0.05]]))
    for band, (low, high) in zip(ax.collections, [(1, 3), (0, 4)], strict=True):
        heights = set(band.get_paths()[0].vertices[:, 1])
        assert heights == {*limit.curve.expected[low], *limit.curve.expected[high]}
    assert "CL_s" in ax.get_ylabel()
    assert not ax.texts


def test_brazil_plot_names_its_settings():
    model = hepfit.load(EXAMPLES / "search.json", blind=True)
    ax = hepfit.plot(hepfit.limit(model, 0.999, method="wilks", inject=2))
    texts = legend_texts(ax)
    assert texts[0] == "99.9% CL limit (Wilks)\nBlind, pre-fit\nSignal of 2 injected"
    assert not any("Observed" in text for text in texts)
    assert (ax.get_ylabel(), ax.get_yscale()) == ("p-value", "log")


def test_tiny_poi_has_its_power_of_ten_in_the_label():
    ax = hepfit.plot(
        hepfit.limit(hepfit.load(CASES / "limit_huge_signal.json"), method="asymptotic")
    )
    assert "10^{-5}" in ax.get_xlabel()
    assert ax.xaxis.get_major_formatter()(2e-5) == "2"


def test_scans_overlay_with_one_set_of_levels(search):
    observed = hepfit.scan(search, [2, 0, 1])
    ax = hepfit.plot(observed)
    hepfit.plot(hepfit.scan(hepfit.load(EXAMPLES / "search.json", blind=True), [1, 1.5]), ax=ax)
    assert list(line(ax, "Observed").get_ydata()) == [
        observed.twice_delta_nll[i] for i in (1, 2, 0)
    ]
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [
        ("1σ", 1),
        ("2σ", 4),
    ]
    assert len(ax.get_legend().texts) == 2
    assert ax.get_xlim() == (0, 2)


@pytest.mark.parametrize("size", [None, (3.5, 2.5)])
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("kind", ["limit", "scan"])
def test_legend_covers_no_curve(search, kind, log, size):
    result = hepfit.limit(search, inject=3) if kind == "limit" else hepfit.scan(search)
    ax = hepfit.plot(result, ax=size and Figure(size).add_subplot(), log=log)
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    paths = [item.get_transform().transform_path(item.get_path()) for item in ax.lines]
    paths += [ax.transData.transform_path(item.get_paths()[0]) for item in ax.collections]
    assert not any(path.intersects_bbox(box, filled=False) for path in paths)
    assert ax.bbox.contains(*box.min)
    assert ax.bbox.contains(*box.max)


@pytest.mark.parametrize(
    ("name", "start"), [("a.pdf", b"%PDF"), ("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml")]
)
def test_saving_leaves_only_the_file(limit, name, start):
    before = mpl.rcParams.copy()
    hepfit.plot(limit, name, experiment="ATLAS")
    assert [(path.name, path.read_bytes()[: len(start)]) for path in Path().iterdir()] == [
        (name, start)
    ]
    assert (mpl.rcParams, plt.get_fignums()) == (before, [])


def test_without_a_path_the_figure_is_pyplots(limit):
    limit.save("limit.json")
    assert hepfit.plot("limit.json").figure is plt.gcf()


def test_drawing_later_as_a_notebook_does_needs_no_missing_font(limit, caplog):
    hepfit.plot(limit, log=True, experiment="CMS").figure.savefig("later.png", dpi=71)
    assert "findfont" not in caplog.text


def test_users_axes_keep_their_figure(limit):
    figure = Figure((5, 4))
    left, right = figure.subplots(1, 2)
    assert hepfit.plot(limit, ax=right) is right
    assert (len(left.lines), list(figure.get_size_inches()), plt.get_fignums()) == (0, [5, 4], [])


@pytest.mark.parametrize("experiment", ["ATLAS", "CMS", "LHCb", "ALICE", "DUNE", "Belle II"])
def test_experiment_label(limit, experiment):
    ax = hepfit.plot(limit, "limit.png", experiment=experiment, label="Internal")
    name, label = ax.texts
    assert (name.get_text(), label.get_text()) == (experiment, "Internal")
    assert name.get_window_extent().x1 < label.get_window_extent().x0
    assert ("Termes" in ax.xaxis.label.get_fontname()) == (experiment == "LHCb")


@pytest.mark.parametrize("text", ["mu_SIG_1", r"$\oops_$", "5$ or 6$", r"a\$b"])
def test_users_text_stays_text(spec, text):
    spec["channels"][1]["samples"][0]["modifiers"][0]["name"] = text
    result = hepfit.scan(hepfit.load(spec, poi=text), points=3)
    with mpl.rc_context({"svg.fonttype": "none", "text.usetex": True}):
        hepfit.plot(result, "scan.svg", experiment=text)
    assert Path("scan.svg").read_text(encoding="utf-8").count(f">{text}</text>") == 2


def test_result_without_a_picture(search):
    with pytest.raises(hepfit.InputError, match=r"no picture of a 'significance'"):
        hepfit.plot(hepfit.significance(search))
    assert plt.get_fignums() == []


@pytest.mark.parametrize("path", ["limit.jpg", "absent/limit.pdf"])
def test_bad_path(limit, path):
    with pytest.raises(hepfit.InputError, match=path):
        hepfit.plot(limit, path)
