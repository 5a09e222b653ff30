"""What an HS3 analysis says about parameters: values, ranges and functions."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

from hepfit.errors import InputError, unknown
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.functions import Functions
from hepfit.workspace import formulas
from hepfit.workspace.spec import Setting

Named = TypeVar("Named", bound=Any)
UNBOUNDED = (-math.inf, math.inf)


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
        variables = self.values.keys() | self.ranges.keys()
        self.functions = Functions(document.functions, variables, document.is_by_root)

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

    def constant(self, item: schema.Value) -> float | None:
        """Return the value of a number, or of a variable or function that cannot vary."""
        for name in formulas.names_in(self.functions.written_out(item)):
            may_float = name in self.settings or name in self.ranges
            if name not in self.values or (may_float and name not in self.constants):
                return None
        return self.functions.value(item, self.values)

    def declare(self, name: str, usual_range: tuple[float, float] | None = UNBOUNDED) -> None:
        """Give a parameter its value and its range."""
        if name not in self.settings:
            bounds = self.ranges.get(name, usual_range)
            inits = [self.values[name]] if name in self.values else None
            fixed = name in self.constants
            self.settings[name] = Setting(name, inits, [bounds] if bounds else None, fixed)

    def formula(self, name: str, observables: Sequence[str]) -> str:
        """Write a function out in terms of parameters, and declare those."""
        text = self.functions.written_out(name)
        self.declare_used(formulas.names_in(text), observables, f"function {name!r}")
        return text

    def declare_used(self, names: Sequence[str], observables: Sequence[str], where: str) -> None:
        """Declare the parameters of a formula."""
        for name in names:
            if name in observables:
                raise InputError(f"{where} depends on the observable {name!r}")
            if name not in self.values and name not in self.ranges:
                raise InputError(f"{where}: {name!r} has neither a value nor a domain")
            self.declare(name)
