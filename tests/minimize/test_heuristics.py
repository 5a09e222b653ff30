"""Each heuristic of the minimiser, and each rung of its ladder, with a fit that fails without it.

If a fit passes without its heuristic, find one that does not, or delete the heuristic. A number in
a workspace's name is its seed in scripts/audit.py, whose own likelihood confirmed the values.
"""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pytest
from support import counting, modifier

import hepfit
from hepfit.minimize import REPORTED, TIGHT, TOY, Fits, Minimizer, Policy
from hepfit.minimize.ladder import LADDER
from hepfit.minimize.policy import RandomStarts
from hepfit.minimize.search import Search
from hepfit.minimize.walls import EAGER
from hepfit.model.likelihood import Point

HERE = Path(__file__).parent

# The saved models are small. These are the searches that a large one gets, and one that fits well.
LARGE = replace(REPORTED, random_starts=RandomStarts(small_model=0))
LARGE_AND_GOOD = replace(REPORTED, random_starts=None)


@dataclass(frozen=True)
class Case:
    workspace: object  # or the name of a saved one
    mu: float | None  # None leaves it free
    deviance: float  # at the minimum that the policy should reach
    policy: Policy = TIGHT
    within: float = 0.01
    evaluations: float = math.inf  # of the likelihood, at most
    start: dict = field(default_factory=dict)


def fit(case):
    """Fit as the layers above do."""
    source = case.workspace
    model = hepfit.load(next(HERE.glob(f"*/{source}.json")) if isinstance(source, str) else source)
    theta, (lower, upper), poi = model.start.copy(), model.bounds.copy(), model.poi_index
    for label, value in case.start.items():
        theta[model.labels.index(label)] = value
    if case.mu is not None:
        theta[poi] = lower[poi] = upper[poi] = case.mu
    fits = Fits(theta, lower, upper, model.data.counts, model.data.auxiliary)
    minimizer = Minimizer(model.likelihood, poi=poi)
    minimum = minimizer.minimize(fits, case.policy.without_search(), [model.start])
    minimizer.search(minimum, case.policy, cold=model.start if case.start else None)
    return minimizer.finish(minimum)[0] if case.policy.distant_starts else minimum


def outcome(case, monkeypatch):
    """Return what is wrong with a case's fit, or None."""
    rows, evaluate = [], Point.__init__

    def counted(point, likelihood, theta, *others):
        rows.append(theta.shape[1])
        evaluate(point, likelihood, theta, *others)

    monkeypatch.setattr(Point, "__init__", counted)
    minimum = fit(case)
    if not minimum.converged[0]:
        return "no convergence"
    if abs((deviance := 2 * minimum.value[0]) - case.deviance) > case.within:
        return f"a deviance of {deviance:.6f}"
    return f"{sum(rows)} evaluations" if sum(rows) > case.evaluations else None


def with_formula(formula, observed, **starts):
    """One bin: n ~ Poisson(5μ + 50 × formula), with its parameters between −3 and 3."""
    builder = hepfit.Builder(poi="mu")
    channel = builder.channel("SR", observed)
    channel.sample("signal", 5).normfactor("mu")
    channel.sample("background", 50).formula(formula)
    for name, value in starts.items():
        builder.parameter(name, value=value, bounds=(-3, 3))
    return builder


def saddle():
    """Neither α changes the rate alone, and each is at the centre of its constraint."""
    builder = hepfit.Builder(poi="mu")
    channel = builder.channel("SR", 80)
    channel.sample("signal", 5).normfactor("mu").normsys("a", 1.1, 0.9).normsys("b", 1.1, 0.9)
    channel.sample("background", 50).formula("1 + a*b")
    return builder


def without_rung(index):
    return {"ladder.LADDER": LADDER[:index] + LADDER[index + 1 :]}


def flips_that_report_nothing(*arguments, flip=Search._flip):
    return flip(*arguments)[:0]


SHAPE = modifier("a", "histosys", {"hi_data": [20], "lo_data": [0]})

