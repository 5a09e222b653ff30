"""The two minimisers agree, and no answer depends on how a model is written down."""

import pytest
from generate import random_workspace, shuffled, with_signal_scaled
from support import CASES, close, limits

import hepfit


@pytest.mark.parametrize("seed", range(8))
def test_migrad_finds_the_same_fit(seed):
    model = hepfit.load(random_workspace(seed))
    got, want = hepfit.fit(model), hepfit.fit(model, minimizer="migrad")
    assert (got.minimizer, want.minimizer) == ("newton", "migrad")
    assert got.twice_nll == pytest.approx(want.twice_nll, abs=1e-4)
    assert got.mle_parameters["mu"] == pytest.approx(want.mle_parameters["mu"], abs=5e-3)


@pytest.mark.parametrize("seed", range(3))
def test_migrad_finds_the_same_limits(seed):
    model = hepfit.load(random_workspace(seed))
    want = limits(hepfit.limit(model, minimizer="migrad"))
    assert limits(hepfit.limit(model)) == close(want, 1e-3)


@pytest.mark.parametrize("name", ["limit_rate_driven_to_zero", "significance_saddle_start"])
def test_migrad_copes_with_walls_and_saddles(name):
    model = hepfit.load(CASES / f"{name}.json")
    assert hepfit.t_mu_tilde(model, 0.1, minimizer="migrad") == pytest.approx(
        hepfit.t_mu_tilde(model, 0.1), abs=1e-4
    )


@pytest.mark.parametrize("seed", range(10))
def test_order_does_not_matter(seed):
    spec = random_workspace(seed)
    model, other = hepfit.load(spec), hepfit.load(shuffled(spec, seed))
    assert limits(hepfit.limit(other)) == close(limits(hepfit.limit(model)), 1e-5)
    assert hepfit.fit(other).twice_nll == pytest.approx(hepfit.fit(model).twice_nll, abs=1e-6)


@pytest.mark.parametrize("factor", [1e-7, 1e-3, 1e3, 1e7])
@pytest.mark.parametrize("seed", range(4))
def test_scale_of_the_signal_does_not_matter(seed, factor):
    def answers(model, scale):
        fit = hepfit.fit(model)
        values = [*limits(hepfit.limit(model)), hepfit.interval(model).upper]
        values += [*fit.mle_parameters["mu"], *fit.uncertainties["mu"]]
        unitless = [hepfit.significance(model, inject=1 / scale).expected, fit.twice_nll]
        return [value * scale for value in values] + unitless

    spec = random_workspace(seed)
    want = answers(hepfit.load(spec), 1)
    got = answers(hepfit.load(with_signal_scaled(spec, factor)), factor)
    assert got == pytest.approx(want, rel=1e-4, abs=1e-4)
