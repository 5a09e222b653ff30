"""No result changes when a model is written another way.

Every public inference and study runs on seeded models, and again after each kind of change. A
number from random draws may move within its own error.
"""

import copy
import functools
import inspect
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest
from support import modifier, sample, workspace, write

import hepfit

SEEDS = (0, 1)
# By-channel studies join the halves of a split channel again.
GROUPS = {"high": "high*", "low": "low*"}
PARAMETERS = ("k", "scale", "shape", "one_sided")
ONE = {"workers": 1}


def search(seed):
    """A control region and two signal regions, with a parameter of each kind."""
    rng = np.random.default_rng(seed)

    def channel(name, bins, signal):
        signal, top, fakes = (rng.uniform(x, 2 * x, bins) for x in (signal, 40, 10))
        shift = rng.uniform(-0.06, 0.06, bins) * top
        shape = {"hi_data": list(top + shift), "lo_data": list(top - 0.7 * shift)}
        scale = modifier("scale", "normsys", {"hi": 1.08, "lo": 0.93})
        stat = modifier(f"stat_{name}", "staterror", list(0.04 * top))
        samples = [
            sample("signal", signal, modifier("mu"), scale),
            sample("top", top, modifier("k"), modifier("shape", "histosys", shape), stat),
            sample("fakes", fakes, modifier("one_sided", "normsys", {"hi": 1.1, "lo": 1.03})),
        ]
        if name == "low":
            samples[2]["modifiers"].append(modifier("rate", "shapesys", list(0.2 * fakes)))
        return samples[not signal.any() :], rng.poisson(top + fakes + 1.2 * signal).tolist()

    sizes = {"control": (2, 0), "high": (4, 8), "low": (2, 5)}
    return Source(workspace({name: channel(name, *size) for name, size in sizes.items()}))


@dataclass
class Source:
    spec: dict
    options: dict = field(default_factory=dict)
    unit: float = 1.0  # the μ that stands for the first model's μ = 1

    def load(self):
        return hepfit.load(self.spec, **self.options)

    def grid(self):
        """Three signals, of which the second is the model's own."""
        lines = ["workspace,mass"]
        for mass, factor in ((100, 3.0), (200, 1.0), (300, 0.3)):
            spec = with_signal_times(self.spec, factor * self.unit)
            lines.append(f"{write(f'{mass}.json', spec)},{mass}")
        with open("grid.csv", "w") as file:  # noqa: PTH123
            file.write("\n".join(lines))
        return hepfit.load_grid("grid.csv", **self.options)


def with_signal_times(spec, factor):
    spec = copy.deepcopy(spec)
    for channel in spec["channels"]:
        for item in channel["samples"]:
            if item["name"] == "signal":
                item["data"] = [factor * value for value in item["data"]]
    return spec


def gains_what_does_nothing(source):
    """Twelve held parameters, an idle one for each bin, and an empty masked channel."""
    spec = copy.deepcopy(source.spec)
    for channel in spec["channels"]:
        fakes = channel["samples"][-1]
        fakes["modifiers"] += [
            modifier(f"held_{i}", "normsys", {"hi": 1.2, "lo": 0.7}) for i in range(12)
        ]
        idle = modifier(f"idle_{channel['name']}", "staterror", [0.0] * len(fakes["data"]))
        fakes["modifiers"].append(idle)
    spec["channels"].append({"name": "empty", "samples": [sample("top", [0, 0], modifier("k"))]})
    spec["observations"].append({"name": "empty", "data": [0, 0]})
    return Source(spec, {"fix": "held_*", "mask": "empty"})


def is_written_another_way(source):
    """A channel split in two, every list reversed, and the signal a thousand times as large."""
    spec = with_signal_times(source.spec, 1000.0)

    def half(item, bins):
        if isinstance(item, dict):
            return {key: half(value, bins) for key, value in item.items()}
        if isinstance(item, list):
            return [half(x, bins) for x in item] if isinstance(item[0], dict) else item[bins]
        return item

    for key in ("channels", "observations"):
        whole = spec[key].pop(1)
        spec[key] += [half(whole, slice(0, 1)), half(whole, slice(1, 4)) | {"name": "high_2"}]
        spec[key].reverse()
    for channel in spec["channels"]:
        channel["samples"].reverse()
        for item in channel["samples"]:
            item["modifiers"].reverse()
    return Source(spec, unit=1e-3)


