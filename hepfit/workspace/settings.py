"""A parameter, and what a measurement's setting does to it."""

import math
from typing import Literal

import msgspec

from hepfit.errors import InputError
from hepfit.workspace.checks import LARGEST
from hepfit.workspace.spec import Setting

_FREE_FACTORS = ("normfactor", "formula", "shapefactor")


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
    constraint: Literal["gaussian", "split", "poisson", "gamma"] | None = None
    auxdata: float = 0.0
    width: float = 1.0  # σ of a Gaussian constraint, τ of a Poisson or gamma one
    width_below: float = 1.0  # σ of a split Gaussian below its centre
    spread: float = 0.0  # δ > 0 puts ((1 + δ)^θ − 1)/δ for α in a normsys
    idle: bool = False  # a γ with no yield or no uncertainty, which stays at 1

    @property
    def sigma(self) -> float | None:
        """The width of the constraint, in the parameter's own units."""
        if self.constraint == "poisson":
            return math.sqrt(self.auxdata or 1.0) / self.width
        widths = {"gaussian": self.width, "split": (self.width + self.width_below) / 2}
        return widths.get(self.constraint, 1.0) if self.constraint else None

    @property
    def label(self) -> str:
        return self.name if self.index is None else f"{self.name}[{self.index}]"


def apply_setting(setting: Setting, group: list[Parameter], where: str) -> None:
    """Change the parameters of one name as a measurement asks."""
    if setting.constraint or setting.spread is not None:
        for parameter in group:
            _change_constraint(parameter, setting, where)
    _check(setting, group, where)
    widths = setting.sigmas or setting.factors
    for index, parameter in enumerate(group):
        if parameter.idle:
            continue
        parameter.fixed = setting.fixed
        if setting.bounds:
            lower, upper = setting.bounds[index]
            # JSON has no infinity, so a huge number stands for it.
            parameter.bounds = (
                lower if lower > -LARGEST else -math.inf,
                upper if upper < LARGEST else math.inf,
            )
        if widths:
            if widths[index] <= 0 and not setting.fixed:
                raise InputError(f"{where}: sigmas and factors must be positive, or it be fixed")
            parameter.width = widths[index] if widths[index] > 0 else 1.0
        if setting.sigmas_below:
            parameter.constraint, parameter.width_below = "split", setting.sigmas_below[index]
        if setting.inits:
            parameter.init = parameter.nominal = setting.inits[index]
        if setting.auxdata:
            parameter.auxdata = setting.auxdata[index]
        if parameter.kind == "lumi" and not setting.inits:
            parameter.init = parameter.nominal = parameter.auxdata
        if (setting.auxdata or setting.factors) and not parameter.fixed:
            parameter.nominal = _centre(parameter)


def _centre(parameter: Parameter) -> float:
    """Return the value at which a parameter's constraint is largest."""
    if parameter.constraint == "poisson":
        return parameter.auxdata / parameter.width
    if parameter.constraint == "gamma":
        return (parameter.auxdata - parameter.width) / math.sqrt(parameter.width)
    return parameter.auxdata


def _change_constraint(parameter: Parameter, setting: Setting, where: str) -> None:
    wanted, spread = setting.constraint, setting.spread
    if wanted in ("gamma", "lognormal") and parameter.kind.endswith(("normsys", "histosys")):
        if not 1e-6 < (spread := spread or 0.0) < 1e6:
            raise InputError(f"{where}: a {wanted} constraint needs a positive spread")
        if wanted == "lognormal":
            parameter.spread = spread
        else:
            parameter.constraint, parameter.bounds = "gamma", (-1 / spread, 9 / spread)
            parameter.width = parameter.auxdata = spread**-2
    elif spread is not None:
        raise InputError(f"{where}: a spread needs a gamma or lognormal constraint on a normsys")
    elif wanted in ("gaussian", "poisson") and parameter.kind in _FREE_FACTORS:
        if not setting.auxdata:
            raise InputError(f"{where}: a constraint on a factor needs its auxdata")
        parameter.constraint = wanted
    elif (wanted, parameter.kind) == ("poisson", "staterror"):
        parameter.constraint = "poisson"
        parameter.width = parameter.auxdata = parameter.width**-2
    elif (wanted, parameter.kind) == ("gaussian", "shapesys"):
        parameter.constraint, parameter.auxdata = "gaussian", 1.0
        parameter.width **= -0.5
    elif wanted != parameter.constraint:
        raise InputError(f"{where}: a {parameter.kind} cannot have a {wanted} constraint")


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
