"""Bayesian results on other people's models, which lie in ../shared/corpus."""

import numpy as np
import pytest
from support import ROOT

import hepfit

CORPUS = ROOT.parent / "shared" / "corpus"
if not CORPUS.is_dir():
    pytest.skip("the published models are not in ../shared/corpus", allow_module_level=True)


@pytest.mark.parametrize(
    ("card", "limit", "error"),
    [
        ("simple-counting-experiment", 0.672292, 0.0005),
        ("realistic-counting-experiment", 2.204, 0.015),
        ("datacard-1-counting-experiment", 2.229, 0.015),
    ],
)
def test_limits_that_combine_prints(card, limit, error):
    model = hepfit.load(CORPUS / "datacards" / "counting" / f"{card}.txt")
    found = hepfit.limit(model, method="bayes", bands=False).observed
    assert found == pytest.approx(limit, abs=2 * error)


def test_chains_on_a_real_search():
    result = hepfit.posterior(hepfit.load(CORPUS / "workspaces" / "atlas-sbottom-a.json.gz"))
    draws = result.chains.array()[0]
    assert result.ess > draws.size / 3
    assert np.mean(draws > result.upper_limit) == pytest.approx(0.05, abs=0.01)
