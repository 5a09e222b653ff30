"""Gaussian constraints on formulas, against generalised least squares."""

import numpy as np
import pytest
from scipy.stats import norm
from support import close

import hepfit
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.sampler import Hypothesis, Sampler
from hepfit.model.blocks import partition

# With so many events the bins are Gaussian, and measure mu, a and b with an error of 0.1 each.
EVENTS, ERROR = 1e10, 0.1
NAMES, SEEN = ["mu", "a", "b"], np.array([1.1, 0.8, 1.05])
CURVATURE = np.array([[1.0, -2.0, 1.0]])


def three_factors(seen=SEEN):
    builder, scale = hepfit.Builder(), EVENTS**0.5 / ERROR
    channel = builder.channel("SR", EVENTS + scale * seen)
    channel.sample("background", [EVENTS] * 3)
    for name, row in zip(NAMES, np.eye(3), strict=True):
        channel.sample(name, scale * row).normfactor(name)
        builder.parameter(name, 1, bounds=(-9, 9))
    return builder


def regularised(measured):
    return hepfit.load(three_factors().constraint("mu - 2*a + b", 0.2, 0.1, measured=measured))


def least_squares(rows=CURVATURE, values=(0.1,), covariance=((0.04,),)):
    weight = np.linalg.inv(covariance)
    errors = np.linalg.inv(np.eye(3) / ERROR**2 + rows.T @ weight @ rows)
    return errors @ (SEEN / ERROR**2 + rows.T @ weight @ values), errors


def fitted(model):
    fit = hepfit.fit(model)
    return [np.array([own[name] for name in NAMES]) for own in (fit.values, fit.errors)]


@pytest.mark.parametrize("measured", [False, True])
def test_the_fit_is_that_of_least_squares(measured):
    model, (best, errors) = regularised(measured), least_squares()
    assert fitted(model) == close(np.array([best, errors.diagonal() ** 0.5]), 2e-4)
    result = hepfit.gof(model, toys=0)
    assert result.dof == 1
    assert result.saturated.value == close((CURVATURE[0] @ SEEN - 0.1) ** 2 / 0.1, 1e-3)


def test_a_correlated_measurement(tmp_path):
    covariance = np.array([[0.02, 0.012], [0.012, 0.01]])
    three_factors().correlated({"a": 1.0, "b - mu": 0.2}, covariance).save(tmp_path / "model.json")
    best, errors = least_squares(np.array([[0, 1, 0], [-1, 0, 1]]), [1.0, 0.2], covariance)
    want = np.array([best, errors.diagonal() ** 0.5])
    assert fitted(hepfit.load(tmp_path / "model.json")) == close(want, 2e-4)


def test_correlated_parameters_start_at_their_results_and_are_systematic():
    builder = three_factors().parameter("a", bounds=(0, 5)).parameter("b", bounds=(0, 5))
    builder.correlated({"a": 0.7, "b": 1.2}, np.eye(2))
    fit = hepfit.fit(hepfit.load(builder, stat_only=True))
    assert [fit.values[name] for name in NAMES] == close([1.1, 0.7, 1.2], 1e-4)


def test_a_model_in_blocks_has_the_same_fit(monkeypatch):
    monkeypatch.setattr(partition, "BLOCK", 100)
    monkeypatch.setattr(partition, "WORTH_CUTTING", 0)
    builder, count = hepfit.Builder(poi="k0"), 40
    seen = 1 + 0.1 * np.sin(np.arange(count))
    for index, value in enumerate(seen):
        channel = builder.channel(f"c{index}", [EVENTS + 1e6 * value] * 2)
        channel.sample("background", [EVENTS] * 2)
        channel.sample("signal", [1e6] * 2).formula(f"x*k{index}", constants={"x": [1, 1]})
        if index:
            builder.constraint(f"k{index} - k{index - 1}", 0.1)
    model = hepfit.load(builder)
    assert len(model.likelihood.kernel.blocks) > 1
    differences = np.diff(np.eye(count), axis=0)
    want = np.linalg.solve(2 * np.eye(count) + differences.T @ differences, 2 * seen)
    values = hepfit.fit(model).values
    assert [values[f"k{index}"] for index in range(count)] == close(want, 1e-4)


@pytest.mark.parametrize("measured", [False, True])
def test_only_a_measurement_follows_the_truth(measured):
    model = regularised(measured)
    theta, places = model.nominal.copy(), [model.labels.index(name) for name in NAMES]
    theta[places, 0] = 1.0, 1.3, 1.0
    penalty = model.likelihood.at(theta, model.asimov(theta)).penalty
    assert penalty == pytest.approx([0 if measured else (0.7 / 0.2) ** 2 / 2], abs=1e-9)
    sampler = Sampler.of(Fitter.for_intervals(model, "newton"))
    toys = sampler.draw(theta, 4000, np.random.default_rng(0))
    residuals = model.likelihood.at(theta.repeat(4000, axis=1), toys).joint.residual
    want = [0.0, 0.2] if measured else [-0.7, 0.0]
    assert [residuals.mean(), residuals.std()] == pytest.approx(want, abs=0.01)
    # Toys are reweighted by their probability, of which a penalty is no part.
    points = [theta, model.nominal]
    logs = sampler.log_probabilities(toys, [Hypothesis(point) for point in points])
    at = [model.likelihood.at(point.repeat(4000, axis=1), toys) for point in points]
    values = [point.value if measured else point.value - point.penalty for point in at]
    assert logs[0] - logs[1] == pytest.approx(values[1] - values[0], abs=1e-4)


