"""How often a method covers the true μ, and how the fitted μ scatters around it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice, check_count, check_loaded
from hepfit.files import PathLike
from hepfit.inference.asymptotics import ONE_SIGMA, check_level
from hepfit.inference.best_fit import BestFit
from hepfit.inference.domain import within_domain
from hepfit.inference.expectation import Experiment
from hepfit.inference.fitter import Fitter
from hepfit.inference.methods import INTERVALS, LIMITS, Method, choose
from hepfit.inference.profile import Profile
from hepfit.inference.records import record
from hepfit.inference.scale import rough_uncertainty
from hepfit.inference.settings import (
    Credible,
    CriterionName,
    EnsembleName,
    Integration,
    PriorLike,
    Settings,
)
from hepfit.inference.toys import fits
from hepfit.inference.toys.blocks import check_seed, digits
from hepfit.inference.toys.bounds import toy_bound_notes
from hepfit.inference.toys.engine import MOST_TOYS, Drawn, Engine, Measurement, failures
from hepfit.inference.toys.released import had_other_bounds
from hepfit.inference.toys.sampler import Sampler
from hepfit.inference.validity import objection_to_wilks, of_search
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.coverage import Coverage, CoveragePoint
from hepfit.store import as_json
from hepfit.studies.calibration.verdicts import Judge, Repeats
from hepfit.workspace.checks import LARGEST

if TYPE_CHECKING:
    from distributed import Client

Target = Literal["limit", "interval"]

MOST_POINTS = 1000
# By default the true values lie within this many standard deviations of the best fit.
SIGMAS = 4
# Sets the random numbers of the experiments apart from those of other jobs.
STREAM = 2


class _Case(NamedTuple):
    """Experiments that are drawn at `truth`, and whose fits of one POI begin at `start`."""

    fitter: Fitter
    start: Floats
    truth: Floats

    @property
    def mu(self) -> float:
        return float(self.start[self.fitter.index, 0])


def coverage(
    model: Model,
    values: Sequence[float] | None = None,
    *,
    truth: Mapping[str, float] | None = None,
    each: bool = False,
    of: Target | None = None,
    method: str | Method[Any] | None = None,
    cl: float | None = None,
    points: int = 11,
    toys: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    store: PathLike | None = None,
    minimizer: MinimizerName = "newton",
    criterion: CriterionName = "cls",
    ensemble: EnsembleName = "frequentist",
    prior: PriorLike = "flat",
    integration: Integration | None = None,
    credible: Credible = "central",
    precision: float | None = None,
) -> Coverage:
    """Repeat the experiment at each true μ, and count how often a method's result holds it.

    The true nuisance parameters come from the fit to the data at that μ, which makes this a
    parametric bootstrap. A pull is √(−2 ln λ(μ)) with the sign of μ̂ − μ.

    Parameters
    ----------
    model
        What `load` returns.
    values, points
        The true values of μ. By default, `points` of them lie within 4σ of the best fit.
    truth
        For a bias study: parameters to hold, as in `fix`, in the fit from which the experiments
        are drawn but not in their own fits. An envelope's index chooses the true function.
    each
        Whether to test the interval of each of several POIs, all drawn at their best fit.
    of
        "limit" or "interval". By default it is a limit, unless `method` gives only intervals.
    method, cl, criterion, ensemble, prior, integration, credible
        Those of `limit` or `interval`, with the same defaults.
    precision
        For bayes, as in `limit`. A verdict from toys is refined until it is certain.
    toys
        The number of experiments at each true value.
    seed, workers, scheduler, store, minimizer
        As in `limit`.

    Returns
    -------
    Coverage
        For each of the `points`, the `coverage`, the `bias` of μ̂, and the pulls' mean and width.

    Raises
    ------
    InputError
        If a true value is out of the POI's range, or the method has no use for an option.
    ComputationError
        If the method fails on over a tenth of the experiments at some true value.

    Examples
    --------
    >>> model = hepfit.counting([10], [1000], observed=[1100])
    >>> round(hepfit.coverage(model, [10], method="wilks", toys=20_000).points[0].coverage, 2)
    0.95
    """
    check_loaded(model, Model)
    of = of or ("interval" if each or method in INTERVALS.keys() - LIMITS else "limit")
    check_choice("kind of result", of, ("limit", "interval"))
    table: Mapping[str, Method[Any]] = LIMITS if of == "limit" else INTERVALS
    options = Settings(
        criterion=criterion,
        ensemble=ensemble,
        prior=prior,
        integration=integration,
        credible=credible,
        precision=precision,
    )
    chosen = choose(table, method or next(iter(table)), options)
    if precision is not None and chosen in table.values() and chosen.name != "bayes":
        raise InputError("coverage has no option 'precision', unless the method is 'bayes'")
    cl = (0.95 if of == "limit" else ONE_SIGMA) if cl is None else float(cl)
    check_level(cl, chosen.name if of == "limit" else None)
    toys, seed = check_count("the number of toys", toys, 1, MOST_TOYS), check_seed(seed)
    fitter = (Fitter.for_tests if of == "limit" else Fitter.for_intervals)(model, minimizer)
    if each and (values is not None or of == "limit"):
        raise InputError(
            "with `each`, the true values are the best fit's, and intervals are tested"
        )
    cases = _each_poi(fitter, truth) if each else _along_poi(fitter, values, points, truth)
    methods = [_resolved(table, chosen, case.fitter, case.start) for case in cases]
    if len(used := set(methods)) == 1:
        chosen = used.pop()
    named = {key: str(value) for key, value in as_json(options.given()).items()}
    if truth:
        named["truth"] = "drawn with " + ", ".join(
            f"{x}={value:.12g}" for x, value in truth.items()
        )
    fields: dict[str, Any] = {"of": of, "method": chosen.name, "cl": cl, "options": named}
    identity = {"calculation": "coverage", **fields}
    identity["range of the shapefactors"] = had_other_bounds(model) or None
    if chosen.name == "bayes" or ensemble == "hybrid":
        identity["priors of MC statistics"] = Sampler.of(fitter, "hybrid").revision or None
    where = Settings(seed=seed, workers=workers, scheduler=scheduler, store=store)
    inner = replace(options, minimizer=minimizer, workers=1)
    with Engine(fitter, where, identity) as engine:
        jobs = [
            Measurement(
                name=f"POI {number}" if each else repr(case.mu),
                sampler=engine.sampler,
                truth=case.truth,
                measure=partial(_experiments, case.fitter, Judge(of, own, cl, inner), case.start),
                stream=(STREAM, 0 if each else digits(case.mu)),
            )
            for number, (case, own) in enumerate(zip(cases, methods, strict=True))
        ]
        tables = engine.measure(jobs, toys, "run the method on the workspace alone to see why")
    found = [
        _point(case.mu, table, case.fitter.name if each else None)
        for case, table in zip(cases, tables, strict=True)
    ]
    return Coverage(
        points=found,
        toys=toys,
        seed=seed,
        **record(fitter, toy_bound_notes(fitter, [case.start for case in cases])),
        **fields,
    )


def _along_poi(
    fitter: Fitter, values: Sequence[float] | None, points: int, truth: Mapping[str, float] | None
) -> list[_Case]:
    """Return a case for each true value of the first POI."""
    truths = starts = within_domain(fitter, partial(_truths, values, points))
    if truth:
        span = fitter.lowest, fitter.highest
        source = Fitter(fitter.model.derive(fix=truth), fitter.minimizer.name, fitter.index, span)
        if source.model.poi_held:
            raise InputError(f"the true values of {fitter.name} are given apart from `truth`")
        truths = _truths(list(starts), points, source)
    return [_Case(fitter, start, truths[mu]) for mu, start in starts.items()]


def _each_poi(fitter: Fitter, truth: Mapping[str, float] | None) -> list[_Case]:
    """Return a case for each floating POI, all at the best fit with `truth` held."""
    model, minimizer = fitter.model, fitter.minimizer.name
    theta = BestFit.of(model.derive(fix=truth) if truth else model, minimizer).minimum.theta
    cases = []
    for name, index in zip(model.pois, model.poi_indices, strict=True):
        if not model.parameters[index].fixed:
            first = model.derive(poi=list(dict.fromkeys([name, *model.pois])))
            cases.append(_Case(Fitter.for_intervals(first, minimizer), theta, theta))
    return cases


def _resolved(
    table: Mapping[str, Method[Any]], method: Method[Any], fitter: Fitter, truth: Floats
) -> Method[Any]:
    """Return the method that `auto` takes for the typical outcome of a truth. Others stay."""
    if method is not table["auto"]:
        return method
    if table is INTERVALS:
        objection = objection_to_wilks(Profile.asimov(fitter, truth))
        return INTERVALS["feldman-cousins" if objection else "wilks"]
    typical = fitter.model.derive(data=fitter.model.asimov(truth))
    experiment = Experiment(typical, None, 0.0, fitter.minimizer.name)
    return table["toys" if of_search(experiment).objection() else "asymptotic"]


def _truths(values: Sequence[float] | None, points: int, fitter: Fitter) -> dict[float, Floats]:
    """Return the parameters from which the experiments are drawn, at each true μ."""
    model = fitter.model
    profile = Profile.fitted(fitter, model.data)
    truths = {}
    for mu in _true_values(profile, values, points):
        truths[mu] = fitter.with_mu(model.nominal, mu)
        is_prefit = model.options.blind and not model.has_control_fit
        if not (is_prefit and model.likelihood.asimov(truths[mu]).counts.min() >= 0):
            truths[mu] = profile.anchor(mu)
    return truths


def _true_values(profile: Profile, values: Sequence[float] | None, points: int) -> list[float]:
    fitter, best = profile.fitter, profile.best
    points = check_count(
        "the number of true values", points if values is None else len(values), 1, MOST_POINTS
    )
    if values is None:
        distance = SIGMAS * rough_uncertainty(fitter, best.theta, profile.data)
        low, high = max(best.mu - distance, fitter.lowest), min(best.mu + distance, fitter.highest)
        places = 1 - math.floor(math.log10((high - low) / points))
        rounded = np.linspace(low, high, points).round(places)
        values = rounded.clip(fitter.lowest, fitter.highest).tolist()
    for mu in values:
        if not (fitter.lowest <= mu <= fitter.highest and abs(mu) < LARGEST):
            raise InputError(
                f"the true value {mu:g} is outside the range of {fitter.name}, "
                f"{fitter.lowest:g} to {fitter.highest:g}"
            )
    return sorted(set(map(float, values)))


def _experiments(fitter: Fitter, judge: Judge, start: Floats, drawn: Drawn) -> Floats:
    """Return for each experiment whether it covers the true μ, its μ̂, and its pull."""
    mu, data = float(start[fitter.index, 0]), drawn.data
    held = fits.minima(fitter, data, start, mu)
    roots, best = fits.profiled(fitter, data, held)
    seeds = drawn.random.integers(2**62, size=len(data))
    repeats = Repeats(fitter, mu, data, held.theta, roots, best, drawn.copies, seeds)
    return np.array([judge.verdicts(repeats), best, -roots])


def _point(mu: float, table: Floats, poi: str | None) -> CoveragePoint:
    covered, best, pull = table[:, ~failures(table)]
    count, failed = len(covered), table.shape[1] - len(covered)
    # Half a success and half a failure keep the binomial error from vanishing at 100%.
    share = (covered.sum() + 0.5) / (count + 1)
    variance_error = np.std((pull - pull.mean()) ** 2) / math.sqrt(count)
    return CoveragePoint(
        mu=mu,
        coverage=float(covered.mean()),
        coverage_error=math.hypot(math.sqrt(share * (1 - share) / count), failed / table.shape[1]),
        bias=float(best.mean() - mu),
        bias_error=float(best.std() / math.sqrt(count)),
        spread=float(best.std()),
        pull_mean=float(pull.mean()),
        pull_mean_error=float(pull.std() / math.sqrt(count)),
        pull_width=float(pull.std()),
        pull_width_error=float(variance_error / (2 * pull.std() or 1.0)),
        failed=failed,
        poi=poi,
    )
