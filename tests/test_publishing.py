"""A measurement on its way to a paper: held scans, pictures, the report and HEPData."""

import csv
import tarfile

import numpy as np
import pytest
import yaml
from hepdata_validator.full_submission_validator import FullSubmissionValidator
from matplotlib.figure import Figure
from support import EXAMPLES

import hepfit
from hepfit.review.sections import sections


@pytest.fixture(scope="module")
def model():
    return hepfit.load(EXAMPLES / "unfolding.json")


@pytest.fixture(scope="module")
def result(model):
    return hepfit.measure(model, regularisation=[0, 1, 2], derive={"ratio": "pt_6 / pt_1"})


@pytest.fixture(scope="module")
def couplings():
    builder = hepfit.Builder()
    terms = {"linear": {"a": [200, 0], "b": [0, 100]}, "quadratic": {"a": [100, 0]}}
    builder.channel("c", [400, 100]).eft("s", [100, 100], **terms)
    return hepfit.measure(hepfit.load(builder))


def drawn(result, **options):
    return hepfit.plot(result, ax=Figure().add_subplot(), **options)


def test_a_scan_holds_parameters_at_their_best_fit(model):
    names = ["luminosity", "energy_scale", "resolution", "background"]
    best = hepfit.fit(model).values
    fixed = hepfit.load(EXAMPLES / "unfolding.json", fix={name: best[name] for name in names})
    wanted = hepfit.scan(fixed, [1.0, 1.2]).twice_delta_nll
    for options in ({"statistical": True}, {"hold": names}):
        found = hepfit.scan(model, [1.0, 1.2], **options)
        assert found.twice_delta_nll == pytest.approx(wanted, abs=1e-3)
        assert "held" in found.text()
    plane = {"x_range": (1, 1.3), "y_range": (0.9, 1.2), "points": 3, "workers": 1}
    ours = hepfit.scan2d(model, "pt_1", "pt_2", statistical=True, **plane).twice_delta_nll
    theirs = hepfit.scan2d(fixed, "pt_1", "pt_2", **plane).twice_delta_nll
    assert np.array(ours) == pytest.approx(np.array(theirs), abs=1e-2)
    with pytest.raises(hepfit.InputError, match="cannot be held"):
        hepfit.scan(model, hold="pt_1")


def test_overlaid_contours_mark_the_prediction(model):
    planes = {
        name: hepfit.scan2d(model, "pt_1", "pt_5", points=7, workers=1, statistical=statistical)
        for name, statistical in (("Total", False), ("Statistical", True))
    }
    star = next(line for line in drawn(planes).lines if line.get_label() == "Prediction")
    assert star.get_xydata().tolist() == [[1, 1]]


def test_pictures_show_the_numbers(result, couplings):
    def dots(ax):
        return next(line for line in ax.lines if line.get_marker() == "o")

    assert list(dots(drawn(result)).get_xdata()) == [item.value for item in result.parameters]
    ax = drawn(result, picture="spectrum")
    assert list(dots(ax).get_ydata()) == [item.value for item in result.spectra[0].bins]
    assert dots(ax.figure.axes[1]).get_ydata()[0] == pytest.approx(result["pt_1"].value)
    shares = drawn(result, picture="response").collections[0].get_array()
    assert list(shares.sum(axis=0)) == pytest.approx([100] * 6)
    assert len(drawn(result, picture="correlations").texts) == 12 + 30
    scanned = dots(drawn(result, picture="regularisation")).get_ydata()
    assert list(scanned) == [item.global_correlation for item in result.regularisation]
    bars = drawn(couplings).collections
    first = next(item for item in bars if item.get_label() == "One at a time").get_segments()
    assert np.array(first)[..., 0] == pytest.approx(np.array(couplings["a"].alone.ranges))
    with pytest.raises(hepfit.InputError, match="needs an unfolded spectrum"):
        drawn(couplings, picture="spectrum")


@pytest.mark.filterwarnings("ignore:unclosed file")  # the validator's own
def test_submission(model, result, couplings, tmp_path):
    result.save(tmp_path / "saved.json")
    results = {
        "m": tmp_path / "saved.json",
        "eft": couplings,
        "best": hepfit.fit(model, minos=True),
        "ranked": hepfit.impacts(model, workers=1),
        "line": hepfit.scan(model, points=3),
        "plane": hepfit.scan2d(model, "pt_1", "pt_2", points=5, workers=1),
    }
    hepfit.export(results, path := tmp_path / "submission.tar.gz")
    validator = FullSubmissionValidator(autoload_remote_schemas=False)
    assert validator.validate(archive=str(path)), validator.get_messages()
    with tarfile.open(path) as archive:
        table = yaml.safe_load(archive.extractfile("m_spectrum_pt.yaml"))
    first, wanted = table["dependent_variables"][0]["values"][0], result.spectra[0].bins[0]
    errors = first["errors"][0]["asymerror"]
    found = first["value"] + np.array([errors["minus"], 0, errors["plus"]])
    assert found == pytest.approx([wanted.lower, wanted.value, wanted.upper], rel=1e-4)

    hepfit.export(result, path := tmp_path / "response.csv", table="response_pt_reco")
    row = list(csv.reader(path.read_text().splitlines()))[2]
    assert list(map(float, row)) == [1, 40, 80, result.spectra[0].response["reco"][0][1]]


def test_the_report_carries_the_measurement(model, result):
    report = hepfit.report(model, toys=20, workers=1)
    assert report.measure["pt_3"] == result["pt_3"]
    stems = [drawing.stem for drawing in next(sections(report)).drawings]
    assert stems == ["spectrum-1", "response-1", "measure", "measure-matrix"]
