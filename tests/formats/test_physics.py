"""Unfolding, EFT terms and morphing in the Builder."""

import json
from itertools import pairwise
from pathlib import Path

import hist
import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import norm

import hepfit

TRUTH = np.array([4.0, 3.0, 2.0, 1.0]) * 1e6
CENTRES = np.linspace(-0.25, 3.25, 8)
MIGRATION = norm.pdf(CENTRES[:, None], np.arange(4), 0.6)
EFFICIENCY, ACCEPTANCE = np.array([0.3, 0.4, 0.5, 0.6]), np.linspace(0.8, 0.95, 8)
RESPONSE = MIGRATION / MIGRATION.sum(axis=0) * EFFICIENCY / ACCEPTANCE[:, None]
EVENTS = RESPONSE * TRUTH


def rates(builder, **values):
    model = hepfit.load(builder)
    theta = model.nominal.copy()
    for name, value in values.items():
        theta[model.labels.index(name)] = value
    return model.likelihood.rates(theta).total[:, 0]


def unfolding(observed=None, **inputs):
    builder = hepfit.Builder()
    spectrum = builder.spectrum("r", TRUTH)
    channel = builder.channel("reco", EVENTS.sum(axis=1) if observed is None else observed)
    return builder, spectrum, channel.unfold(spectrum, **(inputs or {"events": EVENTS}))


@pytest.mark.parametrize(
    "inputs",
    [
        {"events": EVENTS},
        {"response": RESPONSE},
        {"migration": 7 * MIGRATION, "efficiency": EFFICIENCY, "acceptance": ACCEPTANCE},
    ],
)
def test_each_kind_of_matrix_folds_alike(inputs):
    assert rates(unfolding(**inputs)[0], r_2=1.5) == pytest.approx(EVENTS @ [1, 1.5, 1, 1])


def test_a_histogram_brings_its_variances():
    matrix = hist.Hist.new.Reg(8, 0, 1).Reg(4, 0, 1).Weight()
    matrix[...] = np.stack([EVENTS, 0.1 * EVENTS], axis=-1)
    sample = unfolding(events=matrix)[0].workspace.channels[0].samples[1]
    assert sample.data == pytest.approx(EVENTS[:, 1])
    assert sample.modifiers[0].data == pytest.approx(np.sqrt(0.1 * EVENTS[:, 1]))


def test_variations_of_the_response():
    builder, _, signal = unfolding()
    signal.histosys("scale", 1.1 * EVENTS).histosys("fakes", {"acceptance": 0.8})
    signal.histosys("generator", {"events": 2.4 * EVENTS, "truth": 2 * TRUTH})
    for values, factor in (({"scale": -1}, 0.9), ({"fakes": 1}, 1.25), ({"generator": 1}, 1.2)):
        assert rates(builder, **values) == pytest.approx(factor * EVENTS.sum(axis=1))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"events": EVENTS.T}, "4 columns"),
        ({"response": EVENTS}, "holds probabilities"),
        ({"migration": MIGRATION}, "needs an efficiency"),
        ({"migration": MIGRATION, "efficiency": 100 * EFFICIENCY}, "30 is not a fraction"),
        ({"events": EVENTS, "response": RESPONSE}, "just one"),
    ],
)
def test_wrong_matrices(inputs, message):
    with pytest.raises(hepfit.InputError, match=message):
        unfolding(**inputs)


