"""The studies on published models, which lie outside the repository, in ../shared/corpus."""

import pytest
from support import ROOT, read

import hepfit

CORPUS = ROOT.parent / "shared" / "corpus"
if not CORPUS.is_dir():
    pytest.skip("the published models are not in ../shared/corpus", allow_module_level=True)


def test_scan_of_ttz():
    # The fit presses mu_ZZ against its lower bound: −5 in the file, and −10 in the published scan.
    model = hepfit.load(CORPUS / "workspaces" / "atlas-ttz-3l.json.gz", bounds={"mu_ZZ": (-10, 10)})
    want = read(CORPUS / "published.json")["profile_scans"]["values"]["atlas-ttz-3l"]["obs_pyhf"]
    got = hepfit.scan(model, want["r"])
    assert [got.best_fit] == pytest.approx(want["bf"], abs=1e-4)
    assert got.twice_delta_nll[4:] == pytest.approx(want["nll"][4:], abs=1e-4)
    # Below 0.9 the published fits lie slightly above the minimum.
    assert got.twice_delta_nll[:4] == pytest.approx(want["nll"][:4], rel=1.1e-3)
    assert all(
        ours < theirs for ours, theirs in zip(got.twice_delta_nll, want["nll"][:4], strict=False)
    )


def test_post_fit_yields_of_a_measurement_are_no_looser_than_its_counts():
    result = hepfit.yields(hepfit.load(CORPUS / "workspaces" / "atlas-ttbar-ljets.json.gz"))
    for channel in result.channels:
        pairs = zip(channel.postfit.total.uncertainties, channel.data, strict=True)
        assert all(error < count**0.5 for error, count in pairs)
