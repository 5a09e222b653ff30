"""Bayesian limits and credible intervals, against closed forms and direct integrals."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from support import CASES, EXAMPLES, close, counting, modifier, on_off, sample, workspace

import hepfit
from hepfit.inference.bayes.convergence import Standard
from hepfit.inference.bayes.integration import Integrator

LEVELS = stats.norm.cdf([-2, -1, 0, 1, 2])


def bayes(spec, cl=0.95, bands=False, load=None, **options):
    model = hepfit.load(spec, **(load or {}))
    return hepfit.limit(model, cl, method="bayes", bands=bands, **options)


def closed_form(n, b, cl=0.95, power=0.0):
    """The limit in events, under the prior (s + b)^power."""
    return stats.gamma.isf((1 - cl) * stats.gamma.sf(b, n + 1 + power), n + 1 + power) - b


def quantile(density, level, low, high):
    def below(x):
        return integrate.quad(density, low, x, limit=200)[0] if x > low else 0.0

    total = below(high)
    return optimize.brentq(lambda x: below(x) / total - level, low, high, xtol=1e-10)


def normsys(name, hi, lo):
    return modifier(name, "normsys", {"hi": hi, "lo": lo})


def uncertain(n, b, signal=(), background=()):
    samples = [sample("s", [1.0], modifier("mu"), *signal), sample("b", [b], *background)]
    return workspace({"SR": (samples, [n])})


def test_poisson_table():
    limits = [bayes(counting(1, 0, n), 0.9).observed for n in range(6)]
    assert limits == pytest.approx([2.30, 3.89, 5.32, 6.68, 7.99, 9.27], abs=0.005)


def test_textbook_background():
    assert bayes(counting(1, 5.1, 5)).observed == pytest.approx(6.275, abs=5e-4)


@pytest.mark.parametrize("seed", range(12))
def test_known_background_at_any_scale(seed):
    random = np.random.default_rng(seed)
    s, b = 10 ** random.uniform(-7, 7), 10 ** random.uniform(-3, 8 if seed % 2 else 2)
    n, cl = int(random.poisson(b * random.uniform(0.999, 1.001) + 2)), random.uniform(0.5, 0.999)
    assert bayes(counting(s, b, n), cl).observed == close(closed_form(n, b, cl) / s, 1e-4)


def test_priors_side_by_side():
    def under(prior, low=0.0, high=60.0):
        return quantile(lambda s: stats.poisson.pmf(4, s + 2.5) * prior(s), 0.95, low, high)

    wanted = {
        "jeffreys": closed_form(4, 2.5, power=-0.5),
        "inverse-sqrt": under(lambda s: s**-0.5),
        "log-flat:0.01,100": under(lambda s: 1 / s, 0.01),
        "flat:1,4": under(lambda s: 1.0, 1, 4),
        "gamma:2,scale=1.5": under(stats.gamma(2, scale=1.5).pdf),
        "norm:1,2": under(stats.norm(1, 2).pdf),
        "halfcauchy": under(stats.halfcauchy.pdf),
    }
    result = bayes(counting(1, 2.5, 4), prior=[*list(wanted)[:-1], stats.halfcauchy()])
    found = {item.prior: item.observed for item in (result, *result.other_priors)}
    assert found == close(wanted, 2e-4)
    assert result.tables()[0].header == ["prior", *wanted]


def test_jeffreys_prior_counts_the_nuisance_parameters():
    """For on/off, the variance of the signal's estimate is s + b + b/τ."""

    def density(s):
        both = lambda b: stats.poisson.pmf(6, s + b) * stats.poisson.pmf(2, b / 2)  # noqa: E731
        return integrate.fixed_quad(both, 0, 50, n=80)[0] / math.sqrt(s + 3 + 3 / 0.5)

    found = bayes(on_off(1, 3, 0.5, 6, 2), prior="jeffreys").observed
    assert found == close(quantile(density, 0.95, 0, 50), 3e-4)


def test_gamma_prior_of_a_sideband_equals_its_negative_binomial():
    """A shapesys of five events and an off region of four with a flat factor are one prior."""
    weights = stats.nbinom.pmf(np.arange(7, -1, -1), 4 + 1, 2 / 3)
    want = optimize.brentq(
        lambda s: weights @ stats.gamma.cdf(s, np.arange(1, 9)) / weights.sum() - 0.95, 0, 50
    )
    assert bayes(on_off(1, 2, 2, 7, 4)).observed == close(want, 2e-4)
    assert bayes(counting(1, 2.5, 7, modifier("g", "shapesys", [1.25**0.5]))).observed == close(
        want, 2e-4
    )


SMALL = {
    "log-normal signal": uncertain(3, 1, [normsys("a", 2, 0.5)]),
    "narrow curved ridge": uncertain(1000, 1, [normsys("a", 1.5, 0.7)]),
    "long tail": uncertain(2, 1, [modifier("e", "shapesys", [0.5])]),
    "two-sided minimum": uncertain(30, 10, background=[normsys("b", 2, 2)]),
    "empty sideband": on_off(1, 1, 1, 0, 0),
    "two": EXAMPLES / "two_bin.json",
    "three": uncertain(
        5, 3, [normsys("a", 1.3, 0.7)], [normsys("b", 1.5, 0.9), modifier("g", "shapesys", [2.0])]
    ),
}


