"""Published signal grids. They lie outside the repository, in ../shared/corpus."""

import dataclasses
import gzip
import json

import pytest
from support import ROOT, close, limits, read

import hepfit

CORPUS = ROOT.parent / "shared" / "corpus"
if not CORPUS.is_dir():
    pytest.skip("the published models are not in ../shared/corpus", allow_module_level=True)

# Here a fit behind the published value stopped in a higher minimum than ours.
HIGHER = {
    (300, 0),
    (300, 50),
    (325, 0),
    (325, 50),
    (350, 0),
    (375, 50),
    (400, 0),
    (600, 100),
    (650, 0),
}


def files(name):
    return [CORPUS / "patchsets" / name / f"{part}.json.gz" for part in ("bkg", "patchset")]


def test_published_cls():
    result = hepfit.grid(hepfit.load_grid(*files("atlas-1lbb")), workers=1, method="asymptotic")
    found = {tuple(point.values): [point.CLs_obs, *point.CLs_exp] for point in result.points}
    published = read(CORPUS / "published.json")["atlas_1lbb_grid"]["points"]
    assert (len(found), result.failed) == (len(published), [])
    for item in published:
        key, want = (item["m1"], item["m2"]), [item["CLs_obs"], *item["CLs_exp"]]
        if key in HIGHER:  # a lower conditional minimum can only raise CLs
            assert all(x > y * (1 - 2e-3) for x, y in zip(found[key], want, strict=True)), key
        else:
            assert found[key] == close(want, 2e-3), key


@pytest.mark.parametrize("name", ["atlas-3l-erjr", "atlas-sbottom-a"])
def test_limits_are_those_of_the_patched_workspace(name):
    signals = hepfit.load_grid(*files(name))
    result = hepfit.grid(
        dataclasses.replace(signals, points=signals.points[::21]), workers=1, method="asymptotic"
    )
    patches = json.loads(gzip.decompress(files(name)[1].read_bytes()))["patches"][::21]
    for point, patch in zip(result.points, patches, strict=True):
        alone = hepfit.limit(
            hepfit.load(files(name)[0], patches=[patch["patch"]]), method="asymptotic"
        )
        assert limits(point) == close(limits(alone), 1e-5)
