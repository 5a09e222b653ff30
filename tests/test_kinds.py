"""Each kind of model gives the same results when it is written another way, or the same refusal."""

import math

import numpy as np
import pytest
from kinds import KINDS, Tilt
from msgspec.structs import replace
from scipy import stats

import hepfit
from hepfit.workspace import spec

ONE = {"workers": 1}


def rewritten(workspace):
    """Reverse every list, and add a validation region and a held systematic."""
    held = spec.NormSys("held", spec.Factors(1.2, 0.7))
    channels = []
    for channel in workspace.channels[::-1]:
        samples = [replace(x, modifiers=[held, *x.modifiers[::-1]]) for x in channel.samples]
        channels.append(replace(channel, samples=samples[::-1]))
    extra = spec.Channel("extra", [spec.Sample("other", [5.0], [held])], role="validation")
    observations = [spec.Observation("extra", [50.0]), *workspace.observations]
    return replace(workspace, channels=[extra, *channels], observations=observations)


def limit(model):
    found = hepfit.limit(model, **ONE)
    return [found.observed or 0.0, *found.expected]


def significance(model):
    found = hepfit.significance(model, **ONE)
    return [found.observed or 0.0, found.expected]


def measure(model):
    found = hepfit.measure(model)
    keys = "value", "uncertainty", "lower", "upper", "statistical"
    return [getattr(found[name], key) for name in model.pois for key in keys]


def scan(model):
    found = hepfit.scan(model, points=3)
    return [*found.values, *found.twice_delta_nll]


def impacts(model):
    found = hepfit.impacts(model, **ONE)
    ranking = sorted(found.ranking, key=lambda item: item.name)
    return [found.uncertainty, *(x for row in ranking for x in (row.postfit_up, row.postfit_down))]


def yields(model):
    channels = sorted(hepfit.yields(model).to_dict()["channels"], key=lambda item: item["name"])
    totals = [item["postfit"]["total"] for item in channels if item["name"] != "extra"]
    return [x for total in totals for x in (*total["values"], *total["uncertainties"])]


def gof(model):
    found = hepfit.gof(model, toys=20, **ONE)
    return [found.dof, found.saturated.value, found.pearson.value]


def channels(model):
    return [value or 0.0 for value in hepfit.channels(model, **ONE).combined.limits]


def simplify(model):
    return hepfit.simplify(model, third_moments=False).background


CALCULATIONS = (limit, significance, measure, scan, impacts, yields, gof, channels, simplify)
REFUSED = {
    "several_pois": {simplify: "one POI"},
    "unfolding": {simplify: "one POI"},
    "eft": {simplify: "a plain factor"},
    "morphing": dict.fromkeys((limit, significance, channels), "compares mass with 0")
    | {simplify: "a plain factor"},
    "density": {simplify: "nothing outside the signal regions"},
    "envelope": {simplify: "no envelope"},
    "transfer_factor": {simplify: "nothing outside the signal regions"},
    "custom_modifier": {simplify: "nothing outside the signal regions"},
}


@pytest.mark.parametrize(("kind", "blind"), [*((kind, False) for kind in KINDS), ("roles", True)])
def test_results_are_unchanged(kind, blind):
    workspace = KINDS[kind]()
    first = hepfit.load(workspace, blind=blind)
    second = hepfit.load(rewritten(workspace), fix="held", blind=blind)
    for calculation in CALCULATIONS:
        if reason := REFUSED.get(kind, {}).get(calculation):
            for model in (first, second):
                with pytest.raises(hepfit.HepfitError, match=reason):
                    calculation(model)
        else:
            want = pytest.approx(calculation(first), rel=1e-3, abs=1e-3)
            assert calculation(second) == want, calculation.__name__


def test_simplify_leaves_a_validation_region_out():
    found = hepfit.simplify(hepfit.load(KINDS["roles"]()))
    mean_factor = math.exp(math.log(1.1) ** 2 / 2)
    assert found.background == pytest.approx(mean_factor * np.array([60, 40, 25]), rel=1e-3)


def test_a_regularised_strength_has_no_bayes_factor_and_no_visible_limit():
    workspace = KINDS["unfolding"]()
    with pytest.raises(hepfit.InputError, match="pt_1 is in a constraint"):
        hepfit.evidence(hepfit.load(workspace), prior="flat:0,5")
    with pytest.raises(hepfit.InputError, match="'pt_1' is more than a factor"):
        hepfit.load_regions(workspace, "region[1]")


# Each posterior again, written out on a grid. The first axis is the POI, and the last the bins.


