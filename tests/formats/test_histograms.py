"""The quick way through a ROOT file gives what uproot gives."""

import sys
from pathlib import Path

import hist
import numpy as np
import pytest
import uproot
from cards import histogram, write_root

import hepfit
from hepfit.formats.histograms import RootFiles, as_histogram


def single_precision(values, title):
    axis = uproot.writing.identify.to_TAxis("xaxis", "x", len(values) - 2, 0.0, 1.0)
    data = np.array(values, ">f4")
    return uproot.writing.identify.to_TH1x(None, title, data, 0, 0, 0, 0, 0, None, axis)


def many_kinds():
    rng = np.random.default_rng(1)
    labelled = hist.Hist(hist.axis.StrCategory(["ee", "mm"])).fill(["ee", "mm", "mm"])
    return {
        "plain": histogram(rng.normal(size=3), rng.random(3), [0, 1, 5, 9], "m [GeV]"),
        "same axis": histogram(rng.normal(size=3), rng.random(3), [0, 1, 5, 9], "m [GeV]"),
        "other edges": histogram(rng.normal(size=3), rng.random(3), [0, 2, 5, 9], "m [GeV]"),
        "a/b/nested": histogram(rng.random(500)),
        "no errors": single_precision([9, 1, 2, 3, 9], "t" * 300),
        "ü" * 150: single_precision([0, 1, 0], ""),
        "integers": np.histogram(rng.random(20), 4),
        "labelled": labelled,
        "plane": np.histogram2d(rng.random(20), rng.random(20), (2, 3)),
    }


@pytest.mark.parametrize("compression", [None, uproot.ZLIB(4), uproot.LZMA(1), uproot.ZSTD(1)])
def test_every_kind_is_read_as_uproot_reads_it(compression):
    with uproot.recreate("h.root", compression=compression) as file:
        for name, item in many_kinds().items():
            file[name] = item
    with RootFiles() as files, uproot.open("h.root") as file:
        for name in many_kinds():
            got, want = files.get(Path("h.root"), name, ""), as_histogram(file[name], "")
            assert got.values.tolist() == want.values.tolist()
            assert got.errors.tolist() == want.errors.tolist()
            assert (got.edges, got.label) == (want.edges, want.label)
        for name in ("gone", "gone/plain", "plain/plain", "plain;2", "a/nested"):
            assert files.find(Path("h.root"), name, "") is None


@pytest.mark.parametrize(("name", "kind"), [("a", "folder"), ("text", "TObjString")])
def test_another_object_is_named(name, kind):
    with uproot.recreate("h.root") as file:
        file["a/text"] = file["text"] = "words"
    with RootFiles() as files, pytest.raises(hepfit.InputError, match=f"is a {kind}"):
        files.get(Path("h.root"), name, "")


def test_a_bin_without_weights_has_the_error_of_its_size():
    with uproot.recreate("h.root") as file:
        file["h"] = single_precision([9, 1, -4, 9], "")
    with RootFiles() as files:
        assert files.get(Path("h.root"), "h", "").errors.tolist() == [1, 2]


def test_plain_histograms_need_no_uproot(monkeypatch):
    write_root("h.root", {f"h{index}": [index, 1] for index in range(20)})
    monkeypatch.setitem(sys.modules, "uproot", None)
    with RootFiles() as files:
        firsts = [files.get(Path("h.root"), f"h{index}", "").values[0] for index in range(20)]
    assert firsts == list(range(20))


@pytest.mark.parametrize("kept", [0, 3, 50, 150, 0.3])
def test_a_file_that_is_cut_short_is_refused(kept):
    write_root("h.root", {f"h{index}": [index, 1] for index in range(200)})
    content = Path("h.root").read_bytes()
    Path("h.root").write_bytes(content[: kept if kept != 0.3 else int(kept * len(content))])
    with RootFiles() as files, pytest.raises(hepfit.InputError, match="cannot read 'h199'"):
        files.get(Path("h.root"), "h199", "")