# Each has its case, and what switches it off: other attributes, or another policy.
STEPS = {
    "dual variables": (
        Case("far_start-348", None, 1.434131, evaluations=13),
        {"planning._dual": lambda _, point: point.ratio},
    ),
    "second derivatives on the diagonal": (
        Case("steep_interpolation-219", 3, 579.581176, evaluations=20),
        {"steps._diagonal": lambda point, _: point.penalty_curvature},
    ),
    "L-BFGS": (Case("one_sided-426", 10, 153.491263, evaluations=22), {"descent.PAIRS": 0}),
    "longest step of an α": (
        Case("steep_interpolation-219", 3, 579.581176, evaluations=14),
        {"planning.LONGEST_ALPHA_STEP": math.inf},
    ),
    "second-order correction": (
        Case("curved_valley-240", 3, 11001.837322, evaluations=35),
        {"line_search.CORRECTION_PROGRESS": 0},
    ),
    "damping": (Case("long_valley-3098", 30, 164.223881, evaluations=130), {"damping.SLOW": 1000}),
    "what damping hides": (
        Case("damped_valley-5058", 30, 72.880279, within=1.5e-4),
        {"damping.SLIGHT": math.inf},
    ),
}
ON_A_WALL = {"alpha_0": 1.2238, "alpha_1": -1.943564, "alpha_2": -0.1294063, "alpha_3": 1.469963}
ON_A_WALL["shape_SR_0[0]"] = 0.994478
EDGES = {
    "curvature of a bound": (
        Case("factor_near_zero-204", None, 0.009507),
        {"steps.SHARED_BOUND_SHARE": 0},
    ),
    "only a share of that curvature": (
        Case("factor_leaves_zero-209", None, 0.286180, evaluations=12),
        {"steps.SHARED_BOUND_SHARE": 1},
    ),
    "holding what a bound blocks": (
        Case("step_into_a_bound-223", 3, 2.012232, evaluations=14),
        {"planning.BLOCKED": math.inf},
    ),
    "barrier": (Case("wall-346", 3, 6.159720), {"walls.FIRST_BARRIER": 0}),
    "stopping short of a wall": (
        Case("wall-346", 3, 6.159720, evaluations=25),
        {"planning.FRACTION_TO_BOUNDARY": math.inf},
    ),
    "forgetting the curvature at a wall": (
        Case("behind_vanished_factor-30159", 3, 164.623192, evaluations=20),
        {"lbfgs.STEADY_RATE": math.inf},
    ),
    "shrinking the barrier at each step": (
        Case("wall-346", 3, 6.159720, evaluations=16),
        {"ladder.LADDER": (LADDER[0]._replace(schedule=EAGER._replace(centred=3)),)},
    ),
    "raising a barrier that is too low": (
        Case("behind_vanished_factor-30159", 6, 310.6542, evaluations=50, start=ON_A_WALL),
        {"walls.TOO_LOW": math.inf},
    ),
    # At μ = −3 the nominal rate is −5. With no events it is cheapest to lift it to 0, at α = 1/2.
    "entering the domain": (Case(counting(5, 10, 0, SHAPE), -3, 0.25), {"walls.ENTRY_STEPS": 0}),
}
RUNGS = {
    f"rung {index}": (case, without_rung(index))
    for index, case in enumerate(
        [
            Case("ordinary-250", None, 0, evaluations=10),
            Case("slow_near_minimum-4567", 30, 401.0169, evaluations=100),
            Case("valley-3992", 25, 16.436807, within=8e-5),
            Case("valley-3898", 4, 5.962400, within=8e-5),
            Case("runaway-5380", 30, 1704.641030, within=3e-4),
            Case("runaway-4641", 35, 8.3995),
        ]
    )
}
WARM = {"k_1": 0, "k_2": 0.92, "k_SR": 0, "alpha_0": -0.17, "alpha_1": -0.33, "alpha_3": -0.64}
SEARCHES = {
    "flips": (Case("behind_vanished_factor-40933", 1, 2.536, TOY), replace(TOY, flips=0)),
    "mirror image": (
        Case("mirror-3307", 3, 58.415, LARGE_AND_GOOD),
        {"starts.flips.LARGE_PULLS": math.inf},
    ),
    "cold start": (
        Case("warm_start_misleads-100126", 2.8579, 1.0298, LARGE_AND_GOOD, start=WARM),
        replace(LARGE_AND_GOOD, distant_starts=False),
    ),
    "revivals": (
        Case("behind_vanished_factor-30159", None, 32.615, REPORTED),
        replace(REPORTED, revivals=0),
    ),
    # The fit starts in the dip at c = −1, where the rate is 10 too high. The other reaches 0.
    "dips": (
        Case(with_formula("1 + (c^2 - 1)^2 - c/5", 50, c=-1), 0, 0, LARGE_AND_GOOD),
        {"starts.dips.MOST_DIPS": 0},
    ),
    "random starts for a small model": (
        Case("behind_vanished_factor-30159", 1, 37.880, REPORTED),
        LARGE,
    ),
    "larger rounds of them": (
        Case("behind_vanished_factor-30159", 4, 102.968, REPORTED),
        replace(REPORTED, random_starts=RandomStarts(larger_rounds=0)),
    ),
    "random starts for a bad fit": (
        Case("bad_fit-2537", 3, 72.166, LARGE),
        {"search.BAD_FIT_SIGMAS": math.inf},
    ),
    "random starts for a second minimum": (
        Case("one_sided_shapes", 1, 1.7006, LARGE),
        {"search.Search._flip": flips_that_report_nothing},
    ),
    "random starts for a vanished factor": (
        Case("hidden_minimum-3028", 0, 1.570, LARGE),
        {"search.Search._has_lost_a_factor": lambda search: np.zeros(len(search.minima), bool)},
    ),
    "the size at which it comes back": (
        Case("hidden_minimum-3028", 0, 1.570, LARGE),
        {"starts.scattered.RESIZINGS": 0},
    ),
    "ending a restart that settles higher": (
        Case("higher_branch-1154", 5, 4964.292938, TOY, evaluations=26),
        {"restarts.SAFETY_FACTOR": math.inf},
    ),
    "ending a restart that returns": (
        Case("one_sided-426", 5, 39.036426, TOY, evaluations=19),
        {"restarts.RETURNED": 0},
    ),
    # The lowest point has a = b and a rate of 80/1.02.
    "leaving a saddle": (
        Case(saddle(), 0, 160 * math.log(1.02) - 2, LARGE_AND_GOOD),
        {"curvature.Curvature.downhill": lambda _: None},
    ),
    "beginning again after a failure": (
        Case(with_formula("sqrt(c)", 70, c=1), 0, 0, start={"c": -1}),
        {"minimizer.Minimizer.retry": lambda *_: []},
    ),
}
HEURISTICS = STEPS | EDGES | RUNGS | SEARCHES


@pytest.mark.parametrize("name", HEURISTICS)
def test_the_fit_succeeds(name, monkeypatch):
    assert outcome(HEURISTICS[name][0], monkeypatch) is None


@pytest.mark.parametrize("name", HEURISTICS)
def test_it_fails_without(name, monkeypatch):
    case, without = HEURISTICS[name]
    if isinstance(without, Policy):
        case = replace(case, policy=without)
    else:
        for attribute, value in without.items():
            monkeypatch.setattr(f"hepfit.minimize.{attribute}", value)
    assert outcome(case, monkeypatch) is not None


def test_every_rung_has_a_case():
    assert len(RUNGS) == len(LADDER)


def test_the_size_of_a_batch_changes_no_search(monkeypatch):
    case = SEARCHES["larger rounds of them"][0]
    kernel = hepfit.load(counting(1, 1, 1)).likelihood.kernel
    monkeypatch.setattr(type(kernel), "batch_size", 32)
    assert outcome(case, monkeypatch) is None
