"""The nuisance parameters' priors: MC statistics, endless flat priors, and bounds."""

from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from support import close, counting, modifier, on_off, sample, workspace

import hepfit
from hepfit.inference.bayes.diagnostics import r_hat


def limit(spec, load=None, **options):
    return hepfit.limit(hepfit.load(spec, **(load or {})), method="bayes", bands=False, **options)


def solved(density, end):
    """The 95% quantile of a density on a grid."""
    mu = np.linspace(0, end, 20_001)
    below = integrate.cumulative_trapezoid(density(mu), mu, initial=0)
    return np.interp(0.95, below / below[-1], mu)


def mc_errors(kind, name, errors):
    if kind == "mcstat":  # one Gaussian shift for each bin
        return modifier("stat", kind, {"errors": errors, "threshold": -1})
    return modifier(name, kind, errors)


def no_events(kind, bins, events):
    """One event of signal from so many MC events, spread over some bins."""
    errors = mc_errors(kind, "e", [(bins * events) ** -0.5] * bins)
    signal = sample("s", [1 / bins] * bins, modifier("mu"), errors)
    return workspace({"SR": ([signal], [0] * bins)}) | {"version": "hepfit-1"}


@pytest.mark.parametrize("kind", ["shapesys", "staterror", "mcstat"])
@pytest.mark.parametrize("bins", [1, 2, 16])
def test_an_efficiency_gives_one_limit_in_any_binning(kind, bins):
    """The marginal likelihood is (1 + μ/τ)^−τ."""
    found = limit(no_events(kind, bins, 10), precision=0.02).observed
    assert found == close(10 * (20 ** (1 / 9) - 1), 1e-3 if bins < 3 else 0.025)


@pytest.mark.parametrize("integration", ["quadrature", "mcmc"])
@pytest.mark.parametrize("kind", ["shapesys", "staterror"])
@pytest.mark.parametrize("events", [0.02, 0.5, 1.5, 30])
def test_a_background_of_few_mc_events_is_negative_binomial(events, kind, integration):
    weights = stats.nbinom.pmf(np.arange(6, -1, -1), events, events / (events + 3))
    want = optimize.brentq(
        lambda s: weights @ stats.gamma.cdf(s, np.arange(1, 8)) / weights.sum() - 0.95, 0, 50
    )
    spec = counting(1, 3, 6, modifier("g", kind, [3 / events**0.5]))
    found = limit(spec, integration=integration).observed
    assert found == close(want, 3e-4 if integration == "quadrature" else 0.015)


def test_a_toy_without_mc_events_has_a_limit():
    spec = counting(1, 1, 1, modifier("g", "staterror", [1.0]))
    result = hepfit.limit(hepfit.load(spec), method="bayes", workers=1, toys=300)
    assert result.expected[0] == close(-np.log(0.05), 1e-3)  # no event, whatever the background
    assert result.failed_toys == 0


def test_parameters_of_a_masked_channel_change_nothing():
    spec = on_off(1, 2, 2, 7, 4)
    extras = [modifier("f", "shapefactor"), modifier("g", "shapesys", [2.0, 2.0])]
    more = workspace({"VR": ([sample("b", [8, 8], *extras)], [0, 0])})
    larger = spec | {key: spec[key] + more[key] for key in ("channels", "observations")}
    found, want = limit(larger, {"mask": "VR"}), limit(spec)
    assert (found.observed, found.diagnostics, found.notes) == (
        close(want.observed, 1e-4),
        None,
        [],
    )
    posterior = hepfit.posterior(hepfit.load(larger, mask="VR"), precision=0.1)
    assert stats.kstest(posterior.chains["g[0]"].ravel(), stats.gamma(16, 0, 1 / 16).cdf)[1] > 1e-3
    assert "f[0]" not in posterior.chains.labels
    assert [note.kind for note in posterior.notes] == ["missing"]


@pytest.mark.parametrize("integration", ["quadrature", "mcmc"])
def test_free_factors_that_share_a_bin_are_proper(integration):
    """Two flat backgrounds give their sum b the prior b."""
    samples = [
        sample("s", [1], modifier("mu")),
        sample("a", [0.1], modifier("f", "shapefactor")),
        sample("b", [2], modifier("k")),
    ]
    found = limit(workspace({"SR": (samples, [5])}), integration=integration).observed
    want = solved(lambda s: 6 * stats.gamma.sf(s, 7) - s * stats.gamma.sf(s, 6), 40)
    assert found == close(want, 0.015)


