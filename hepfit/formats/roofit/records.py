"""The nodes of a RooWorkspace as the functions and distributions of HS3."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.hs3.functions import smooth_step, term
from hepfit.formats.hs3.schema import Value
from hepfit.formats.roofit import splines
from hepfit.formats.roofit.variables import Variable, read_variable
from hepfit.formats.roofit.workspace import members, refusal
from hepfit.formats.root.objects import Object
from hepfit.workspace import formulas

Record = dict[str, Any]
MOST_KNOTS = 1000  # of a spline, whose formula must stay within the length of one

# The classes whose members are the keys of a record: its type, and the member for each key.
_PLAIN: dict[str, tuple[str, dict[str, str]]] = {
    "RooAddition": ("sum", {"summands": "_set"}),
    "RooGaussian": ("gaussian_dist", {"x": "x", "mean": "mean", "sigma": "sigma"}),
    "SimpleGaussianConstraint": ("gaussian_dist", {"x": "x", "mean": "mean", "sigma": "sigma"}),
}


class Records:
    """Collects the records of some nodes, and of all that they depend on."""

    def __init__(self) -> None:
        self.functions: dict[str, Record] = {}
        self.distributions: dict[str, Record] = {}
        self.variables: dict[str, Variable] = {}
        self.inputs: dict[str, list[str]] = {}  # of each node, by name
        self.knots: dict[str, tuple[Value, float, float]] = {}  # each spline's argument and ends

    def add(self, node: Object, where: str) -> Value:
        """Return a node's name, or its value if it is a plain number."""
        pending = [(node, where)]
        while pending:
            own, place = pending.pop()
            if own.classname == "RooConstVar" or own.name in self.inputs:
                continue
            inputs = _Inputs(own, place)
            if own.classname == "RooRealVar":
                self.variables[own.name] = read_variable(own)
            else:
                record = {"name": own.name, **_record(inputs)}
                is_density = record["type"].endswith("_dist")
                (self.distributions if is_density else self.functions)[own.name] = record
            if inputs.knots:
                self.knots[own.name] = inputs.knots
            self.inputs[own.name] = [item.name for item in inputs.used]
            pending += [(item, f"{where}, in {own.name!r}") for item in reversed(inputs.used)]
        return _value(node)

    def variables_of(self, node: Value) -> list[str]:
        """Return the variables on which a node depends."""
        return [name for name in self.below(node) if name in self.variables]

    def below(self, node: Value) -> list[str]:
        """Return a node and all that it depends on."""
        found = dict.fromkeys([node] if isinstance(node, str) else [])
        pending = list(found)
        while pending:
            new = [name for name in self.inputs.get(pending.pop(), ()) if name not in found]
            found |= dict.fromkeys(new)
            pending += new
        return list(found)


def _value(node: Object) -> Value:
    return float(node["_value"]) if node.classname == "RooConstVar" else node.name


class _Inputs:
    """Reads a node's proxies, and remembers the nodes behind them."""

    def __init__(self, node: Object, where: str) -> None:
        self.node, self.where = node, where
        self.used: list[Object] = []
        self.knots: tuple[Value, float, float] | None = None

    def __getitem__(self, member: str) -> Any:
        """Return a proxy's name or number, a list of those, or None for a proxy that is empty."""
        proxy = self.node[member]
        is_list = proxy.get("_list") is not None
        nodes = members(proxy) if is_list else list(filter(None, [proxy["_arg"]]))
        self.used += nodes
        values = list(map(_value, nodes))
        return values if is_list else next(iter(values), None)

    def refusal(self, cause: str) -> InputError:
        return refusal(self.node, self.where, cause)


def _record(inputs: _Inputs) -> Record:
    classname = inputs.node.classname
    if classname in _PLAIN:
        kind, keys = _PLAIN[classname]
        return {"type": kind, **{key: inputs[member] for key, member in keys.items()}}
    if classname not in _OTHERS:
        raise refusal(inputs.node, inputs.where)
    return _OTHERS[classname](inputs)


def _function(expression: str) -> Record:
    return {"type": "generic_function", "expression": expression}


def _expression(inputs: _Inputs) -> str:
    node = inputs.node
    values, where = inputs["_actualVars"], f"{inputs.where}, {node.classname} {node.name!r}"
    names = [item.name for item in inputs.used]
    text = formulas.with_arguments(node["_formExpr"], names, where)
    numbers = {
        name: repr(value)
        for name, value in zip(names, values, strict=True)
        if isinstance(value, float)
    }
    return formulas.expanded(text, numbers, where)


def _product(inputs: _Inputs) -> Record:
    if members(inputs.node["_compCSet"]):
        raise inputs.refusal("which is not read with a category among its factors")
    return {"type": "product", "factors": inputs["_compRSet"]}


def _polynomial(inputs: _Inputs) -> Record:
    if not 0 <= (lowest := inputs.node["_lowestOrder"]) <= formulas.DEEPEST:
        raise inputs.refusal(f"whose lowest order, {lowest}, is out of all proportion")
    coefficients = [*[0.0] * lowest, *inputs["_coefList"]]
    return {"type": "polynomial", "x": inputs["_x"], "coefficients": coefficients}


def _linear(inputs: _Inputs) -> Record:
    x, slope, offset = (term(inputs[member]) for member in ("_var", "_slope", "_offset"))
    return _function(f"{slope}*{x}+{offset}")


def _recursive_fraction(inputs: _Inputs) -> Record:
    """The first of its list is the fraction, and the others are those taken before it."""
    first, *others = map(term, inputs["_list"])
    return _function("*".join([first, *(f"(1-{other})" for other in others)]))


def _asymmetric_power(inputs: _Inputs) -> Record:
    """Combine's asymmetric lnN, in which a smooth step in 2θ leads from 1/κ₋ to κ₊."""
    low, high = (f"log({term(inputs[member])})" for member in ("kappaLow_", "kappaHigh_"))
    theta = term(inputs["theta_"])
    return _function(f"exp({theta}*({high}-{low}+{smooth_step(f'2*{theta}')}*({high}+{low}))/2)")


def _spline(inputs: _Inputs) -> Record:
    node, x = inputs.node, inputs["xvar_"]
    knots, values = node["x_"].astype(float), node["y_"].astype(float)
    write = {"CSPLINE": splines.cubic_spline, "LINEAR": splines.linear_spline}.get(node["type_"])
    if write is None:
        raise inputs.refusal(f"whose type {node['type_']} is not read; CSPLINE and LINEAR are")
    if not (1 < len(knots) <= MOST_KNOTS and (np.diff(knots) > 0).all()):
        raise inputs.refusal(f"which needs from 2 to {MOST_KNOTS} knots in rising order")
    inputs.knots = x, float(knots[0]), float(knots[-1])
    return _function((write if len(knots) > 2 else splines.linear_spline)(term(x), knots, values))


def _poisson(inputs: _Inputs) -> Record:
    integer = not inputs.node.get("_noRounding", False)
    return {"type": "poisson_dist", "x": inputs["x"], "mean": inputs["mean"], "integer": integer}


_OTHERS: dict[str, Callable[[_Inputs], Record]] = {
    "AsymPow": _asymmetric_power,
    "RooFormulaVar": lambda inputs: _function(_expression(inputs)),
    "RooLinearVar": _linear,
    "RooPoisson": _poisson,
    "RooPolyVar": _polynomial,
    "RooProduct": _product,
    "RooRecursiveFraction": _recursive_fraction,
    "RooSpline1D": _spline,
    "SimplePoissonConstraint": _poisson,
}
