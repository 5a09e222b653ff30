"""The look-elsewhere effect."""

import math

import pytest
from grid_support import example
from scipy.stats import norm
from support import close, counting, modifier, sample, workspace

import hepfit


def scan(signals, counts, modifiers=lambda _: (), **options):
    """Test each of several signals on a flat background of 10,000 events a bin."""
    points = {
        mass: workspace(
            {
                "SR": (
                    [sample("s", s, modifier("mu")), sample("b", [1e4] * len(s), *modifiers(mass))],
                    counts,
                )
            }
        )
        for mass, s in enumerate(signals)
    }
    return hepfit.elsewhere(hepfit.load_grid(points), workers=1, **options)


def independent(count=6, **options):
    signals = [[100.0 * (i == j) for j in range(count)] for i in range(count)]
    return scan(signals, [1e4] * (count - 1) + [10_200], **options)


def agrees(found, p):
    return abs(found.p_value - p) < 3 * found.error


def test_independent_points_give_sidaks_value():
    result = independent(toys=6000)
    z = math.sqrt(2 * (10_200 * math.log(1.02) - 200))
    p, methods = norm.sf(z), result.methods
    assert (result.largest.values, result.largest.p_value) == ([5], close(p, 1e-6))
    assert methods["bonferroni"].p_value == close(6 * p, 1e-6)
    assert methods["sidak"].p_value == close(1 - (1 - p) ** 6, 1e-6)
    assert methods["sidak"].significance == close(norm.isf(1 - (1 - p) ** 6), 1e-6)
    assert agrees(methods["toys"], 1 - (1 - p) ** 6)
    above = norm.sf(0.5**0.5)
    assert agrees(methods["upcrossings"], p + 5 * above * (1 - above) * math.exp(0.25 - z * z / 2))


def test_one_test_repeated_has_no_trial_factor():
    """The points differ in their parameters' order and widths, and still share every toy."""

    def modifiers(mass):
        idle = modifier("az"[mass % 2], "normsys", {"hi": 1.0, "lo": 1.0})
        shared = modifier("m", "normsys", {"hi": 1.03, "lo": 0.97})
        return [idle, shared, modifier("stat", "staterror", [200.0 + mass / 100])]

    result = scan([[100.0], [300.0], [50.0], [70.0]], [10_600], modifiers, toys=3000)
    assert agrees(result.methods["toys"], result.largest.p_value)
    assert result.upcrossings < 0.001


def test_methods_relate_as_they_should_on_the_bump_hunt():
    result = hepfit.elsewhere(hepfit.load_grid(*example("bump_hunt")), toys=2000, workers=1)
    toys, crossings, sidak, bonferroni = (
        result.methods[name] for name in ("toys", "upcrossings", "sidak", "bonferroni")
    )
    assert (result.largest.values, result.failed_toys) == ([475], 0)
    assert 10 * result.largest.p_value < toys.p_value < sidak.p_value < bonferroni.p_value
    assert crossings.p_value < sidak.p_value
    assert agrees(toys, crossings.p_value)  # far in the tail, that bound is tight


def test_without_toys_the_data_give_the_upcrossings():
    signals = [[100.0 * (i == j) for j in range(5)] for i in range(5)]
    result = scan(signals, [1e4, 10_100, 1e4, 10_300, 10_100], toys=0)
    assert (result.upcrossings, "toys" in result.methods) == (2, False)


def test_an_excess_beyond_all_toys_gives_a_bound():
    result = scan([[100.0], [200.0]], [15_000], toys=100)
    assert (result.methods["toys"].bound, result.largest.p_value) == (True, 0)
    assert result.methods["toys"].p_value == close(1 - 0.05**0.01, 1e-9)
    assert 46 < result.methods["sidak"].significance < result.largest.significance
    assert "< 0.0295" in result.text()


def test_store_takes_more_toys():
    independent(3, toys=1100, store="store")
    assert independent(3, toys=1500, store="store") == independent(3, toys=1500)
    with pytest.raises(hepfit.InputError, match="another seed"):
        independent(3, store="store", seed=1)


def test_refusals():
    points = {1: counting(5, 10, 12), 2: counting(5, 10, 13)}
    with pytest.raises(hepfit.InputError, match="different data in channel 'SR', bin 0"):
        hepfit.elsewhere(hepfit.load_grid(points))
    with pytest.raises(hepfit.InputError, match="blind"):
        hepfit.elsewhere(hepfit.load_grid(points, blind=True))
    with pytest.raises(hepfit.InputError, match="toys must be an integer"):
        hepfit.elsewhere(hepfit.load_grid(points), toys=-1)
