"""Upper limits, against closed forms."""

import numpy as np
import pytest
from closed_forms import BANDS, EXPERIMENTS, Counting, OnOff
from support import close, counting, limits, modifier, sample, workspace

import hepfit


@pytest.mark.parametrize("cl", [0.68, 0.9, 0.95, 0.999])
@pytest.mark.parametrize("exact", EXPERIMENTS, ids=repr)
def test_cls_limits(exact, cl):
    assert limits(hepfit.limit(exact.model(), cl, method="asymptotic")) == close(
        exact.cls_limits(cl), 1e-5
    )


@pytest.mark.parametrize("cl", [0.9, 0.95, 0.999])
@pytest.mark.parametrize("exact", EXPERIMENTS, ids=repr)
def test_wilks_limits(exact, cl):
    got = hepfit.limit(exact.model(), cl, method="wilks")
    assert limits(got) == close(exact.wilks_limits(cl), 1e-5)
    assert "Wilks" in got.text()


@pytest.mark.parametrize("exact", EXPERIMENTS[3:], ids=repr)
def test_prefit_asimov_data(exact):
    got = hepfit.limit(exact.model(), asimov="prefit", method="asymptotic")
    assert limits(got) == close(exact.cls_limits(0.95, prefit=True), 1e-5)


@pytest.mark.parametrize("asimov", ["postfit", "prefit"])
@pytest.mark.parametrize("exact", EXPERIMENTS, ids=repr)
def test_injected_median_is_the_limit_that_those_data_would_give(exact, asimov):
    got, prefit = (
        hepfit.limit(exact.model(), asimov=asimov, inject=1.5, method="asymptotic"),
        asimov == "prefit",
    )
    assert got.expected[2] == close(exact.asimov(1.5, prefit).cls_limits(0.95, prefit)[0], 1e-5)
    assert got.observed == close(exact.cls_limits(0.95, prefit)[0], 1e-5)
    assert got.expected == sorted(set(got.expected))


def test_cls_at_each_limit_is_five_percent(search):
    result = hepfit.limit(search, method="asymptotic")
    values = [
        hepfit.cls(search, mu, method="asymptotic").CLs_exp[band]
        for band, mu in enumerate(result.expected)
    ]
    assert [hepfit.cls(search, result.observed, method="asymptotic").CLs_obs, *values] == close(
        [0.05] * 6, 1e-4
    )


@pytest.mark.parametrize("exact", EXPERIMENTS, ids=repr)
def test_curve_follows_the_exact_cls(exact):
    curve = hepfit.limit(exact.model(), method="asymptotic").curve
    assert curve.observed[1:] == pytest.approx([exact.cls(mu) for mu in curve.mu[1:]], abs=5e-3)
    want = [[exact.expected_cls(mu, band) for mu in curve.mu] for band in BANDS]
    assert np.array(curve.expected) == pytest.approx(np.array(want), abs=5e-3)


def test_bounds_of_the_poi_are_ignored():
    spec = counting(10, 50, 38, settings=[{"name": "mu", "bounds": [[-3, 0.2]], "inits": [0.1]}])
    assert limits(hepfit.limit(hepfit.load(spec), method="asymptotic")) == close(
        Counting(10, 50, 38).cls_limits(0.95), 1e-5
    )


def test_few_events_get_a_note():
    assert "toys" in hepfit.limit(Counting(3, 1.5, 2).model(), method="asymptotic").notes[0]
    assert hepfit.limit(Counting(10, 50, 50).model(), method="asymptotic").notes == []


def test_control_region_does_not_hide_few_events():
    assert "toys" in hepfit.limit(OnOff(3, 1, 1000, 1, 1000).model(), method="asymptotic").notes[0]


def test_no_limit_where_a_factor_cancels_the_signal():
    samples = [sample("signal", [5], modifier("mu"), modifier("k")), sample("background", [50])]
    with pytest.raises(hepfit.ComputationError, match=r"does not exist.*fix or bound"):
        hepfit.limit(hepfit.load(workspace({"SR": (samples, [52])})), method="asymptotic")


def test_no_limit_without_signal():
    with pytest.raises(hepfit.ComputationError, match="no rate depends on mu"):
        hepfit.limit(hepfit.load(counting(0, 50, 52)), method="asymptotic")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cl": 95}, "confidence level"),
        ({"cl": float("nan")}, "confidence level"),
        ({"cl": 0.4, "method": "wilks"}, "between 0.5 and 1"),
        ({"method": "guess"}, "no method 'guess'"),
        ({"asimov": "never"}, "'never'"),
        ({"inject": -1}, "injected signal"),
        ({"minimizer": "simplex"}, "no minimizer 'simplex'"),
    ],
)
def test_bad_options(search, options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.limit(search, **options)
