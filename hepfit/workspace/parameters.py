"""The parameters that a workspace's modifiers declare, with a measurement's settings."""

import math
from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from hepfit.errors import InputError, unknown
from hepfit.workspace import densities, editing, formulas, mcstats
from hepfit.workspace.checks import LARGEST, check_unique
from hepfit.workspace.settings import Parameter as Parameter
from hepfit.workspace.settings import apply_setting
from hepfit.workspace.spec import (
    Channel,
    Custom,
    Density,
    Envelope,
    Formula,
    HistoSys,
    LogNormal,
    LogUniform,
    Lumi,
    MCStat,
    Measurement,
    Modifier,
    NormFactor,
    NormSys,
    Sample,
    Setting,
    Shape,
    ShapeFactor,
    ShapeN,
    ShapeSys,
    ShapeU,
    StatError,
    Workspace,
    place,
)

# The modifiers whose parameter has a unit Gaussian constraint, and how far each lets it go.
REACH = {NormSys: 5.0, HistoSys: 5.0, LogNormal: 7.0, Shape: 4.0, ShapeN: 7.0}
# The kinds of the parameters that are free between −1 and 1.
UNIFORM_KINDS = ("lnU", "shapeU", "lnU+shapeU")
# The kind of the fixed parameter whose auxiliary datum is the result of measuring a formula.
DATUM = "datum"
# The kind of an envelope's parameter, whose value is the number of an alternative.
INDEX = "index"
# pyhf stops these at 10. Nobody wrote that bound, so it must not shape a result.
GAMMA_BOUNDS = (1e-10, math.inf)
SHAPEFACTOR_BOUNDS = (0.0, math.inf)

Use = tuple[Channel, Sample, Modifier]


def declare(workspace: Workspace, measurement: Measurement) -> list[Parameter]:
    """Return the workspace's parameters, in the order of their names."""
    uses, indirect = _uses(workspace)
    groups = {name: list(_defaults(name, own)) for name, own in uses.items()}
    for use in indirect:
        _declare_indirect(use, groups)
    if measurement.constraints:
        _declare_constrained(measurement, groups)
    settings = [item for item in measurement.config.parameters if item.name in groups]
    check_unique(f"measurement {measurement.name!r}", "setting", (item.name for item in settings))
    by_name = {item.name: item for item in settings}
    for name, group in groups.items():
        if name in by_name or group[0].kind == "lumi":
            where = f"measurement {measurement.name!r}, parameter {name!r}"
            groups[name] = apply_setting(by_name.get(name, Setting(name)), group, where)
    return [parameter for name in sorted(groups) for parameter in groups[name]]


def _uses(workspace: Workspace) -> tuple[dict[str, list[Use]], list[Use]]:
    """Map each parameter's name to its modifiers, and list those that are named otherwise.

    Of the modifiers that act on whole samples, one stands for all of its kind and name.
    """
    uses: dict[str, list[Use]] = {}
    pooled: dict[str, Use] = {}
    formulas: dict[object, Use] = {}
    custom: list[Use] = []
    shapes: list[Use] = []
    seen: set[tuple[type, str]] = set()
    # pyhf numbers the bins of a staterror in the alphabetical order of the channels.
    for channel in sorted(workspace.channels, key=lambda item: item.name):
        for sample in channel.samples:
            for modifier in sample.modifiers:
                if (key := (type(modifier), modifier.name)) in seen:
                    continue
                use = channel, sample, modifier
                if isinstance(modifier, MCStat):
                    pooled[channel.name] = use
                elif isinstance(modifier, Formula):
                    formulas[id(modifier) if modifier.per_bin else modifier.data] = use
                elif isinstance(modifier, Custom):
                    custom.append(use)
                elif isinstance(modifier, Density | Envelope):
                    shapes.append(use)
                else:
                    uses.setdefault(modifier.name, []).append(use)
                    if not isinstance(modifier, StatError | ShapeSys | ShapeFactor):
                        seen.add(key)
    for first, *others in uses.values():
        for other in others:
            if reason := _conflict(first, other):
                raise InputError(
                    f"{place(*other)} shares its name with {place(*first)}, but {reason}; "
                    "rename one of them"
                )
    return uses, [*pooled.values(), *custom, *formulas.values(), *shapes]


