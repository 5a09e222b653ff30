"""Impacts, scans, yields and the goodness of fit agree with cabinetry's to 1%."""

import numpy as np
import pyhf
import pytest
from iminuit import Minuit
from support import close, modifier, sample, workspace

import hepfit

cabinetry = pytest.importorskip("cabinetry")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# At MIGRAD's default of 0.1, cabinetry's impacts are 4% from where its fits converge.
TOLERANCE = 1e-5


@pytest.fixture(scope="module")
def models():
    jes = modifier("jes", "histosys", {"hi_data": [118, 66, 37], "lo_data": [104, 55, 26]})
    theory = modifier("theory", "normsys", {"hi": 1.3, "lo": 0.8})
    signal_region = [
        sample("signal", [6, 14, 25], modifier("mu")),
        sample("top", [110, 60, 30], modifier("k"), jes),
        sample("other", [30, 20, 12], theory),
    ]
    control = [sample("top", [400], modifier("k"), modifier("stat", "staterror", [16]))]
    spec = workspace({"CR": (control, [430]), "SR": (signal_region, [150, 112, 74])})
    model, data = cabinetry.model_utils.model_and_data(spec)
    fit = cabinetry.fit.fit(model, data, goodness_of_fit=True, tolerance=TOLERANCE)
    yield hepfit.load(spec), model, data, fit
    Minuit(lambda x: x, 0).print_level = 0  # cabinetry raises it, for the whole process
    pyhf.set_backend("numpy", "scipy")


def test_impacts(models):
    ours, model, data, fit = models
    want = cabinetry.fit.ranking(model, data, fit_results=fit, tolerance=TOLERANCE)
    got = hepfit.impacts(ours)
    for field in ("postfit_up", "postfit_down", "prefit_up", "prefit_down"):
        moves = [getattr(got[label], field) or 0.0 for label in want.labels]
        assert moves == close(getattr(want, field).tolist(), 1e-2)


def test_scan(models):
    ours, model, data, _ = models
    want = cabinetry.fit.scan(model, data, "mu", par_range=(0.2, 2.4), n_steps=4)
    got = hepfit.scan(ours, want.parameter_values)
    assert got.twice_delta_nll == close(want.delta_nlls.tolist(), 1e-2)


@pytest.mark.parametrize("stage", ["prefit", "postfit"])
def test_yields(models, stage):
    ours, model, _, fit = models
    want = cabinetry.model_utils.prediction(model, fit_results=fit if stage == "postfit" else None)
    for index, channel in enumerate(model.config.channels):
        got = getattr(hepfit.yields(ours)[channel], stage)
        items = [*map(got.samples.get, model.config.samples), got.total]
        bins, sums = want.total_stdev_model_bins[index], want.total_stdev_model_channels[index]
        for item, by_bin, in_all in zip(items, bins, sums, strict=True):
            if item:
                assert [*item.uncertainties, item.sum_uncertainty] == close([*by_bin, in_all], 1e-2)
        assert got.total.values == close(np.sum(want.model_yields[index], axis=0).tolist(), 1e-3)


def test_saturated_p_value(models):
    ours, *_, fit = models
    assert hepfit.gof(ours, toys=0).saturated.p_chi2 == close(fit.goodness_of_fit, 1e-2)
