"""Counts, patterns and NumPy scalars mean the same to every function."""

import inspect
import json
from functools import partial

import numpy as np
import pytest
from support import counting, modifier, sample, workspace

import hepfit


def channels(*names):
    samples = [sample("signal", [1, 2], modifier("mu")), sample("background", [5, 6])]
    return workspace({name: (samples, [5, 6]) for name in names})


@pytest.mark.parametrize("count", [12.5, -1, "12"])
@pytest.mark.parametrize(
    ("function", "option"),
    [
        (hepfit.gof, "toys"),
        (hepfit.gof, "seed"),
        (hepfit.gof, "workers"),
        (hepfit.scan, "points"),
        (hepfit.coverage, "points"),
        (hepfit.coverage, "toys"),
        (hepfit.impacts, "refit"),
        (hepfit.components, "count"),
        (hepfit.correlations, "size"),
        (partial(hepfit.scan2d, x="mu", y="k"), "points"),
        (partial(hepfit.cls, method="toys"), "toys"),
    ],
)
def test_a_count_is_an_integer_in_its_range(function, option, count):
    with pytest.raises(hepfit.InputError, match="must be an integer from"):
        function(hepfit.load(channels("SR")), **{option: count})


def test_numpy_scalars_are_saved_as_numbers():
    result = hepfit.gof(hepfit.load(channels("SR")), toys=np.int64(10), seed=np.int32(3))
    assert [json.loads(result.to_json())[key] for key in ("toys", "seed")] == [10, 3]
    assert hepfit.fit(hepfit.load(hepfit.rescale(channels("SR"), np.float64(2)))).to_json()
    regions = hepfit.load_regions(counting(3, 10, 10))
    assert hepfit.visible(regions, np.float64(139)).to_dict()["luminosity"] == 139


def test_a_bracket_in_a_pattern_belongs_to_the_name():
    source = channels("SR[1]", "SR1")
    for pattern in ("SR[1]", "S?[1]"):
        assert [item.bins for item in hepfit.rebin(source, {pattern: 2}).channels] == [1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "toys", "precision": 0.001}, "no option 'precision'"),
        ({"method": "wilks", "cl": 0.3}, r"between 0\.5 and 1"),
    ],
)
def test_coverage_refuses_what_it_could_not_honour(options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.coverage(hepfit.load(channels("SR")), **options)


@pytest.mark.parametrize("function", [hepfit.gof, partial(hepfit.cls, method="toys")])
def test_a_count_may_be_written_with_an_exponent(function):
    model = hepfit.load(channels("SR"))
    assert (
        function(model, toys=2e2, seed=1.0).to_json() == function(model, toys=200, seed=1).to_json()
    )


def test_whatever_takes_a_model_refuses_a_path_by_naming_load():
    functions = [getattr(hepfit, name) for name in hepfit.__all__]
    takers = [
        (function, parameters)
        for function in filter(inspect.isfunction, functions)
        if "model" in (parameters := inspect.signature(function).parameters)
    ]
    assert len(takers) > 20
    for function, parameters in takers:
        needed = [
            x for x in parameters.values() if x.default is x.empty and x.kind != x.VAR_KEYWORD
        ]
        with pytest.raises(hepfit.InputError, match=r"what hepfit\.load returns, not a str"):
            function(*["workspace.json"] * len(needed))
