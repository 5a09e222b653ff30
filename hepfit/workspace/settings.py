"""A parameter, and what a measurement's setting does to it."""

import math

import msgspec
from msgspec.structs import replace

from hepfit.errors import InputError, unknown
from hepfit.workspace.checks import LARGEST
from hepfit.workspace.constraints import CONSTRAINTS, Poisson
from hepfit.workspace.plugins import ConstraintPlugin
from hepfit.workspace.spec import Setting

_FREE_FACTORS = ("normfactor", "formula", "shapefactor")
# Other keys of a setting bring these constraints: `sigmas_below`, and `plugin`.
_IMPLIED = ("split", "custom")


class Parameter(msgspec.Struct, frozen=True):
    """One number of the model. A modifier that acts bin by bin declares one for each bin."""

    name: str
    kind: str
    index: int | None = None  # the position among those of the same name
    channel: str | None = None  # set where the parameter belongs to one channel
    init: float = 1.0
    nominal: float = 1.0  # the pre-fit value
    bounds: tuple[float, float] = (0.0, math.inf)
    fixed: bool = False
    constraint: str | None = None  # a key of CONSTRAINTS
    auxdata: float = 0.0
    width: float = 1.0  # σ of a Gaussian constraint, τ of a Poisson or gamma one
    width_below: float = 1.0  # σ of a split Gaussian below its centre
    spread: float = 0.0  # δ > 0 puts ((1 + δ)^θ − 1)/δ for α in a normsys
    idle: bool = False  # a γ with no yield or no uncertainty, which stays at 1
    plugin: ConstraintPlugin | None = None

    @property
    def sigma(self) -> float | None:
        """The width of the constraint, in the parameter's own units."""
        return CONSTRAINTS[self.constraint].sigma(self) if self.constraint else None

    @property
    def centre(self) -> float:
        """The value at which the constraint is largest, or else the pre-fit value."""
        return CONSTRAINTS[self.constraint].centre(self) if self.constraint else self.nominal

    @property
    def label(self) -> str:
        return self.name if self.index is None else f"{self.name}[{self.index}]"


def apply_setting(setting: Setting, group: list[Parameter], where: str) -> list[Parameter]:
    """Return the parameters of one name as a measurement wants them."""
    if setting.constraint or setting.spread is not None:
        group = [_with_constraint(parameter, setting, where) for parameter in group]
    _check(setting, group, where)
    return [
        parameter if parameter.idle else _with_numbers(parameter, setting, index, where)
        for index, parameter in enumerate(group)
    ]


def _with_numbers(parameter: Parameter, setting: Setting, index: int, where: str) -> Parameter:
    parameter = replace(parameter, fixed=setting.fixed)
    if setting.bounds:
        lower, upper = setting.bounds[index]
        # JSON has no infinity, so a huge number stands for it.
        bounds = lower if lower > -LARGEST else -math.inf, upper if upper < LARGEST else math.inf
        parameter = replace(parameter, bounds=bounds)
    if widths := setting.sigmas or setting.factors:
        if widths[index] <= 0 and not setting.fixed:
            raise InputError(f"{where}: sigmas and factors must be positive, or it be fixed")
        parameter = replace(parameter, width=widths[index] if widths[index] > 0 else 1.0)
    if setting.sigmas_below:
        parameter = replace(parameter, constraint="split", width_below=setting.sigmas_below[index])
    if setting.inits:
        parameter = replace(parameter, init=setting.inits[index], nominal=setting.inits[index])
    if setting.auxdata:
        parameter = replace(parameter, auxdata=setting.auxdata[index])
    if parameter.kind == "lumi" and not setting.inits:
        parameter = replace(parameter, init=parameter.auxdata, nominal=parameter.auxdata)
    if (setting.auxdata or setting.factors) and not parameter.fixed:
        parameter = replace(parameter, nominal=parameter.centre)
    if plugin := setting.plugin:
        centre, width = parameter.centre, plugin.width(parameter.centre, where)
        return replace(parameter, constraint="custom", plugin=plugin, auxdata=centre, width=width)
    return parameter


def _with_constraint(parameter: Parameter, setting: Setting, where: str) -> Parameter:
    wanted, spread = setting.constraint, setting.spread
    names = [name for name in (*CONSTRAINTS, "lognormal") if name not in _IMPLIED]
    if wanted and wanted not in names:
        raise InputError(f"{where}: {unknown('constraint', wanted, names)}")
    if wanted in ("gamma", "lognormal") and parameter.kind.endswith(("normsys", "histosys")):
        if not 1e-6 < (spread := spread or 0.0) < 1e6:
            raise InputError(f"{where}: a {wanted} constraint needs a positive spread")
        if wanted == "lognormal":
            return replace(parameter, spread=spread)
        tau, bounds = spread**-2, (-1 / spread, 9 / spread)
        return replace(parameter, constraint="gamma", bounds=bounds, width=tau, auxdata=tau)
    if spread is not None:
        raise InputError(f"{where}: a spread needs a gamma or lognormal constraint on a normsys")
    if wanted not in ("gamma", "lognormal") and parameter.kind in _FREE_FACTORS:
        if not setting.auxdata:
            raise InputError(f"{where}: a constraint on a factor needs its auxdata")
        return replace(parameter, constraint=wanted)
    if (wanted, parameter.kind) == ("poisson", "staterror"):
        tau = parameter.width**-2
        return replace(parameter, constraint="poisson", width=tau, auxdata=tau)
    if (wanted, parameter.kind) == ("gaussian", "shapesys"):
        return replace(parameter, constraint="gaussian", auxdata=1.0, width=parameter.width**-0.5)
    if wanted == parameter.constraint or (_has_sigma(wanted) and _has_sigma(parameter.constraint)):
        return replace(parameter, constraint=wanted)
    raise InputError(f"{where}: a {parameter.kind} cannot have a {wanted} constraint")


def _has_sigma(constraint: str | None) -> bool:
    """Say whether a constraint measures θ itself, rather than counting events."""
    return constraint in CONSTRAINTS and not issubclass(CONSTRAINTS[constraint], Poisson)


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
        "sigmas": _has_sigma(constraint),
        "sigmas_below": constraint == "gaussian",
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
    if min(setting.sigmas_below or [1]) <= 0:
        raise InputError(f"{where}: sigmas_below must be positive")
    if constraint in ("poisson", "gamma") and min(setting.auxdata or [0]) < 0:
        raise InputError(f"{where}: the auxdata of a Poisson constraint cannot be negative")
