"""Users' own modifiers and constraints, and a new built-in constraint, as the recipes give them."""

import math

import numpy as np
import pytest
from derivatives import check_derivatives, native, shaken
from generate import random_workspace
from scipy import stats
from support import close, counting, modifier

import hepfit
from hepfit.inference.bayes import bands
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.engine import Engine
from hepfit.workspace import constraints


class Tilt:
    def __init__(self, x, names=("slope", "height")):
        self.x = np.array(x, dtype=float)
        self.parameters = dict(zip(names, [(0.0, -5.0, 5.0), (1.0, 0.0, 9.0)], strict=True))

    def factor(self, slope, height):
        return np.exp(slope * self.x) * (1 + height**2) / 2

    def gradient(self, slope, height):
        return [self.x * self.factor(slope, height), height * np.exp(slope * self.x)]

    def hessian(self, slope, height):
        mixed = self.x * height * np.exp(slope * self.x)
        return [[self.x**2 * self.factor(slope, height), mixed], [mixed, np.exp(slope * self.x)]]


class Power:
    """What a symmetric lnN does."""

    def __init__(self, kappa):
        self.kappa, self.parameters = kappa, {"theta": (0.0, -7.0, 7.0)}

    def factor(self, theta):
        return self.kappa**theta

    def gradient(self, theta):
        return [math.log(self.kappa) * self.factor(theta)]

    def hessian(self, theta):
        return [[math.log(self.kappa) ** 2 * self.factor(theta)]]


class Normal:
    def __init__(self, sigma=1.0):
        self.sigma = sigma

    def nll(self, theta, auxiliary):
        return ((theta - auxiliary) / self.sigma) ** 2 / 2 + math.log(self.sigma * math.tau**0.5)

    def derivatives(self, theta, auxiliary):
        return (theta - auxiliary) / self.sigma**2, 1 / self.sigma**2

    def draw_auxiliary(self, theta, generator):
        return theta + self.sigma * generator.standard_normal(theta.shape)

    draw_parameter = draw_auxiliary


class StudentT(Normal):
    def nll(self, theta, auxiliary):
        return 2.5 * np.log1p((theta - auxiliary) ** 2 / 4) + math.log(8 / 3)

    def derivatives(self, theta, auxiliary):
        z = theta - auxiliary
        return 5 * z / (4 + z**2), 5 * (4 - z**2) / (4 + z**2) ** 2


def extended(kappa=1.2, sigma=1.0):
    plain = counting(8, 50, 55)
    key = plain["channels"][0]["name"], plain["channels"][0]["samples"][1]["name"]
    return hepfit.extend(plain, modifiers={key: Power(kappa)}, constraints={"theta": Normal(sigma)})


def built_in():
    return native(counting(8, 50, 55, modifier("theta", "lnN", {"hi": 1.2, "lo": 1 / 1.2})))


@pytest.mark.parametrize("seed", range(5))
def test_derivatives_among_all_other_modifiers(seed):
    workspace = hepfit.read(random_workspace(seed))
    alpha = next(x.name for x in hepfit.load(workspace).parameters if "histosys" in x.kind)
    for names in (("slope", "height"), (alpha, "mu")):
        tilts = {
            (channel.name, sample.name): Tilt(np.linspace(-0.2, 0.3, channel.bins), names)
            for channel in workspace.channels
            for sample in channel.samples[:2]
        }
        workspace = hepfit.extend(workspace, modifiers=tilts, constraints={alpha: StudentT()})
    cost = hepfit.Cost(hepfit.load(workspace))
    check_derivatives(cost, shaken(cost, seed, 0.8))


def test_a_heavy_tail_has_its_own_density_and_negative_curvature():
    spec = counting(5, 10, 12, modifier("a", "normsys", {"hi": 1.01, "lo": 0.99}))
    cost = hepfit.Cost(hepfit.load(hepfit.extend(spec, constraints={"a": StudentT()})))
    want = stats.poisson.logpmf(12, 5 + 10 * 1.01**3) + stats.t.logpdf(3, 4)
    assert cost([1, 3]) == close(-2 * want, 1e-12)
    assert cost.hessian_matrix([1, 3])[1, 1] < 0
    check_derivatives(cost, np.array([1.0, 3.0]))


@pytest.mark.parametrize(
    ("calculation", "tolerance"),
    [
        (lambda model: hepfit.fit(model).twice_nll, 1e-9),
        (lambda model: hepfit.fit(model).errors["mu"], 1e-5),
        (lambda model: hepfit.limit(model, method="asymptotic").observed, 1e-4),
        (lambda model: hepfit.cls(model, method="toys", toys=500, workers=2).CLs_obs, 0.02),
        (lambda model: hepfit.cls(model, method="toys", toys=500, ensemble="hybrid").CLs_obs, 0.02),
        (lambda model: hepfit.limit(model, method="bayes", bands=False).observed, 1e-6),
        (lambda model: hepfit.yields(model).tables()[0].rows, None),
    ],
)
def test_own_code_gives_what_the_built_in_does(calculation, tolerance):
    own, want = (calculation(hepfit.load(item)) for item in (extended(), built_in()))
    assert own == (close(want, tolerance) if tolerance else want)