def test_a_free_factor_on_a_single_mc_event_is_improper():
    spec = counting(1, 3, 4, modifier("k"), modifier("g", "staterror", [3.0]))
    with pytest.raises(hepfit.ComputationError, match=r"improper.*do not determine k"):
        limit(spec)


def test_a_free_factor_on_the_signal_needs_a_prior_that_vanishes_at_zero():
    signal = sample("s", [1], modifier("mu"), modifier("f", "shapefactor"))
    spec = workspace({"SR": ([signal, sample("b", [1])], [3])})
    with pytest.raises(hepfit.ComputationError, match=r"improper.*f\[0\] can cancel"):
        limit(spec, prior="flat:0,10")
    # The marginal likelihood is 1/μ.
    assert limit(spec, prior="flat:1,10").observed == close(10**0.95, 1e-3)
    assert limit(spec, prior="gamma:2").observed == close(-np.log(0.05), 1e-3)
    with pytest.raises(hepfit.ComputationError, match="Bayes factor is undefined"):
        hepfit.evidence(hepfit.load(spec), prior="flat:1,10")


@pytest.mark.parametrize("integration", ["quadrature", "mcmc"])
@pytest.mark.parametrize(
    ("bounds", "named"),
    [
        ({"k": (0, 1.5)}, "k"),
        ({"k": (0.7, 50)}, "k"),
        ({"mu": (0, 8)}, "mu"),
        ({"k": (0, 9)}, None),
    ],
)
def test_a_bound_that_cuts_is_named(bounds, named, integration):
    result = limit(on_off(1, 2, 2, 7, 4), {"bounds": bounds}, integration=integration)
    notes = [note for note in result.notes if note.kind == "bound"]
    assert [note.split()[3] for note in notes] == ([named] if named else [])


@pytest.mark.parametrize("function", [hepfit.posterior, hepfit.evidence])
def test_a_mistyped_keyword_names_the_function(function):
    with pytest.raises(TypeError, match=rf"^{function.__name__}\(\) got an unexpected keyword"):
        function(hepfit.load(counting(1, 3, 4)), sed=1)


def test_r_hat_gives_equal_draws_equal_ranks():
    draws = np.random.default_rng(0).standard_normal((3, 200, 8))
    draws[1], draws[2] = draws[1].clip(1.5), 0.0
    assert r_hat(draws) == pytest.approx(1, abs=0.01)
    draws[0, :, :4] += 3
    assert r_hat(draws)[0] > 1.5
    assert r_hat(draws, sets=2)[0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("constraint", ["poisson", "gaussian"])
def test_constrained_shapefactor_has_the_prior_of_mc_statistics(constraint):
    signal = sample("signal", [0.25] * 4, modifier("mu"), modifier("g", "shapefactor"))
    numbers = {"auxdata": [4] * 4, "factors": [4] * 4}
    if constraint == "gaussian":
        numbers = {"auxdata": [1] * 4, "sigmas": [0.5] * 4}
    setting = {"name": "g", "constraint": constraint, **numbers}
    spec = workspace({"SR": ([signal], [0] * 4)}, [setting]) | {"version": "hepfit-1"}
    found = hepfit.limit(hepfit.load(spec), method="bayes", bands=False)
    # With 16 MC events in all, the posterior's tail is (1 + μ/16)^−15.
    assert found.observed == close(16 * (20 ** (1 / 15) - 1), 0.015)


def test_written_gmn_keeps_its_prior():
    rows = "bin A", "observation 3", "bin A A", "process s b", "process 0 1", "rate 1 2"
    Path("card.txt").write_text("\n".join(["imax 1", "jmax 1", "kmax 1", *rows, "g gmN 1 - 2\n"]))
    hepfit.write("card.txt", "model.json")
    card, written = (
        hepfit.limit(hepfit.load(name), method="bayes", bands=False)
        for name in ("card.txt", "model.json")
    )
    assert written.observed == close(card.observed, 1e-3)
    assert not card.notes
    assert "another prior" in hepfit.convert("card.txt", "pyhf.json")[0]