@pytest.mark.parametrize("name", SMALL)
def test_chains_agree_with_quadrature(name):
    exact, chains = (bayes(SMALL[name], integration=kind) for kind in ("quadrature", "mcmc"))
    assert exact.diagnostics is None
    assert chains.diagnostics.r_hat <= 1.01
    assert chains.observed_error <= 0.005 * chains.observed
    assert chains.observed == close(exact.observed, 0.01)


def test_chains_take_over_from_a_quadrature_that_is_too_coarse(monkeypatch):
    """A rate presses on 0 here, which gives the posterior an edge."""

    def density(mu):
        def joint(alpha):
            counts = np.exp(-0.5 - alpha) * stats.poisson.pmf(30, 6 * mu + 40 + 8 * alpha)
            return counts * stats.norm.pdf(alpha)

        return integrate.fixed_quad(joint, -0.5, 5, n=60)[0]

    source, wanted = CASES / "limit_rate_driven_to_zero.json", quantile(density, 0.95, 0, 12)
    assert bayes(source).observed == close(wanted, 0.002)
    monkeypatch.setattr("hepfit.inference.bayes.integration.QUADRATURE_SHARE", 1e-6)
    result = bayes(source)
    assert result.diagnostics
    assert result.observed == close(wanted, 0.015)


def test_a_seed_repeats_a_run():
    runs = [bayes(SMALL["two"], integration="mcmc", seed=seed) for seed in (1, 1, 2)]
    assert runs[0] == runs[1]
    assert runs[0].observed != runs[2].observed


@pytest.mark.parametrize("inject", [0, 2])
def test_bands_of_a_counting_experiment(inject):
    result = bayes(counting(2, 3.2, 1), bands=True, inject=inject)
    want = closed_form(stats.poisson.ppf(LEVELS, 3.2 + 2 * inject), 3.2) / 2
    assert result.expected == close(want.tolist(), 1e-4)
    for limit, tail in zip(result.expected, result.curve.expected, strict=True):
        assert np.interp(limit, result.curve.mu, tail) == close(0.05, 1e-3)


@pytest.mark.parametrize("integration", ["quadrature", "mcmc"])
def test_bands_with_a_gaussian_background(integration):
    """With many events, μ̂ is Gaussian and the bands are those of asymptotic CLs."""
    spec = counting(100, 1e4, 1e4, modifier("stat", "staterror", [150.0]))
    result = bayes(spec, bands=True, integration=integration, toys=10_000, load={"blind": True})
    bands = np.arange(-2, 3) + stats.norm.isf(0.05 * LEVELS)
    assert result.observed is None
    assert result.expected == close((bands * math.hypot(1, 1.5)).tolist(), 0.02)


def efficiency(sigma):
    """No events, and a signal whose efficiency has a normal prior."""
    spec = uncertain(0, 0, [modifier("e", "lumi")])
    setting = {"name": "e", "auxdata": [1.0], "sigmas": [sigma]}
    spec["measurements"][0]["config"]["parameters"].append(setting)
    return spec


def test_a_tail_that_does_not_move_the_limit_is_proper():
    def density(mu):
        joint = lambda e: np.exp(-mu * e) * stats.norm.pdf(e, 1, 0.2)  # noqa: E731
        return integrate.fixed_quad(joint, 0, 2.5, n=200)[0]

    result = bayes(efficiency(0.2))
    assert result.observed == close(quantile(density, 0.95, 0, 200), 1e-3)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (efficiency(0.4), "e can cancel any signal"),
        (uncertain(0, 0, [modifier("e", "staterror", [1.0])]), r"e\[0\] can cancel any signal"),
        (uncertain(3, 1, [modifier("k")]), "k can cancel any signal"),
        (uncertain(3, 1, background=[modifier("k"), modifier("j")]), "do not determine j, k"),
        (
            workspace(
                {
                    "SR": ([sample("s", [1], modifier("mu")), sample("b", [2])], [3]),
                    "CR": (
                        [sample("b", [9, 5], modifier("k"), modifier("f", "shapefactor"))],
                        [9, 4],
                    ),
                }
            ),
            r"do not determine f\[0\], f\[1\],",
        ),
    ],
)
def test_improper_posteriors_are_refused(spec, cause):
    with pytest.raises(hepfit.ComputationError, match=f"improper.*{cause}"):
        bayes(spec, integration="mcmc")


def test_a_range_makes_the_posterior_proper():
    spec = efficiency(0.4)
    by_prior = bayes(spec, prior="flat:0,20").observed
    assert bayes(spec, load={"bounds": {"mu": (0, 20)}}).observed == close(by_prior, 1e-4)
    assert 3 < by_prior < 20


def mirrored(count):
    """Control regions that allow α = ±3 and nothing between; the sign decides the background."""
    names = [f"side_{index}" for index in range(count)]
    background = [normsys(name, 1.2, 0.8) for name in names]
    regions = {name: ([sample("b", [1e4], normsys(name, 1.2, 1.2))], [17280]) for name in names}
    signal = [sample("s", [1], modifier("mu")), sample("b", [3], *background)]
    return workspace({"SR": (signal, [5]), **regions})


