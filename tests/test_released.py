"""What released versions saved: results, stores and a native workspace, with their inputs."""

import shutil
import tarfile
from pathlib import Path

import pytest
from support import ROOT, close, limits, read

import hepfit

RELEASED = ROOT / "tests" / "released" / "4af89fb"
INPUTS = RELEASED / "inputs"
RESULTS = sorted(path.stem for path in RELEASED.glob("results/*.json"))
WITHOUT_PICTURE = {
    *("cls", "evidence", "fit", "inspect"),
    *("interval", "interval_bayes", "significance"),
}
EXPORTED = [
    *("channels", "elsewhere", "grid", "visible", "yields"),
    *("limit", "limit_bayes", "limit_toys", "limit_wilks"),
]


def saved(name):
    return RELEASED / "results" / f"{name}.json"


def known_part(new, old):
    """Return a document without the keys that an older one does not have."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: known_part(new[key], old[key]) for key in new if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [known_part(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("name", RESULTS)
def test_result_opens_whole(name):
    result, document = hepfit.load_result(saved(name)), read(saved(name))
    result.save("again.json")
    assert known_part(read("again.json"), document) == document
    assert hepfit.load_result("again.json") == result


@pytest.mark.parametrize("name", RESULTS)
def test_result_prints(name):
    result = hepfit.load_result(saved(name))
    assert result.text().strip()
    assert all(note in repr(result) for note in read(saved(name))["notes"])
    assert "|" in result.markdown()
    assert r"\begin{tabular}" in result.latex()
    assert "<table" in result._repr_html_()
    assert "," in result.csv()


@pytest.mark.parametrize("name", [name for name in RESULTS if name not in WITHOUT_PICTURE])
def test_result_plots(name):
    axes = hepfit.plot(saved(name), "picture.svg")
    assert any(panel.has_data() for panel in axes.figure.axes)
    assert "<svg" in Path("picture.svg").read_text()


@pytest.mark.parametrize("name", EXPORTED)
def test_result_exports(name):
    hepfit.export(saved(name), "table.csv")
    hepfit.export(saved(name), "submission.tar.gz")
    assert len(Path("table.csv").read_text().splitlines()) > 1
    with tarfile.open("submission.tar.gz") as archive:
        assert {"submission.yaml"} < set(archive.getnames())


def toy_cls(store):
    model = hepfit.load(INPUTS / "control_region.json")
    result = hepfit.cls(model, method="toys", toys=500, store=store, workers=1)
    return result, lambda x: [x.CLs_obs, x.CLsb, x.CLb, *x.CLs_exp]


def toy_limit(store):
    model = hepfit.load(INPUTS / "two_bin.json")
    return hepfit.limit(model, method="toys", toys=300, store=store, workers=1), limits


def coverage(store):
    model = hepfit.load(INPUTS / "counting.json")
    result = hepfit.coverage(
        model, values=[1, 2], of="limit", method="asymptotic", toys=100, store=store, workers=1
    )
    return result, lambda x: [n for p in x.points for n in (p.coverage, p.bias, p.pull_width)]


def grid(store):
    signals = hepfit.load_grid(INPUTS / "bump_hunt.json", INPUTS / "bump_hunt.patchset.json")
    result = hepfit.grid(signals, method="asymptotic", store=store, workers=1)
    return result, lambda x: [n for point in x.points for n in (*limits(point), point.CLs_obs)]


@pytest.mark.parametrize("merged", [False, True], ids=["resumed", "merged"])
@pytest.mark.parametrize(
    ("store", "run", "name"),
    [
        ("cls", toy_cls, "cls_toys"),
        ("limit", toy_limit, "limit_toys"),
        ("coverage", coverage, "coverage"),
        ("grid", grid, "grid"),
    ],
)
def test_store_gives_the_numbers_that_it_had(store, run, name, merged):
    source = RELEASED / "stores" / store
    if merged:
        assert hepfit.merge("store", [source, source]) == len(list(source.glob("entries/*")))
    else:
        shutil.copytree(source, "store")
    before = {path: path.read_bytes() for path in Path("store").rglob("*.json")}
    result, numbers = run("store")
    assert {path: path.read_bytes() for path in Path("store").rglob("*.json")} == before
    old = hepfit.load_result(saved(name))
    if store == "limit":  # the toys are the same, but a crossing is read from them in another way
        errors = [old.observed_error, *old.expected_error]
        assert result.toys.thrown == old.toys.thrown
        assert numbers(result) == [
            pytest.approx(x, abs=3 * e) for x, e in zip(numbers(old), errors, strict=True)
        ]
    else:  # the observed statistic and the weights of the toys come from new fits
        assert numbers(result) == close(numbers(old), 1e-6)


def test_native_workspace_is_the_datacard_that_it_was_made_from():
    native, card = (
        hepfit.limit(hepfit.load(INPUTS / name), method="asymptotic")
        for name in ("native.json", "datacard.txt")
    )
    assert limits(native) == close(limits(card), 1e-6)
    hepfit.write(hepfit.read(INPUTS / "native.json"), "again.json")
    assert known_part(read("again.json"), read(INPUTS / "native.json")) == read(
        INPUTS / "native.json"
    )
