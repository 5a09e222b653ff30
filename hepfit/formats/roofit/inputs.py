"""The inputs of one node of a RooWorkspace, as the values of a record."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from hepfit.errors import InputError
from hepfit.formats.hs3.functions import term
from hepfit.formats.hs3.schema import Value
from hepfit.formats.roofit.workspace import members, refusal
from hepfit.formats.root.objects import Object
from hepfit.workspace import formulas

Record = dict[str, Any]


def value_of(node: Object) -> Value:
    """Return a node's name, or its value if it is a plain number."""
    return float(node["_value"]) if node.classname == "RooConstVar" else node.name


class Knots(NamedTuple):
    """What a spline is a function of, and where it has values."""

    x: Value
    lower: float
    upper: float
    is_taken: bool  # whether it has become its value where x is held


class Inputs:
    """Reads a node's proxies, and remembers the nodes behind them."""

    def __init__(self, node: Object, where: str, held: Mapping[Value, float]) -> None:
        self.node, self.where, self.held = node, where, held
        self.used: list[Object] = []
        self.knots: Knots | None = None

    def __getitem__(self, member: str) -> Any:
        """Return a proxy's name or number, a list of those, or None for a proxy that is empty."""
        if (proxy := self.node[member]) is None:
            return None
        is_list = proxy.get("_list") is not None
        nodes = members(proxy) if is_list else list(filter(None, [proxy["_arg"]]))
        self.used += nodes
        values = list(map(value_of, nodes))
        return values if is_list else next(iter(values), None)

    def terms(self, *members: str) -> list[str]:
        """Return some proxies as they stand in a formula."""
        return [term(self[member]) for member in members]

    def term(self, member: str, default: float) -> str:
        """Return a proxy that may be empty as it stands in a formula."""
        return term(default if (value := self[member]) is None else value)

    def filled(self, text: str) -> str:
        """Put each proxy that a formula names in braces in its place."""
        return re.sub(r"\{(\w+)\}", lambda match: term(self[match[1]]), text)

    def record(self, kind: str, **keys: str) -> Record:
        """Return a record whose keys are these members."""
        return {"type": kind, **{key: self[member] for key, member in keys.items()}}

    def expression(self) -> str:
        """Return the formula of a RooFormulaVar or a RooGenericPdf."""
        node, values = self.node, self["_actualVars"]
        where = f"{self.where}, {node.classname} {node.name!r}"
        names = [item.name for item in self.used]
        text = formulas.with_arguments(node["_formExpr"], names, where)
        pairs = zip(names, values, strict=True)
        numbers = {name: repr(value) for name, value in pairs if isinstance(value, float)}
        return formulas.expanded(text, numbers, where)

    def coefficients(self) -> list[Value]:
        """Return those of a polynomial, with 0 below its lowest order."""
        if not 0 <= (lowest := self.node["_lowestOrder"]) <= formulas.DEEPEST:
            raise self.refusal(f"whose lowest order, {lowest}, is out of all proportion")
        return [*[0.0] * lowest, *self["_coefList"]]

    def refusal(self, cause: str = "which is not read") -> InputError:
        return refusal(self.node, self.where, cause)
