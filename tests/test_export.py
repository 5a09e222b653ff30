"""CSV tables and HEPData submissions."""

import csv
import json
import tarfile
from pathlib import Path

import pyhf
import pytest
import yaml
from grid_support import counting_grid, example, example_grid
from hepdata_validator.full_submission_validator import FullSubmissionValidator
from support import EXAMPLES, close, counting, limits, modifier, on_off, read, run, write

import hepfit

# The validator leaves its files open.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


def submission(results):
    """Export and validate, and return each table's columns by name."""
    hepfit.export(results, "hepdata.tar.gz", figures=False)
    assert [path.name for path in Path().glob("*.gz")] == ["hepdata.tar.gz"]
    validator = FullSubmissionValidator(autoload_remote_schemas=False)
    assert validator.validate(archive="hepdata.tar.gz"), validator.get_messages()
    with tarfile.open("hepdata.tar.gz") as archive:
        files = {x.name: archive.extractfile(x).read() for x in archive}
    del files["submission.yaml"]
    return {
        name.removesuffix(".yaml"): {
            column["header"]["name"]: column["values"]
            for columns in yaml.load(text, yaml.CSafeLoader).values()
            for column in columns
        }
        for name, text in files.items()
    }


def values(column):
    return [cell["value"] for cell in column]


def test_submission_holds_limits_contours_and_yields(search):
    line, plane, yields = (
        example_grid("bump_hunt"),
        example_grid("two_masses"),
        hepfit.yields(search),
    )
    visible = hepfit.visible(hepfit.load_regions(example("two_masses")[0], "hard"), 139)
    tables = submission(
        {"a": line, "b": plane, "c": yields, "d": visible, "e": hepfit.limit(search)}
    )
    sizes = [point.observed * point.theory.value for point in line.points]
    assert values(tables["a_limits"]["observed cross-section limit"]) == close(sizes, 1e-5)
    highs = [item.high for ranges in line.ranges.values() for item in ranges]
    assert values(tables["a_ranges"]["highest mass"]) == close(highs, 1e-5)
    for name, contour in plane.contours.items():
        x, y = zip(*contour.lines[0], strict=True)
        assert values(tables[f"b_contour_{name}"]["parent"]) == close(x, 1e-9)
        assert values(tables[f"b_contour_{name}"]["child"]) == close(y, 1e-5)
    table, region = tables["c_yields_signal_region"], yields["signal_region"]
    assert values(table["data"]) == region.data
    errors = [cell["errors"][0]["symerror"] for cell in table["total (Post-fit)"]]
    assert errors == close(region.postfit.total.uncertainties, 1e-5)
    assert values(tables["d_visible"]["CLb"]) == close([visible.regions[0].CLb], 1e-5)
    assert values(tables["e_limit"]["observed limit"]) == close([1.58], 1e-2)


def test_masked_counts_and_hostile_names():
    spec = counting(3, 1.5, 987_654)
    for part in ("channels", "observations"):
        spec[part] = [
            spec[part][0] | {"name": name} for name in ("../<b>$x$" * 20, "../<b>$X$" * 20)
        ]
    spec["observations"][1]["data"] = [2]
    tables = submission(hepfit.yields(hepfit.load(spec, mask="*x*")))
    assert sorted("data" in table for table in tables.values()) == [False, True]
    assert all(name.replace("_", "").isalnum() for name in tables)


def test_csv_has_every_digit():
    result = counting_grid({2: 20, 1: 30}, method="toys", toys=300)
    hepfit.export(result, "limits.csv")
    assert Path("limits.csv").read_text(encoding="utf-8") == result.csv() + "\n"
    row, point = next(csv.DictReader(result.csv().splitlines())), result.points[1]
    names = ["observed", "expected -2 sigma", "expected -1 sigma", "expected"]
    assert [float(row[f"{name} limit"]) for name in names] == limits(point)[:4]
    assert (row["mass"], float(row["observed limit uncertainty"])) == ("1", point.errors[0])
    assert "errors" in submission(result)["limits"]["observed limit"][0]


def test_command_chooses_a_table():
    example_grid("two_masses").save("grid.json")
    assert run("export", "grid.json", "-o", "a.csv", "--table", "contour_expected").returncode == 0
    header, *rows = csv.reader(Path("a.csv").read_text(encoding="utf-8").splitlines())
    assert header == ["parent [GeV]", "child [GeV]"]
    assert [tuple(map(float, row)) for row in rows] == example_grid("two_masses").contours[
        "expected"
    ].lines[0]


def test_refusals():
    grid = example_grid("bump_hunt")
    summary = hepfit.inspect(hepfit.load(EXAMPLES / "counting.json"))
    grid.save("saved.csv")
    for arguments, message in (
        ((grid, "a.zip"), "must end in"),
        (("saved.csv", "saved.csv"), "one of the inputs"),
        (([grid, grid], "a.csv"), "--table"),
        ((summary, "a.csv"), "'summary' result"),
    ):
        with pytest.raises(hepfit.InputError, match=message):
            hepfit.export(*arguments)
    assert [path.name for path in Path().iterdir()] == ["saved.csv"]


