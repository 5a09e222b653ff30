"""The parameters that a workspace's modifiers declare, with a measurement's settings."""

import math
from collections.abc import Iterator
from typing import Literal

import msgspec

from hepfit.errors import InputError
from hepfit.workspace.checks import LARGEST, check_unique
from hepfit.workspace.spec import (
    Channel,
    HistoSys,
    Lumi,
    Measurement,
    Modifier,
    NormFactor,
    NormSys,
    Sample,
    Setting,
    ShapeFactor,
    ShapeSys,
    StatError,
    Workspace,
    place,
)

ALPHA_BOUNDS = (-5.0, 5.0)
GAMMA_BOUNDS = (1e-10, 10.0)
SHAPEFACTOR_BOUNDS = (0.0, 10.0)

Use = tuple[Channel, Sample, Modifier]


class Parameter(msgspec.Struct):
    """One number of the model. A modifier that acts bin by bin declares one for each bin."""

    name: str
    kind: str
    index: int | None = None  # the position among those of the same name
    channel: str | None = None  # set where the parameter belongs to one channel
    init: float = 1.0
    nominal: float = 1.0  # the pre-fit value
    bounds: tuple[float, float] = (0.0, math.inf)
    fixed: bool = False
    constraint: Literal["gaussian", "poisson"] | None = None
    auxdata: float = 0.0
    width: float = 1.0  # σ of a Gaussian constraint, τ of a Poisson one
    idle: bool = False  # a γ with no yield or no uncertainty, which stays at 1

    @property
    def sigma(self) -> float | None:
        """The width of the constraint, in the parameter's own units."""
        if self.constraint == "poisson":
            return math.sqrt(max(self.auxdata, 1.0)) / self.width
        return self.width if self.constraint else None

    @property
    def label(self) -> str:
        return self.name if self.index is None else f"{self.name}[{self.index}]"


def declare(workspace: Workspace, measurement: Measurement) -> list[Parameter]:
    """Return the workspace's parameters, in the order of their names."""
    uses = _uses(workspace)
    settings = [item for item in measurement.config.parameters if item.name in uses]
    check_unique(f"measurement {measurement.name!r}", "setting", (item.name for item in settings))
    by_name = {item.name: item for item in settings}
    parameters = []
    for name in sorted(uses):
        group = list(_defaults(name, uses[name]))
        if name in by_name or group[0].kind == "lumi":
            where = f"measurement {measurement.name!r}, parameter {name!r}"
            _apply(by_name.get(name, Setting(name)), group, where)
        parameters += group
    return parameters


def _uses(workspace: Workspace) -> dict[str, list[Use]]:
    """Map each name to its modifiers. Of those that act on whole samples, one stands for all."""
    uses: dict[str, list[Use]] = {}
    seen: set[tuple[type, str]] = set()
    # pyhf numbers the bins of a staterror in the alphabetical order of the channels.
    for channel in sorted(workspace.channels, key=lambda item: item.name):
        for sample in channel.samples:
            for modifier in sample.modifiers:
                if (key := (type(modifier), modifier.name)) not in seen:
                    uses.setdefault(modifier.name, []).append((channel, sample, modifier))
                    if not isinstance(modifier, StatError | ShapeSys | ShapeFactor):
                        seen.add(key)
    for first, *others in uses.values():
        for other in others:
            if reason := _conflict(first, other):
                raise InputError(
                    f"{place(*other)} shares its name with {place(*first)}, but {reason}; "
                    "rename one of them"
                )
    return uses


def _conflict(first: Use, other: Use) -> str | None:
    kinds = {type(first[2]), type(other[2])}
    if len(kinds) > 1 and kinds != {NormSys, HistoSys}:
        return "only a normsys and a histosys can be one parameter"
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
        case NormSys() | HistoSys():
            yield Parameter(
                name, kind, init=0.0, nominal=0.0, bounds=ALPHA_BOUNDS, constraint="gaussian"
            )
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
    gamma.constraint, gamma.bounds, gamma.auxdata = constraint, GAMMA_BOUNDS, 1.0
    if total <= error / LARGEST or error <= total / LARGEST:
        gamma.idle = gamma.fixed = True  # its unit constraint remains, as a constant of pyhf's
    elif constraint == "gaussian":
        gamma.width = error / total
    else:
        gamma.width = gamma.auxdata = (total / error) ** 2
    return gamma


def _apply(setting: Setting, group: list[Parameter], where: str) -> None:
    _check(setting, group, where)
    widths = setting.sigmas or setting.factors
    for index, parameter in enumerate(group):
        if parameter.idle:
            continue
        parameter.fixed = setting.fixed
        if setting.bounds:
            parameter.bounds = setting.bounds[index]
        if widths:
            if widths[index] <= 0 and not setting.fixed:
                raise InputError(f"{where}: sigmas and factors must be positive, or it be fixed")
            parameter.width = widths[index] if widths[index] > 0 else 1.0
        if setting.inits:
            parameter.init = parameter.nominal = setting.inits[index]
        if setting.auxdata:
            parameter.auxdata = setting.auxdata[index]
        if parameter.kind == "lumi" and not setting.inits:
            parameter.init = parameter.nominal = parameter.auxdata
        if (setting.auxdata or setting.factors) and not parameter.fixed:
            scale = parameter.width if parameter.constraint == "poisson" else 1.0
            parameter.nominal = parameter.auxdata / scale


def _check(setting: Setting, group: list[Parameter], where: str) -> None:
    kind, constraint = group[0].kind, group[0].constraint
    if kind == "lumi" and not setting.sigmas:
        raise InputError(
            f"{where}: a lumi modifier needs its uncertainty; add a setting such as "
            '{"name": "lumi", "auxdata": [1.0], "sigmas": [0.02]} to the measurement'
        )
    applies = {
        "inits": True,
        "bounds": True,
        "auxdata": constraint is not None,
        "sigmas": constraint == "gaussian",
        "factors": constraint == "poisson",
    }
    for key, allowed in applies.items():
        if (values := getattr(setting, key)) is None:
            continue
        if not allowed:
            raise InputError(f"{where}: a {kind} has no use for {key}")
        if len(values) != len(group):
            raise InputError(f"{where}: {key} has length {len(values)}, but needs {len(group)}")
        if key != "bounds" and not all(abs(value) < LARGEST for value in values):
            raise InputError(f"{where}: {key} holds a number that is not finite")
    for lower, upper in setting.bounds or ():
        if not lower <= upper:
            raise InputError(f"{where}: the bounds [{lower:g}, {upper:g}] are not in rising order")
    if constraint == "poisson" and min(setting.auxdata or [0]) < 0:
        raise InputError(f"{where}: the auxdata of a Poisson constraint cannot be negative")