@pytest.mark.parametrize(("kind", "tau"), [("curvature", 0), ("curvature", 500), ("tikhonov", 700)])
def test_unfolding_is_generalised_least_squares(kind, tau, tmp_path):
    observed = np.random.default_rng(1).poisson(EVENTS @ [1.001, 0.998, 1.002, 0.997])
    shift = EVENTS * np.linspace(-1e-3, 1e-3, 8)[:, None]
    builder, spectrum, signal = unfolding(observed)
    signal.histosys("scale", EVENTS + shift)
    builder.regularise(spectrum, tau, kind).save(tmp_path / "model.json")
    result = hepfit.measure(hepfit.load(tmp_path / "model.json"))

    weight = np.linalg.inv(np.diag(observed) + np.outer(shift.sum(axis=1), shift.sum(axis=1)))
    operator = np.diff(np.eye(4), 2 if kind == "curvature" else 0, axis=0)
    covariance = np.linalg.inv(EVENTS.T @ weight @ EVENTS + tau**2 * operator.T @ operator)
    values = 1 + covariance @ EVENTS.T @ weight @ (observed - EVENTS.sum(axis=1))
    sigmas = np.sqrt(covariance.diagonal())
    found = np.array([[item.lower, item.value, item.upper] for item in result.parameters])
    assert abs((found.T - values) / sigmas - [[-1], [0], [1]]).max() < 0.01
    assert abs((result.covariance - covariance) / np.outer(sigmas, sigmas)).max() < 0.01


def test_eft_terms_fill_a_bin_that_the_standard_model_leaves_empty(tmp_path):
    builder = hepfit.Builder().parameter("b", bounds=(-3, 3))
    quadratic = {"a": [1, 2], "b": [3, 4], ("b", "a"): [0.5, -1]}
    sample = builder.channel("c", [9, 1]).eft(
        "s", [10, 0], linear={"a": [2, 0]}, quadratic=quadratic
    )
    sample.histosys("scale", [11, 0.1])
    builder.save(path := tmp_path / "model.json")
    assert hepfit.load(path).pois == ["a", "b"]
    assert rates(path) == pytest.approx([10, 0])
    assert rates(path, a=-2, b=1, scale=1) == pytest.approx([1.1 * 12, 14])
    with pytest.raises(hepfit.InputError, match="given twice"):
        builder.channel("d").eft("s", [1], quadratic={("a", "b"): [1], ("b", "a"): [1]})


def test_interference_matrices(tmp_path):
    matrices = np.random.default_rng(2).normal(size=(2, 3, 3))
    matrices = matrices @ matrices.transpose(0, 2, 1)
    amplitudes = ["sm[1]", "expr::a('@0*@1', kv[1,0,2], kl[1,-5,5])", "k2v[0,2]"]
    entry = {"channel": "c", "process": "s", "parameters": amplitudes}
    entry["scaling"] = [matrix[np.tril_indices(3)].tolist() for matrix in matrices]
    (path := tmp_path / "scaling.json").write_text(json.dumps([entry]))
    builder = hepfit.Builder()
    builder.channel("c", [5, 5]).sample("s", [2, 3])
    c = np.array([1, 0.5 * -3, 1])
    assert rates(builder.interference(path), kv=0.5, kl=-3) == pytest.approx(
        c @ matrices @ c * [2, 3]
    )
    assert hepfit.load(builder).pois == ["kv", "kl", "k2v"]
    with pytest.raises(hepfit.InputError, match="6 numbers"):
        builder.interference([entry | {"scaling": np.ones((2, 9))}])


def test_a_datacard_with_combines_scaling_data():
    Path("card.txt").write_text(
        "imax 1\njmax 1\nkmax 0\nbin c\nobservation 500\n"
        "bin c c\nprocess s b\nprocess 0 1\nrate 100 100\n"
    )
    entry = {"channel": "c", "process": "s", "parameters": ["sm[1]", "c[0,-9,9]"]}
    entries = [entry | {"scaling": [[1, 1, 1]], "channel": name} for name in ("c", "other")]
    Path("scaling.json").write_text(json.dumps(entries))
    got = hepfit.measure(hepfit.load("card.txt", map="scalingData=scaling.json"))
    assert [item.name for item in got.parameters] == ["c"]
    assert np.mean(got["c"].ranges, axis=1) == pytest.approx([-3, 1], abs=1e-3)  # (1 + c)² = 4
    assert "other/s, which is not here" in " ".join(got.notes)

    entries = [entry | {"parameters": ["sm[1]", "expr::a('2*@0', k)"], "scaling": [[1, 1, 1]]}]
    Path("scaling.json").write_text(json.dumps(entries))
    model = hepfit.load("card.txt", map=["scalingData=scaling.json", "POIs=k[0,0,5]"])
    assert hepfit.measure(model)["k"].value == pytest.approx(0.5, abs=1e-4)
    for options, message in [
        (["scalingData=scaling.json", ".*/s:r"], "no map"),
        (["scalingData=scaling.pkl.gz"], "pickle"),
    ]:
        with pytest.raises(hepfit.InputError, match=message):
            hepfit.load("card.txt", map=options)


