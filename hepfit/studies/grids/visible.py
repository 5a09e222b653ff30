"""Model-independent limits: on the number of signal events in one bin."""

import math
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hepfit.errors import InputError, check_loaded
from hepfit.files import PathLike
from hepfit.inference.methods import Method
from hepfit.inference.settings import (
    AsimovKind,
    CriterionName,
    EnsembleName,
    Integration,
    PriorLike,
)
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.parallel import Pool
from hepfit.results.base import Record
from hepfit.results.hypotheses import Limit
from hepfit.results.limits import Limits
from hepfit.results.visible import Region, Visible
from hepfit.studies.grids.calculator import Calculator, further_bounds
from hepfit.studies.grids.channels import Partition
from hepfit.studies.grids.signals import Signals, all_done, at_each
from hepfit.studies.grids.summaries import joint_result

if TYPE_CHECKING:
    from distributed import Client


class _TestedRegion(Record, frozen=True, kw_only=True):
    region: Region
    about: Limits
    control: list[str]


def visible(
    regions: Signals,
    luminosity: float | None = None,
    cl: float = 0.95,
    *,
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
) -> Visible:
    """Give each region's limits on events and on the visible cross section, its CLb and its p₀.

    Parameters
    ----------
    regions
        The signal regions, from `load_regions`.
    luminosity
        In fb⁻¹. Without it there is no cross section.
    cl, method, asimov, inject, minimizer
        As in `limit`.
    criterion, toys, precision, ensemble, seed, prior, integration, bands
        As in `limit`, for the methods that have them.
    workers, scheduler, store
        As in `limit`, but they share out and keep whole regions, with every method.

    Returns
    -------
    Visible
        For each of its `regions`: the limits on events, the observed one over the luminosity as
        `cross_section`, `CLb` at that limit, and the background's `p_value` and `significance`.

    Raises
    ------
    InputError
        If an option is out of range, or the method has no use for it.
    ComputationError
        If a region gives no limit.

    Examples
    --------
    >>> regions = hepfit.load_regions("workspaces/two_masses.json", ["soft", "medium", "hard"])
    >>> soft = hepfit.visible(regions, 139, method="asymptotic", workers=1).regions[0]
    >>> round(soft.observed), round(soft.cross_section, 3)
    (45, 0.327)
    """
    check_loaded(regions, Signals, "load_regions")
    if luminosity is not None and not 0 < luminosity < math.inf:
        raise InputError(f"the luminosity must be a positive number of fb⁻¹, not {luminosity}")
    calculator = Calculator.of(locals())
    kept = calculator.store(store, "visible", {})
    test = partial(_test, calculator)
    with Pool(workers, scheduler) as pool:
        outcomes = at_each(
            regions.points,
            test,
            _TestedRegion,
            pool,
            kept,
            with_priors=calculator.has_priors,
            variant=calculator.variant,
        )
    tested = all_done(regions.points, outcomes)
    done = {point.name: item for point, item in zip(regions.points, tested, strict=True)}
    rows = []
    for name, item in done.items():
        size = events / luminosity if (events := item.region.observed) and luminosity else None
        rows.append(replace(item.region, name=name, cross_section=size))
    about = joint_result([(name, item.about) for name, item in done.items()])
    about["notes"] = [*regions.notes, *about["notes"]]
    result = Visible(**about, regions=rows, luminosity=luminosity, control=tested[-1].control)
    return result.with_methods(rows)


def _test(calculator: Calculator, model: Model) -> _TestedRegion:
    limit = calculator.limit(model)
    test = calculator.cls(model, limit.observed, limit) if limit.observed else None
    excess = None if limit.origin.blind else calculator.significance(model, limit)
    region = Region.of(
        "",
        limit,
        cross_section=None,
        CLb=test.CLb if test else None,
        CLb_error=getattr(test, "CLb_error", None),
        p_value=min(excess.p_value or 0.0, 0.5) if excess else None,
        p_value_error=getattr(excess, "p_value_error", None),
        p_value_is_bound="observed" in getattr(excess, "bounds", []),
        significance=excess.observed if excess else None,
    )
    notes = limit.notes + further_bounds(limit, test, excess)
    about = Limits(**calculator.record(limit), notes=notes)
    return _TestedRegion(region=region, about=about, control=Partition([], {}).parts(model)[1])
