"""What an HS3 analysis says about parameters: values, ranges, constraints and functions."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from hepfit.errors import InputError, check_choice, unknown
from hepfit.formats.hs3 import schema
from hepfit.workspace import formulas
from hepfit.workspace.parameters import GAMMA_BOUNDS
from hepfit.workspace.spec import Setting

Named = TypeVar("Named", bound=Any)


def named(items: Iterable[Named], name: str, what: str) -> Named:
    """Return the item that a reference names."""
    known = {item.name: item for item in items}
    if name not in known:
        raise unknown(what, name, known)
    return known[name]


class Parameters:
    """Collects settings under HS3's names. `renamed` maps those to pyhf's."""

    def __init__(self, document: schema.Document, analysis: schema.Analysis) -> None:
        self.document = document
        points = sorted(document.parameter_points, key=lambda point: point.name == analysis.init)
        points = [
            item for item in points if item.name in ("default_values", analysis.init)
        ] or points[:1]
        self.values = {item.name: item for point in points for item in point.parameters}
        domains = [item for item in document.domains if item.name == "default_domain"]
        domains += [named(document.domains, name, "domain") for name in analysis.domains]
        self.ranges = {axis.name: (axis.min, axis.max) for item in domains for axis in item.axes}
        self.functions = {item.name: item for item in document.functions}
        self.distributions = {item.name: item for item in document.distributions}
        self.settings: dict[str, Setting] = {}
        self.renamed: dict[str, str] = {}

    def distribution(self, name: str, what: str = "distribution") -> schema.Node:
        """Every modifier may name one of thousands, so `named` would be too slow."""
        check_choice(what, name, self.distributions)
        return self.distributions[name]

    def declare(self, name: str) -> None:
        """Give a parameter that is one number its value and its range."""
        if name not in self.settings:
            given, bounds = self.values.get(name), self.ranges.get(name)
            inits, fixed = ([given.value], bool(given.const)) if given else (None, False)
            self.settings[name] = Setting(name, inits, [bounds] if bounds else None, fixed)

    def declare_bins(self, name: str, members: Sequence[str], highest: float) -> None:
        """Do so for a parameter per bin. Bounds that meet hold a constant one."""
        inits = [self.values[item].value if item in self.values else 1.0 for item in members]
        bounds = []
        for item, init in zip(members, inits, strict=True):
            lower, upper = self.ranges.get(item, (0.0, highest))
            constant = item in self.values and self.values[item].const
            bounds.append((init, init) if constant else (max(lower, GAMMA_BOUNDS[0]), upper))
        self.settings[name] = Setting(name, inits, bounds)

    def constrain(self, constraint: str, where: str) -> None:
        """Give the parameter of a Gaussian distribution that constraint."""
        node = self.distribution(constraint, f"distribution for {where} named")
        sides = [item for item in (node.x, node.mean) if isinstance(item, str)]
        used = [item for item in sides if item in self.settings]
        if node.type != "gaussian_dist" or len(used) != 1:
            raise InputError(
                f"{where}: the constraint {node.name!r}, a {node.type}, is not a Gaussian on one "
                "parameter of the model, and only those are read"
            )
        centre = self._constant(node.mean if used[0] == node.x else node.x, node.name)
        self.settings[used[0]] = replace(
            self.settings[used[0]],
            auxdata=[centre],
            sigmas=[self._constant(node.sigma, node.name)],
            constraint="gaussian",
        )

    def _constant(self, value: object, where: str) -> float:
        if isinstance(value, str) and value in self.values:
            return self.values[value].value
        try:
            return float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"distribution {where!r}: {value!r:.40} has no value") from None

    def formula(self, name: str, observables: Sequence[str]) -> str:
        """Write a function out in terms of parameters, and declare those."""
        texts: dict[str, str] = {}
        pending = [name]
        while pending:
            if (own := pending.pop()) in self.functions and own not in texts:
                texts[own] = _text(self.functions[own])
                pending += formulas.names(formulas.parse(texts[own], f"function {own!r}"))
        text = formulas.expanded(formulas.quoted(name), texts, f"function {name!r}")
        for used in formulas.names(formulas.parse(text, name)):
            if used in observables:
                raise InputError(f"function {name!r} depends on the observable {used!r}")
            if used not in self.values and used not in self.ranges:
                raise InputError(f"function {name!r}: {used!r} has neither a value nor a domain")
            self.declare(used)
            if not self.settings[used].bounds:
                self.settings[used] = replace(self.settings[used], bounds=[(-math.inf, math.inf)])
        return text


def _text(node: schema.Node) -> str:
    if node.type == "generic_function":
        return node.expression
    if node.type not in ("product", "sum"):
        raise InputError(f"function {node.name!r} is a {node.type}, which is not read")
    terms = (
        formulas.quoted(item) if isinstance(item, str) else f"({item!r})"
        for item in (*node.factors, *node.summands)
    )
    return ("*" if node.type == "product" else "+").join(terms)
