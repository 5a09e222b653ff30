"""Points of a patch set that are fitted together give what each gives alone."""

from pathlib import Path

import numpy as np
import pytest
from grid_support import patchset
from support import limits, modifier, sample, workspace, write

import hepfit
from hepfit.studies.grids import limits as grid_limits

FIRST = "/channels/0/samples/0"


def search():
    top = [modifier("k"), modifier("theory", "normsys", {"hi": 1.1, "lo": 0.92})]
    stat = modifier("stat", "staterror", [3.0, 2.0])
    return workspace(
        {
            "CR": ([sample("top", [200.0], *top)], [210]),
            "SR": ([sample("top", [60.0, 40.0], *top, stat)], [71, 37]),
        }
    )


def add(channel, *content):
    return {"op": "add", "path": f"/channels/{channel}/samples/0", "value": sample(*content)}


def patches():
    """Each signal has its own MC statistics, and some have systematics that the others lack."""
    generator, mu, found = np.random.default_rng(0), modifier("mu"), {}
    for number in range(5):
        s = generator.uniform(5, 30, 2)
        own = [modifier("stat", "staterror", list(s * generator.uniform(0, 0.5, 2)))]
        own.append(modifier(f"scale {number % 2}", "normsys", {"hi": 1.2, "lo": 0.9}))
        shape = {"hi_data": list(s * [1.2, 0.9]), "lo_data": list(s * [0.85, 1.1])}
        own += [modifier("theory", "histosys", shape)] if number > 2 else []
        found[number,] = [add(1, "signal", list(s), mu, *own)]
    found[3,].append(add(0, "signal", [8.0], mu))
    found[4,].append({"op": "replace", "path": "/channels/0/samples/0/data/0", "value": 180.0})
    return found


@pytest.fixture
def alone(monkeypatch):
    """The models that were not tested together with others."""
    models, test = [], grid_limits._test
    monkeypatch.setattr(grid_limits, "_test", lambda *args: models.append(args[-1]) or test(*args))
    return models


def assert_as_alone(result, changes, loading=(), **options):
    for point in result.points:
        model = hepfit.load(search(), patches=[changes[tuple(point.values)]], **dict(loading))
        limit, test = hepfit.limit(model, **options), hepfit.cls(model, **options)
        assert (point.digest, point.notes) == (model.digest, list(map(str, limit.notes)))
        found = [*limits(point), point.CLs_obs, *point.CLs_exp]
        want = [*limits(limit), test.CLs_obs, *test.CLs_exp]
        np.testing.assert_allclose(np.array(found, float), np.array(want, float), 1e-5)


@pytest.mark.parametrize(
    ("loading", "options"),
    [
        ({}, {}),
        ({"fix": {"theory": 0.5}, "bounds": {"k": (0.5, 1.0)}}, {"asimov": "prefit"}),
        ({"stat_only": True, "mask": "SR[1]"}, {"inject": 0.5}),
        ({"blind": True, "fix": "*"}, {}),
    ],
)
def test_points_together_equal_each_alone(loading, options, alone):
    signals = hepfit.load_grid(search(), patchset(search(), patches()), **loading)
    result = hepfit.grid(signals, method="asymptotic", workers=1, **options)
    assert (len(result.points), alone) == (5, [])
    assert_as_alone(result, patches(), loading, method="asymptotic", **options)


def test_a_point_that_needs_toys_gets_its_own_model(alone):
    changes, wide = patches(), modifier("x", "normsys", {"hi": 2.0, "lo": 0.4})
    changes[1,] = [add(1, "signal", [9.0, 9.0], modifier("mu"), wide)]
    result = hepfit.grid(
        hepfit.load_grid(search(), patchset(search(), changes)), toys=200, workers=1
    )
    assert [model.digest for model in alone] == [result.points[1].digest]
    assert [bool(point.errors) for point in result.points] == [False, True, False, False, False]


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (add(1, "top", [5.0, 5.0], modifier("mu")), "the sample 'top' 2 times"),
        ({"op": "copy", "from": FIRST, "path": FIRST}, "the sample 'top' 2 times"),
        (add(1, "signal", [5.0, 5.0]), "needs its parameter of interest"),
        (add(1, "signal", [0.0, 0.0], modifier("mu")), "no rate depends on mu"),
    ],
)
def test_other_points_hide_no_fault(operation, message):
    changes = patches() | {(9,): [operation]}
    signals = hepfit.load_grid(search(), patchset(search(), changes))
    result = hepfit.grid(signals, method="asymptotic", workers=1)
    assert [message in item.cause for item in result.failed] == [True]
    assert_as_alone(result, changes, method="asymptotic")


def test_a_point_lacks_the_parameters_of_the_others():
    signals = hepfit.load_grid(search(), patchset(search(), patches()), fix="scale 0")
    assert [item.values for item in hepfit.grid(signals, workers=1).failed] == [[1], [3]]


def test_other_observations_are_not_shared():
    changes = patches()
    changes[2,].append({"op": "replace", "path": "/observations/1/data/0", "value": 90})
    signals = hepfit.load_grid(search(), patchset(search(), changes))
    assert_as_alone(hepfit.grid(signals, workers=1), changes)


def test_a_resumed_grid_has_the_same_digits():
    signals = hepfit.load_grid(search(), patchset(search(), patches()))
    whole = hepfit.grid(signals, workers=1, store="store")
    next(Path("store/entries").iterdir()).unlink()
    assert hepfit.grid(signals, workers=1, store="store") == whole


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_yield_that_is_not_a_number_fails_only_its_point(encoding):
    changes = patches() | {(9,): [add(1, "signal", [float("nan"), 1.0], modifier("mu"))]}
    path = Path(write("set.json", patchset(search(), changes)))
    path.write_bytes(path.read_text().encode(encoding))
    result = hepfit.grid(hepfit.load_grid(search(), path), workers=1)
    assert ["not a finite number" in item.cause for item in result.failed] == [True]


def test_data_that_rule_out_no_signal_are_tested_alone():
    """With k as the POI, nothing fills the control region at 0."""
    changes = {(1,): patches()[1,], (2,): [add(1, "signal", [0.0, 9.0], modifier("mu"))]}
    signals = hepfit.load_grid(search(), patchset(search(), changes), poi="k")
    result = hepfit.grid(signals, method="asymptotic", workers=1)
    assert len(result.points) == 2
    assert_as_alone(result, changes, {"poi": "k"}, method="asymptotic")
