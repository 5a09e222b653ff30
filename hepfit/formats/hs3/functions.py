"""The functions of HS3, written out as formulas of parameters."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.interpolation import interpolated
from hepfit.workspace import formulas
from hepfit.workspace.calculus import value_of
from hepfit.workspace.spec import Formula, NormFactor

CONSTANTS = {"PI": math.pi, "EULER": math.e}
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{0,30})?(e[-+]?\d{1,2})?", re.ASCII)


class Functions(schema.Nodes):
    def __init__(
        self, items: list[dict[str, Any]], variables: Collection[str], is_by_root: bool
    ) -> None:
        super().__init__("function", items)
        self.variables, self.is_by_root = variables, is_by_root
        self.written: dict[str, str] = {}

    def written_out(self, item: schema.Value, depth: int = 0) -> str:
        """Return a number, a parameter or a function as a formula that names no function."""
        if not isinstance(item, str) or item not in self:
            return self._term(item)
        if item not in self.written:
            where = f"function {item!r}"
            if depth > formulas.DEEPEST:
                raise InputError(
                    f"{where} depends on itself, or lies over {formulas.DEEPEST} functions deep"
                )
            text = self._text(item)
            inner = [name for name in formulas.names(formulas.parse(text, where)) if name in self]
            texts = {name: self.written_out(name, depth + 1) for name in inner}
            self.written[item] = formulas.expanded(text, texts, where)
        return self.written[item]

    def _term(self, item: schema.Value) -> str:
        """ROOT puts some numbers in quotes."""
        is_name = item in self or item in self.variables
        return term(item if is_name or not _NUMBER.fullmatch(str(item)) else float(item))

    def _text(self, name: str) -> str:
        match self.type_of(name):
            case "generic_function":
                return self.expression(self.get(name, schema.Generic))
            case "product":
                return "*".join(map(self._term, self.get(name, schema.Product).factors)) or "1"
            case "sum":
                return "+".join(map(self._term, self.get(name, schema.Sum).summands)) or "0"
            case "polynomial":
                node = self.get(name, schema.Polynomial)
                return polynomial(term(node.x), list(map(self._term, node.coefficients)))
            case "interpolation0d":
                return interpolated(self.get(name, schema.Interpolated), self._term)
            case kind:
                raise InputError(f"function {name!r} is a {kind}, which is not read")

    def value(self, item: schema.Value, values: Mapping[str, float]) -> float:
        """Evaluate a number, a parameter or a function."""
        return float(value_of(formulas.parse(self.written_out(item), str(item)), values))

    def expression(self, node: schema.Generic) -> str:
        """Return the formula of a generic function or distribution."""
        text, where = node.expression, f"function {node.name!r}"
        if self.is_by_root:  # whose formulas are C++
            text = formulas.with_arguments(text, formulas.names(formulas.parse(text, where)), where)
        numbers = {
            name: repr(value)
            for name, value in CONSTANTS.items()
            if name not in self.variables and name not in self
        }
        return formulas.expanded(text, numbers, where)


def term(item: schema.Value) -> str:
    """Write a name or a number so that it can stand anywhere in a formula."""
    return formulas.quoted(item) if isinstance(item, str) else f"({item!r})"


def as_factor(name: str, text: str) -> NormFactor | Formula:
    """Return the modifier that multiplies a sample by a formula."""
    match formulas.parse(text, name):
        case (str(parameter),):
            return NormFactor(parameter)
    return Formula(name, text)


def polynomial(x: str, coefficients: list[str]) -> str:
    """Write c₀ + c₁x + c₂x² + … by Horner's rule."""
    return f"+{x}*(".join(coefficients) + ")" * (len(coefficients) - 1)


def smooth_step(x: str) -> str:
    """Write Combine's (3x⁵ − 10x³ + 15x)/8, which is ±1 beyond x = ±1."""
    inside = f"min(max({x},-1.0),1.0)"
    return f"({inside}*({inside}^2*(3*{inside}^2-10)+15)/8)"
