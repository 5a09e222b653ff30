"""Published models, against an independent solver and against other people's numbers.

They are other people's data, so they lie outside the repository, in ../shared/corpus.
"""

import functools
import gzip
import json

import pytest
from support import ROOT, close, limits, read

import hepfit

CORPUS = ROOT.parent / "shared" / "corpus"
if not CORPUS.is_dir():
    pytest.skip("the published models are not in ../shared/corpus", allow_module_level=True)

REFERENCES, PUBLISHED = read(CORPUS / "references.json"), read(CORPUS / "published.json")


@functools.cache
def load(name):
    return hepfit.load(CORPUS / "workspaces" / f"{name}.json.gz")


def having(quantity):
    return pytest.mark.parametrize("name", [k for k, v in REFERENCES.items() if quantity in v])


@having("fit")
def test_fit(name):
    got, want, poi = hepfit.fit(load(name)), REFERENCES[name]["fit"], REFERENCES[name]["poi"]
    sigma = want.get("poi_uncertainty", 0)
    assert got.twice_nll == pytest.approx(want["twice_nll"], abs=5e-3)
    assert got.mle_parameters[poi] == pytest.approx([want["poi"]], abs=max(2e-3, sigma / 100))
    if sigma:
        assert got.uncertainties[poi] == close([sigma], 1e-2)


@having("limit")
def test_limit(name):
    want = REFERENCES[name]["limit"]
    assert limits(hepfit.limit(load(name), method="asymptotic")) == close(
        [want["observed"], *want["expected"]], 1e-3
    )


@having("cls")
def test_cls(name):
    got, want = hepfit.cls(load(name), method="asymptotic"), REFERENCES[name]["cls"]
    assert [got.CLs_obs, *got.CLs_exp] == close([want["observed"], *want["expected"]], 2e-3)


@having("significance")
def test_significance(name):
    want = REFERENCES[name]["significance"]["observed"]
    assert hepfit.significance(load(name), method="asymptotic").observed == pytest.approx(
        want, rel=1e-3, abs=2e-3
    )


@pytest.mark.parametrize(("name", "point"), PUBLISHED["sbottom_cls"]["workspaces"].items())
def test_cls_of_pyhfs_regression_tests(name, point):
    got, want = (
        hepfit.cls(load(name), method="asymptotic"),
        PUBLISHED["sbottom_cls"]["values"][point],
    )
    assert [got.CLs_obs, *got.CLs_exp] == close([want["CLs_obs"], *want["CLs_exp"]], 1e-3)


@pytest.mark.parametrize("point", ["1400_950_60", "1500_850_60"])
def test_cls_of_published_patches(point):
    folder = CORPUS / "patchsets" / "atlas-sbottom-a"
    patches = json.loads(gzip.decompress((folder / "patchset.json.gz").read_bytes()))["patches"]
    patch = next(item for item in patches if item["metadata"]["name"] == f"sbottom_{point}")
    got = hepfit.cls(
        hepfit.load(folder / "bkg.json.gz", patches=[patch["patch"]]), method="asymptotic"
    )
    want = PUBLISHED["sbottom_cls"]["values"][f"regionA_{point}"]
    assert [got.CLs_obs, *got.CLs_exp] == close([want["CLs_obs"], *want["CLs_exp"]], 1e-3)


def test_published_scan():
    want = PUBLISHED["profile_scans"]["values"]["cms-ttgamma-2l"]["obs_pyhf"]
    got = hepfit.scan(load("cms-ttgamma-2l"), want["r"])
    assert got.twice_delta_nll == pytest.approx(want["nll"], abs=1e-3)
