"""Which bounds of a POI a result obeys, and which bounds it names."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import xlogy
from support import close, counting, modifier, sample, workspace

import hepfit
from hepfit.studies.grids.signals import fingerprint


def between(name, lower, upper):
    return {"name": name, "bounds": [[lower, upper]]}


def names_bound(result, name):
    return any(note.kind == "bound" and name in note for note in result.notes)


def channels(s, b, counts, *settings):
    samples = [sample("signal", [s], modifier("mu")), sample("background", [b])]
    return workspace({f"c{i}": (samples, [n]) for i, n in enumerate(counts)}, settings)


@pytest.mark.parametrize("lower", [-0.2, 0, 0.5])
def test_written_lower_bound_is_obeyed_and_named(lower):
    model = hepfit.load(channels(100, 400, [350, 360], between("mu", lower, 10)))
    impacts, jackknife = hepfit.impacts(model), hepfit.jackknife(model, limits=False)
    compatibility, interval = hepfit.compatibility(model), hepfit.interval(model, method="wilks")
    values = impacts, jackknife.full, jackknife["c0"], compatibility["c1"], interval
    assert [item.best_fit for item in values] == pytest.approx([lower] * 5, abs=1e-6)
    assert all(names_bound(result, "mu") for result in (impacts, jackknife, compatibility))
    assert interval.lower_at_bound


def test_posterior_starts_at_a_written_lower_bound():
    model = hepfit.load(counting(1, 2, 0, settings=[between("mu", 0.5, 2)]))
    found = hepfit.limit(model, method="bayes", bands=False)
    assert found.observed == close(0.5 + np.log(20), 1e-3)


def test_strength_with_interference_has_no_leftover_bound():
    builder = hepfit.Builder().parameter("mu", 1, bounds=(0, 10))
    channel = builder.channel("SR", [360])
    channel.sample("signal", [10]).normfactor("mu")
    channel.sample("interference", [2]).formula("sqrt(mu)")
    channel.sample("background", [100])
    model = hepfit.load(builder)
    assert hepfit.interval(model, method="wilks").best_fit == close(25, 1e-4)
    assert hepfit.yields(model)["SR"].postfit.total.sum == close(360, 1e-4)
    assert hepfit.impacts(model).best_fit == close(25, 1e-4)
    assert hepfit.limit(model, method="bayes", bands=False).observed > 25
    assert hepfit.fit(model).values["mu"] == close(10, 1e-6)


def test_map_without_a_range_has_no_upper_bound():
    model = hepfit.load(counting(10, 100, 350), map=".*/signal:r")
    assert hepfit.measure(model).parameters[0].value == close(25, 1e-4)


def test_scan_of_two_other_parameters_lifts_the_leftover_bound():
    a, b = (modifier(name, "normsys", {"hi": 1.1, "lo": 0.9}) for name in "ab")
    model = hepfit.load(counting(10, 100, 350, a, b, settings=[between("mu", 0, 10)]))
    assert hepfit.scan2d(model, "a", "b", points=5).best_fit == pytest.approx((0, 0), abs=1e-3)


def bounded_background(lower, upper, signal=10):
    on = [sample("signal", [signal], modifier("mu")), sample("b", [100], modifier("k"))]
    off = [sample("b", [100], modifier("k"))]
    return workspace({"on": (on, [100]), "off": (off, [100])}, [between("k", lower, upper)])


def test_bound_that_holds_only_at_the_end_of_an_interval_is_named():
    model = hepfit.load(bounded_background(0.95, 5))
    assert names_bound(hepfit.impacts(model, refit=0), "k")
    assert names_bound(hepfit.jackknife(model, limits=False), "k")


def test_grid_names_a_bound_that_only_its_cls_rests_on():
    spec = bounded_background(0.7, 5, signal=200)
    assert not names_bound(hepfit.limit(hepfit.load(spec), method="asymptotic"), "k")
    assert names_bound(hepfit.grid(hepfit.load_grid({500: spec}), method="asymptotic"), "k")


def test_visible_names_a_bound_that_only_its_p_value_rests_on():
    spec = bounded_background(0, 1.1)
    spec["observations"][0]["data"] = [150]
    regions = hepfit.load_regions(spec, "on")
    assert names_bound(hepfit.visible(regions, method="asymptotic", asimov="prefit"), "k")


@pytest.mark.parametrize("counts", [(0, 3), (1, 2), (0, 5)])
def test_compatibility_with_few_events_has_the_exact_p_value(counts):
    def statistic(n, m):
        return 2 * (xlogy(n, n) + xlogy(m, m) - xlogy(n + m, (n + m) / 2))

    pmf = stats.poisson(np.mean(counts)).pmf
    outcomes = itertools.product(range(25), repeat=2)
    want = sum(pmf(n) * pmf(m) for n, m in outcomes if statistic(n, m) > statistic(*counts) - 1e-6)
    found = hepfit.compatibility(hepfit.load(channels(1, 0.5, counts)))
    assert found.p_value == pytest.approx(want, abs=3 * np.sqrt(want * (1 - want) / found.toys))


def test_compatibility_at_a_bound_has_the_p_value_of_bounded_estimates():
    found = hepfit.compatibility(
        hepfit.load(channels(100, 1e4, [9800, 10150], between("mu", 0, 9)))
    )
    x = np.random.default_rng(1).normal(size=(2, 400_000))
    drawn = (x.clip(0) ** 2).sum(axis=0) - 2 * x.mean(axis=0).clip(0) ** 2
    assert found.statistic == close(1.5**2, 0.01)
    assert found.p_value == pytest.approx((drawn > found.statistic).mean(), abs=0.015)


def test_combination_obeys_the_bounds_of_each_workspace():
    free, bounded = bounded_background(0, 5), bounded_background(1.2, 9)
    free["measurements"][0]["config"]["parameters"] = []
    for pair in ((free, bounded), (bounded, free)):
        assert hepfit.fit(hepfit.load(hepfit.combine(*pair, share="k"))).values["k"] == close(
            1.2, 1e-6
        )
    with pytest.raises(hepfit.InputError, match="no value in common"):
        hepfit.combine(bounded, bounded_background(0, 1), share="k")


def test_store_does_not_give_back_a_limit_from_under_the_bound_of_ten():
    free = modifier("k", "shapefactor")
    on = [sample("signal", [10], modifier("mu")), sample("b", [1], free)]
    spec = workspace({"on": (on, [40]), "off": ([sample("b", [1], free)], [40])})
    bounded = spec | {"measurements": workspace({}, [between("k", 0, 10)])["measurements"]}

    def limit(source, store):
        grid = hepfit.grid(hepfit.load_grid({1: source}), method="asymptotic", store=store)
        return grid.points[0].observed

    # The released store has the bounded limit under the name of the workspace without a bound.
    old, (entry,) = limit(bounded, "store"), Path("store/entries").iterdir()
    entry.rename(entry.with_stem(fingerprint(hepfit.load(spec, mass=1))))
    assert limit(spec, "store") == limit(spec, None) < old / 2


@pytest.mark.parametrize(("lower", "upper", "named"), [(0.97, 1.03, True), (0, 5, False)])
def test_bound_that_holds_the_fits_of_toys_is_named(lower, upper, named):
    model = hepfit.load(bounded_background(lower, upper, signal=30))
    assert names_bound(hepfit.gof(model, toys=20), "k") == named


def test_second_poi_that_rests_on_zero_is_named():
    samples = [
        sample("first", [10, 0], modifier("mu")),
        sample("second", [10, 10], modifier("other")),
        sample("background", [100, 100]),
    ]
    model = hepfit.load(workspace({"SR": (samples, [150, 60])}), poi=["mu", "other"])
    assert names_bound(hepfit.interval(model, method="wilks"), "other")


@pytest.mark.parametrize("test", [hepfit.limit, hepfit.significance, hepfit.power])
def test_mass_is_not_tested_outside_its_bounds(test):
    builder = hepfit.Builder(poi="m").parameter("m", 172.5, bounds=(165, 180))
    channel = builder.channel("SR", [510])
    channel.sample("top", [400]).formula("(m/172.5)^2")
    channel.sample("background", [100])
    with pytest.raises(hepfit.ComputationError, match="keeps it above 165"):
        test(hepfit.load(builder))


@pytest.mark.parametrize("events", [1, 4, 149, 400])
def test_poisson_factor_of_automcstats_has_combines_range(events):
    errors = {"errors": [events**-0.5], "threshold": 1000, "weight": 1}
    spec = counting(1, 1, 1, modifier("prop", "mcstat", errors)) | {"version": "hepfit-1"}
    (factor,) = (item for item in hepfit.load(spec).parameters if item.kind == "mcstat")
    tail = stats.norm.sf(7)
    want = stats.gamma.ppf(tail, events) / events, stats.gamma.isf(tail, events + 1) / events
    assert factor.bounds == close(want, 1e-3)
