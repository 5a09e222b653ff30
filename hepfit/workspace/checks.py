"""Refuse a workspace that has no meaning, and name the place."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from msgspec import UNSET

from hepfit.errors import InputError
from hepfit.workspace.densities import check_density
from hepfit.workspace.spec import (
    Channel,
    Custom,
    Density,
    Envelope,
    Formula,
    HistoSys,
    MCStat,
    Modifier,
    Morph,
    Normalising,
    NormSys,
    Sample,
    Shape,
    ShapeN,
    ShapeSys,
    ShapeU,
    StatError,
    Templated,
    Templates,
    Workspace,
    place,
)

# Products and squares of numbers below this stay far from overflow.
LARGEST = 1e30

_EXCLUSIVE = [
    *((kind, "shapeN") for kind in ("shape", "shapeU")),
    *((kind, "histosys") for kind in ("shape", "shapeU", "shapeN")),
    *(("mcstat", kind) for kind in ("staterror", "shapesys", "shapefactor")),
]


def check_model(workspace: Workspace) -> None:
    """Check everything but the observations and the parameter settings."""
    for what, items in (("channel", workspace.channels), ("measurement", workspace.measurements)):
        if not items:
            raise InputError(f"the workspace has no {what}s")
        check_unique("the workspace", what, (item.name for item in items))
    for channel in workspace.channels:
        if not channel.samples or not channel.bins:
            raise InputError(f"{place(channel)} has no {'bins' if channel.samples else 'samples'}")
        check_unique(place(channel), "sample", (sample.name for sample in channel.samples))
        for sample in channel.samples:
            _check_sample(channel, sample)
        if (edges := channel.edges) is not None and (
            _fault(edges, channel.bins + 1) or sorted(set(edges)) != edges
        ):
            raise InputError(f"{place(channel)} needs {channel.bins + 1} finite, rising edges")
        for index in _unfillable(channel):
            if sum(sample.data[index] for sample in channel.samples) < 0:
                raise InputError(
                    f"{place(channel)}, bin {index}: the total yield is negative, and no "
                    "parameter can raise it; merge the bin with a neighbour"
                )


def observed_counts(workspace: Workspace) -> list[float]:
    """Return the checked observations, in the order of the channels."""
    check_unique("the workspace", "observation", (item.name for item in workspace.observations))
    by_name = {item.name: item.data for item in workspace.observations}
    for channel in workspace.channels:
        if channel.name not in by_name:
            raise InputError(
                f"{place(channel)} has no observation of that name; add one, "
                "or use --blind to work without data"
            )
        counts, where = by_name[channel.name], f"observation of {place(channel)}"
        if fault := _fault(counts, channel.bins):
            raise InputError(where + fault)
        if min(counts) < 0:
            index = counts.index(min(counts))
            raise InputError(f"{where}, bin {index}: the count {counts[index]:g} is negative")
        for index in _unfillable(channel):
            if counts[index] > 0:
                raise InputError(
                    f"{place(channel)}, bin {index}: events are observed, but no sample can "
                    "fill the bin; merge it with a neighbour or give it a background"
                )
    return [count for channel in workspace.channels for count in by_name[channel.name]]


def check_unique(where: str, what: str, names: Iterable[str]) -> None:
    """Refuse a repeated name."""
    names = list(names)
    if len(set(names)) < len(names):
        name, times = Counter(names).most_common(1)[0]
        raise InputError(f"{where} has the {what} {name!r} {times} times; names must be unique")


def _check_sample(channel: Channel, sample: Sample) -> None:
    bins = channel.bins
    if fault := _fault(sample.data, bins):
        raise InputError(place(channel, sample) + fault)
    by_type: dict[type, list[Any]] = defaultdict(list)
    for modifier in sample.modifiers:
        by_type[type(modifier)].append(modifier)
    groups = {group[0].kind: group for group in by_type.values()}
    for group in groups.values():
        for modifier, fault in _faults(group, sample.data):
            raise InputError(place(channel, sample, modifier) + fault)
    for pair in _EXCLUSIVE:
        if pair[0] in groups and pair[1] in groups:
            raise InputError(f"{place(channel, sample)} cannot have both {' and '.join(pair)}")
    shapes = (item for kind in (Shape, ShapeU, ShapeN) for item in by_type.get(kind, ()))
    if len({item.data.hist_mode for item in shapes}) > 1:
        raise InputError(f"{place(channel, sample)}: its shapes must have the same hist_mode")
    if len(groups.get("mcstat", ())) > 1:
        raise InputError(f"{place(channel, sample)} has more than one mcstat")
    for kind, group in groups.items():
        check_unique(place(channel, sample), kind, [item.name for item in group])
    if densities := [*groups.get("density", ()), *groups.get("envelope", ())]:
        if len(densities) > 1:
            raise InputError(f"{place(channel, sample)} has more than one density or envelope")
        _check_densities(channel, densities[0], place(channel, sample, densities[0]))


def _check_densities(channel: Channel, modifier: Density | Envelope, where: str) -> None:
    if channel.edges is None:
        raise InputError(f"{where}: the channel needs `edges`, for the density to have an axis")
    if isinstance(modifier, Density):
        check_density(modifier, where)
        return
    if not modifier.data:
        raise InputError(f"{where} has no alternatives")
    check_unique(where, "alternative", (item.name for item in modifier.data))
    for density in modifier.data:
        check_density(density, f"{where}, alternative {density.name!r}")
    if modifier.penalties is not None and _fault(modifier.penalties, len(modifier.data)):
        raise InputError(f"{where} needs a finite penalty for each alternative")


def _faults(group: list[Any], yields: list[float]) -> Iterator[tuple[Modifier, str]]:
    """Check modifiers of one type. There may be 100,000, so the common ones cost no call."""
    if isinstance(group[0], Normalising):
        for modifier in group:
            hi, lo = modifier.data.hi, modifier.data.lo
            if not (0 < hi < LARGEST and 0 < lo < LARGEST) and (fault := _factor_fault(modifier)):
                yield modifier, fault
        return
    if isinstance(group[0], HistoSys):
        group = [
            item
            for item in group
            if item.data.bins is not UNSET
            or not len(up := item.data.hi_data) == len(down := item.data.lo_data) == len(yields)
            or not math.hypot(*up, *down) < LARGEST
        ]
    yield from ((item, fault) for item in group if (fault := _binned_fault(item, yields)))


def _factor_fault(modifier: Normalising) -> str | None:
    hi, lo = modifier.data.hi, modifier.data.lo
    if not (0 <= hi < LARGEST and 0 <= lo < LARGEST):
        return f": hi = {hi:g} and lo = {lo:g}, but a factor must be finite and not negative"
    return None if type(modifier) is NormSys else ": a factor of 0 has no logarithm"


def _binned_fault(modifier: Modifier, yields: list[float]) -> str | None:
    if isinstance(modifier, HistoSys) and modifier.data.bins is not UNSET:
        return _listed_fault(modifier.data.bins, modifier.data, len(yields))
    if isinstance(modifier, Templated):
        for key, values in (("hi_data", modifier.data.hi_data), ("lo_data", modifier.data.lo_data)):
            if fault := _fault(values, len(yields)):
                return f", {key}{fault}"
        if type(modifier.data) is Morph:
            return _morph_fault(modifier.data, yields, type(modifier) is ShapeN)
    elif type(modifier) is Custom:
        if modifier.data.bins not in (1, len(yields)):
            return f": its factor has {modifier.data.bins} bins, but the channel has {len(yields)}"
    elif type(modifier) is Formula:
        return _formula_fault(modifier, len(yields))
    elif type(modifier) is MCStat:
        data = modifier.data
        if not (abs(data.threshold) < LARGEST and abs(data.weight) < LARGEST):
            return ": the threshold and the weight must be finite"
        if min(data.errors, default=0) < 0:
            return ": an error is negative"
        return _fault(data.errors, len(yields))
    elif isinstance(modifier, StatError | ShapeSys):
        if fault := _fault(modifier.data, len(yields)):
            return fault
        # Converters multiply a relative uncertainty by the yield, so it may share its sign.
        for index, uncertainty in enumerate(modifier.data):
            if uncertainty < 0 < yields[index]:
                return f", bin {index}: the uncertainty {uncertainty:g} is negative"
    return None


def _listed_fault(listed: list[int], templates: Templates, count: int) -> str | None:
    if not len(listed) == len(templates.hi_data) == len(templates.lo_data):
        return ": hi_data and lo_data need one number for each of `bins`"
    bins = np.asarray(listed)
    if len(bins) and not (bins[0] >= 0 and bins[-1] < count and (bins[1:] > bins[:-1]).all()):
        return f": `bins` must rise, and lie between 0 and {count - 1}"
    for key, values in (("hi_data", templates.hi_data), ("lo_data", templates.lo_data)):
        if not (finite := np.abs(values) < LARGEST).all():
            index = int(finite.argmin())
            return f", {key}{_not_finite(values[index], listed[index])}"
    return None


def _formula_fault(formula: Formula, bins: int) -> str | None:
    for name, values in formula.constants.items():
        if fault := _fault(values, bins):
            return f", constant {name!r}{fault}"
    for name, names in formula.parameters.items():
        if name in formula.constants:
            return f": {name!r} is both a constant and a parameter"
        if len(names) != bins:
            return f": {name!r} stands for {len(names)} parameters, but there are {bins} bins"
    return None


def _morph_fault(morph: Morph, yields: list[float], logarithmic: bool) -> str | None:
    if not 1e-6 < morph.scale < 1e2:
        return f": the scale {morph.scale:g} must lie between 1e-6 and 100"
    for name, values in (("nominal", yields), ("up", morph.hi_data), ("down", morph.lo_data)):
        needs_area = morph.hist_mode != 2 or (logarithmic and name == "nominal")
        if needs_area and sum(values) <= 0:
            return f": the {name} template sums to {sum(values):g}, so it has no shape"
    return None


def _fault(values: list[float], bins: int) -> str | None:
    if len(values) != bins:
        return f": the length is {len(values)}, but the channel's first sample has length {bins}"
    if math.hypot(*values) < LARGEST:  # one call clears nearly every list
        return None
    for value in values:
        if not -LARGEST < value < LARGEST:
            return _not_finite(value, values.index(value))
    return None


def _not_finite(value: float, index: int) -> str:
    return f", bin {index}: {value} is not a finite number below {LARGEST:g}"


def _unfillable(channel: Channel) -> list[int]:
    """Return the bins in which no sample is positive, and no modifier can make one so."""
    columns = zip(*(sample.data for sample in channel.samples), strict=True)
    return [
        index
        for index, yields in enumerate(columns)
        if max(yields) <= 0
        and not any(
            _may_fill(item, sample.data[index], index)
            for sample in channel.samples
            for item in sample.modifiers
        )
    ]


def _may_fill(modifier: Modifier, nominal: float, index: int) -> bool:
    if isinstance(modifier, HistoSys) and modifier.data.bins is not UNSET:
        if index not in modifier.data.bins:
            return False
        index = modifier.data.bins.index(index)
    if isinstance(modifier, Templated):
        return not modifier.data.hi_data[index] == nominal == modifier.data.lo_data[index]
    if isinstance(modifier, MCStat):
        return modifier.data.errors[index] > 0
    return isinstance(modifier, Formula | Custom) and nominal != 0