def _conflict(first: Use, other: Use) -> str | None:
    kinds = {type(first[2]), type(other[2])}
    if len(kinds) > 1 and not kinds <= REACH.keys() and kinds != {LogUniform, ShapeU}:
        return "only a normsys and a histosys, or an lnN and a shape, can be one parameter"
    if kinds == {ShapeSys}:
        return "a shapesys belongs to one sample of one channel"
    if kinds == {ShapeFactor} and first[0].bins != other[0].bins:
        return "the channels have different numbers of bins"
    return None


def _defaults(name: str, uses: list[Use]) -> Iterator[Parameter]:
    channel, sample, modifier = uses[0]
    kind = "+".join(sorted({use[2].kind for use in uses}))
    match modifier:
        case NormFactor():
            yield Parameter(name, kind)
        case Lumi():
            yield Parameter(name, kind, constraint="gaussian", auxdata=1.0)
        case LogUniform() | ShapeU():
            yield Parameter(name, kind, init=0.0, nominal=0.0, bounds=(-1.0, 1.0))
        case ShapeFactor():
            owner = channel.name if all(use[0] is channel for use in uses) else None
            for index in range(channel.bins):
                yield Parameter(name, kind, index, owner, bounds=SHAPEFACTOR_BOUNDS)
        case ShapeSys():
            for index, pair in enumerate(zip(sample.data, modifier.data, strict=True)):
                yield _gamma(Parameter(name, kind, index, channel.name), "poisson", *pair)
        case StatError():
            for index, (owner, *totals) in enumerate(_pooled(uses)):
                yield _gamma(Parameter(name, kind, index, owner), "gaussian", *totals)
        case _:
            reach = min(REACH[type(use[2])] for use in uses)
            yield _unit_gaussian(Parameter(name, kind, bounds=(-reach, reach)))


def _declare_indirect(use: Use, groups: dict[str, list[Parameter]]) -> None:
    """Add the parameters of a channel's MC statistics, or those that only a function names."""
    channel, _, modifier = use
    if isinstance(modifier, Formula):
        names = formulas.names(formulas.parse(modifier.data, place(*use)))
        for name in modifier.per_bin:
            if name not in names:
                raise InputError(f"{place(*use)}: {name!r} is given for each bin, but is not used")
        for name in editing.parameter_names(modifier):
            _declare_shared(Parameter(name, "formula"), use, groups)
        return
    if isinstance(modifier, Custom):
        for name, (start, *bounds) in zip(modifier.parameters, modifier.data.ranges, strict=True):
            own = Parameter(name, "formula", None, None, start, start, (bounds[0], bounds[1]))
            _declare_shared(own, use, groups)
        return
    if isinstance(modifier, Density | Envelope):
        _declare_shapes(use, modifier, groups)
        return
    for term in mcstats.terms(channel):
        if term.name in groups:
            raise InputError(f"{place(*use)} needs the name {term.name!r}, which is taken")
        parameter = Parameter(term.name, "mcstat", None, channel.name)
        if term.events:
            factor = _gamma(parameter, "poisson", term.events, math.sqrt(term.events))
            groups[term.name] = [replace(factor, bounds=mcstats.factor_bounds(term.events))]
        else:
            widest = -mcstats.MOST_SIGMAS, mcstats.MOST_SIGMAS
            groups[term.name] = [_unit_gaussian(replace(parameter, bounds=widest))]


def _declare_shapes(
    use: Use, modifier: Density | Envelope, groups: dict[str, list[Parameter]]
) -> None:
    if isinstance(modifier, Envelope):
        # Between these bounds lie the alternatives' numbers, and none rests on one.
        bounds = -0.5, len(modifier.data) - 0.5
        index = Parameter(modifier.name, INDEX, None, None, 0.0, 0.0, bounds)
        if groups.setdefault(modifier.name, [index]) != [index]:
            raise InputError(
                f"{place(*use)} shares its name with another parameter, or with an envelope that "
                "has another number of alternatives"
            )
    for density in densities.alternatives(modifier):
        for name, start, bounds in densities.defaults(density, use[0], place(*use)):
            _declare_shared(
                Parameter(name, "formula", None, None, start, start, bounds), use, groups
            )


