"""The best fit and its uncertainties, against closed forms and a plain Minuit."""

import math

import numpy as np
import pytest
from closed_forms import Counting, OnOff, solve
from iminuit import Minuit
from scipy.stats import poisson
from support import EXAMPLES, close, counting, modifier, sample, workspace

import hepfit

EXACT = OnOff(s=12, b=20, tau=2, n=41, m=47)


def test_values_uncertainties_and_correlation():
    got = hepfit.fit(EXACT.model())
    variance = 41 + 47 / 2**2
    assert got.mle_parameters == {"mu": close([EXACT.best], 1e-5), "k": close([47 / 40], 1e-5)}
    assert got.uncertainties["mu"] == close([variance**0.5 / 12], 1e-5)
    assert got.uncertainties["k"] == close([47**0.5 / 40], 1e-5)
    assert got.correlations["mu", "k"] == close(-math.sqrt(47 / 4 / variance), 1e-5)
    assert got.twice_nll == close(-2 * poisson.logpmf([41, 47], [41, 47]).sum(), 1e-9)


def test_minos():
    got = hepfit.fit(EXACT.model(), minos=True).minos
    ends = solve(EXACT.t, 1, high=EXACT.best), solve(EXACT.t, 1, low=EXACT.best)
    assert list(got) == ["mu", "k"]
    assert got["mu"] == close([end - EXACT.best for end in ends], 5e-3)


def test_minos_by_pattern(search):
    assert set(hepfit.fit(search, minos="*_norm").minos) == {"ttbar_norm", "wjets_norm"}


def test_fit_on_a_bound():
    exact = Counting(10, 50, 38)
    got = hepfit.fit(exact.model(), minos=True)
    assert (got.mle_parameters["mu"], got.at_bound) == ([0], ["mu"])
    assert got.minos["mu"] == close([0, solve(exact.t_tilde, 1)], 5e-3)
    assert "at bound" in got.text()


def test_fit_keeps_to_the_files_bounds():
    got = hepfit.fit(
        hepfit.load(counting(1, 50, 90, settings=[{"name": "mu", "bounds": [[0, 7]]}]))
    )
    assert (got.mle_parameters["mu"], got.at_bound) == ([7], ["mu"])


def test_normfactor_has_no_upper_bound_of_its_own():
    assert hepfit.fit(Counting(1, 50, 90).model()).mle_parameters["mu"] == close([40], 1e-5)


def test_bound_on_a_nuisance_parameter_gets_a_note():
    got = hepfit.fit(EXACT.model(bounds={"k": (0.5, 1.05)}))
    assert got.at_bound == ["k"]
    assert "a bound holds k" in got.notes[0]
    assert got.uncertainties["mu"] == close([41**0.5 / 12], 1e-5)


def test_degenerate_factors_have_no_uncertainty():
    twins = [sample("a", [10], modifier("k1")), sample("b", [20], modifier("k2"))]
    search = [sample("signal", [10], modifier("mu")), sample("background", [50])]
    got = hepfit.fit(hepfit.load(workspace({"CR": (twins, [33]), "SR": (search, [64])})))
    assert got.uncertainties == {"mu": close([0.8], 1e-5), "k1": [None], "k2": [None]}
    assert "undetermined" in got.text()


def test_cost_in_the_users_own_minuit():
    model = hepfit.load(EXAMPLES / "control_region.json")
    cost, want = hepfit.Cost(model), hepfit.fit(model)
    minuit = Minuit(cost, cost.start)
    minuit.tol = 1e-4
    minuit.migrad().hesse()
    assert minuit.valid
    assert minuit.ngrad > 0
    assert list(minuit.parameters) == want.labels
    assert minuit.limits["lumi"] == (0.9, 1.1)
    assert minuit.fval == pytest.approx(want.twice_nll, abs=1e-5)
    # Minuit's `errors` shrink near a limit; its covariance does not.
    sigmas = np.sqrt(np.diag(minuit.covariance))
    assert sigmas == close([item[0] for item in want.uncertainties.values()], 1e-3)
    correlations = np.array(minuit.covariance.correlation())
    assert correlations == pytest.approx(np.array(want.correlations.matrix), abs=5e-3)


def test_covariance_of_per_bin_parameters_is_the_inverse_hessian(search):
    got, cost = hepfit.fit(search), hepfit.Cost(search)
    values, sigmas = (
        np.concatenate(list(d.values())) for d in (got.mle_parameters, got.uncertainties)
    )
    want = 2 * np.linalg.inv(cost.hessian_matrix(values))
    assert got.correlations.matrix * np.outer(sigmas, sigmas) == pytest.approx(want, abs=1e-5)


def test_minos_beside_a_rate_of_zero():
    """One event gives a rate from 1 − 0.698 to 1 + 1.358."""
    result = hepfit.fit(hepfit.load(counting(-3, 6, 1)), minos=True)
    assert result.minos["mu"] == pytest.approx((-1.358 / 3, 0.698 / 3), rel=2e-3)
