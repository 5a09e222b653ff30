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


def background_modifiers(document):
    return document["distributions"][1]["samples"][1]["modifiers"]


def parameters(document, **options):
    model = hepfit.load(document, **options)
    return dict(zip(model.labels, model.parameters, strict=True))


def constraint(document, label, **options):
    found = parameters(document, **options)[label]
    return found.constraint, pytest.approx(found.auxdata), pytest.approx(found.width)


def gaussian(name, x, mean, sigma):
    return {"name": name, "type": "gaussian_dist", "x": x, "mean": mean, "sigma": sigma}


@pytest.mark.parametrize(("given", "kind"), [("Gauss", "gaussian"), ("Poisson", "poisson")])
def test_a_type_of_constraint_on_a_normfactor_has_unit_width(document, given, kind):
    background_modifiers(document).append(
        {"parameter": "k", "type": "normfactor", "constraint": given}
    )
    assert constraint(document, "k") == (kind, 1, 1)


@pytest.mark.parametrize("datum", [0.9, "aux"])
@pytest.mark.parametrize("blind", [False, True])
def test_a_constraint_among_the_distributions_has_data(document, datum, blind):
    background_modifiers(document).append({"parameter": "k", "type": "normfactor"})
    document["distributions"].append(gaussian("c", "k0", "k", 0.2))
    document["data"].append({"name": "aux", "type": "point", "value": 0.9})
    document["likelihoods"][1]["distributions"].append("c")
    document["likelihoods"][1]["data"].append(datum)
    assert constraint(document, "k", blind=blind) == ("gaussian", 0.9, 0.2)


def test_every_constraint_counts_once(document):
    document["distributions"].append(gaussian("second", 1.2, "Lumi", 0.1))
    document["likelihoods"][1]["aux_distributions"] = ["lumiConstraint"]
    assert constraint(document, "Lumi") == ("gaussian", 1, 0.1)
    document["analyses"][1]["aux_likelihood_terms"] = ["second"]
    assert constraint(document, "Lumi") == ("gaussian", 1.1, 0.1 / 2**0.5)


def test_named_constraints_of_single_bins(document):
    signal_modifiers(document)[2] = {
        "type": "shapefactor",
        "parameters": ["a", "b"],
        "constraints": ["on_a", "on_b"],
    }
    for name, count in (("a", 25), ("b", 90)):
        node = {"name": f"on_{name}", "type": "poisson_dist", "x": count, "mean": f"mean_{name}"}
        document["distributions"].append(node)
        factors = [name, 25 if name == "a" else 100]
        document["functions"].append(
            {"name": f"mean_{name}", "type": "product", "factors": factors}
        )
    assert constraint(document, "a[0]") == ("poisson", 25, 25)
    assert constraint(document, "a[1]") == ("poisson", 90, 100)


def test_parameters_say_which_shapesys_are_shared(document):
    own = {"type": "shapesys", "constraint": "Poisson", "data": {"vals": [0.2, 0.1]}}
    signal_modifiers(document)[2] = own | {"parameter": "g"}
    background_modifiers(document)[2] = own | {"parameter": "h"}
    assert {"g[1]", "h[1]"} <= parameters(document).keys()
    background_modifiers(document)[2] = own | {"parameter": "g"}
    cost = hepfit.Cost(hepfit.load(document))
    assert cost.rates(np.where(np.array(cost.names) == "g[1]", 2, cost.start)) == close(
        [55, 60], 1e-12
    )
    assert constraint(document, "g[1]") == ("poisson", 100, 100)


def test_channels_share_a_staterror_whose_parameters_are_the_same(document):
    background_modifiers(document)[2]["parameters"] = ["a", "b"]
    document["distributions"].append(document["distributions"][1] | {"name": "model_CR"})
    document["likelihoods"][1] |= {
        "distributions": ["model_SR", "model_CR"],
        "data": 2 * ["obsData_SR"],
    }
    assert sum("staterror" in label for label in parameters(document)) == 2


def test_the_keys_of_the_specification(document):
    document["domains"].append({"name": "narrow", "axes": [{"name": "mu", "min": 1, "max": 2}]})
    document["analyses"][1] = {
        "name": "real",
        "likelihood": "real",
        "parameter_of_interest": ["mu"],
        "domain": "narrow",
        "prior": "lumiConstraint",
    }
    background_modifiers(document)[1]["interpolation"] = "poly6"
    model = hepfit.load(document)
    assert (model.poi, parameters(document)["mu"].bounds) == ("mu", (1, 2))
    assert any("prior" in note for note in model.workspace.reading.notes)


def test_a_factor_without_a_domain_has_no_bounds(document):
    found = parameters(document)
    assert (found["Lumi"].bounds, found["g[0]"].bounds[1]) == ((-np.inf, np.inf), np.inf)


def with_exponential_normsys(document, hi, lo, observed):
    """Leave a fixed signal of 50 events and its normsys, as ROOT 5 interpolates it."""
    normsys = {"name": "xs", "type": "normsys", "interpolation": 1, "data": {"hi": hi, "lo": lo}}
    signal_modifiers(document)[1:] = [normsys]
    channel = document["distributions"][1]
    channel["samples"] = [{**channel["samples"][0], "data": {"contents": [25, 25]}}]
    document["data"][1]["contents"] = [observed / 2] * 2
    return hepfit.load(document, fix={"mu": 1})


