"""Limits and CLs at every point of a signal grid."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hepfit.errors import ComputationError, HepfitError, check_loaded
from hepfit.files import PathLike
from hepfit.inference import auto
from hepfit.inference.asymptotics import CRITERIA
from hepfit.inference.expectation import Experiment
from hepfit.inference.hypotheses import cls_at, cls_result
from hepfit.inference.limits import limit_of, limit_result, signal_scale
from hepfit.inference.methods import Method
from hepfit.inference.profile import verify
from hepfit.inference.records import origin
from hepfit.inference.settings import (
    AsimovKind,
    CriterionName,
    EnsembleName,
    Integration,
    PriorLike,
)
from hepfit.inference.validity import advised, few_event_notes, of_search
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.parallel import Pool
from hepfit.results.base import Record
from hepfit.results.grids import Grid
from hepfit.results.hypotheses import CLs, Limit
from hepfit.results.limits import CURVE_NAMES, Limits, Row
from hepfit.results.notes import Note
from hepfit.results.points import Failure, Point
from hepfit.studies.grids.calculator import Calculator, further_bounds
from hepfit.studies.grids.channels import Partition
from hepfit.studies.grids.exclusion import with_exclusion
from hepfit.studies.grids.signals import Signals, at_each
from hepfit.studies.grids.summaries import joint_result
from hepfit.studies.grids.theory import predictions
from hepfit.studies.groups import Groups
from hepfit.studies.recasting.batches import observe, solved_together

if TYPE_CHECKING:
    from distributed import Client


class _TestedPoint(Record, frozen=True, kw_only=True):
    """A finished point, as a store keeps it."""

    point: Point
    about: Limits


def grid(
    signals: Signals,
    cl: float = 0.95,
    *,
    cross_sections: PathLike | None = None,
    signal_cross_section: float | None = None,
    channels: bool = False,
    control: str | Sequence[str] = (),
    groups: Groups | None = None,
    method: str | Method[Limit] = "auto",
    asimov: AsimovKind | None = None,
    inject: float | None = None,
    minimizer: MinimizerName = "newton",
    criterion: CriterionName = "cls",
    toys: int | None = None,
    precision: float | None = None,
    ensemble: EnsembleName = "frequentist",
    seed: int = 0,
    prior: PriorLike = "flat",
    integration: Integration | None = None,
    bands: bool = True,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    store: PathLike | None = None,
) -> Grid:
    """Set limits and find CLs at every point, and find the masses that they exclude.

    A point that fails is listed in the result's `failed`, and the others go on.

    Parameters
    ----------
    signals
        The points, from `load_grid`.
    cross_sections, signal_cross_section
        As in `exclusion`.
    channels, control, groups
        Whether to set each channel's limits too, and how, as in the function `channels`.
    cl, method, asimov, inject, minimizer
        As in `limit`.
    criterion, toys, precision, ensemble, seed, prior, integration, bands
        As in `limit`, for the methods that have them.
    workers, scheduler, store
        As in `limit`, but they share out and keep whole points, with every method.

    Returns
    -------
    Grid
        The limits and CLs of the `points`, and the excluded `ranges` of one mass or `contours`
        in two, found as in `exclusion`.

    Raises
    ------
    InputError
        If an option is out of range, the method has no use for it, or no point can be read.
    ComputationError
        If every point fails.

    Examples
    --------
    >>> files = "workspaces/bump_hunt.json", "workspaces/bump_hunt.patchset.json"
    >>> result = hepfit.grid(hepfit.load_grid(*files), method="asymptotic", workers=1)
    >>> print(result.ranges["expected"][0])
    250 (last point) to 693
    """
    check_loaded(signals, Signals, "load_grid")
    calculator = Calculator.of(locals())
    values = [point.values for point in signals.points]
    theory = predictions(cross_sections, signal_cross_section, signals.labels, values)
    partition = Partition.of(control, groups) if channels or control or groups else None
    kept = calculator.store(store, "grid", {"choice of channels": partition})
    test = partial(_test, calculator, partition)
    is_batched = calculator.uses_formulas and minimizer == "newton" and not partition
    with Pool(workers, scheduler) as pool:
        outcomes = at_each(
            signals.points,
            test,
            _TestedPoint,
            pool,
            kept,
            with_priors=calculator.has_priors,
            variant=calculator.variant,
            together=partial(_test_together, calculator) if is_batched else None,
        )
    result = _collected(signals, outcomes)
    if kept is not None:  # its points have the layout of the run that made them
        first = next(x for x in signals.points if x.name == result.points[0].name)
        result = replace(result, origin=replace(result.origin, layout=origin(first.model()).layout))
    return with_exclusion(result, theory)


def _collected(signals: Signals, outcomes: Sequence[_TestedPoint | HepfitError]) -> Grid:
    pairs = list(zip(signals.points, outcomes, strict=True))
    done = [(signal, item) for signal, item in pairs if isinstance(item, _TestedPoint)]
    failed = [(signal, item) for signal, item in pairs if isinstance(item, HepfitError)]
    if not done:
        signal, error = failed[0]
        raise type(error)(f"every point failed. The first is {signal.name}: {error}")
    return Grid(
        **joint_result([(signal.name, item.about) for signal, item in done]),
        labels=signals.labels,
        units=signals.units,
        points=[
            replace(item.point, name=x.name, values=x.values, notes=[*map(str, item.about.notes)])
            for x, item in done
        ],
        failed=[Failure(name=x.name, values=x.values, cause=str(error)) for x, error in failed],
    ).with_methods([item.point for _, item in done])


def _test(calculator: Calculator, partition: Partition | None, model: Model) -> _TestedPoint:
    limit, test = _limit_and_cls(calculator, model)
    rows, notes = partition.limits(calculator, model) if partition else ([], [])
    return _tested(calculator, limit, test, rows, notes)


def _test_together(calculator: Calculator, models: list[Model]) -> list[_TestedPoint | None]:
    """Do as `_test` for models that share a likelihood. Those to test alone get None."""
    settings, is_auto = calculator.settings, calculator.method.name == "auto"
    method = "asymptotic" if is_auto else calculator.method.name
    every = [
        Experiment(model, settings.asimov, settings.inject or 0.0, "newton") for model in models
    ]
    if not every[0].blind:
        observe(every)
    # If the data rule out μ = 0 altogether, the fit there depends on the way to it.
    possible = [x for x in every if not (x.observed and x.observed.impossible_bin(0.0))]
    chosen = [item for item in possible if not (is_auto and of_search(item).objection())]
    searches = solved_together(chosen, CRITERIA[method], calculator.cl)
    limits = {
        experiment: limit_result(experiment, crossings, method, calculator.cl, curve=False)
        for experiment, crossings in zip(chosen, searches, strict=True)
        if not isinstance(crossings, ComputationError)
    }
    if not is_auto:
        scales = {experiment: signal_scale(limit) for experiment, limit in limits.items()}
        for experiment, note in few_event_notes(scales).items():
            limit = limits[experiment]
            limits[experiment] = replace(limit, notes=[*limit.notes, note])
    if limits:
        verify([(profile, 1.0) for experiment in limits for profile in experiment.profiles()])
    points = {}
    for experiment, limit in limits.items():
        final = auto.accepted(limit, settings) if is_auto else limit
        points[experiment] = _tested(calculator, final, cls_result(experiment, 1.0))
    return [points.get(experiment) for experiment in every]


def _tested(
    calculator: Calculator,
    limit: Limit,
    outcome: CLs | ComputationError,
    rows: Sequence[Row] = (),
    more: Sequence[Note] = (),
) -> _TestedPoint:
    if isinstance(outcome, ComputationError):
        test, notes = None, [Note(f"there is a limit but no CLs: {outcome}", "missing")]
    else:
        test, notes = outcome, further_bounds(limit, outcome)
    errors = getattr(test, "CLs_exp_error", None)
    point = Point.of(
        "",
        limit,
        values=[],
        digest=limit.origin.digest,
        CLs_obs=test.CLs_obs if test else None,
        CLs_exp=test.CLs_exp if test else None,
        CLs_errors=[getattr(test, "CLs_obs_error", None), *errors] if errors else [],
        CLs_bounds=[name for name in getattr(test, "bounds", []) if name in CURVE_NAMES],
        channels=list(rows),
    )
    about = Limits(**calculator.record(limit), notes=[*limit.notes, *notes, *more])
    return _TestedPoint(point=point, about=about)


def _limit_and_cls(calculator: Calculator, model: Model) -> tuple[Limit, CLs | ComputationError]:
    method, settings = calculator.method, calculator.settings
    if calculator.uses_formulas:
        # Both come from the same fits, and a grid has no use for the limit's curve.
        experiment = Experiment.for_exclusion(model, settings)
        if method.name == "auto":
            limit = auto.limit_of(experiment, calculator.cl, settings, curve=False)
        else:
            limit = limit_of(experiment, method.name, calculator.cl, curve=False)
            limit = advised(limit, experiment, signal_scale(limit))
        test = partial(cls_at, experiment)
        if limit.method == "toys":
            test = partial(calculator.cls, model, limit=limit)
    else:
        limit = calculator.limit(model)
        test = partial(calculator.cls, model, limit=limit)
    try:
        return limit, test(1.0)
    except ComputationError as error:
        return limit, error
