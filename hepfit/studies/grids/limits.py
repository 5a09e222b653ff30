"""Limits and CLs at every point of a signal grid."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from hepfit.errors import ComputationError, HepfitError, check_loaded
from hepfit.files import PathLike
from hepfit.inference.asymptotics import CRITERIA
from hepfit.inference.expectation import Experiment
from hepfit.inference.hypotheses import cls_at
from hepfit.inference.limits import limit_of
from hepfit.model.model import Model
from hepfit.results.base import Record
from hepfit.results.grids import Grid
from hepfit.results.hypotheses import CLs, Limit
from hepfit.results.limits import CURVE_NAMES, Limits
from hepfit.results.points import Failure, Point
from hepfit.studies.grids.channels import Split
from hepfit.studies.grids.exclusion import concluded
from hepfit.studies.grids.setter import Setter, pool_for, store_for
from hepfit.studies.grids.signals import Signals, at_each, joint_result
from hepfit.studies.grids.theory import predictions
from hepfit.studies.groups import Groups


class _Done(Record, frozen=True, kw_only=True):
    """A finished point, as a store keeps it."""

    point: Point
    about: Limits


def grid(
    signals: Signals,
    cl: float = 0.95,
    *,
    method: str = "asymptotic",
    cross_sections: PathLike | None = None,
    signal_cross_section: float | None = None,
    channels: bool = False,
    control: str | Sequence[str] = (),
    groups: Groups | None = None,
    **options: Any,
) -> Grid:
    """Set limits and find CLs at every point, and find the masses that they exclude.

    A point that fails is listed in the result's `failed`, and the others go on.

    Parameters
    ----------
    signals
        The points, from `load_grid`.
    cl, method, options
        As for `limit`. `workers`, `scheduler` and `store` work with every method.
    cross_sections, signal_cross_section
        As for `exclusion`.
    channels, control, groups
        Whether to set each channel's limits too, and how, as for the function `channels`.
    """
    check_loaded(signals, Signals, "load_grid")
    setter = Setter.checked(cl, method, options)
    values = [point.values for point in signals.points]
    theory = predictions(cross_sections, signal_cross_section, signals.labels, values)
    split = Split.of(control, groups) if channels or control or groups else None
    store = store_for(options, setter.identity("grid") | {"choice of channels": split})
    with pool_for(options) as pool:
        outcomes = at_each(signals.points, partial(_test, setter, split), _Done, pool, store)
    return concluded(_collected(signals, outcomes), theory)


def _collected(signals: Signals, outcomes: Sequence[_Done | HepfitError]) -> Grid:
    pairs = list(zip(signals.points, outcomes, strict=True))
    done = [(signal, item) for signal, item in pairs if isinstance(item, _Done)]
    failed = [(signal, item) for signal, item in pairs if isinstance(item, HepfitError)]
    if not done:
        signal, error = failed[0]
        raise type(error)(f"every point failed. The first is {signal.name}: {error}")
    return Grid(
        **joint_result([(signal.name, item.about) for signal, item in done]),
        labels=signals.labels,
        units=signals.units,
        points=[replace(item.point, name=x.name, values=x.values) for x, item in done],
        failed=[Failure(name=x.name, values=x.values, cause=str(error)) for x, error in failed],
    )


def _test(setter: Setter, split: Split | None, model: Model) -> _Done:
    limit, test, notes = _limit_and_cls(setter, model)
    errors = getattr(test, "CLs_exp_error", None)
    rows, more = split.limits(setter, model) if split else ([], [])
    point = Point.of(
        "",
        limit,
        values=[],
        digest=limit.origin.digest,
        CLs_obs=test.CLs_obs if test else None,
        CLs_exp=test.CLs_exp if test else None,
        CLs_errors=[getattr(test, "CLs_obs_error", None), *errors] if errors else [],
        CLs_bounds=[name for name in getattr(test, "bounds", []) if name in CURVE_NAMES],
        channels=rows,
    )
    about = Limits(**setter.record(limit), notes=[*limit.notes, *notes, *more])
    return _Done(point=point, about=about)


def _limit_and_cls(setter: Setter, model: Model) -> tuple[Limit, CLs | None, list[str]]:
    if setter.method in CRITERIA:
        # Both come from the same fits, and a grid has no use for the limit's curve.
        defaults: dict[str, Any] = {"asimov": None, "inject": 0.0, "minimizer": "newton"}
        experiment = Experiment(model, **defaults | setter.options)
        limit = limit_of(experiment, setter.method, setter.cl, curve=False)
        test = partial(cls_at, experiment)
    else:
        limit, test = setter.limit(model), partial(setter.cls, model)
    try:
        return limit, test(1.0), []
    except ComputationError as error:
        return limit, None, [f"there is a limit but no CLs: {error}"]