class Noisy(NamedTuple):
    value: float
    error: float


def limits(result, unit):
    values = [result.observed, *result.expected]
    errors = [result.observed_error, *result.expected_error]
    if not any(errors):
        return [value / unit for value in values]
    return [Noisy(value / unit, error / unit) for value, error in zip(values, errors, strict=True)]


def ends(result, unit):
    if result.method == "wilks":
        return [result.lower / unit, result.best_fit / unit, result.upper / unit]
    pairs = (result.lower, result.lower_error), (result.upper, result.upper_error)
    return [Noisy(value / unit, error / unit) for value, error in pairs]


def share(value, count):
    return Noisy(value, math.sqrt(max(value * (1 - value), 1 / count) / count))


def named(records):
    return {item.name: item for item in records}


CALCULATIONS = {}


def calculation(function):
    """Register a function of a model, its unit of μ and its source, named for what it runs."""
    CALCULATIONS[function.__name__] = function
    return function


@calculation
def fit(model, unit, _):
    best = hepfit.fit(model, minos=["mu", "k"])
    poi = best.values["mu"], best.errors["mu"], *best.minos["mu"], best.covariance("mu", "k")
    others = [table[name] for name in PARAMETERS for table in (best.values, best.errors)]
    return [*(value / unit for value in poi), *others, *best.minos["k"]]


@calculation
def measure(model, unit, _):
    found = hepfit.measure(model.derive(poi=["mu", "k"]), derive={"ratio": f"mu / k / {unit}"})
    keys = "value", "uncertainty", "lower", "upper", "statistical", "systematic"
    units = {"mu": unit, "k": 1, "ratio": 1}
    values = [getattr(found[name], key) for name in units for key in keys]
    scales = np.repeat(list(units.values()), len(keys))
    return [found.dof, *(np.array(values, dtype=float) / scales).tolist()]


@calculation
def limit(model, unit, _):
    kinds = [{}, {"method": "wilks"}, {"method": "asymptotic", "inject": unit, "asimov": "prefit"}]
    return [value for options in kinds for value in limits(hepfit.limit(model, **options), unit)]


@calculation
def limit__toys(model, unit, _):
    return limits(hepfit.limit(model, method="toys", precision=0.1, **ONE), unit)


@calculation
def limit__hybrid(model, unit, _):
    return limits(hepfit.limit(model, method="toys", ensemble="hybrid", precision=0.1, **ONE), unit)


@calculation
def limit__bayes(model, unit, _):
    return limits(hepfit.limit(model, method="bayes", precision=0.03, bands=False), unit)


@calculation
def cls(model, unit, _):
    found, toys = hepfit.cls(model, unit), hepfit.cls(model, unit, method="toys", toys=500, **ONE)
    return [found.CLs_obs, *found.CLs_exp, Noisy(toys.CLs_obs, toys.CLs_obs_error)]


@calculation
def significance(model, unit, _):
    found = hepfit.significance(model, inject=unit)
    toys = hepfit.significance(model, inject=unit, method="toys", toys=500, **ONE)
    return [found.observed, found.expected, Noisy(toys.p_value, toys.p_value_error)]


@calculation
def interval(model, unit, _):
    kinds = [
        {},
        {"method": "feldman-cousins", "precision": 0.1, **ONE},
        {"method": "bayes", "precision": 0.03},
    ]
    return [value for options in kinds for value in ends(hepfit.interval(model, **options), unit)]


@calculation
def t_mu__t_mu_tilde__q_mu__q_mu_tilde__q_0(model, unit, _):
    tests = hepfit.t_mu, hepfit.t_mu_tilde, hepfit.q_mu, hepfit.q_mu_tilde
    return [*(test(model, 2 * unit) for test in tests), hepfit.q_0(model)]


