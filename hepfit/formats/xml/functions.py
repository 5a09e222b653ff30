"""The <Function> elements of the top file."""

import re

from hepfit.formats.xml.elements import Element
from hepfit.workspace import formulas
from hepfit.workspace.spec import Setting

_DEPENDENT = re.compile(r"\s*([^\s,\[\]]+)\s*(?:\[([^\[\]]*)\])?\s*(?:,|$)")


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
        expression = element.get("Expression")
        texts[element.get("Name")] = formulas.with_arguments(expression, names, element.where)
    return {
        name: formulas.expanded(text, texts, f"{top.where}, function {name!r}")
        for name, text in texts.items()
    }, settings


def _declared(name: str, text: str, element: Element) -> Setting:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    match numbers:
        case [value]:
            return Setting(name, [value], fixed=True)
        case [low, high]:
            return Setting(name, [(low + high) / 2], [(low, high)])
        case [value, low, high]:
            return Setting(name, [value], [(low, high)])
    raise element.error(f"expected {name}[value], [low,high] or [value,low,high]")
