"""Yields and their uncertainties, the layout file, and the tables."""

import csv
import io
import math
from pathlib import Path

import numpy as np
import pyhf
import pytest
from generate import random_workspace
from support import EXAMPLES, close, counting, modifier, on_off, run, sample, workspace

import hepfit

LAYOUT = """
experiment = "ATLAS"
[groups]
Top = ["ttbar", "single_*"]
[samples.Top]
label = "Top quarks"
color = "#123456"
[channels.w_control]
label = "W region"
edges = [0, 10, 20, 50, 100]
"""


def test_prefit_uncertainties_add_by_their_correlation():
    shared = modifier("a", "normsys", {"hi": 1.1, "lo": 0.9})
    samples = [
        sample("s", [5, 5], modifier("mu")),
        sample("b", [100, 50], shared, modifier("g", "shapesys", [6, 4])),
        sample("c", [20, 10], shared),
    ]
    result = hepfit.yields(hepfit.load(workspace({"SR": (samples, [1, 1])})), postfit=False)["SR"]
    total = result.prefit.total
    assert total.uncertainties == close([math.hypot(12, 6), math.hypot(6, 4)], 1e-9)
    assert (total.sum, total.sum_uncertainty) == close((190, math.hypot(18, 6, 4)), 1e-9)
    assert (result.prefit.background.sum, result.signal, result.postfit) == (180, [5, 5], None)


def test_postfit_uncertainties_keep_the_anticorrelation():
    on = hepfit.yields(hepfit.load(on_off(10, 50, 2, 70, 100)))["on"].postfit
    got = [item.uncertainties[0] for item in (on.samples["signal"], on.background, on.total)]
    assert got == close([math.sqrt(70 + 25), 5, math.sqrt(70)], 1e-4)


def test_a_million_events_keep_their_cancellation():
    lopsided = modifier("a", "normsys", {"hi": 1.6, "lo": 0.9})
    result = hepfit.yields(hepfit.load(counting(1e6, 1e6, 2e6, lopsided)))
    assert result["SR"].postfit.total.uncertainties == close([math.sqrt(2e6)], 1e-3)
    assert result["SR"].postfit.background.uncertainties == close([0.35e6], 1e-3)
    assert result.propagation == "conditioned"


def one_sided(name, *yields):
    return modifier(name, "histosys", {"hi_data": [*yields], "lo_data": [*yields]})


def test_one_sided_variation_counts_before_and_after_the_fit():
    result = hepfit.yields(hepfit.load(counting(10, 100, 150, one_sided("n", 130))))["SR"]
    assert result.prefit.background.uncertainties == close([30], 1e-9)
    after = result.postfit
    got = [
        item.sum_uncertainty for item in (after.background, after.samples["signal"], after.total)
    ]
    assert got == close([30, math.sqrt(30**2 + 150), math.sqrt(150)], 1e-3)


def test_data_constrain_one_sided_variations():
    spec = counting(10, 100, 100, one_sided("a", 130), one_sided("b", 140))
    total = hepfit.yields(hepfit.load(spec, fix={"mu": 0}))["SR"].postfit.total
    assert total.sum_uncertainty == close((1 / 100 + 1 / 50**2) ** -0.5, 1e-3)


