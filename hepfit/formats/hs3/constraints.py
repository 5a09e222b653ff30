"""The constraints of an HS3 likelihood: those that it names, and those that modifiers imply."""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from hepfit.errors import InputError
from hepfit.formats.histfactory import Kind
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.joint import JointConstraints
from hepfit.formats.hs3.parameters import Parameters
from hepfit.workspace.checks import LARGEST
from hepfit.workspace.spec import FormulaConstraint, Setting

TYPES: dict[str, Kind] = {"Gauss": "gaussian", "Gaussian": "gaussian", "Poisson": "poisson"}
# The distributions that may be constraints.
CONSTRAINTS = (
    *("gaussian_dist", "normal_dist", "multivariate_normal_dist", "bifurkated_gaussian_dist"),
    *("poisson_dist", "lognormal_dist", "median_lognormal_dist"),
)
# ROOT's word for parameters that are held.
CONSTANT = "Const"


class Term(NamedTuple):
    """Normal(datum | θ, width), or Poisson(datum | θ/width²)."""

    kind: Kind
    datum: float
    width: float
    width_below: float | None = None  # of a bifurcated Gaussian


class Constraints:
    """Named distributions are looked into last, when the model's parameters are known."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.distributions = schema.Nodes("distribution", parameters.document.distributions)
        self.named: dict[tuple[str, float | None], str] = {}  # with its datum, and its user
        self.stated: dict[str, Term] = {}  # by a modifier's type of constraint
        self.unstated: dict[str, str] = {}  # each α whose modifier says nothing, and that modifier
        self.observables: set[str] = set()  # of the channels' data
        self.joint: list[FormulaConstraint] = []  # those that `terms` finds to be on formulas

    def add(self, name: str, where: str, datum: float | None = None) -> None:
        """Count a distribution among the constraints, once."""
        if name not in self.distributions:
            raise InputError(f"{where}: the constraint {name!r} is no distribution, nor a type")
        self.named.setdefault((name, datum), where)

    def add_modifier(self, name: str, item: schema.Modifier, where: str) -> None:
        """Take the constraint of a modifier that has one parameter."""
        given, is_factor = item.constrained_by, item.type == "normfactor"
        if item.constraints is not None:
            for own in filter(None, item.constraints):
                self.add(own, where)
        elif given == CONSTANT:
            settings = self.parameters.settings
            settings[name] = replace(settings[name], fixed=True)
        elif given in TYPES and given not in self.distributions:
            if TYPES[given] == "poisson" and not is_factor:
                raise InputError(f"{where}: a Poisson constraint on a {item.type} is not read")
            term = Term(TYPES[given], self._usual_datum(name, 1.0 if is_factor else 0.0), 1.0)
            if self.stated.setdefault(name, term) != term:
                raise InputError(f"{where}: another modifier constrains {name!r} differently")
        elif given:
            self.add(given, where)
        elif not is_factor and self.parameters.document.implies_constraints:
            self.unstated[name] = where

    def _usual_datum(self, name: str, centre: float) -> float:
        """ROOT keeps the auxiliary datum of an implied constraint under this name."""
        return self.parameters.values.get(f"nom_{name}", centre)

    def terms(self, known: Collection[str]) -> dict[str, list[Term]]:
        """Return the terms of the named distributions, for each parameter of the model."""
        terms: dict[str, list[Term]] = defaultdict(list)
        observed = {name for name, datum in self.named if datum is not None}
        joint = JointConstraints(self.parameters, self.distributions, self.parameters.settings)
        for (name, datum), where in self.named.items():
            if datum is None and name in observed:
                continue
            if found := self._term(name, datum, known):
                parameter, term = found
                widths = term.width, term.width if term.width_below is None else term.width_below
                if not (
                    abs(term.datum) < LARGEST and all(1 / LARGEST < x < LARGEST for x in widths)
                ):
                    cause = "needs a finite datum and a finite, positive width"
                    raise InputError(f"{where}: the constraint {name!r} {cause}")
                terms[parameter].append(term)
            elif own := joint.read(name, datum):
                self.joint += own
            else:
                raise InputError(
                    f"{where}: the constraint {name!r}, a {self.distributions.type_of(name)}, is "
                    "not read; that takes a Poisson or bifurcated term on one parameter of the "
                    "model, or a Gaussian or log-normal one on any, with constants for the rest"
                )
        return terms

    def settings(self, terms: dict[str, list[Term]], alphas: Collection[str]) -> list[Setting]:
        """Return the settings of parameters that are one number each, constraints included."""
        settings = []
        for name, setting in self.parameters.settings.items():
            own = [*terms.get(name, ()), *filter(None, [self.stated.get(name)])]
            if not own and name in self.unstated:
                own = [Term("gaussian", self._usual_datum(name, 0.0), 1.0)]
                self.parameters.notes.append(
                    "as in ROOT, a normsys or histosys that names no constraint has a unit Gaussian"
                )
            if name in alphas and not own and not setting.fixed:
                raise InputError(f"the systematic {name!r} has no constraint, which is not read")
            settings.append(_constrained(setting, self._joined(name, own)) if own else setting)
        return settings

    def _joined(self, name: str, terms: list[Term]) -> Term:
        if len(terms) == 1:
            return terms[0]
        if any(term.kind != "gaussian" or term.width_below for term in terms):
            raise InputError(f"{name!r} has several constraints, and only Gaussians can be joined")
        self.parameters.notes.append(
            f"{name!r} has {len(terms)} Gaussian constraints, which all act"
        )
        precision = sum(term.width**-2 for term in terms)
        mean = sum(term.datum * term.width**-2 for term in terms) / precision
        return Term("gaussian", mean, precision**-0.5)

    def _term(
        self, name: str, datum: float | None, known: Collection[str]
    ) -> tuple[str, Term] | None:
        """Return a distribution's parameter and its term, if it acts on just one."""
        match self.distributions.type_of(name):
            case "gaussian_dist":
                return self._gaussian(self.distributions.get(name, schema.Gaussian), datum, known)
            case "poisson_dist":
                return self._poisson(self.distributions.get(name, schema.Poisson), datum, known)
            case "bifurkated_gaussian_dist":
                return self._bifurcated(self.distributions.get(name, schema.Bifurcated))
        return None

    def _gaussian(
        self, node: schema.Gaussian, datum: float | None, known: Collection[str]
    ) -> tuple[str, Term] | None:
        # ROOT puts the parameter in the place of x, and the datum in that of the mean.
        swapped = datum is None and node.x in known
        if swapped and node.mean in known and node.x in self.parameters.constants:
            swapped = False
        parameter = node.x if swapped else node.mean
        datum = self._constant(node.mean, known) if swapped else self._datum(node.x, datum, known)
        sigma = self._constant(node.sigma, known)
        if parameter not in known or datum is None or sigma is None:
            return None
        return str(parameter), Term("gaussian", datum, sigma)

    def _bifurcated(self, node: schema.Bifurcated) -> tuple[str, Term] | None:
        parameter, other, widths = node.x, node.mean, [node.above, node.below]
        if self.parameters.constant(other) is None:  # x lies below where the mean lies above
            parameter, other, widths = other, parameter, widths[::-1]
        datum, above, below = map(self.parameters.constant, (other, *widths))
        if parameter not in self.parameters.settings or datum is None or not (above and below):
            return None
        return str(parameter), Term("gaussian", datum, above, below)

    def _poisson(
        self, node: schema.Poisson, datum: float | None, known: Collection[str]
    ) -> tuple[str, Term] | None:
        factors, functions = [node.mean], self.parameters.functions
        if node.mean in functions and functions.type_of(str(node.mean)) == "product":
            factors = functions.get(str(node.mean), schema.Product).factors
        own = [item for item in factors if item in known]
        numbers = [self._constant(item, known) for item in factors if item not in known]
        datum = self._datum(node.x, datum, known)
        if len(own) != 1 or datum is None or None in numbers:
            return None
        tau = math.prod(number or 0.0 for number in numbers)
        width = tau**-0.5 if tau > 0 else 0.0
        return str(own[0]), Term("poisson", datum // 1 if node.integer else datum, width)

    def _datum(self, x: schema.Value, given: float | None, known: Collection[str]) -> float | None:
        """Return the observed value of a distribution's variable, which need not be constant."""
        if x in self.observables or (x in known and x not in self.parameters.constants):
            return None
        return self._value(x) if given is None else given

    def _constant(self, item: schema.Value, known: Collection[str]) -> float | None:
        if item in self.parameters.functions:
            return self.parameters.constant(item)
        may_float = item in known or item in self.parameters.ranges
        return None if may_float and item not in self.parameters.constants else self._value(item)

    def _value(self, item: schema.Value) -> float | None:
        if isinstance(item, str) and item in self.parameters.values:
            return self.parameters.values[item]
        try:
            return float(item)  # old files quote numbers
        except ValueError:
            return None


def _constrained(setting: Setting, term: Term) -> Setting:
    setting = replace(setting, constraint=term.kind, auxdata=[term.datum])
    if term.kind == "poisson":
        return replace(setting, factors=[term.width**-2])
    below = None if term.width_below is None else [term.width_below]
    return replace(setting, sigmas=[term.width], sigmas_below=below)