def likelihoods(path="hepdata.tar.gz"):
    """Validate a submission, and return its background and its patch set as pyhf verifies them."""
    validator = FullSubmissionValidator(autoload_remote_schemas=False)
    assert validator.validate(archive=path), validator.get_messages()
    with tarfile.open(path) as archive:
        documents = [json.load(archive.extractfile(x)) for x in ("BkgOnly.json", "patchset.json")]
    background, patchset = pyhf.Workspace(documents[0]), pyhf.PatchSet(documents[1])
    patchset.verify(background)
    return background, patchset, documents


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_patch_set_gives_each_signal_model_back():
    models = {2.5: on_off(5, 20, 3, 25, 66), 400: on_off(9, 20, 3, 25, 66)}
    models[400]["channels"][0]["samples"][0]["modifiers"].append(modifier("é", "shapesys", [1.0]))
    models[400]["channels"][0]["samples"].reverse()
    models[400]["measurements"][0]["config"]["parameters"] = [{"name": "mu", "bounds": [[0, 7]]}]
    signals = hepfit.load_grid(models, labels="m(Z')")
    grid = hepfit.grid(signals, method="asymptotic", workers=1)
    assert hepfit.export(grid, "hepdata.tar.gz", models=signals, inspire=1234567) == []
    background, patchset, documents = likelihoods()
    assert background.samples == ["background"]
    assert (patchset.labels, [patch.name for patch in patchset]) == (["m_Z_"], ["2p5", "400"])
    for mass, model in models.items():
        assert dict(patchset.apply(background, (mass,))) == model
    again = hepfit.grid(hepfit.load_grid(*documents), method="asymptotic", workers=1)
    assert [x.limits for x in again.points] == [x.limits for x in grid.points]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_command_publishes_a_model_without_its_validation_region():
    source = EXAMPLES / "search.json"
    model = hepfit.load(source, validation="w_control", signal_region="signal_region")
    hepfit.yields(model, background_only=True).save("fit.json")
    done = run("export", "fit.json", "-o", "a.tgz", "--model", source, "--validation", "w_control")
    assert "left out: w_control" in done.stderr
    background, patchset, _ = likelihoods("a.tgz")
    whole = patchset.apply(background, "signal")
    assert whole["channels"] == [x for x in read(source)["channels"] if x["name"] != "w_control"]
    hepfit.export("fit.json", "regions.csv", table="regions")
    assert Path("regions.csv").read_text().startswith("region,role,data,prediction,")


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (counting(5, 21, 25), {}, "model 2: in SR, it has other background"),
        (counting(5, 20, 26), {}, "other data"),
        (counting(6, 20, 25), {"blind": True}, "option blind"),
        (counting(6, 20, 25), {"fix": "mu"}, "option fix"),
        (EXAMPLES / "datacard.txt", {}, "accept-changes"),
    ],
)
def test_models_that_a_patch_set_would_misstate_are_refused(second, options, message):
    signals = hepfit.load_grid({1: write("first.json", counting(5, 20, 25)), 2: second}, **options)
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.export(hepfit.yields(hepfit.counting(5, 20, 25)), "out.tar.gz", models=signals)
    assert not Path("out.tar.gz").exists()


def test_tables_have_keywords_places_and_figures(search):
    tables = {"b_limits": {"location": "Figure 6", "observables": "CLS"}, "b_limit": {}}
    about = {"reactions": "P P --> X", "observables": ["N"], "tables": tables}
    layout = {"energy": 13, "hepdata": about, "parameters": {"mu": r"$\mu$"}}
    layout["axes"] = {"mas": "m"}
    results = {"a": hepfit.scan(search, points=5), "b": example_grid("bump_hunt")}
    notes = hepfit.export(results, "hepdata.tar.gz", layout=layout)
    assert len(notes) == 2
    assert "no axis 'mas'" in notes[1]
    assert "no table 'b_limit'" in notes[0]
    validator = FullSubmissionValidator(autoload_remote_schemas=False)
    assert validator.validate(archive="hepdata.tar.gz"), validator.get_messages()
    with tarfile.open("hepdata.tar.gz") as archive:
        _, scan, grid, ranges = yaml.safe_load_all(archive.extractfile("submission.yaml"))
        images = {name for name in archive.getnames() if name.endswith(".png")}
    assert images == {"a_scan.png", "thumb_a_scan.png", "b_limits.png", "thumb_b_limits.png"}
    assert ranges["additional_resources"] == grid["additional_resources"]
    assert {item["name"]: item["values"] for item in grid["keywords"]} == {
        "cmenergies": [13000],
        "reactions": ["P P --> X"],
        "observables": ["CLS"],
    }
    assert {"name": "observables", "values": ["N"]} in scan["keywords"]
    assert grid["location"] == "Figure 6"
    assert r"limits on $\mu$" in grid["description"]


def test_a_blind_result_is_not_published_with_the_counts(search):
    blind = hepfit.limit(hepfit.load(EXAMPLES / "search.json", blind=True))
    with pytest.raises(hepfit.InputError, match="blind result"):
        hepfit.export(blind, "hepdata.tar.gz", models=search)