def test_variation_can_be_one_sided_in_a_sum_alone():
    seesaw = modifier("n", "histosys", {"hi_data": [130, 90], "lo_data": [90, 130]})
    samples = [sample("s", [1, 1], modifier("mu")), sample("b", [100, 100], seesaw)]
    result = hepfit.yields(hepfit.load(workspace({"SR": (samples, [1, 1])})), postfit=False)
    total = result["SR"].prefit.total
    assert [*total.uncertainties, total.sum_uncertainty] == close([20, 20, 20], 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_prefit_uncertainty_is_the_mean_size_of_pyhfs_changes(seed):
    model = pyhf.Workspace(spec := random_workspace(seed)).model()
    start, variance = np.array(model.config.suggested_init()), 0.0
    start[model.config.par_slice("moved")] = model.config.param_set("moved").auxdata
    for name in model.config.par_order:
        if (own := model.config.param_set(name)).constrained and name != "held":
            for index, width in enumerate(own.width(), model.config.par_slice(name).start):
                step = width * (np.arange(len(start)) == index)
                up, here, down = (model.expected_actualdata(start + k * step) for k in (1, 0, -1))
                variance += ((abs(up - here) + abs(down - here)) / 2) ** 2
    result = hepfit.yields(hepfit.load(spec), postfit=False)
    got = [x for name in model.config.channels for x in result[name].prefit.total.uncertainties]
    assert got == close(np.sqrt(variance).tolist(), 1e-9)


def test_signal_on_its_bound_keeps_the_uncertainty_of_its_open_side():
    # −2 ln L rises by 1 at the s for which s − 90 ln(1 + s/100) = 1/2.
    signal = hepfit.yields(hepfit.load(counting(10, 100, 90)))["SR"].postfit.samples["signal"]
    assert (signal.sum, signal.sum_uncertainty) == close((0, 4.21), 1e-2)


@pytest.mark.parametrize("study", [hepfit.yields, hepfit.pulls])
def test_leftover_upper_bound_of_the_poi_pins_no_study(study):
    spec = counting(10, 100, 300, settings=[{"name": "mu", "bounds": [[0, 10]]}])

    def best_fit(model):
        return study(model).best_fit if study is hepfit.yields else study(model)["mu"].value

    assert best_fit(hepfit.load(spec)) == close(20, 1e-4)
    assert best_fit(hepfit.load(spec, bounds={"mu": (0, 10)})) == 10
    assert hepfit.fit(hepfit.load(spec)).mle_parameters["mu"] == [10]


@pytest.mark.parametrize("leak", [0, 0.01, 1])
def test_control_region_predicts_the_masked_signal_region(leak):
    spec = on_off(10, 50, 2, 777, 144)
    spec["channels"][1]["samples"].append(sample("signal", [leak], modifier("mu")))
    result = hepfit.yields(hepfit.load(spec, mask="on"))
    total = result["on"].postfit.total
    assert (*total.values, *total.uncertainties) == close((72, 6), 1e-4)
    assert (result["on"].data, result["off"].data, result.poi_fixed) == ([None], [144], True)
    assert "mu held at 0" in result.text()


def test_masked_prediction_with_signal_on_request():
    result = hepfit.yields(hepfit.load(on_off(10, 50, 2, 0, 144), mask="on", fix={"mu": 1}))
    assert result["on"].postfit.total.values == close([82], 1e-4)


def test_masking_a_control_bin_still_fits_the_signal():
    model = hepfit.load(EXAMPLES / "search.json", mask="w_control[1:3]")
    result = hepfit.yields(model)
    assert [result.best_fit] == hepfit.fit(model).mle_parameters["mu"]
    assert [count is None for count in result["w_control"].data] == [False, True, True, False]
    assert result["w_control"].events is None


def test_yield_that_the_fit_leaves_open_has_no_uncertainty():
    spec = on_off(10, 50, 2, 70, 100)
    spec["channels"][1]["samples"].append(sample("rare", [3], modifier("own")))
    result = hepfit.yields(hepfit.load(spec, mask="off", fix="k"))
    off = result["off"].postfit
    assert (off.samples["rare"].sum_uncertainty, off.total.sum_uncertainty) == (None, None)
    assert result["on"].postfit.total.sum_uncertainty == close(70**0.5, 1e-4)
    assert "3.000 ± ?" in result.text()


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_layout_groups_and_labels(search, start):
    Path("layout.toml").write_bytes(start + LAYOUT.replace("\n", "\r\n").encode())
    result, plain = hepfit.yields(search, layout="layout.toml", by_bin=True), hepfit.yields(search)
    top = result["top_control"].postfit.samples["Top"]
    parts = [plain["top_control"].postfit.samples[name] for name in ("ttbar", "single_top")]
    assert top.sum == close(parts[0].sum + parts[1].sum, 1e-12)
    # The fit anticorrelates the two.
    assert top.sum_uncertainty < 0.9 * math.hypot(*(part.sum_uncertainty for part in parts))
    assert all(text in result.text() for text in ("Top quarks", "yields of W region", "20 to 50"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[channels.absent]", "no channel 'absent'"),
        ("[channels.w_control]\nedges = [0, 1]", "needs 5 edges, not 2"),
        ("[channels.w_control]\nedges = [0, 1, 1, 2, 3]", "rise"),
        ("[channels.w_control]\nedges = [0, 1, 2, 3, inf]", "finite"),
        ("[channels.w_control]\nedge = [0]", r"channels.w_control\].*`edge`"),
        ("[samples.ttbar]\ncolor = 'blurple'", "unknown colour"),
        ("[samples.ttbr]", "no sample or group 'ttbr'"),
        ("[groups]\nx = 'nothing*'", "no sample 'nothing"),
        ("experiment = ATLAS", "line 1"),
        ("a = " + "[" * 5000, "layout.toml"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_layout(search, text, message):
    Path("layout.toml").write_text(text)
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.yields(search, layout="layout.toml")


def test_csv_holds_every_yield_unrounded(search):
    done = run("yields", EXAMPLES / "search.json", "--format", "csv")
    rows = {tuple(row[:5]): row[5:] for row in csv.reader(io.StringIO(done.stdout))}
    channel = hepfit.yields(search)["signal_region"]
    ttbar = channel.postfit.samples["ttbar"]
    got = rows["signal_region", "7", "postfit", "sample", "ttbar"]
    assert list(map(float, got)) == close([ttbar.values[7], ttbar.uncertainties[7]], 1e-9)
    assert rows["signal_region", "all", "", "data", ""] == ["520.0", ""]


def test_wide_tables_continue(search):
    tables = hepfit.yields(search, by_bin=True).tables()
    assert [len(table.header) for table in tables[-2:]] == [6, 4]
    assert tables[-1].title == "Post-fit: yields of signal_region, continued"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_layout_is_read_in_any_unicode_encoding(tmp_path, encoding):
    (path := tmp_path / "layout.toml").write_bytes('label = "Préliminaire"\r'.encode(encoding))
    assert hepfit.yields(hepfit.load(counting(3, 10, 10)), layout=path).label == "Préliminaire"


def test_tiny_yield_keeps_its_digits():
    model = hepfit.counting(1, 3e-8, uncertainty=5e-9)
    assert "3.000e-08 ± 5.0e-09" in hepfit.yields(model, postfit=False).text()