def test_a_measurement_is_a_systematic_uncertainty():
    errors, result = least_squares()[1], hepfit.impacts(regularised(True))
    assert result.systematic.global_impact == close(abs(errors[0] @ CURVATURE[0]) / 0.2, 1e-3)
    assert result.statistical.global_impact == close(np.linalg.norm(errors[0]) / ERROR, 1e-3)
    assert result.statistical.frozen == close((1 / ERROR**2 + 1 / 0.04) ** -0.5, 1e-3)


def measured_background(joint):
    """The background is measured as one parameter, or as the formula that is all it depends on."""
    builder = hepfit.Builder()
    channel = builder.channel("SR", 112)
    channel.sample("signal", 10).normfactor("mu")
    channel.sample("background", 100).normfactor("k")
    if joint:
        return hepfit.load(builder.constraint("2*k", 0.2, 2.0, measured=True))
    return hepfit.load(builder.parameter("k", 1, sigma=0.1))


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"method": "asymptotic"}, 1e-5),
        ({"method": "bayes", "bands": False}, 0.01),
        ({"method": "toys"}, 0.08),
    ],
    ids=str,
)
def test_limits_are_those_of_the_plain_constraint(options, tolerance):
    got, want = (hepfit.limit(measured_background(joint), **options) for joint in (True, False))
    assert got.observed == close(want.observed, tolerance)
    if options["method"] != "bayes":
        assert got.expected[2] == close(want.expected[2], tolerance)


def test_a_posterior_has_the_penalty():
    best, errors = least_squares()
    limit = hepfit.limit(regularised(False), method="bayes", bands=False)
    assert limit.observed == close(best[0] + norm.ppf(0.95) * errors[0, 0] ** 0.5, 3e-3)


def test_a_tight_constraint_profiles_a_derived_quantity():
    builder = three_factors().parameter("z", 1, bounds=(-9, 9)).constraint("mu/a - z", 1e-4)
    got = hepfit.interval(hepfit.load(builder, poi="z"), method="wilks")
    # Fieller's interval: (mu − z a)² = (1 + z²) σ².
    mu, a = SEEN[:2]
    want = np.sort(np.roots([a**2 - ERROR**2, -2 * mu * a, mu**2 - ERROR**2]))
    assert [got.lower, got.upper] == close(want, 2e-4)


def test_the_bins_of_a_shapefactor_can_be_regularised():
    builder, scale = hepfit.Builder(poi="f[0]"), EVENTS**0.5 / ERROR
    channel = builder.channel("SR", EVENTS + scale * SEEN)
    channel.sample("background", [EVENTS] * 3)
    channel.sample("signal", [scale] * 3).shapefactor("f")
    fit = hepfit.fit(hepfit.load(builder.constraint("{f[0]} - 2*{f[1]} + {f[2]}", 0.2, 0.1)))
    assert fit.mle_parameters["f"] == close(least_squares()[0], 2e-4)
    with pytest.raises(hepfit.InputError, match="constraint 'constraint_1' names 'f"):
        hepfit.rebin(builder, 2)


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("@0-2*@1+@2 r,a,b 0.2", {}),
        ("r+b-2*a 0.2", {}),
        ("r-2*a+b {r,a,b} width", {}),
        ("r-2*a+b {r,a,b} delta[0.2]", {}),
        ("@3*(@0-2*@1+@2) r,a,b,regularize[0.] delta[10.]", {"regularize": 1, "delta": 0.2}),
    ],
)
def test_a_cards_constr_line_is_a_penalty(line, fix, tmp_path):
    (tmp_path / "card.txt").write_text(
        "imax 1\njmax 2\nkmax 1\nbin SR\nobservation 30\nbin SR SR SR\nprocess s x y\n"
        "process 0 1 2\nrate 5 10 10\na rateParam SR x 1\nb rateParam SR y 1\n"
        f"width extArg 0.2 [const]\nsmooth constr {line}\n"
    )
    model = hepfit.load(tmp_path / "card.txt", fix=fix)
    theta = model.nominal.copy()
    theta[model.labels.index("a")] = 1.3
    assert model.likelihood.at(theta, model.asimov(theta)).penalty == close([4.5], 1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("mu - aa", 0.1), "constraint 'constraint_1'.*aa"),
        (("2", 0.1), "depends on no parameter"),
        (("mu", 0.0), "sigma must be positive"),
        (("mu", 1.0, np.nan), "the value finite"),
        (("log(mu - 3)", 1.0), "has no finite value where the fit starts"),
    ],
)
def test_a_wrong_constraint_is_refused(arguments, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load(three_factors().constraint(*arguments))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [([[1, 2], [2, 1]], "positive definite"), ([[1, 0.1], [0.2, 1]], "symmetric"), ([1], "2 by 2")],
)
def test_a_wrong_covariance_is_refused(matrix, message):
    with pytest.raises(hepfit.InputError, match=message):
        three_factors().correlated({"a": 1, "b": 1}, matrix)


def test_a_combination_keeps_each_constraint_once():
    parts = [three_factors().constraint("a - b", 0.2, x, measured=True) for x in (0.1, 0.1, 0.3)]
    constraints = hepfit.combine(*parts, share="*").measurement().constraints
    assert [(item.name, item.value) for item in constraints] == [
        ("constraint_1", 0.1),
        ("ws3_constraint_1", 0.3),
    ]
