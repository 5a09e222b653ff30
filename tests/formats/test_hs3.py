"""HS3, against the same models in pyhf's JSON."""

import contextlib
import copy
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import close, limits, modifier, sample, workspace

import hepfit

DOCUMENT = {
    "metadata": {"hs3_version": "0.2", "packages": [{"name": "ROOT"}]},
    "analyses": [
        {"name": name, "likelihood": name, "parameters_of_interest": ["mu"]}
        for name in ("expected", "real")
    ],
    "likelihoods": [
        {"name": "expected", "distributions": ["model_SR"], "data": ["asimovData_SR"]},
        {"name": "real", "distributions": ["model_SR"], "data": ["obsData_SR"]},
    ],
    "data": [
        {"name": "asimovData_SR", "type": "binned", "contents": [55, 30]},
        {"name": "obsData_SR", "type": "binned", "contents": [48, 26]},
    ],
    "distributions": [
        {
            "name": "lumiConstraint",
            "type": "gaussian_dist",
            "x": "Lumi",
            "mean": "nom",
            "sigma": 0.1,
        },
        {
            "name": "model_SR",
            "type": "histfactory_dist",
            "axes": [{"name": "x", "min": 0, "max": 100, "nbins": 2}],
            "samples": [
                {
                    "name": "signal",
                    "data": {"contents": [5, 10]},
                    "modifiers": [
                        {"name": "mu", "type": "normfactor"},
                        {"name": "Lumi", "type": "normfactor", "constraint_name": "lumiConstraint"},
                        {
                            "name": "g",
                            "type": "shapesys",
                            "constraint": "Poisson",
                            "data": {"vals": [0.2, 0.1]},
                        },
                    ],
                },
                {
                    "name": "background",
                    "data": {"contents": [50, 20], "errors": [3, 2]},
                    "modifiers": [
                        {"name": "xs", "type": "normsys", "data": {"hi": 1.2, "lo": 0.9}},
                        {
                            "name": "shape",
                            "parameter": "alpha_xs",
                            "type": "histosys",
                            "data": {"hi": {"contents": [53, 18]}, "lo": {"contents": [48, 21]}},
                        },
                        {"name": "stat", "type": "staterror", "constraint_type": "Gauss"},
                    ],
                },
            ],
        },
    ],
    "functions": [{"name": "f", "type": "generic_function", "expression": "mu*mu"}],
    "domains": [{"name": "default_domain", "axes": [{"name": "mu", "min": 0, "max": 10}]}],
    "parameter_points": [{"name": "default_values", "parameters": [{"name": "nom", "value": 1}]}],
}
TWIN = workspace(
    {
        "SR": (
            [
                sample(
                    "signal",
                    [5, 10],
                    modifier("mu"),
                    modifier("lumi", "lumi"),
                    modifier("g", "shapesys", [1, 1]),
                ),
                sample(
                    "background",
                    [50, 20],
                    modifier("xs", "normsys", {"hi": 1.2, "lo": 0.9}),
                    modifier("xs", "histosys", {"hi_data": [53, 18], "lo_data": [48, 21]}),
                    modifier("stat", "staterror", [3, 2]),
                ),
            ],
            [48, 26],
        )
    },
    [{"name": "lumi", "auxdata": [1], "sigmas": [0.1]}],
)


@pytest.fixture
def document():
    return copy.deepcopy(DOCUMENT)


def signal_modifiers(document):
    return document["distributions"][1]["samples"][0]["modifiers"]


def limit(source, **options):
    return limits(hepfit.limit(hepfit.load(source, **options)))


def test_a_file_gives_the_limit_of_its_twin_and_converts_exactly():
    Path("model.json").write_text(json.dumps(DOCUMENT), "utf-16")
    hepfit.convert("model.json", "pyhf.json")
    assert limit("model.json") == close(limit(TWIN), 1e-6)
    assert limit("pyhf.json") == close(limit(TWIN), 1e-6)


def test_analyses_are_measurements():
    model = hepfit.load(DOCUMENT)
    assert hepfit.inspect(model).measurements == ["real", "expected"]
    assert model.edges("SR") == [0, 50, 100]
    asimov = hepfit.fit(hepfit.load(DOCUMENT, measurement="expected"))
    assert asimov.mle_parameters["mu"] == close([1], 1e-5)
    assert hepfit.load(DOCUMENT, blind=True).workspace.observations == []


def test_the_domain_tells_absolute_vals_from_relative(document):
    signal_modifiers(document)[2]["data"]["vals"] = [1, 1]
    document["domains"][0]["axes"] += [{"name": "gamma_g_bin_0", "min": 0, "max": 2}]
    assert limit(document) == close(limit(TWIN), 1e-6)


def test_a_custom_modifier_is_a_formula(document):
    signal_modifiers(document)[0] = {"name": "f", "type": "custom"}
    assert np.square(limit(document)) == close(limit(TWIN), 1e-4)


def test_constant_parameters_and_shape_factors(document):
    signal_modifiers(document)[2]["data"]["vals"] = [0, 0]
    constants = [
        {"name": name, "value": 0.5, "const": True} for name in ("alpha_xs", "gamma_g_bin_1")
    ]
    document["parameter_points"][0]["parameters"] += constants
    model = hepfit.load(document)
    assert hepfit.fit(model).fixed == ["xs", "g[1]"]
    assert {item.kind for item in model.parameters if item.name == "g"} == {"shapefactor"}


def test_weighted_points_are_binned(document):
    document["data"][1] |= {"type": "unbinned", "entries": [[75], [25]], "weights": [26, 48]}
    assert hepfit.load(document).digest == hepfit.load(DOCUMENT).digest


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"histfactory_dist"', '"mixture_dist"', "'model_SR' is a mixture_dist"),
        ('"gaussian_dist"', '"lognormal_dist"', "a lognormal_dist, is not a Gaussian"),
        ('"normsys"', '"normsys", "interpolation": 1', "modifier 'xs': the interpolation code 1"),
        ('"normsys"', '"overallsys"', "the type 'overallsys'"),
        ("[5, 10]", '[5, "10"]', "distribution 'model_SR', sample 'signal', data, contents"),
        ('["obsData_SR"]', '["data"]', "no data set 'data'"),
    ],
)
def test_what_is_not_read_is_refused(old, new, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load(json.loads(json.dumps(DOCUMENT).replace(old, new)))


def places(node):
    items = node.items() if isinstance(node, dict) else enumerate(node)
    for key, value in items:
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


VALUES = [
    None,
    0,
    -1,
    10**40,
    1e308,
    "",
    "mu",
    "f",
    "custom",
    "Const",
    "unbinned",
    [],
    [0],
    {},
    ["f"],
]


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 999), st.sampled_from(VALUES)), min_size=1, max_size=2))
def test_a_garbled_document_loads_or_is_refused(edits):
    document = copy.deepcopy(DOCUMENT)
    for number, value in edits:
        node, key = (found := list(places(document)))[number % len(found)]
        node[key] = copy.deepcopy(value)
        if value is None:
            del node[key]
    with contextlib.suppress(hepfit.InputError):
        assert np.isfinite(hepfit.load(document).start).all()
