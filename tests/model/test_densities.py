"""Densities against SciPy's distributions, and against quadrature of RooFit's definitions."""

import math
from itertools import pairwise

import numpy as np
import pytest
from derivatives import check_derivatives
from scipy import integrate, special, stats
from scipy.optimize import minimize
from support import EXAMPLES

import hepfit

EDGES = np.array([100, 103, 110, 118, 121, 124, 125, 126.5, 130, 140, 160.0])


def built(shape, values, edges=EDGES, counts=None, **options):
    builder = hepfit.Builder(poi="n")
    channel = builder.channel("mass", counts, edges=edges)
    channel.density("all", shape, 1000, **options).normfactor("n")
    for name, value in values.items():
        builder.parameter(name, value)
    return builder


def shares(builder):
    model = hepfit.load(builder, blind=True)
    return model.likelihood.rates(model.start).total[:, 0] / 1000


def integrals(function, edges=EDGES):
    pairs = pairwise(edges)
    return np.array([integrate.quad(function, *pair, epsabs=0, epsrel=1e-10)[0] for pair in pairs])


def two_tails(x, mean, sigmas, alphas, powers):
    side = int(x >= mean)
    t, alpha, n = abs(x - mean) / sigmas[side], alphas[side], powers[side]
    if t <= alpha:
        return math.exp(-t * t / 2)
    return (n / alpha) ** n * math.exp(-(alpha**2) / 2) / (n / alpha - alpha + t) ** n


def dijet(x):
    z = x / 1000
    return (1 - z) ** 8 / z ** (4 + 0.3 * math.log(z))


