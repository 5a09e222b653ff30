"""What is built on `load` and `limit` takes their options, and says much in few notes."""

import inspect

import pytest
from grid_support import counting_grid

import hepfit
from hepfit.results.notes import Note
from hepfit.store import Store
from hepfit.studies.grids.summaries import grouped_notes


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {item.name: item.default for item in parameters if item.default is not item.empty}


@pytest.mark.parametrize(
    ("name", "basis", "apart_from"),
    [
        ("load_grid", "load", ()),
        ("load_regions", "load", ()),
        ("grid", "limit", ()),
        ("visible", "limit", ()),
        ("channels", "limit", ("store",)),
    ],
)
def test_options_and_defaults_are_those_of_the_basis(name, basis, apart_from):
    wanted = {k: x for k, x in defaults(getattr(hepfit, basis)).items() if k not in apart_from}
    own = defaults(getattr(hepfit, name))
    assert {key: own.get(key, "absent") for key in wanted} == wanted


def test_store_that_spells_out_a_default_is_the_same_store():
    identity = {"work": "grid", "confidence level": 0.95, "method": "wilks"}
    Store("store", identity | {"minimizer": "newton"})
    options = {"method": "wilks", "store": "store"}
    assert counting_grid({1: 20}, **options) == counting_grid({1: 20}, method="wilks")
    with pytest.raises(hepfit.InputError, match="another minimizer"):
        counting_grid({1: 20}, minimizer="migrad", **options)


def test_notes_are_grouped_by_kind_and_each_point_keeps_its_own():
    notes = [(x, [Note(f"{x} is few", "few-events"), Note("bound", "bound")]) for x in "abcd"]
    found = grouped_notes([*notes, ("e", [Note("other bound", "bound")])])
    assert found == ["a and 3 more: a is few", "a and 3 more: bound", "e: other bound"]
    assert [note.kind for note in found] == ["few-events", "bound", "bound"]
    result = counting_grid({1: 3, 2: 4}, b=1, n=1, method="asymptotic", store="store")
    assert [note.kind for note in result.notes] == ["few-events"] * len(result.notes) != []
    assert all(point.notes for point in result.points)
    assert counting_grid({1: 3, 2: 4}, b=1, n=1, method="asymptotic", store="store") == result


def test_grid_without_bands_has_the_observed_range_alone():
    result = counting_grid({1: 90, 2: 1}, method="bayes", bands=False)
    assert list(result.ranges) == ["observed"]
    legend = hepfit.plot(result, "picture.png").get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["Observed"]
    with pytest.raises(hepfit.InputError, match="no expected limits"):
        hepfit.exclusion([result, result])
