"""Model-independent limits: on the number of signal events in one bin."""

import math
from functools import partial
from typing import Any

from msgspec.structs import replace

from hepfit.errors import InputError, check_loaded
from hepfit.model.model import Model
from hepfit.results.base import Record
from hepfit.results.limits import Limits
from hepfit.results.visible import Region, Visible
from hepfit.studies.grids.channels import Split
from hepfit.studies.grids.setter import Setter, pool_for, store_for
from hepfit.studies.grids.signals import Signals, all_done, at_each, joint_result


class _Done(Record, frozen=True, kw_only=True):
    region: Region
    about: Limits
    control: list[str]


def visible(
    regions: Signals,
    luminosity: float | None = None,
    cl: float = 0.95,
    *,
    method: str = "asymptotic",
    **options: Any,
) -> Visible:
    """Give each region's limits on events and on the visible cross section, its CLb and its p₀.

    Parameters
    ----------
    regions
        The signal regions, from `load_regions`.
    luminosity
        In fb⁻¹. Without it there is no cross section.
    cl, method, options
        As for `limit`.
    """
    check_loaded(regions, Signals, "load_regions")
    if luminosity is not None and not 0 < luminosity < math.inf:
        raise InputError(f"the luminosity must be a positive number of fb⁻¹, not {luminosity}")
    setter = Setter.checked(cl, method, options)
    store = store_for(options, setter.identity("visible"))
    with pool_for(options) as pool:
        outcomes = at_each(regions.points, partial(_test, setter), _Done, pool, store)
    done = dict(
        zip((x.name for x in regions.points), all_done(regions.points, outcomes), strict=True)
    )
    rows = []
    for name, item in done.items():
        size = events / luminosity if (events := item.region.observed) and luminosity else None
        rows.append(replace(item.region, name=name, cross_section=size))
    about = joint_result([(name, item.about) for name, item in done.items()])
    about["notes"] = [*regions.notes, *about["notes"]]
    return Visible(**about, regions=rows, luminosity=luminosity, control=item.control)


def _test(setter: Setter, model: Model) -> _Done:
    limit = setter.limit(model)
    test = setter.cls(model, limit.observed) if limit.observed else None
    excess = setter.significance(model) if limit.observed else None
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
    about = Limits(**setter.record(limit), notes=limit.notes)
    return _Done(region=region, about=about, control=Split([], {}).parts(model)[1])