@calculation
def scan(model, unit, _):
    found = hepfit.scan(model, points=5)
    return [*(value / unit for value in found.values), *found.twice_delta_nll]


@calculation
def scan2d(model, unit, _):
    found = hepfit.scan2d(model, "mu", "k", points=4, **ONE)
    return [*(x / unit for x in found.x_values), *found.y_values, *np.ravel(found.twice_delta_nll)]


@calculation
def posterior(model, unit, _):
    found = hepfit.posterior(model, precision=0.03)
    return [Noisy(found.mean / unit, found.standard_deviation / unit / math.sqrt(found.ess))]


@calculation
def evidence(model, unit, _):
    found = hepfit.evidence(model, prior=f"flat:0,{3 * unit}", precision=0.03)
    return [Noisy(found.log_bayes_factor, found.log_bayes_factor_error)]


@calculation
def pulls(model, *_):
    found = named(hepfit.pulls(model).parameters)
    return [
        value for name in PARAMETERS[1:] for value in (found[name].pull, found[name].constraint)
    ]


@calculation
def correlations(model, *_):
    found = hepfit.correlations(model, threshold=0)
    return sorted(np.ravel(found.matrix))


@calculation
def components(model, *_):
    return hepfit.components(model).widths


@calculation
def impacts(model, unit, _):
    found = hepfit.impacts(model, **ONE)
    ranking, parts = named(found.ranking), (found.statistical, found.systematic)
    values = [found.uncertainty, *(x for part in parts for x in (part.global_impact, part.frozen))]
    for name in PARAMETERS[1:]:
        item = ranking[name]
        values += [item.postfit_up, item.postfit_down, item.prefit_up, item.global_impact]
    return [value / unit for value in values]


@calculation
def yields(model, *_):
    channels = sorted(hepfit.yields(model).to_dict()["channels"], key=lambda item: item["name"])
    totals = [
        channel[fit][part]
        for fit, part in (("prefit", "background"), ("postfit", "background"), ("postfit", "total"))
        for channel in channels
        if channel["name"] != "empty"
    ]
    return [
        value for key in ("values", "uncertainties") for total in totals for value in total[key]
    ]


@calculation
def ftest(model, *_):
    models = {"nominal": model.derive(fix={model.poi: 1}), "free": model}
    free = hepfit.ftest(models, toys=0).orders[-1]  # a strength of 1 depends on its unit
    return [free.deviance, free.dof]


@calculation
def gof(model, *_):
    found = hepfit.gof(model, toys=400, **ONE)
    tests = found.saturated, found.pearson
    exact = [value for test in tests for value in (test.value, test.p_chi2)]
    return [found.dof, *exact, *(share(test.p_value, 400) for test in tests)]


@calculation
def draw_toys(model, unit, _):
    fitted = hepfit.draw_toys(model, 200, at={"mu": unit}).fit().values["mu"] / unit
    return [Noisy(fitted.mean(), fitted.std() / math.sqrt(200))]


@calculation
def toy_distribution(model, unit, _):
    def deviance(toys):
        return toys.fit().twice_nll

    found = hepfit.toy_distribution(model, deviance, at={"mu": unit}, toys=200, **ONE)
    return [found.observed, share(found.p_value, 200)]


@calculation
def jackknife(model, unit, _):
    found = named(hepfit.jackknife(model, groups=GROUPS, limits=True, **ONE).without)
    rows = [found[name] for name in GROUPS]
    return [x / unit for row in rows for x in (row.best_fit, row.uncertainty, row.observed)]


@calculation
def compatibility(model, unit, _):
    found = hepfit.compatibility(model, groups=GROUPS)
    rows = [found.combined, *(found[name] for name in GROUPS)]
    values = [x / unit for row in rows for x in (row.best_fit, row.lower, row.upper)]
    return [found.statistic, found.dof, found.p_value, *values]


@calculation
def channels(model, unit, _):
    found = hepfit.channels(model, groups=GROUPS, **ONE)
    rows = [found.combined, *(named(found.channels)[name] for name in GROUPS)]
    return [value / unit for row in rows for value in row.limits]


