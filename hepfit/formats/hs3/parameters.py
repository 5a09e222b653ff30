"""What an HS3 analysis says about parameters: values, ranges and functions."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

from hepfit.errors import InputError, unknown
from hepfit.formats.hs3 import schema
from hepfit.workspace import formulas
from hepfit.workspace.spec import Setting

Named = TypeVar("Named", bound=Any)
UNBOUNDED = (-math.inf, math.inf)
CONSTANTS = {"PI": math.pi, "EULER": math.e}


def named(items: Sequence[Named], name: str, what: str) -> Named:
    """Return the item that a reference names."""
    found = [item for item in items if item.name == name]
    if not found:
        raise unknown(what, name, [item.name for item in items])
    if len(found) > 1:
        raise InputError(f"the HS3 file has the {what} {name!r} {len(found)} times")
    return found[0]


class Parameters:
    """Collects the settings of the parameters that are one number each, under HS3's names."""

    def __init__(self, document: schema.Document, analysis: schema.Analysis) -> None:
        self.document = document
        self.notes: list[str] = []
        self.functions = schema.Nodes("function", document.functions)
        self.settings: dict[str, Setting] = {}
        self.values: dict[str, float] = {}
        self.constants: set[str] = set()
        self.ranges: dict[str, tuple[float, float]] = {}
        starts = list(filter(None, [analysis.init]))
        for point in self._chosen(document.parameter_points, "default_values", starts, "point"):
            own = [item for item in point.parameters if isinstance(item.value, float)]
            self.values |= {item.name: float(item.value) for item in own}
            self.constants -= {item.name for item in own}
            self.constants |= {item.name for item in own if item.const}
            for item in own:
                if item.min is not None or item.max is not None:
                    self._add_axis(schema.Axis(item.name, item.min, item.max))
        names = list(filter(None, [*analysis.domains, analysis.domain]))
        for domain in self._chosen(document.domains, "default_domain", names, "domain"):
            for axis in domain.axes:
                self._add_axis(axis)

    def _chosen(
        self, items: Sequence[Named], default: str, names: list[str], what: str
    ) -> list[Named]:
        """Return ROOT's default item, then those that the analysis names; or else the first."""
        chosen = [item for item in items if item.name == default]
        chosen += [named(items, name, what) for name in names]
        if items and not chosen:
            self.notes.append(f"the analysis names no {what}, so {items[0].name!r} was used")
        return chosen or list(items[:1])

    def _add_axis(self, axis: schema.Axis) -> None:
        self.ranges[axis.name] = axis.range
        if axis.value is not None and axis.range == UNBOUNDED:
            self.values[axis.name] = axis.value
            self.constants.add(axis.name)
        elif axis.const:
            self.constants.add(axis.name)

    def declare(self, name: str, usual_range: tuple[float, float] | None = UNBOUNDED) -> None:
        """Give a parameter its value and its range."""
        if name not in self.settings:
            bounds = self.ranges.get(name, usual_range)
            inits = [self.values[name]] if name in self.values else None
            fixed = name in self.constants
            self.settings[name] = Setting(name, inits, [bounds] if bounds else None, fixed)

    def formula(self, name: str, observables: Sequence[str]) -> str:
        """Write a function out in terms of parameters, and declare those."""
        texts: dict[str, str] = {}
        pending = [name]
        while pending:
            if (own := pending.pop()) in self.functions and own not in texts:
                texts[own] = self._text(own)
                pending += formulas.names(formulas.parse(texts[own], f"function {own!r}"))
        text = formulas.expanded(formulas.quoted(name), texts, f"function {name!r}")
        for used in formulas.names(formulas.parse(text, name)):
            if used in observables:
                raise InputError(f"function {name!r} depends on the observable {used!r}")
            if used not in self.values and used not in self.ranges:
                raise InputError(f"function {name!r}: {used!r} has neither a value nor a domain")
            self.declare(used)
        return text

    def _text(self, name: str) -> str:
        functions = self.functions
        match functions.type_of(name):
            case "generic_function":
                return self._expression(functions.get(name, schema.Generic))
            case "product":
                return "*".join(map(_term, functions.get(name, schema.Product).factors))
            case "sum":
                return "+".join(map(_term, functions.get(name, schema.Sum).summands))
            case "polynomial":
                node = functions.get(name, schema.Polynomial)
                nested = f"+{_term(node.x)}*(".join(map(_term, node.coefficients))  # Horner's rule
                return nested + ")" * (len(node.coefficients) - 1)
            case kind:
                raise InputError(f"function {name!r} is a {kind}, which is not read")

    def _expression(self, node: schema.Generic) -> str:
        text, where = node.expression, f"function {node.name!r}"
        if self.document.is_by_root:  # whose formulas are C++
            text = formulas.with_arguments(text, formulas.names(formulas.parse(text, where)), where)
        known = self.values.keys() | self.ranges.keys() | self.functions.items.keys()
        numbers = {name: repr(value) for name, value in CONSTANTS.items() if name not in known}
        return formulas.expanded(text, numbers, where)


def _term(item: schema.Value) -> str:
    return formulas.quoted(item) if isinstance(item, str) else f"({item!r})"
