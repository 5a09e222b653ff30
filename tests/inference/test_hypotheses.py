"""CLs and the significance, against closed forms and pyhf."""

import math

import pyhf
import pytest
from closed_forms import BANDS, EXPERIMENTS, Counting
from scipy.stats import norm
from support import EXAMPLES, close, counting, modifier, on_off, read, sample, workspace

import hepfit


@pytest.mark.parametrize("asimov", ["postfit", "prefit"])
@pytest.mark.parametrize("mu", [0.4, 2.5])
@pytest.mark.parametrize("exact", EXPERIMENTS, ids=repr)
def test_cls(exact, mu, asimov):
    got, prefit = (
        hepfit.cls(exact.model(), mu, asimov=asimov, method="asymptotic"),
        asimov == "prefit",
    )
    want = [exact.cls(mu, prefit), *exact.tails(mu, prefit)]
    assert [got.CLs_obs, got.CLsb, got.CLb] == close(want, 1e-5)
    assert got.CLs_exp == close([exact.expected_cls(mu, n, prefit) for n in BANDS], 1e-5)


def test_no_signal_is_never_excluded(search):
    got = hepfit.cls(search, 0.0, method="asymptotic")
    assert [got.CLs_obs, *got.CLs_exp] == close([1.0] * 6, 1e-9)


@pytest.mark.parametrize("name", ["two_bin", "control_region"])
def test_cls_equals_pyhfs(name):
    workspace = pyhf.Workspace(read(EXAMPLES / f"{name}.json"))
    model = workspace.model()
    observed, expected = pyhf.infer.hypotest(
        1.0, workspace.data(model), model, return_expected_set=True
    )
    got = hepfit.cls(hepfit.load(workspace), method="asymptotic")
    assert [got.CLs_obs, *got.CLs_exp] == close([float(observed), *map(float, expected)], 1e-3)


@pytest.mark.parametrize(("asimov", "inject"), [("postfit", 1), ("prefit", 1), ("postfit", 2.5)])
@pytest.mark.parametrize("exact", EXPERIMENTS, ids=repr)
def test_significance(exact, asimov, inject):
    got = hepfit.significance(exact.model(), asimov=asimov, inject=inject, method="asymptotic")
    z = math.sqrt(exact.q_0())
    assert [got.observed, got.p_value] == pytest.approx([z, norm.sf(z)], abs=1e-6)
    assert got.expected == close(exact.asimov(inject, asimov == "prefit").q_0() ** 0.5, 1e-6)


def test_p_value_below_the_smallest_double_keeps_its_logarithm():
    exact = Counting(10, 100, 2000)
    got = hepfit.significance(exact.model(), method="asymptotic")
    assert got.log10_p_value == close(norm.logsf(exact.q_0() ** 0.5) / math.log(10), 1e-9)
    assert f"e{math.floor(got.log10_p_value)}" in got.text()


def test_events_without_background_have_no_significance():
    with pytest.raises(hepfit.ComputationError, match="channel 'SR', bin 0"):
        hepfit.significance(hepfit.load(counting(3, 0, 2)), method="asymptotic")


def test_an_empty_bin_without_background_leaves_the_observed_significance():
    samples = [sample("signal", [5, 1], modifier("mu")), sample("background", [10, 0])]
    result = hepfit.significance(
        hepfit.load(workspace({"SR": (samples, [24, 0])})), method="asymptotic"
    )
    # The likelihood 24 ln(10 + 5μ) − 6μ peaks at μ = 2.
    assert result.observed == pytest.approx(math.sqrt(2 * (24 * math.log(2) - 12)), rel=1e-5)
    assert result.expected is None
    assert "∞" in result.text()
    assert any("bin 1 has signal and no background" in note for note in result.notes)


@pytest.mark.parametrize("method", ["asymptotic", "toys"])
def test_significance_of_a_masked_signal_is_refused(method):
    model = hepfit.load(on_off(5, 10, 2, 20, 20), mask="on")
    with pytest.raises(hepfit.ComputationError, match="no rate depends on mu"):
        hepfit.significance(model, method=method)