@pytest.mark.parametrize("alpha", [-2, -0.3, 0, 0.4, 3])
def test_an_exponential_normsys(document, alpha):
    model = with_exponential_normsys(document, 1.3, 0.9, observed=50)
    (xs,) = (item for item in model.parameters if item.label == "xs")
    assert (xs.init, xs.bounds) == (0, (-5, 5))
    rate, cost = 50 * (1.3 if alpha > 0 else 0.9) ** abs(alpha), hepfit.Cost(model)
    rise = (cost([alpha]) - cost([0])) / cost.errordef
    assert rise == pytest.approx(alpha**2 + 2 * (rate - 50 - 50 * np.log(rate / 50)), abs=1e-9)


def test_a_fit_ends_on_the_kink_of_an_exponential_normsys(document):
    fit = hepfit.fit(with_exponential_normsys(document, 1.3, 1.1, observed=40))
    assert fit.mle_parameters["xs"] == pytest.approx([0], abs=1e-6)


def test_roots_expressions(document):
    signal_modifiers(document)[0] = {"name": "f", "type": "custom"}
    document["functions"][0]["expression"] = "mu*PI"
    assert np.pi * np.array(limit(document)) == close(limit(TWIN), 1e-4)
    document["functions"][0]["expression"] = "1/2*mu"
    with pytest.raises(hepfit.InputError, match="ROOT divides integers"):
        hepfit.load(document)


def test_a_polynomial(document):
    document["functions"] = [
        {"name": "f", "type": "polynomial", "x": "mu", "coefficients": [0, 0, 1]}
    ]
    signal_modifiers(document)[0] = {"name": "f", "type": "custom"}
    assert np.square(limit(document)) == close(limit(TWIN), 1e-4)


@pytest.mark.parametrize(("packages", "want"), [([{"name": "ROOT"}], 5), ([], -25)])
def test_only_roots_samples_stop_at_zero(document, packages, want):
    document["metadata"]["packages"] = packages
    background_modifiers(document)[0]["data"]["lo"] = 1
    background_modifiers(document)[1]["data"]["lo"]["contents"] = [10, 21]
    cost = hepfit.Cost(hepfit.load(document))
    point = np.where(np.array(cost.names) == "xs", -2, cost.start)
    assert cost.rates(point)[0] == close(want, 1e-12)


def test_the_axes_of_data_are_matched_by_name():
    x, y = ({"name": name, "min": 0, "max": n, "nbins": n} for name, n in (("x", 2), ("y", 3)))
    signal = {
        "data": {"contents": [1] * 6},
        "modifiers": [{"parameter": "mu", "type": "normfactor"}],
    }
    document = {
        "distributions": [
            {"name": "SR", "type": "histfactory_dist", "axes": [x, y], "samples": [signal]}
        ],
        "data": [{"name": "n", "type": "binned", "axes": [y, x], "contents": [1, 4, 2, 5, 3, 6]}],
        "likelihoods": [{"name": "L", "distributions": ["SR"], "data": ["n"]}],
    }
    assert hepfit.load(document).data.counts.T.tolist() == [[1, 2, 3, 4, 5, 6]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"histfactory_dist"', '"landau_dist"', "'model_SR' is a landau_dist"),
        ('"gaussian_dist"', '"landau_dist"', "a landau_dist, is not read"),
        ('"normsys"', '"normsys", "interpolation": 2', "modifier 'xs': the interpolation code 2"),
        (
            '"normsys"',
            '"normsys", "interpolation": "poly6"',
            "code poly6 is not read for a normsys",
        ),
        ('"normsys"', '"normsys", "scale": 2', "modifier 'xs': .* unknown field `scale`"),
        ('"normsys"', '"normsys", "constraint": "LogNormal"', "'LogNormal' is no distribution"),
        ('"normsys"', '"normsys", "parameter": "f"', "its parameter 'f' is a function"),
        ('"shapesys"', '"shapesys", "parameters": ["mu", "b"]', "'mu' is also a function or acts"),
        ('"shapesys"', '"shapesys", "parameters": ["b", "b"]', "a parameter of its own"),
        ('"shapesys"', '"shapesys", "parameters": ["b", "gamma_stat_SR_bin_1"]', "not all its"),
        ('"sigma": 0.1', '"sigma": "mu"', "with constants for the rest"),
        ('"0.2"', '"0.3.0"', "staterror|'alpha_xs' has no constraint"),
        ("[48, 26]", '[48, 26], "uncertainty": {}', "'obsData_SR': .* `uncertainty`"),
        ("[48, 26]", '[48, 26], "axes": [{"name": "x", "edges": [0, 1, 2]}]', "do not fit"),
        ('"default_domain"', '"default_domain", "type": "simplex"', "Invalid enum value"),
        ('"likelihood": "real"', '"likelihood": "real", "init": "best"', "no point 'best'"),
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