MASSES = [169.5, 171.5, 172.5, 173.5, 175.5]
TEMPLATES = np.array([3000 * norm.pdf(np.linspace(160, 185, 10), mass, 5) for mass in MASSES])
TEMPLATES[2] *= np.linspace(1.05, 0.9, 10) ** 2  # as from a small simulation


def morphed(observed, **options):
    builder = hepfit.Builder(poi=["m", "k"])
    templates = dict(zip(MASSES, TEMPLATES, strict=True))
    builder.channel("c", observed).morph("top", "m", templates, **options).normfactor("k")
    return builder


def interpolated(mass):
    return np.array([np.interp(mass, MASSES, column) for column in TEMPLATES.T])


@pytest.mark.parametrize("mass", [169.5, 170.0, 172.5, 173.1, 175.5])
def test_morphs(mass):
    assert rates(morphed(TEMPLATES[2]), m=mass) == pytest.approx(interpolated(mass))
    parabolas = np.polyval(np.polyfit(np.subtract(MASSES, 172), TEMPLATES, 2), mass - 172)
    assert rates(morphed(TEMPLATES[2], degree=2), m=mass) == pytest.approx(parabolas)


@pytest.mark.parametrize("seed", range(6))
def test_intervals_across_kinks(seed):
    observed = np.random.default_rng(seed).poisson(TEMPLATES[2]) if seed else TEMPLATES[2]

    def deviance(mass, k):
        expected = k * interpolated(mass)
        return 2 * (expected - observed * np.log(expected)).sum()

    def at_mass(mass):
        return deviance(mass, observed.sum() / interpolated(mass).sum())

    def least(function):
        pieces = pairwise(MASSES)
        inner = (minimize_scalar(function, bounds=piece).fun for piece in pieces)
        return min(*inner, *map(function, MASSES))

    model, level = hepfit.load(morphed(observed)), least(at_mass) + 1
    result = hepfit.measure(model)
    k = result["k"].value
    ends = [
        brentq(lambda k: least(lambda mass: deviance(mass, k)) - level, k, k + reach)
        for reach in (-0.2, 0.2)
    ]
    assert [result["k"].lower, result["k"].upper] == pytest.approx(ends, abs=2e-5)
    assert np.add(k, hepfit.fit(model, minos=True).minos["k"]) == pytest.approx(ends, abs=5e-5)
    assert [at_mass(end) for end in np.ravel(result["m"].ranges)] == pytest.approx(
        [level] * 2 * len(result["m"].ranges), abs=2e-3
    )


@pytest.mark.parametrize(
    ("formula", "corner"), [("abs(a - t)", 1.25), ("abs(a^2 - t)", 1.25**0.5), ("max(t*a, 1)", 0.8)]
)
def test_a_fit_ends_on_a_corner_of_a_polynomial_in_one_bin(formula, corner):
    builder = hepfit.Builder("a")
    channel = builder.channel("c", [100, 0])
    channel.sample("s", [0, 500]).formula(formula, constants={"t": [0, 1.25]})
    channel.sample("b", [100, 10]).normfactor("a")
    assert hepfit.fit(hepfit.load(builder)).values["a"] == pytest.approx(corner, abs=1e-6)