def test_both_sides_of_a_one_sided_systematic_count():
    def density(mu):
        return stats.poisson.pmf(5, mu + 3 * np.outer([1.2, 0.8], [1.2, 0.8]) ** 3).sum()

    assert bayes(mirrored(2)).observed == close(quantile(density, 0.95, 0, 40), 0.01)


def test_chains_that_disagree_are_an_error(monkeypatch):
    monkeypatch.setattr("hepfit.inference.bayes.sampler.hop", lambda _, state, *__: state)
    monkeypatch.setattr("hepfit.inference.bayes.convergence.RETRIES", ())
    monkeypatch.setattr(Integrator.sample, "__defaults__", (None, Standard(1.01, 1.05, 50, 100), 0))
    with pytest.raises(hepfit.ComputationError, match="did not converge: R-hat of side_0"):
        bayes(mirrored(1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "log-flat"}, "improper"),
        ({"prior": "log-flat:0,10"}, "improper"),
        ({"prior": "flat:3,1"}, "rising range"),
        ({"prior": "flat:-5,-1"}, "outside the range"),
        ({"prior": "jeffrys"}, "no prior 'jeffrys'"),
        ({"prior": "poisson:3"}, "continuous"),
        ({"prior": stats.poisson(3)}, "continuous"),
        ({"prior": "gamma"}, "arguments a, loc, scale"),
        ({"prior": "gamma:-1"}, "no density"),
        ({"prior": "gamma:two"}, "needs numbers"),
        ({"prior": []}, "empty"),
        ({"precision": 0}, "precision"),
        ({"seed": -1}, "seed"),
        ({"toys": 3}, "toys"),
        ({"integration": "quadrature"}, "at most 3 nuisance"),
        ({"load": {"blind": True}}, "blind"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(hepfit.InputError, match=message):
        bayes(EXAMPLES / "control_region.json", **options)


def credible(spec, cl, **options):
    return hepfit.interval(hepfit.load(spec), cl, method="bayes", **options)


def test_central_interval():
    result = credible(counting(2, 0, 7), 0.9)
    want = [*stats.gamma.interval(0.9, 8, scale=0.5), 3.5]
    assert [result.lower, result.upper, result.best_fit] == close(want, 1e-3)


def test_highest_density_interval():
    result, gamma = credible(counting(1, 0, 3), 0.9, credible="highest-density"), stats.gamma(4)
    assert gamma.cdf(result.upper) - gamma.cdf(result.lower) == close(0.9, 1e-3)
    assert gamma.pdf(result.lower) == close(gamma.pdf(result.upper), 5e-3)


def test_highest_density_interval_turns_into_a_limit():
    result = credible(counting(1, 4, 2), 0.9, credible="highest-density")
    assert (result.lower, result.best_fit, result.lower_at_bound) == (0, 0, True)
    assert result.upper == close(closed_form(2, 4, 0.9), 1e-3)


def test_a_pole_in_the_prior_gives_the_densest_region_a_gap():
    result = credible(counting(1, 5, 13), 0.68, credible="highest-density", prior="inverse-sqrt")
    (start, _), (_, end) = result.pieces
    assert (start, end) == (result.lower, result.upper)
    assert "without" in result.text()


def test_interval_from_chains():
    exact, chains = (credible(SMALL["two"], 0.68, integration=i) for i in ("quadrature", "mcmc"))
    assert [chains.lower, chains.upper] == pytest.approx([exact.lower, exact.upper], abs=0.005)


def test_both_peaks_of_a_formula_are_found():
    builder = hepfit.Builder(poi="c")
    channel = builder.channel("SR", 100)
    channel.sample("s", 20).formula("(1+c)^2")
    channel.sample("b", 50)
    builder.parameter("c", 0)
    model = hepfit.load(builder, bounds={"c": (-10, 10)})
    result = hepfit.interval(model, 0.5, method="bayes")
    middle = quantile(lambda x: stats.poisson.pmf(100, 50 + 20 * x**2), 0.5, 0, 4)
    assert [result.lower, result.upper] == close([-1 - middle, middle - 1], 1e-3)
    with pytest.raises(hepfit.ComputationError, match="separate peaks"):
        hepfit.posterior(model)


@pytest.mark.parametrize("lowest", [-0.3, -1, -1000])
def test_jeffreys_prior_where_the_signal_may_cancel_the_background(lowest):
    found = bayes(counting(10, 3, 5), load={"bounds": {"mu": (lowest, 1000)}}, prior="jeffreys")
    assert found.observed == close((stats.gamma.ppf(0.95, 5.5) - 3) / 10, 1e-4)


def test_jeffreys_prior_of_a_negative_signal():
    rate = stats.gamma.ppf(0.05 * stats.gamma.cdf(6, 1.5), 1.5)
    assert bayes(counting(-3, 6, 1), prior="jeffreys").observed == close((6 - rate) / 3, 1e-4)
