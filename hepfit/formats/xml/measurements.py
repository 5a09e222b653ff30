"""A <Measurement> of the top file."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from hepfit.formats.xml.elements import Element
from hepfit.formats.xml.terms import Terms
from hepfit.formats.xml.variables import LUMI, Variables
from hepfit.workspace.parameters import REACH
from hepfit.workspace.spec import Config, Measurement, NormSys, Setting

# What ROOT takes for attributes that are not given.
NOMINAL_LUMI, LUMI_ERROR = "1", "0.1"
# The ranges of Lumi and of a gamma constraint's β end at this many times their nominal values.
WIDEST = 10.0


class Target(NamedTuple):
    """The entry of a setting that one of ROOT's names stands for."""

    name: str
    position: int = 0
    is_auxiliary: bool = False


class MeasurementReader:
    """Applies a measurement to the variables of the channels and the functions."""

    def __init__(self, element: Element, variables: Variables, terms: Terms) -> None:
        self.element, self.variables = element, variables
        self.notes = list(terms.notes)
        self.settings = dict(variables.settings)
        self.held = {name: set(own) for name, own in variables.held.items()}
        self.targets = {name: Target(name) for name in self.settings if name not in variables.bins}
        self._declare_lumi()
        for variable, name in variables.systematics.items():
            setting = terms.constrained(self.settings.get(variable, Setting(variable)), name)
            self.settings[variable] = setting
            self._declare(f"beta_{name}" if setting.constraint == "gamma" else variable, variable)
        for variable, name, position in variables.gammas():
            self._declare(variable, name, position, name in variables.constraints)
        self.unchangeable = {
            f"{prefix}_{name}"
            for name in (*terms.gamma, *terms.spreads["LogNormal"])
            for prefix in ("theta", "tau", "kappa")
        }
        for child in element.all("ParamSetting"):
            self._apply(child)

    def measurement(self) -> Measurement:
        settings = [self._with_held_bins(item) for item in self.settings.values()]
        pois = [name for child in self.element.all("POI") for name in child.text.split()]
        changed = [item for item in settings if item != Setting(item.name)]
        return Measurement(self.element.get("Name"), Config.of(pois, changed))

    @property
    def lumi_floats(self) -> bool:
        return not self.settings[LUMI].fixed

    def _declare(
        self, variable: str, name: str, position: int = 0, constrained: bool = True
    ) -> None:
        self.targets[variable] = Target(name, position)
        if constrained:
            self.targets[f"nom_{variable}"] = Target(name, position, is_auxiliary=True)

    def _declare_lumi(self) -> None:
        lumi = self.element.number("Lumi", NOMINAL_LUMI)
        error = self.element.number("LumiRelErr", LUMI_ERROR)
        own = self.settings.get(LUMI, Setting(LUMI, [lumi], [(0.0, WIDEST * lumi)]))
        self.settings[LUMI] = replace(
            own, fixed=own.fixed or not error, auxdata=[lumi], sigmas=[lumi * (error or 1.0)]
        )
        self.targets[LUMI] = Target(LUMI)
        self.targets["nominalLumi"] = Target(LUMI, is_auxiliary=True)

    def _apply(self, element: Element) -> None:
        skips = f"{element.where}: as in ROOT, this <ParamSetting> skips"
        constant = element.flag("Const", "False")
        if constant and element.get("Const") != "True":
            self.notes.append(f"{skips} its Const, which is not spelt 'True'")
            constant = False
        for variable in element.names():
            if variable in self.unchangeable and "Val" in element.attributes:
                raise element.error(f"set {variable} by the RelativeUncertainty of its constraint")
            if not (target := self.targets.get(variable)):
                meant = [x for x in (f"alpha_{variable}", variable.title()) if x in self.targets]
                hint = f"; write {meant[0]}" if meant else ""
                self.notes.append(f"{skips} {variable!r}, as no parameter has that name{hint}")
                continue
            if "Val" in element.attributes and target.is_auxiliary:
                self._set_auxiliary(target, element.number("Val"))
            elif "Val" in element.attributes:
                self._set_value(target, element)
            if constant and not target.is_auxiliary:
                self._hold(target)

    def _set_auxiliary(self, target: Target, value: float) -> None:
        setting, constraints = self.settings[target.name], self.variables.constraints
        usual = constraints[target.name].auxdata if target.name in constraints else [value]
        auxdata = list(setting.auxdata or usual)
        auxdata[target.position] = value
        self.settings[target.name] = replace(setting, auxdata=auxdata)

    def _set_value(self, target: Target, element: Element) -> None:
        setting, value = self.settings[target.name], element.number("Val")
        if setting.constraint == "gamma":
            lower, upper = 0.0, WIDEST
        elif setting.bounds:
            lower, upper = setting.bounds[target.position]
        elif target.name in self.variables.systematics:
            lower, upper = -REACH[NormSys], REACH[NormSys]
        else:
            lower, upper = -math.inf, math.inf
        if not lower <= value <= upper:
            value = min(max(value, lower), upper)
            self.notes.append(f"{element.where}: as in ROOT, a range cuts this Val to {value:g}")
        if setting.constraint == "gamma" and setting.spread:
            value = (value - 1) / setting.spread  # from ROOT's β to α
        inits = list(setting.inits or [1.0] * len(setting.bounds or [None]))
        inits[target.position] = value
        self.settings[target.name] = replace(setting, inits=inits)

    def _hold(self, target: Target) -> None:
        if target.name in self.variables.bins:
            self.held.setdefault(target.name, set()).add(target.position)
        else:
            self.settings[target.name] = replace(self.settings[target.name], fixed=True)

    def _with_held_bins(self, setting: Setting) -> Setting:
        """Bounds that meet hold a single γ."""
        if not self.held.get(setting.name):
            return setting
        bounds = list(setting.bounds or ())
        for position in self.held[setting.name]:
            value = setting.inits[position] if setting.inits else 1.0
            bounds[position] = value, value
        return replace(setting, bounds=bounds)
