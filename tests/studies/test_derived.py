"""The intervals of derived quantities where a slope says little, against closed forms."""

import numpy as np
import pytest
from closed_forms import solve
from support import close

import hepfit


def rates_at_one_sigma(count):
    def deviance(rate):
        return 2 * (rate - count + count * np.log(count / rate))

    return np.array([solve(deviance, 1, count / 2, count), solve(deviance, 1, count, 2 * count)])


def coupling(count, linear=0.0):
    """Return a bin of 100 + linear × c + 25c² events."""
    builder = hepfit.Builder()
    builder.channel("tail", [count]).eft("WW", [100], linear={"c": [linear]}, quadratic={"c": [25]})
    return builder


def strengths(counts, **options):
    """Return two bins of 100 + 10a and 100 + 10b events."""
    builder = hepfit.Builder(poi=["a", "b"])
    channel = builder.channel("SR", counts)
    channel.sample("a", [10, 0]).normfactor("a")
    channel.sample("b", [0, 10]).normfactor("b")
    channel.sample("background", [100, 100])
    return hepfit.load(builder, **options)


def test_a_formula_of_a_coupling_has_all_its_ranges():
    got = hepfit.measure(hepfit.load(coupling(200, -20)), derive={"line": "3*c + 1"})
    roots = np.sort([np.roots([25, -20, 100 - x]) for x in rates_at_one_sigma(200)], axis=None)
    assert np.ravel(got["line"].ranges) == close(3 * roots + 1, 1e-3)
    assert got["line"].expected.uncertainty == close(3 * got["c"].expected.uncertainty, 1e-3)


def test_a_strength_has_a_range_for_each_minimum_of_a_coupling():
    builder = coupling(200)
    other = builder.channel("other", [10000])
    other.sample("signal", [10000]).normfactor("mu").formula("1 + c/4")
    got = hepfit.measure(hepfit.load(builder))["mu"]
    assert np.mean(got.ranges, axis=1) == close([1 / 1.5, 1 / 0.5], 0.02)


@pytest.mark.parametrize("count", [90, 104])
def test_a_square_is_never_negative_and_needs_no_slope(count):
    got = hepfit.measure(hepfit.load(coupling(count)), derive={"square": "c^2"})
    square = got["square"]
    assert square.lower == pytest.approx(0, abs=1e-6)
    assert square.upper == close(got["c"].upper ** 2, 1e-3)
    assert square.expected.uncertainty == close((rates_at_one_sigma(100)[1] - 100) / 25, 1e-3)


def test_a_formula_stops_where_a_bound_stops_its_parameter():
    model = strengths([97, 103], bounds={"a": (0, 9), "b": (0, 9)})
    got = hepfit.measure(model, derive={"root": "sqrt(a)", "double": "2*b"})
    assert [got["root"].lower, got["double"].lower] == pytest.approx([0, 0], abs=1e-4)
    assert got["root"].upper == close(got["a"].upper ** 0.5, 1e-3)
    assert got["double"].total == close(2 * got["b"].total, 1e-3)


@pytest.mark.parametrize("count", [105, 100.2])
def test_a_ratio_comes_back_from_infinity(count):
    got = hepfit.measure(strengths([200, count]), derive={"ratio": "a/b", "inverse": "b/a"})
    (nothing, below), (above, no_end) = got["ratio"].ranges
    assert nothing is no_end is None
    assert [1 / below, 1 / above] == close([got["inverse"].lower, got["inverse"].upper], 2e-3)


def test_the_sum_of_strengths_that_cannot_be_told_apart():
    builder = hepfit.Builder(poi=["a", "b"])
    channel = builder.channel("SR", [400])
    channel.sample("a", [100]).normfactor("a")
    channel.sample("b", [200]).normfactor("b")
    got = hepfit.measure(hepfit.load(builder), derive={"events": "100*a + 200*b", "sum": "a + b"})
    assert (got["events"].value, got["events"].uncertainty) == close((400, 20), 1e-4)
    assert [got["events"].lower, got["events"].upper] == close(rates_at_one_sigma(400), 1e-4)
    assert (got["a"].uncertainty, got["sum"].uncertainty, got["sum"].ranges) == (None, None, [])
    assert got.tables()[0].rows[0][:2] == ["a", "–"]


def test_a_mass_is_no_coupling_and_shares_no_axis_with_a_strength():
    builder = hepfit.Builder(poi=["mass", "norm"])
    templates = {170: [400, 100], 172: [300, 200], 174: [100, 400]}
    builder.channel("peak", [250, 250]).morph("top", "mass", templates).normfactor("norm")
    model = hepfit.load(builder)
    got = hepfit.measure(model)
    assert got["mass"].alone is None
    assert max(np.abs(hepfit.plot(got).get_xlim())) < 10
    assert hepfit.inspect(model).text().count("parameter of interest") == 2