def _declare_shared(parameter: Parameter, use: Use, groups: dict[str, list[Parameter]]) -> None:
    """Add a parameter, unless another modifier has."""
    name = parameter.name
    if (stem := name.rpartition("[")[0]) in groups and groups[stem][0].index is not None:
        name = stem
    first = groups.setdefault(name, [parameter])[0]
    if first.index is not None or first.channel is not None:
        raise InputError(f"{place(*use)} names {first.name!r}, which belongs to single bins")
    if first.kind == INDEX:
        raise InputError(f"{place(*use)} names {first.name!r}, which is an envelope's index")


def _declare_constrained(measurement: Measurement, groups: dict[str, list[Parameter]]) -> None:
    """Check the constraints on formulas, and add the parameters that only they have."""
    names = (item.name for item in measurement.constraints)
    check_unique(f"measurement {measurement.name!r}", "constraint", names)
    owners = {item.label: name for name, group in groups.items() for item in group}
    declared = {item.name for item in measurement.config.parameters} - groups.keys()
    for item in measurement.constraints:
        where = f"measurement {measurement.name!r}, constraint {item.name!r}"
        if not (1 / LARGEST < item.sigma < LARGEST and abs(item.value) < LARGEST):
            raise InputError(f"{where}: sigma must be positive and finite, and the value finite")
        if not (labels := formulas.names(formulas.parse(item.formula, where))):
            raise InputError(f"{where}: the formula depends on no parameter")
        for label in labels:
            if label in declared:
                groups[label] = [Parameter(label, "formula")]
            elif label not in owners:  # as a free parameter, a misspelt name would undo it
                raise InputError(f"{where}: {unknown('parameter', label, sorted(owners))}")
            elif (first := groups[owners[label]][0]).channel is not None:
                if first.kind != "shapefactor":
                    raise InputError(f"{where}: {label!r} is a {first.kind} of a single bin")
                groups[first.name] = [replace(x, channel=None) for x in groups[first.name]]
    for item in measurement.constraints:
        if item.measured:
            if item.name in groups or item.name in owners or item.name in declared:
                raise InputError(f"the constraint {item.name!r} has the name of a parameter")
            datum = Parameter(item.name, DATUM, None, None, item.value, item.value, fixed=True)
            groups[item.name] = [
                replace(datum, bounds=(-math.inf, math.inf), auxdata=item.value, idle=True)
            ]


def _unit_gaussian(parameter: Parameter) -> Parameter:
    return replace(parameter, constraint="gaussian", init=0.0, nominal=0.0)


def _pooled(uses: list[Use]) -> Iterator[tuple[str, float, float]]:
    """Yield the channel, the summed yield and its uncertainty for each bin of a staterror."""
    rows: dict[str, list[tuple[list[float], list[float]]]] = {}
    for channel, sample, modifier in uses:
        assert isinstance(modifier, StatError)
        rows.setdefault(channel.name, []).append((sample.data, modifier.data))
    for name, pairs in rows.items():
        yields, errors = (zip(*table, strict=True) for table in zip(*pairs, strict=True))
        for bin_yields, bin_errors in zip(yields, errors, strict=True):
            yield name, sum(bin_yields), math.hypot(*bin_errors)


def _gamma(
    gamma: Parameter, constraint: Literal["gaussian", "poisson"], total: float, error: float
) -> Parameter:
    gamma = replace(gamma, constraint=constraint, bounds=GAMMA_BOUNDS, auxdata=1.0)
    if total <= error / LARGEST or error <= total / LARGEST:
        # Its unit constraint remains, as a constant of pyhf's.
        return replace(gamma, idle=True, fixed=True)
    if constraint == "gaussian":
        return replace(gamma, width=error / total)
    return replace(gamma, width=(total / error) ** 2, auxdata=(total / error) ** 2)
