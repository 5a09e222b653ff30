"""Exact Neyman belts, against published tables, closed forms and a plain construction."""

import functools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats
from support import close, run, run_json

import hepfit

ORDERINGS = ["feldman-cousins", "upper", "central", "ciampolillo"]
ANYWHERE = (-math.inf, math.inf)


def ends(*arguments, **options):
    result = hepfit.belt(*arguments, **options)
    return result.lower, result.upper


def exactly(*values):
    return pytest.approx(values, abs=1e-6, rel=0)


def printed(*values):
    return pytest.approx(values, abs=0.005)


@pytest.mark.parametrize(
    ("cl", "table"),
    [
        (0.90, [2.30, 3.89, 5.32, 6.68, 7.99, 9.27]),
        (0.95, [3.00, 4.74, 6.30, 7.75, 9.15, 10.51]),
        (0.99, [4.61, 6.64, 8.41, 10.05, 11.60, 13.11]),
    ],
)
def test_poisson_upper_limits(cl, table):
    for n, limit in enumerate(table):
        got = ends("poisson", n, cl, ordering="upper")
        assert got == printed(0, limit)
        assert got == exactly(0, stats.gamma(n + 1).ppf(cl))


def test_upper_limit_shrinks_with_the_background_until_it_is_empty():
    belt = functools.partial(hepfit.belt, "poisson", 5, 0.95, ordering="upper")
    assert [round(belt(background=b).upper, 1) for b in (1.2, 5.1)] == [9.3, 5.4]
    empty = belt(background=10.6)
    assert (empty.empty, empty.lower, empty.upper) == (True, None, None)
    assert "empty" in empty.text()


@pytest.mark.parametrize(
    ("b", "n", "want"),
    [
        (0, 0, (0, 2.44)),
        (0, 1, (0.11, 4.36)),
        (0, 5, (1.84, 9.99)),
        (0, 10, (5.50, 16.50)),
        (3, 6, (0.15, 8.47)),
        (3, 10, (2.63, 13.50)),
        (3, 0, (0, 0.95)),
    ],
)
def test_feldman_cousins_tables(b, n, want):
    assert ends("poisson", n, background=b) == printed(*want)


def accepts(n, b, cl, signal):
    """The construction as the paper describes it, for an array of signals."""
    k, mean = np.arange(120), b + np.asarray(signal)[:, None]
    rank = stats.poisson.logpmf(k, mean) - stats.poisson.logpmf(k, np.maximum(k, b))
    return (stats.poisson.pmf(k, mean) * (rank > rank[:, [n]] + 1e-12)).sum(axis=1) < cl


@pytest.mark.parametrize("seed", range(8))
def test_ends_are_those_of_the_plain_construction(seed):
    random = np.random.default_rng(seed)
    n, b, cl = random.integers(12), random.uniform(0, 12), random.choice([0.6827, 0.9, 0.99])
    lower, upper = ends("poisson", n, cl, background=b)
    assert accepts(n, b, cl, [lower + 1e-7, upper - 1e-7]).all()
    outside = np.r_[np.arange(upper + 1e-7, upper + 3, 0.005), np.arange(lower - 1e-7, 0, -0.005)]
    assert not accepts(n, b, cl, outside).any()


def test_narrow_island_and_the_monotonic_rule():
    limit = hepfit.belt("poisson", 0, background=3, monotonic=True).upper
    assert limit == pytest.approx(1.08, abs=0.005)
    # For n = 0, an island ends where k overtakes it: at the mean k·exp(b/k − 1). It is born at
    # the b for which that mean is just accepted.
    k = 8
    mean = optimize.brentq(lambda x: math.exp(-x) + stats.poisson.sf(k - 1, x) - 0.1, 3, k)
    birth = k * (1 + math.log(mean / k))
    assert (limit,) == exactly(mean - birth)
    after, before = (hepfit.belt("poisson", 0, background=birth + d).upper for d in (1e-7, -1e-7))
    assert (after,) == exactly(limit)
    assert before < limit - 0.2
    assert not accepts(0, birth + 1e-7, 0.9, [limit - 1e-5]).any()


@pytest.mark.parametrize("n", [0, 2])
def test_monotonic_limit_never_rises(n):
    backgrounds = np.linspace(1.5, 7, 8)
    plain, ruled = (
        np.array([ends("poisson", n, background=b, monotonic=rule)[1] for b in backgrounds])
        for rule in (False, True)
    )
    assert (np.diff(ruled) <= 1e-8).all()
    assert (ruled >= np.maximum.accumulate(plain[::-1])[::-1] - 1e-8).all()