SHAPES = {
    "gaussian(m, s)": ({"m": 125, "s": 2}, stats.norm(125, 2).pdf),
    "gaussian(125*(1 + k/100), 2*s)": ({"k": 0.3, "s": 4}, stats.norm(125.375, 8).pdf),
    "crystal_ball(m, s, a, p)": (
        {"m": 125, "s": 3, "a": 1.2, "p": 3},
        stats.crystalball(1.2, 3, 125, 3).pdf,
    ),
    "crystal_ball(m, s, -a, p)": (
        {"m": 124.5, "s": 3, "a": 0.8, "p": 1},
        lambda x: two_tails(x, 124.5, (3, 3), (math.inf, 0.8), (0, 1)),
    ),
    "double_crystal_ball(m, s, a, p, b, q)": (
        {"m": 124.7, "s": 1.5, "a": 1, "p": 4, "b": 1.7, "q": 0.6},
        lambda x: two_tails(x, 124.7, (1.5, 1.5), (1, 1.7), (4, 0.6)),
    ),
    "double_crystal_ball(m, s, r, 1, 4, 2, 20)": (
        {"m": 123, "s": 1.5, "r": 2.5},
        lambda x: two_tails(x, 123, (1.5, 2.5), (1, 2), (4, 20)),
    ),
    "voigtian(m, w, s)": (
        {"m": 125, "w": 2.5, "s": 0.7},
        lambda x: special.voigt_profile(x - 125, 0.7, 1.25),
    ),
    "exponential(c)": ({"c": -0.2}, lambda x: math.exp(-0.2 * x)),
    "exponential(c - 1)": ({"c": 1}, lambda x: 1.0),
    "power_law(p)": ({"p": -6}, lambda x: x**-6),
    "bernstein(1, a, b, c)": (
        {"a": 0.2, "b": 0.7, "c": 0.1},
        lambda x: stats.binom.pmf(range(4), 3, (x - 100) / 60) @ [1, 0.2, 0.7, 0.1],
    ),
    "chebychev(a, b, c)": (
        {"a": -0.5, "b": 0.2, "c": 0.1},
        np.polynomial.Chebyshev([1, -0.5, 0.2, 0.1], domain=[100, 160]),
    ),
    "dijet(1000, a, b, c)": ({"a": 8, "b": 4, "c": 0.3}, dijet),
    "1/((x^2 - m^2)^2 + (m*w)^2)": (
        {"m": 125.2, "w": 0.4},
        lambda x: 1 / ((x * x - 125.2**2) ** 2 + (125.2 * 0.4) ** 2),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shares_are_the_integrals_or_the_values_at_the_centres(shape):
    values, function = SHAPES[shape]
    want = integrals(function)
    assert shares(built(shape, values)) == pytest.approx(want / want.sum(), rel=2e-7, abs=0)
    centres = np.array([function(x) for x in (EDGES[1:] + EDGES[:-1]) / 2]) * np.diff(EDGES)
    found = shares(built(shape, values, centres=True))
    assert found == pytest.approx(centres / want.sum(), rel=2e-7, abs=0)


@pytest.mark.parametrize("centres", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_derivatives(shape, centres):
    builder = built([("f", shape), "power_law(z)"], SHAPES[shape][0], EDGES, range(50, 60))
    if centres:
        builder = built(shape, SHAPES[shape][0], EDGES, range(10), centres=True)
    cost = hepfit.Cost(hepfit.load(builder, mask=["mass[0]", "mass[9]"] if centres else []))
    check_derivatives(cost, cost.start, step=1e-5 if "p)" in shape else 1e-6)


def test_each_term_of_a_sum_is_normalised_alone():
    peak, slope = (shares(built(shape, {})) for shape in ("gaussian(150, 9)", "exp(-x/9)"))
    rest = built([("f", "gaussian(150, 9)"), "exp(-x/9)"], {"f": 0.3})
    weights = built([(3, "gaussian(150, 9)"), ("2*g", "exp(-x/9)")], {"g": 3.5})
    assert shares(rest) == pytest.approx(0.3 * peak + 0.7 * slope)
    assert shares(weights) == pytest.approx(0.3 * peak + 0.7 * slope)


def test_each_row_of_a_batch_gets_the_quadrature_that_it_needs():
    model = hepfit.load(built("exp(-((x - 124.9)/s)^2/2)", {}), blind=True)
    widths = np.array([30, 0.02, 3, 0.3])
    theta = model.start.repeat(4, axis=1)
    theta[model.labels.index("s")] = widths
    want = np.diff(stats.norm.cdf(EDGES[:, None], 124.9, widths), axis=0)
    found = model.likelihood.rates(theta).total / 1000
    assert found == pytest.approx(want / want.sum(axis=0), rel=1e-6, abs=1e-12)


def bump(edges, counts):
    builder = hepfit.Builder()
    builder.channel("other", [12]).sample("flat", [10]).normsys("k", 1.1)
    channel = builder.channel("mass", counts, edges=edges)
    channel.density("signal", "gaussian(125*(1 + 0.01*k), 2)", 50).normfactor("mu")
    channel.density("continuum", "exponential(c)", 3000).normfactor("n")
    return builder


def test_a_fit_agrees_with_scipy_and_survives_saving_and_merging_bins(tmp_path):
    edges = np.linspace(100, 160, 61)

    def rates(mu, n, c, k):
        slope = np.diff(np.exp(c * edges))
        return 50 * mu * np.diff(stats.norm.cdf(edges, 125 + 1.25 * k, 2)) + (
            3000 * n * slope / slope.sum()
        )

    counts = np.random.default_rng(1).poisson(rates(2, 1, -0.03, 0.5))
    builder = bump(edges, counts)
    found = hepfit.fit(hepfit.load(builder, mask="other")).values
    want = minimize(
        lambda p: p[3] ** 2 / 2 - stats.poisson.logpmf(counts, rates(*p)).sum(),
        [2, 1, -0.03, 0.5],
        method="Nelder-Mead",
        options={"xatol": 1e-7, "fatol": 1e-10},
    ).x
    assert [found[name] for name in ("mu", "n", "c", "k")] == pytest.approx(want, rel=1e-3)

    builder.save(tmp_path / "bump.json", native=True)
    merged = hepfit.fit(hepfit.load(hepfit.rebin(tmp_path / "bump.json", {"mass": 2})))
    wide = hepfit.fit(hepfit.load(bump(edges[::2], counts.reshape(-1, 2).sum(axis=1))))
    assert merged.values == pytest.approx(wide.values)


def test_a_free_position_finds_the_highest_of_two_peaks():
    edges = np.linspace(100, 160, 61)
    peaks = [size * np.diff(stats.norm.cdf(edges, x, 1.5)) for x, size in ((110, 80), (148, 200))]
    builder = hepfit.Builder(poi="m").parameter("m", 110, bounds=(105, 155))
    channel = builder.channel("mass", 100 + sum(peaks), edges=edges)
    channel.density("signal", "gaussian(m, 1.5)", 100).normfactor("mu")
    channel.density("continuum", "chebychev(a)", 6000).normfactor("n")
    assert hepfit.fit(hepfit.load(builder)).values["m"] == pytest.approx(148, abs=0.02)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("gaussian(m)", r"sample 'all'.*gaussian\(mean, sigma\), but it has 1"),
        ("2*gaussian(m, s)", "must be a whole shape"),
        ("gaussian(m, s", "must be a whole shape"),
        ("gaussian(x, s)", "must not depend on 'x'"),
        ("exp(-c*mass)", "does not depend on 'x'"),
        (["exponential(c)", "power_law(p)"], "only one term"),
        ([], "no terms"),
        ("log(x - 130)", "no finite value"),
    ],
)
def test_a_wrong_density_is_refused(shape, message):
    with pytest.raises(hepfit.InputError, match=message):
        shares(built(shape, {}))


def test_a_scan_of_the_mass_is_a_grid_of_separate_models():
    edges = np.linspace(100, 160, 31)
    counts = np.random.default_rng(2).poisson(200, 30)

    def model(mass):
        builder = hepfit.Builder()
        channel = builder.channel("mass", counts, edges=edges)
        channel.density("signal", f"gaussian({mass}, 2)", 50).normfactor("mu")
        channel.density("continuum", "chebychev(a)", 6000).normfactor("n")
        return builder

    signals = hepfit.load_grid(model("m"), scan={"m": [110, 127.5]})
    result = hepfit.grid(signals, method="asymptotic", workers=1)
    want = [hepfit.limit(hepfit.load(model(m)), method="asymptotic") for m in (110, 127.5)]
    assert result.labels == ["m"]
    assert [x.observed for x in result.points] == pytest.approx([x.observed for x in want], 1e-4)
    assert len({point.model().digest for point in signals.points}) == 2
    with pytest.raises(hepfit.InputError, match="parameter of interest"):
        hepfit.load_grid(model("m"), scan={"mu": [1, 2]})


def test_the_band_of_a_fit_has_as_many_degrees_of_freedom_as_the_function():
    """Over the bins, the variances of the fitted rates over those of the counts add up to that."""
    model = hepfit.load(EXAMPLES / "spectrum.json", fix={"mu": 0, "function": 2})
    total = hepfit.yields(model)["dijet"].postfit.total
    assert (np.square(total.uncertainties) / total.values).sum() == pytest.approx(5, rel=0.05)


def test_the_band_of_a_formula_with_correlated_parameters():
    x = np.linspace(1, 3, 30)
    rates = 2000 * np.exp(-x)
    builder = hepfit.Builder(poi="")
    sample = builder.channel("SR", rates).sample("all", np.full(30, 2000.0))
    sample.formula("exp(a + b*x + c*x^2 + d*x^3)", constants={"x": x})
    for name in "abcd":
        builder.parameter(name, 0, bounds=(-50, 50))
    slopes = rates[:, None] * np.vander(x, 4)
    covariance = slopes @ np.linalg.solve(slopes.T @ (slopes / rates[:, None]), slopes.T)
    (channel,) = hepfit.yields(hepfit.load(builder)).channels
    assert channel.postfit.total.uncertainties == pytest.approx(np.diag(covariance) ** 0.5, 0.01)


def test_densities_of_one_form_keep_their_own_numbers_and_parameters():
    peaks = {"a": (-2, "wide"), "b": (1.5, "narrow"), "c": (3, "wide")}

    def rates(names, **options):
        builder = hepfit.Builder(poi="")
        channel = builder.channel("SR", np.ones(20), edges=np.linspace(-5, 5, 21))
        for name in names:
            channel.density(name, "voigtian({}, 0.5, {})".format(*peaks[name]), events=10)
            builder.parameter(peaks[name][1], {"wide": 2, "narrow": 0.3}[peaks[name][1]])
        cost = hepfit.Cost(hepfit.load(builder, **options))
        return cost.rates(cost.start), dict(zip(cost.names, cost.grad(cost.start), strict=True))

    together, slopes = rates(peaks)
    assert together == pytest.approx(sum(rates(name)[0] for name in peaks), 1e-7)
    assert rates(peaks, fix="wide")[1] == pytest.approx({"narrow": slopes["narrow"]})