@calculation
def coverage(model, unit, _):
    (point,) = hepfit.coverage(model, [unit], of="interval", method="wilks", toys=300, **ONE).points
    return [
        Noisy(point.coverage, point.coverage_error),
        Noisy(point.pull_width, point.pull_width_error),
    ]


@calculation
def power(model, unit, _):
    found = hepfit.power(model, unit, toys=500, **ONE)
    needs = [value for item in found.reach for value in (item.mu / unit, item.luminosity)]
    cuts = found.neyman_pearson.cut, found.profiled.cut
    # The threshold is drawn too, which about doubles the binomial error.
    noisy = [Noisy(cut.power, 2 * share(cut.power, 500).error) for cut in cuts]
    return [found.significance, found.divergence, *needs, *noisy]


@calculation
def inspect_(model, *_):
    found = hepfit.inspect(model)
    observed = [item.observed for item in found.channels if item.name != "empty"]
    return [sum(observed), sum(item.floating for item in found.parameters)]


@calculation
def report(model, unit, _):
    found = hepfit.report(model, "report.html", toys=20, **ONE)
    return [*limits(found.limit, unit), found.significance.observed]


@calculation
def grid__exclusion(_, __, source):
    found = hepfit.exclusion(hepfit.grid(source.grid(), **ONE))
    ranges = [end for item in found.ranges["expected"] for end in (item.low, item.high)]
    return [*(value for point in found.points for value in point.limits), *ranges]


@calculation
def elsewhere(_, __, source):
    found = hepfit.elsewhere(source.grid(), toys=200, **ONE)
    local = [point.significance for point in found.points]
    return [*local, share(found.methods["toys"].p_value, 200)]


@calculation
def visible(_, __, source):
    spec = copy.deepcopy(source.spec)
    for channel in spec["channels"]:
        channel["samples"] = [item for item in channel["samples"] if item["name"] != "signal"]
    for key in ("channels", "observations"):
        region = {"data": [14]} if key == "observations" else {"samples": [top_alone()]}
        spec[key].append({"name": "region"} | region)
    regions = hepfit.load_regions(spec, "region", **source.options)
    (found,) = hepfit.visible(regions, method="asymptotic", **ONE).regions
    return [*found.limits, found.CLb, found.p_value]


@calculation
def simplify(_, unit, source):
    model = hepfit.load(source.spec, signal_region=list(GROUPS.values()), **source.options)
    found = hepfit.simplify(model)
    spread = math.sqrt(np.sum(found.covariance))
    # The moments come from at least 10,000 draws.
    moments = [Noisy(sum(found.background), spread / 100), Noisy(spread, spread / 100)]
    return [*(limit / unit for limit in found.full_limits), *moments]


def top_alone():
    return sample("top", [12], modifier("k"))


def run(name, source):
    return CALCULATIONS[name](source.load(), source.unit, source)


@functools.cache
def original(name, seed):
    return run(name, search(seed))


@pytest.mark.parametrize("change", [gains_what_does_nothing, is_written_another_way])
@pytest.mark.parametrize("name", CALCULATIONS)
def test_result_is_unchanged(name, change):
    # Each calculation meets one model, and each model half of the calculations.
    seed = SEEDS[list(CALCULATIONS).index(name) % len(SEEDS)]
    for want, got in zip(original(name, seed), run(name, change(search(seed))), strict=True):
        if isinstance(want, Noisy):
            assert abs(got.value - want.value) <= 4 * math.hypot(got.error, want.error) + 1e-9
        else:
            assert got == pytest.approx(want, rel=1e-3, abs=1e-3, nan_ok=True)


def test_every_public_calculation_is_here():
    functions = {name: getattr(hepfit, name) for name in hepfit.__all__}
    public = {
        name
        for name, function in functions.items()
        if inspect.isfunction(function)
        and {"model", "signals", "regions", "grids"}
        & {*list(inspect.signature(function).parameters)[:1]}
    }
    assert public <= {part.rstrip("_") for name in CALCULATIONS for part in name.split("__")}