def test_ciampolillo_gives_every_deficit_one_limit():
    belt = functools.partial(ends, "poisson", background=3, ordering="ciampolillo")
    assert [belt(n) for n in range(4)] == [exactly(0, stats.gamma(4).ppf(0.9) - 3)] * 4
    assert belt(0) == printed(0, 3.68)
    assert belt(4) == exactly(0, stats.gamma(5).ppf(0.9) - 3)
    assert ends("norm", -3, ordering="ciampolillo") == exactly(0, stats.norm.ppf(0.9))


def test_gaussian_near_its_bound():
    lower, upper = ends("norm", 2.6)
    assert (lower, upper) == printed(1.02, 4.24)
    # The outcome below 0 that ranks as 2.6 does: ln R is xμ − μ²/2 there.
    partner = (lower**2 - (2.6 - lower) ** 2) / (2 * lower)
    content = stats.norm.cdf(2.6 - lower) - stats.norm.cdf(partner - lower)
    assert (content, upper) == exactly(0.9, 2.6 + stats.norm.ppf(0.95))


def test_gaussian_with_a_relative_error():
    got = ends(lambda mu: stats.norm(mu, 0.1 * mu), 100, 0.683, ordering="central")
    z = stats.norm.ppf(0.8415)
    assert got == exactly(100 / (1 + z / 10), 100 / (1 - z / 10))
    assert np.round(got, 1).tolist() == [90.9, 111.1]


@pytest.mark.parametrize(
    ("family", "parameters", "x", "ordering", "want"),
    [
        # Clopper and Pearson's interval, with p's range found unaided.
        (
            "binom",
            {"n": 20, "p": "mu"},
            3,
            "central",
            stats.beta([3, 4], [18, 17]).ppf([0.05, 0.95]),
        ),
        ("binom", {"n": 10, "p": "mu"}, 10, "central", (0.05**0.1, 1)),
        ("geom", {"p": "mu"}, 4, "upper", (0, 1 - 0.1 ** (1 / 3))),  # outcomes fall with μ
        ("uniform", {"scale": "mu"}, 3, "feldman-cousins", (3, 30)),
        ("uniform", {}, 1000, "central", (999.05, 999.95)),
        ("expon", {"scale": "mu/2"}, 1, "central", -2 / np.log([0.05, 0.95])),
        ("norm", {"loc": "3 - 2*mu"}, -9, "upper", (0, 6 + stats.norm.ppf(0.9) / 2)),
    ],
)
def test_closed_forms(family, parameters, x, ordering, want):
    assert ends(family, x, ordering=ordering, parameters=parameters) == exactly(*want)


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_any_scale(scale):
    got = ends(lambda mu: stats.norm(mu, scale), 2.6 * scale)
    assert np.divide(got, scale) == close(ends("norm", 2.6), 1e-7)


def test_large_counts_become_gaussian():
    assert hepfit.belt("poisson", 1e8, background=1e8).upper == close(16448.5, 2e-4)


def test_heavy_tail_that_scipy_must_sum():
    lower, upper = ends("zipf", 2, ordering="central", parameters={"a": "mu"})
    assert (stats.zipf.cdf(2, lower), stats.zipf.sf(1, upper)) == exactly(0.05, 0.05)
    with pytest.raises(hepfit.ComputationError, match="cannot sum"):
        hepfit.belt("zipf", 2, parameters={"a": "mu"})


def test_likelihood_without_a_maximum():
    with pytest.raises(hepfit.ComputationError, match="unbounded"):
        hepfit.belt("beta", 0.97, parameters={"a": 2.3, "b": 0.6, "scale": "mu"})


def test_unbounded_intervals():
    wide = hepfit.belt(lambda mu: stats.norm(mu, mu), 100, ordering="central")
    assert (wide.lower,) == exactly(100 / (1 + stats.norm.ppf(0.95)))
    assert (wide.upper, wide.empty) == (None, False)
    assert "unbounded" in wide.text()
    lower, upper = ends("norm", 1, ordering="upper", bounds=ANYWHERE)
    assert (lower, upper) == (None, pytest.approx(1 + stats.norm.ppf(0.9)))


