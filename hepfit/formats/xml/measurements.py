"""The <Function> and <Measurement> elements of the top file."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from hepfit.formats.xml.channels import NOMINAL_LUMI
from hepfit.formats.xml.elements import Element
from hepfit.workspace import formulas
from hepfit.workspace.parameters import GAMMA_BOUNDS
from hepfit.workspace.spec import (
    Channel,
    Config,
    Measurement,
    NormFactor,
    Setting,
    ShapeFactor,
    ShapeSys,
    StatError,
)

# ROOT's uniform constraint is a Gaussian of this width.
UNIFORM_WIDTH = 100.0
_DEPENDENT = re.compile(r"\s*([^\s,\[\]]+)\s*(?:\[([^\[\]]*)\])?\s*(?:,|$)")


def plain_name(name: str) -> str:
    """Return pyhf's name for one of ROOT's parameters."""
    return "lumi" if name == "Lumi" else name.removeprefix("alpha_")


def read_functions(top: Element) -> tuple[dict[str, str], dict[str, Setting]]:
    """Return the formulas by name, and the settings of the parameters that they declare."""
    texts: dict[str, str] = {}
    settings: dict[str, Setting] = {}
    for element in top.all("Function"):
        names, rest = [], element.get("Dependents")
        while rest:
            if not (match := _DEPENDENT.match(rest)):
                raise element.error(f"expected Dependents as in mu[1,0,3],k, not {rest[:40]!r}")
            names.append(match[1])
            rest = rest[match.end() :]
            if match[2]:
                settings.setdefault(match[1], _declared(match[1], match[2], element))
        text = formulas.with_arguments(element.get("Expression"), names, element.where)
        texts[element.get("Name")] = formulas.renamed(
            text, {name: plain_name(name) for name in names if name not in settings}
        )
    return {
        name: formulas.expanded(text, texts, f"{top.where}, function {name!r}")
        for name, text in texts.items()
    }, settings


def _declared(name: str, text: str, element: Element) -> Setting:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if not 0 < len(numbers) < 4:
        raise element.error(f"expected {name}[value], [low,high] or [value,low,high]")
    if len(numbers) == 1:
        return Setting(name, numbers, fixed=True)
    init = numbers[0] if len(numbers) == 3 else sum(numbers) / 2
    return Setting(name, [init], [(numbers[-2], numbers[-1])])


def read_measurement(
    element: Element, channels: Sequence[Channel], common: Mapping[str, Setting]
) -> Measurement:
    """Return a measurement, given the settings that the channels and the functions make."""
    lumi, error = element.number("Lumi"), element.number("LumiRelErr")
    settings = dict(common)
    settings["lumi"] = Setting(
        "lumi", [lumi], [(0.0, 10 * lumi)], not error, [lumi], [lumi * (error or 1.0)]
    )
    if any(NormFactor(NOMINAL_LUMI) in s.modifiers[:1] for c in channels for s in c.samples):
        settings[NOMINAL_LUMI] = Setting(NOMINAL_LUMI, [lumi], [(0.0, 10 * lumi)], fixed=True)
    for child in element.all("ConstraintTerm"):
        for name in map(plain_name, child.text.split()):
            settings[name] = _constrained(settings.get(name, Setting(name)), child)
    gammas = _gammas(channels)
    for child in element.all("ParamSetting"):
        for name in child.text.split():
            name, index, size = gammas.get(
                name, (name if name in common else plain_name(name), 0, 0)
            )
            settings[name] = _set(settings.get(name, Setting(name)), child, index, size)
    pois = [name for child in element.all("POI") for name in child.text.split()] or [""]
    poi = pois[0] if pois[0] in common else plain_name(pois[0])
    return Measurement(element.get("Name"), Config(poi, list(settings.values())))


def _constrained(setting: Setting, element: Element) -> Setting:
    kind = element.choice("Type", None, "Gaussian", "Gamma", "LogNormal", "Uniform", "NoConstraint")
    if kind in ("Uniform", "NoConstraint"):
        return replace(setting, sigmas=[UNIFORM_WIDTH])
    if kind == "Gaussian":
        return setting
    spread = element.number("RelativeUncertainty")
    return replace(setting, constraint=kind.lower(), spread=spread)


def _gammas(channels: Sequence[Channel]) -> dict[str, tuple[str, int, int]]:
    """Map ROOT's name for each γ to its modifier, its bin and the number of bins."""
    return {
        f"gamma_{f'stat_{channel.name}' if type(item) is StatError else item.name}_bin_{index}": (
            item.name,
            index,
            channel.bins,
        )
        for channel in channels
        for sample in channel.samples
        for item in sample.modifiers
        if isinstance(item, StatError | ShapeSys | ShapeFactor)
        for index in range(channel.bins)
    }


def _set(setting: Setting, element: Element, index: int, size: int) -> Setting:
    """Apply a <ParamSetting> to a whole parameter, or to one of `size` bins."""
    fixed, inits = element.flag("Const", "False"), setting.inits
    if "Val" in element.attributes:
        inits = list(inits or [1.0] * max(size, 1))
        inits[index] = element.number("Val")
    if not (size and fixed):
        return replace(setting, inits=inits, fixed=fixed or setting.fixed)
    bounds = list(setting.bounds or [GAMMA_BOUNDS] * size)
    bounds[index] = (inits[index], inits[index]) if inits else (1.0, 1.0)
    return replace(setting, inits=inits, bounds=bounds)
