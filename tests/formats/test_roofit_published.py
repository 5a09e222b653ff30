"""Public analyses in RooWorkspaces, against the numbers of Combine and ROOT.

They are other people's data, so they lie outside the repository, in ../shared/corpus.
"""

import pytest
from support import ROOT, close

import hepfit

CORPUS = ROOT.parent / "shared" / "corpus"
if not CORPUS.is_dir():
    pytest.skip("the published models are not in ../shared/corpus", allow_module_level=True)


def test_templates():
    model = hepfit.load(CORPUS / "cms/hww-boosted/combined.txt")
    limit = hepfit.limit(model, method="asymptotic")
    assert [limit.observed, limit.expected[2]] == close([0.9319, 1.375], 5e-3)


def test_transfer_factors():
    path = CORPUS / "roofit/hcc-transfer-factor/datacard_RooParametricHist.txt"
    model = hepfit.load(path, map=[".*/*hcc*:r[1,-500,500]", ".*/zcc:z[1,-5,5]"])
    values = hepfit.fit(model).mle_parameters
    assert [*values["r"], *values["z"]] == close([67.6, 0.537], 2e-3)


def test_unbinned_data():
    model = hepfit.load(CORPUS / "roofit/parametric/datacard-3-parametric-analysis.txt", mass=125)
    assert hepfit.significance(model, method="asymptotic").observed == close(2.567, 2e-3)


def test_three_axes():
    path = CORPUS / "roofit/lhcb-rdst/combined_model.root"
    fit = hepfit.fit(hepfit.load(path, fix=["mcNorm_*", "NDstst0", "fD1"]))
    assert fit.mle_parameters["RawRDst"] == close([0.04034], 1e-3)


def test_a_file_of_root_6_10():
    (path,) = CORPUS.glob("xml/atlas-multib-histfitter/results/*/*_model.root")
    xml = hepfit.read(CORPUS / "xml/atlas-multib-histfitter/config/NormalMeasurement.xml")
    ours = hepfit.read(path)
    assert {x.name: x.data for x in ours.observations} == {x.name: x.data for x in xml.observations}