@pytest.mark.parametrize("ordering", ORDERINGS)
@pytest.mark.parametrize(
    ("family", "outcomes", "truths"),
    [
        (lambda mu: stats.poisson(mu + 1.7), range(16), np.linspace(0, 4, 801)),
        (lambda mu: stats.binom(6, mu), range(7), np.linspace(0, 1, 801)),
    ],
    ids=["poisson", "binomial"],
)
def test_discrete_belts_cover(family, outcomes, truths, ordering):
    coverage = np.zeros(len(truths))
    for n in outcomes:
        if not (result := hepfit.belt(family, n, 0.8, ordering=ordering)).empty:
            coverage += family(truths).pmf(n) * (result.lower <= truths) * (truths <= result.upper)
    assert 0.8 <= coverage.min() < 0.86


@pytest.mark.parametrize("name", ["cauchy", "gumbel_r", "logistic"])
def test_continuous_belts_cover_exactly(name):
    """At an end of the interval, the outcomes that outrank the observation hold just CL."""
    standard, x = getattr(stats, name), 0.7
    mu = hepfit.belt(name, x).upper
    outcomes = np.r_[x, standard(mu).ppf((np.arange(200_000) + 0.5) / 200_000)]
    rank = standard.logpdf(outcomes - mu) - standard.logpdf(np.minimum(outcomes, 0))
    assert np.mean(rank[1:] > rank[0]) == pytest.approx(0.9, abs=2e-5)


def test_stored_belt_is_that_of_the_plain_construction():
    for row in hepfit.belt("poisson", 6, background=3).acceptance[1::8]:
        inside = [n for n in range(35) if accepts(n, 3, 0.9, [row.mu])[0]]
        assert row.ranges == [(inside[0], inside[-1])]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("poison", 1), {}, "closest are 'poisson'"),
        (("poisson", 1.5), {}, "whole numbers"),
        (("poisson", -1), {}, "cannot give -1"),
        (("poisson", math.nan), {}, "must be a number"),
        (("poisson", 1, 90), {}, "confidence level"),
        (("poisson", 1), {"background": -1}, "background"),
        (("poisson", 1), {"bounds": (2, 1)}, "lower bound"),
        (("poisson", 1), {"ordering": "lower"}, "no ordering"),
        (("norm", 1), {"background": 1}, "only poisson"),
        (("norm", 1), {"monotonic": True}, "monotonic"),
        (("norm", 1), {"parameters": {"sigma": 1}}, "choose from 'loc', 'scale'"),
        (("norm", 1), {"parameters": {"scale": -1}}, "invalid for every mu"),
        (("norm", 1), {"parameters": {"loc": 1}}, "depends on mu"),
        (("binom", 1), {"parameters": {"n": "mu", "p": 0.5}}, "whole number there"),
        (("binom", 1), {"parameters": {"p": "mu"}}, "needs a value for n"),
        ((lambda mu: stats.norm(mu, math.sqrt(mu)), 1), {}, "NumPy array"),
        ((stats.poisson, 1), {"background": 1}, "not a function"),
        *(
            (("norm", 1), {"parameters": {"loc": text}}, "linear in mu")
            for text in ("mu**2", "mu*mu", "mu/0", "1 2", "0,5*mu", "exit()", "", "1e999", "mu+")
        ),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.belt(*arguments, **options)


@pytest.mark.parametrize("ordering", ["upper", "feldman-cousins"])
def test_saved_and_drawn(ordering):
    result = hepfit.belt("poisson", 1, background=6, ordering=ordering)
    result.save("belt.json")
    json.loads(Path("belt.json").read_bytes(), parse_constant=pytest.fail)
    assert hepfit.load_result("belt.json") == result
    legend = [text.get_text() for text in hepfit.plot(result, "belt.svg").get_legend().texts]
    assert legend[-1] == (
        "The interval is empty" if result.empty else f"0.000 ≤ μ ≤ {result.upper:.4g}"
    )


def test_command():
    result = run_json("belt", "norm", "loc=mu", "scale=0.1*mu", "--observed", 100, "--cl", 0.683,
                      "--ordering", "central", "--bounds", "mu=95,inf")  # fmt: skip
    assert (result["lower"], round(result["upper"], 1)) == (95, 111.1)
    assert result["family"] == "norm(loc=mu, scale=0.1*mu)"
    assert run("belt", "norm", "scale", "--observed", 1).returncode == 2
