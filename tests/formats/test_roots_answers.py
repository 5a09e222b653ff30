"""Small XML and HS3 files, each with one construct, against ROOT's best fits of them."""

from pathlib import Path

import pytest
from support import close

import hepfit

FILES = Path(__file__).parent / "files"


@pytest.mark.parametrize(
    ("path", "want"),
    [
        ("xml-lumi-overallsys/top.xml", 1.90674),
        ("xml-negative-histosys/top.xml", 1.96352),
        ("xml-param-noalpha/top.xml", 1.86273),
        ("xml-same-name/top.xml", 1.80581),
        ("xml-sample-file/top.xml", 1.71535),
        ("xml-shapesys-shared/top.xml", 2.21023),
        ("xml-shapesys-two-channels/top.xml", 1.27547),
        ("xml-stat-noconfig/top.xml", 1.15259),
        ("xml-term-No/top.xml", 2.56050),
        ("xml-term-histosys/top.xml", 1.65934),
        ("hs3-2d-staterror/hs3.json", 1.737),
        ("hs3-domain-key/domain-key.json", 2.338),
    ],
)
def test_best_fit(path, want):
    """The values are from hist2workspace and fitTo in ROOT 6.38, or from HS3's own formulas."""
    assert hepfit.fit(hepfit.load(FILES / path)).mle_parameters["mu"] == close([want], 1e-3)


@pytest.mark.parametrize("path", sorted(FILES.glob("*/top.xml")), ids=lambda path: path.parent.name)
def test_a_conversion_keeps_the_likelihood(path):
    hepfit.write(path, "written.json")
    before, after = (hepfit.Cost(hepfit.load(item)) for item in (path, "written.json"))
    assert before.names == after.names
    for step in (0.0, 0.05):
        assert after(before.start + step) == close(before(before.start + step), 1e-12)


@pytest.mark.parametrize(
    ("name", "message"),
    [("xml-negative-histosys", "may become negative: SR/nlo"), ("xml-shapesys-shared", "shared")],
)
def test_pyhf_cannot_hold_a_floor_or_a_shared_shapesys(name, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.convert(FILES / name / "top.xml", "written.json")
