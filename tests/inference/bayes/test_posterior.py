"""The chains, their diagnostics and their pictures."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import EXAMPLES, close, counting, modifier, run, sample, workspace

import hepfit
from hepfit.inference.bayes.integration import Integrator
from hepfit.inference.bayes.target import Target


@pytest.fixture(scope="module")
def result(search):
    return hepfit.posterior(search)


@pytest.mark.parametrize("integration", ["quadrature", "mcmc"])
def test_summaries_of_a_gamma_posterior(integration):
    found = hepfit.posterior(hepfit.load(counting(2, 0, 4)), integration=integration)
    gamma = stats.gamma(5, scale=0.5)
    want = [gamma.mean(), gamma.median(), gamma.std(), gamma.ppf(0.95)]
    got = [found.mean, found.median, found.standard_deviation, found.upper_limit]
    assert got == close(want, 1e-3)
    assert found.mode == close(2, 5e-3)
    assert stats.kstest(found.chains["mu"][:, ::5].ravel(), gamma.cdf).pvalue > 1e-3
    # Poisson counts with a gamma mean are negative binomial.
    [channel] = found.predictive
    levels = stats.nbinom.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), 5, 0.5)
    assert np.ravel(channel.quantiles) == pytest.approx(levels, abs=1)


def test_summaries_agree_with_the_draws(result):
    draws = result.chains["mu"]
    error = draws.std() / result.ess**0.5
    assert result.mean == pytest.approx(draws.mean(), abs=4 * error)
    assert result.upper_limit == pytest.approx(np.quantile(draws, 0.95), abs=10 * error)


def test_constraints_become_priors():
    """On a sample that the data cannot see, each parameter keeps its prior."""
    hidden = [
        sample("a", [1e-6], modifier("alpha", "normsys", {"hi": 1.1, "lo": 0.9})),
        sample("b", [1e-6], modifier("gamma", "shapesys", [5e-7])),
        sample("c", [1e-6], modifier("stat", "staterror", [8e-7])),
        sample("d", [1e-6], modifier("k")),
    ]
    spec = workspace({"SR": ([sample("s", [1], modifier("mu")), *hidden], [2])})
    chains = hepfit.posterior(hepfit.load(spec, bounds={"k": (1, 3)})).chains
    priors = {
        "alpha": stats.norm(),
        "gamma[0]": stats.gamma(4, scale=0.25),
        "stat[0]": stats.gamma(0.8**-2, scale=0.8**2),
        "k": stats.uniform(1, 2),
    }
    for label, prior in priors.items():
        assert stats.kstest(chains[label][:, ::10].ravel(), prior.cdf).pvalue > 1e-3, label


def test_simulation_based_calibration():
    """Truths drawn from the prior have uniform ranks among the draws of their own posteriors."""
    random, prior, ranks = np.random.default_rng(1), stats.gamma(2), []
    for _ in range(20):
        # One bin for each of six efficiencies gives many ranks for one run.
        mu, gammas = prior.rvs(random_state=random), random.gamma(4, 0.25, 6)
        signal = sample("s", [4] * 6, modifier("mu"), modifier("e", "shapesys", [2] * 6))
        counts = random.poisson(4 * mu * gammas + 1).tolist()
        model = hepfit.load(workspace({"SR": ([signal, sample("b", [1] * 6)], counts)}))
        draws = hepfit.posterior(model, prior=prior, precision=0.1).chains.array()
        ranks.append((draws < np.r_[mu, gammas][:, None, None]).mean(axis=(1, 2)))
    assert stats.kstest(np.array(ranks)[:, 0], "uniform").pvalue > 0.01
    assert stats.kstest(np.array(ranks)[:, 1:].ravel(), "uniform").pvalue > 0.01


def test_diagnostics_agree_with_arviz(result):
    result.save_chains("chains.nc")
    import arviz

    data = arviz.from_netcdf("chains.nc")
    assert set(data.posterior) == set(result.chains.labels)
    assert float(arviz.ess(data, var_names="mu")["mu"]) == close(result.ess, 0.05)
    assert float(arviz.rhat(data, var_names="mu")["mu"]) == close(result.diagnostics.r_hat, 1e-3)


def test_names_that_netcdf_cannot_hold():
    names = ("a/b", "a_b", "draw", "-x ")
    odd = [modifier(name, "normsys", {"hi": 1.1, "lo": 0.9}) for name in names]
    found = hepfit.posterior(hepfit.load(counting(1, 3, 3, *odd)))
    found.save_chains("chains.nc")
    assert set(found.to_arviz().posterior) == {"mu", "a_b", "a_b_", "draw_", "_x_"}


def test_masked_and_blinded_counts_are_absent():
    masked = hepfit.posterior(hepfit.load(EXAMPLES / "two_bin.json", mask="*[1]"))
    assert masked.predictive[0].observed[1] is None
    assert masked.predictive[0].mean[1] > 10
    blind = hepfit.posterior(hepfit.load(EXAMPLES / "two_bin.json", blind=True))
    assert blind.predictive[0].observed == [None, None]


@pytest.mark.parametrize(
    ("picture", "panels"), [(None, 0), ("predictive", 0), ("corner", 10), ("trace", 4)]
)
def test_pictures_of_a_saved_posterior(result, picture, panels):
    result.save("posterior.json")
    assert hepfit.load_result("posterior.json") == result
    ax = hepfit.plot("posterior.json", "picture.svg", picture=picture)
    assert len(ax.child_axes) == panels
    if picture is None:
        mu, density = ax.lines[0].get_data()
        assert np.trapezoid(density, mu) == close(1, 0.01)
    if picture == "predictive":
        assert list(ax.lines[0].get_ydata()) == [n for c in result.predictive for n in c.observed]


@pytest.mark.parametrize("bands", [True, False])
def test_pictures_of_limits(bands):
    model = hepfit.load(EXAMPLES / "counting.json")
    limit = hepfit.limit(model, method="bayes", prior=["flat", "jeffreys"], bands=bands)
    limit.save("limit.json")
    assert "Posterior" in hepfit.plot("limit.json", "limit.svg").get_ylabel()
    marks = hepfit.plot("limit.json", "priors.svg", picture="priors").lines[0].get_xdata()
    assert list(marks) == [limit.observed, limit.other_priors[0].observed]
    overlay = hepfit.plot({"a": limit, "b": limit.other_priors[0]}, "two.svg", picture="brazil")
    assert "Posterior" in overlay.get_ylabel()


def test_chains_never_overwrite_another_file_of_the_command():
    Path("model.json").write_bytes(before := (EXAMPLES / "counting.json").read_bytes())
    assert run("posterior", "model.json", "--chains", "./model.json").returncode == 2
    assert run("posterior", "model.json", "--chains", "x.json", "-o", "x.json").returncode == 2
    assert Path("model.json").read_bytes() == before


def tied_model():
    """A precise control region fixes k times six systematics; the rest test each map."""
    factors = [modifier(f"a{i}", "normsys", {"hi": 1.15, "lo": 0.95 - i / 50}) for i in range(6)]
    control = [sample("b", [1e4], modifier("k"), *factors)]
    few = sample("few", [1, 1], modifier("g", "shapesys", [2.0, 0.4]))
    signal = [
        sample("s", [3, 1], modifier("mu")),
        sample("b", [5, 8], modifier("k"), *factors),
        few,
    ]
    return hepfit.load(workspace({"SR": (signal, [9, 8]), "CR": (control, [11_000])}))


@pytest.mark.parametrize("most_dense", [0, 150])
def test_the_gradient_is_that_of_the_potential(most_dense, monkeypatch):
    monkeypatch.setattr("hepfit.inference.bayes.target.MOST_DENSE", most_dense)
    integrator = Integrator.of(tied_model(), hepfit.Settings())
    laplace, marginal, *_ = integrator.sketch()
    target = Target.of([laplace], marginal, marginal.posterior(integrator.prior), 8)
    assert target.shear.slopes.size
    assert all(len(part.rows) for part in target.transform.parts)
    position, step = np.random.default_rng(0).standard_normal((2, 10, 8))
    step[0] = 0  # the table of u is only piecewise linear
    change = target(position + 1e-6 * step).potential - target(position - 1e-6 * step).potential
    assert change / 2e-6 == pytest.approx((target(position).gradient * step).sum(0), abs=1e-4)
    assert target.reframed(target.frame, position) == pytest.approx(position)


def test_a_flat_factor_tilts_the_systematics_that_it_absorbs():
    """Integrating over k leaves 1/f(α), where f is the product of their factors."""
    result = hepfit.posterior(tied_model())
    alpha = np.linspace(-5, 5, 2001)
    for i in (0, 5):
        factor = np.where(alpha > 0, 1.15, 1 / (0.95 - i / 50)) ** alpha
        want = np.average(alpha, weights=stats.norm.pdf(alpha) / factor)
        assert result.chains[f"a{i}"].mean() == pytest.approx(want, abs=0.045)
    assert result.ess > result.chains["mu"].size / 4