def grid(poi, *nuisances):
    axes = [np.linspace(*poi, 201), *(np.linspace(*ends, 21) for ends in nuisances)]
    return [axis[..., None] for axis in np.meshgrid(*axes, indexing="ij", sparse=True)]


def log_poisson(counts, rates):
    return (np.array(counts) * np.log(rates) - rates).sum(axis=-1, keepdims=True)


def two_regions(k, scale, signal, tilt=1.0):
    top = k * 1.1**scale * tilt * np.array([60, 40, 25])
    control = log_poisson([410, 290], k * np.array([400, 300]))
    return control + log_poisson([66, 58, 33], top + signal) - scale**2 / 2


K, SIGMAS = (0.82, 1.2), (-4.5, 4.5)


def several_pois():
    mu, k, scale, nu = grid((0, 4.5), K, SIGMAS, (0.1, 4.1))  # the middles of cells from 0
    return mu, two_regions(k, scale, mu * [2, 14, 2] + nu * [1, 2, 8])


def unfolding():
    first, second, third, scale = grid((0.6, 1.7), (0.5, 1.5), (0.1, 1.7), SIGMAS)
    signal = first * [90, 60, 15, 1, 0] + second * [9, 30, 60, 25, 3] + third * [0, 1, 4, 13, 28]
    rates = signal + 1.1**scale * np.array([20, 14, 9, 5, 3])
    (penalty,) = KINDS["unfolding"]().measurements[0].constraints
    curvature = (first - 2 * second + third) / penalty.sigma
    return first, log_poisson([129, 110, 88, 42, 29], rates) - (scale**2 + curvature**2) / 2


def eft():
    c, k, scale = grid((-3, 3), K, SIGMAS)
    return c, two_regions(k, scale, [5, 8, 3] + c * [2, 9, 4] + c**2 * [1, 3, 3])


def morphing():
    mass, scale = grid((172, 173), (-1.5, 1.5))
    rates = [300, 500, 200] + (mass - 172) * [-100, 0, 100]
    return mass, log_poisson([250, 500, 250], 1.1**scale * rates) - scale**2 / 2


def density():
    mu, k, slope = grid((0, 4.5), (0.78, 1.2), (-0.047, -0.015))
    edges = np.linspace(100, 140, 9)
    peak, falling = np.diff(stats.norm.cdf(edges, 120, 4)), np.diff(np.exp(slope * edges))
    rates = 40 * mu * peak / peak.sum() + 900 * k * falling / falling.sum(axis=-1, keepdims=True)
    return mu, log_poisson([182, 151, 139, 134, 121, 82, 71, 66], rates)


def third_moments():
    mu, x, y = grid((0, 4), SIGMAS, SIGMAS)
    m1, m2, m3 = np.array([[50, 30], [36, 16], [80, 30]])
    c = -np.sqrt(2 * m2) * np.cos((4 * np.pi + np.arctan(np.sqrt(8 * m2**3 / m3**2 - 1))) / 3)
    b = np.sqrt(m2 - 2 * c**2)
    rho = np.roots([2 * c.prod(), b.prod(), -9]).max()
    theta = x * [1, rho] + y * [0, math.sqrt(1 - rho**2)]
    rates = mu * [10, 12] + m1 - c + b * theta + c * theta**2
    return mu, log_poisson([58, 39], rates) - (x**2 + y**2) / 2


def roles():
    mu, k, scale = grid((0, 4.5), K, SIGMAS)
    return mu, two_regions(k, scale, mu * [2, 14, 6])


def custom_modifier():
    mu, k, scale, pull = grid((0, 4.5), K, SIGMAS, SIGMAS)
    return mu, two_regions(k, scale, mu * [2, 14, 6], np.exp(0.1 * pull * Tilt.x)) - pull**2 / 2


@pytest.mark.parametrize(
    "by_hand",
    [several_pois, unfolding, eft, morphing, density, third_moments, roles, custom_modifier],
)
def test_credible_interval_against_a_grid(by_hand):
    poi, logs = by_hand()
    heights = np.exp(logs - logs.max()).reshape(len(poi), -1).sum(axis=1)
    below = np.append(0, np.cumsum(heights[1:] + heights[:-1]))
    lower, upper = np.interp([0.05, 0.95], below / below[-1], poi.ravel())
    found = hepfit.interval(hepfit.load(KINDS[by_hand.__name__]()), 0.9, method="bayes")
    assert [found.lower, found.upper] == pytest.approx([lower, upper], abs=0.005 * (upper - lower))