def test_a_number_is_a_gaussian():
    own = hepfit.extend(built_in(), constraints={"theta": Normal(0.5)})
    number = hepfit.extend(built_in(), constraints={"theta": 0.5})
    first, second = (hepfit.fit(hepfit.load(item)) for item in (own, number))
    assert first.twice_nll == close(second.twice_nll, 1e-9)
    assert first.errors["theta"] == close(0.5, 1e-5)


def test_the_digest_follows_the_code():
    workspaces = extended(), extended(), extended(kappa=1.21), extended(sigma=1.01)
    first, again, *others = (hepfit.load(item).digest for item in workspaces)
    assert first == again
    assert len({first, *others}) == 3


@pytest.mark.parametrize("native", [False, True])
def test_own_code_is_not_saved(tmp_path, native):
    for workspace in (extended(), hepfit.extend(built_in(), constraints={"theta": Normal()})):
        with pytest.raises(hepfit.InputError, match="your own code"):
            hepfit.write(workspace, tmp_path / "out.json", native=native)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gradient": lambda self, theta: [self.factor(theta)]}, "`gradient` disagrees"),
        ({"hessian": lambda self, theta: [[0.0]]}, "`hessian` disagrees"),
        ({"gradient": lambda self, theta: [1.0, 2.0]}, "wrong form"),
        ({"factor": lambda self, theta: self.kappa**theta * np.ones(3)}, "has 3 bins"),
    ],
)
def test_a_wrong_modifier_is_refused(changes, message):
    plain = counting(8, 50, 55)
    key = plain["channels"][0]["name"], "signal"
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.extend(plain, modifiers={key: type("Wrong", (Power,), changes)(1.2)})


@pytest.mark.parametrize(
    ("derivatives", "message"),
    [(lambda _, x, a: (2 * (x - a), 2.0), "disagrees"), (lambda _, x, a: (x + 1, 1.0), "minimum")],
)
def test_a_wrong_constraint_is_refused(derivatives, message):
    wrong = type("Wrong", (Normal,), {"derivatives": derivatives})()
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.extend(built_in(), constraints={"theta": wrong})


def test_a_built_in_constraint_is_one_class(monkeypatch):
    monkeypatch.setitem(constraints.CONSTRAINTS, "logistic", None)  # to remove it afterwards

    @constraints.built_in("logistic")
    class Logistic(constraints.Constraint):
        def terms(self, theta, auxiliary):
            z = (theta - auxiliary) / (2 * self.width)
            value = 2 * np.log(np.cosh(z)).sum(axis=0)
            return value, np.tanh(z) / self.width, 0.5 / (self.width * np.cosh(z)) ** 2

        def constant(self, auxiliary):
            return np.log(4 * self.width).sum()

        def draw_auxiliary(self, theta, generator):
            return generator.logistic(theta, self.width)

        draw_parameters = draw_auxiliary

    spec = built_in()
    setting = {"name": "theta", "constraint": "logistic", "sigmas": [0.5]}
    spec["measurements"][0]["config"]["parameters"] = [setting]
    model = hepfit.load(spec)
    want = stats.poisson.logpmf(55, 8 + 60) + stats.logistic.logpdf(1, scale=0.5)
    assert hepfit.Cost(model)([1, 1]) == close(-2 * want, 1e-12)
    assert 0.1 < hepfit.cls(model, method="toys", toys=200).CLs_obs < 1
    setting["constraint"] = "logistical"
    with pytest.raises(hepfit.InputError, match="logistical"):
        hepfit.load(spec)


def test_bayesian_bands_throw_fewer_toys_where_each_is_scanned():
    builder = hepfit.Builder()
    channel = builder.channel("SR", [110, 112, 90])
    channel.sample("signal", [0, 10, 0]).normfactor("mu")
    channel.sample("background", [100, 100, 100])
    modifiers = {("SR", "background"): Tilt([-1, 0, 1])}
    model = hepfit.load(hepfit.extend(builder, modifiers=modifiers, constraints={"slope": 0.1}))
    with Engine(Fitter.for_tests(model, "newton"), hepfit.Settings(workers=1), {}) as engine:
        assert bands.default_toys(engine) == bands.MOST_SCANNED_TOYS < engine.sampler.block_size


def test_a_method_must_return_a_result():
    bare = hepfit.Method("bare", lambda model, cl, settings: 2.0)
    with pytest.raises(hepfit.InputError, match=r"'bare' must return a result.*but gave float"):
        hepfit.limit(hepfit.counting([10], [100], [130]), method=bare)
