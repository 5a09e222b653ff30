"""The distributions of HS3 over one observable, as the terms of a density."""

from collections.abc import Sequence
from string import Formatter
from typing import Any

from msgspec import defstruct

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.functions import Functions, polynomial
from hepfit.workspace import formulas
from hepfit.workspace.densities import curve_of
from hepfit.workspace.families import MOST_COEFFICIENTS, Axis
from hepfit.workspace.spec import Density, Term

# In a generic density these stand for the ends of the axis. No name in RooFit has a space.
LOWER, UPPER = "lower end", "upper end"
MOST_TERMS = 200

# The types that are a family of hepfit's: the key of the observable, and the call.
_FAMILIES = {
    "bernstein_poly_dist": ("x", "bernstein({coefficients})"),
    "chebychev_dist": ("x", "chebychev({coefficients})"),
    "crystalball_dist": ("m", "crystal_ball({m0},{sigma},{alpha},{n})"),
    "crystalball_doublesided_dist": (
        "m",
        "double_crystal_ball({m0},{sigma_L},{sigma_R},{alpha_L},{n_L},{alpha_R},{n_R})",
    ),
    "exponential_dist": ("x", "exponential(-{c})"),
    "gaussian_dist": ("x", "gaussian({mean},{sigma})"),
    "normal_dist": ("x", "gaussian({mean},{sigma})"),
    # HS3 has no words for these of RooFit's.
    "rising_exponential_dist": ("x", "exponential({c})"),
    "voigtian_dist": ("x", "voigtian({mean},{width},{sigma})"),
}
_FORMULAS = {
    "ARGUS_dist": "{mass}*max(1-({mass}/{resonance})^2,0.0)^{power}"
    "*exp(-{slope}*({mass}/{resonance})^2)",
    "bifurkated_gaussian_dist": "exp(-((min({x}-{mean},0.0)/{sigmaL})^2"
    "+(max({x}-{mean},0.0)/{sigmaR})^2)/2)",
    "gamma_dist": "{x}>{mu}?exp(({gamma}-1)*log(({x}-{mu})/{beta})-({x}-{mu})/{beta}):0",
    "lognormal_dist": "gaus(log({x}),{mu},{sigma})/{x}",
    "median_lognormal_dist": "gaus(log({x}),log({median}),log({factor}))/{x}",
}
EXTENDED: dict[str, type[schema.Extended | schema.RootExtended]] = {
    "rate_extended_dist": schema.Extended,
    "extend_pdf": schema.RootExtended,
}
_LISTS = ("coefficients", "exponents")
_ON_THE_RANGE = ("bernstein_poly_dist", "chebychev_dist")


class Densities:
    """Writes distributions out over one observable."""

    def __init__(
        self,
        distributions: schema.Nodes,
        functions: Functions,
        observable: str,
        ends: tuple[float, float],
    ) -> None:
        self.distributions, self.functions, self.observable = distributions, functions, observable
        self.axis = Axis(formulas.quoted(observable), *ends)
        self.written: dict[str, list[Term]] = {}

    def density(self, name: str, centres: bool = False) -> Density:
        *others, last = self._terms(name, 0)
        return Density(name, [*others, Term(last.shape)], self.observable, centres)

    def yields(self, name: str, depth: int = 0) -> list[tuple[str, str]]:
        """Return the samples of a distribution, each with its yield; none if it is not extended."""
        kind = self.distributions.type_of(name)
        if kind in EXTENDED:
            extended = self._extended(name)
            return [(extended.distribution, self.functions.written_out(extended.rate))]
        if kind != "mixture_dist" or depth > formulas.DEEPEST:
            return []
        node = self.distributions.get(name, schema.Mixture)
        if len(node.coefficients) == len(node.summands) and node.extended is not False:
            counts = map(self.functions.written_out, node.coefficients)
            return list(zip(node.summands, counts, strict=True))
        samples: list[tuple[str, str]] = []
        for summand in [] if node.coefficients else node.summands:
            if not (own := self.yields(summand, depth + 1)):
                raise InputError(f"distribution {name!r} needs a yield for {summand!r}")
            samples += own
            _check_count(samples, name)
        return samples

    def fractions(self, name: str) -> list[tuple[str, str]]:
        """Return the summands of a distribution with their fractions, or else itself."""
        if self.distributions.type_of(name) != "mixture_dist":
            return [(name, "1")]
        node = self.distributions.get(name, schema.Mixture)
        return list(zip(node.summands, self._weights(node), strict=True))

    def histograms_apart(self, samples: list[tuple[str, str]], name: str) -> list[tuple[str, str]]:
        """Replace each sum that holds a histogram by its summands, each with its own yield."""
        found: list[tuple[str, str]] = []
        pending = samples[::-1]
        for _ in range(MOST_TERMS * 2):  # the sums are fewer than their summands
            if not pending:
                return found
            own, count = pending.pop()
            if len(count) > formulas.LONGEST:
                break
            if self._holds_histogram(own):
                pending += [(x, f"({count})*({share})") for x, share in self.fractions(own)][::-1]
            else:
                found.append((own, count))
        raise InputError(f"distribution {name!r} depends on itself, or has too many terms")

    def _holds_histogram(self, name: str) -> bool:
        """Say whether a distribution is a sum with a histogram in it, at any depth."""
        seen: set[str] = set()
        pending = [name]
        while pending:
            if self.distributions.type_of(own := pending.pop()) == "mixture_dist":
                new = set(self.distributions.get(own, schema.Mixture).summands) - seen
                seen |= new
                pending += sorted(new)
        return any(self.distributions.type_of(own) == "histogram_dist" for own in seen)

    def _extended(self, name: str) -> schema.Extended | schema.RootExtended:
        return self.distributions.get(name, EXTENDED[self.distributions.type_of(name)])

    def _terms(self, name: str, depth: int) -> list[Term]:
        """Return a distribution's terms, whose fractions add up to 1."""
        if depth > formulas.DEEPEST:
            cause = f"depends on itself, or lies over {formulas.DEEPEST} distributions deep"
            raise InputError(f"distribution {name!r} {cause}")
        if name not in self.written:
            match self.distributions.type_of(name):
                case "mixture_dist":
                    terms = self._mixture(self.distributions.get(name, schema.Mixture), depth)
                case "product_dist":
                    terms = self._product(self.distributions.get(name, schema.Product), depth)
                case "efficiency_product_pdf_dist":
                    node = self.distributions.get(name, schema.WithEfficiency)
                    curve = self._curve(self._terms(node.pdf, depth + 1), name)
                    terms = [Term(f"{self._value(node.eff)}*{curve}")]
                case kind if kind in EXTENDED:
                    terms = self._terms(self._extended(name).distribution, depth + 1)
                case "uniform_dist":
                    terms = [Term("1")]
                case kind:
                    terms = [Term(self._shape(name, kind))]
            _check_count(terms, name)
            if any(len(x.shape) + len(x.fraction or "") > formulas.LONGEST for x in terms):
                raise InputError(f"distribution {name!r} is too long when written out")
            self.written[name] = terms
        return self.written[name]

    def _weights(self, node: schema.Mixture) -> list[str]:
        """Return fractions. If each summand has a coefficient or a yield, those are relative."""
        _check_count(node.summands, node.name)
        weights = list(map(self._value, node.coefficients))
        if not weights and len(node.summands) > 1 and self.yields(node.name):
            counts = ([count for _, count in self.yields(own)] for own in node.summands)
            weights = [f"({'+'.join(f'({count})' for count in own)})" for own in counts]
        if len(weights) == len(node.summands):
            weights = [f"{weight}/({'+'.join(weights)})" for weight in weights]
        return _with_rest(weights, node.summands, node.name)

    def _mixture(self, node: schema.Mixture, depth: int) -> list[Term]:
        return [
            Term(own.shape, f"{weight}*{own.fraction}" if own.fraction else weight)
            for weight, summand in zip(self._weights(node), node.summands, strict=True)
            for own in self._terms(summand, depth + 1)
        ]

    def _product(self, node: schema.Product, depth: int) -> list[Term]:
        factors = [self._terms(str(factor), depth + 1) for factor in node.factors]
        if len(factors) == 1:
            return factors[0]
        return [Term("*".join(self._curve(terms, node.name) for terms in factors))]

    def _curve(self, terms: list[Term], product: str) -> str:
        """Return the formula of a factor of a product."""
        where, (first, *others) = f"distribution {product!r}", terms
        if others:
            raise InputError(
                f"{where} is a product with a sum among its factors, which is not read"
            )
        return f"({curve_of(first, self.axis, where).formula})"

    def _shape(self, name: str, kind: str) -> str:
        where = f"distribution {name!r}"
        if kind in _FAMILIES:
            return self._family(name, kind, where)
        if kind in _FORMULAS:
            text = _FORMULAS[kind].format(**self._keys(name, kind, _gaps(_FORMULAS[kind])))
        elif kind == "generic_dist":
            text = self.functions.expression(self.distributions.get(name, schema.Generic))
            inner = {x: self._value(x) for x in formulas.names_in(text) if x in self.functions}
            ends = {LOWER: repr(self.axis.low), UPPER: repr(self.axis.high)}
            text = formulas.expanded(text, inner | ends, where)
        elif kind == "weighted_sum_dist":
            node = self.distributions.get(name, schema.WeightedSum)
            weights = _with_rest(list(map(self._value, node.coefficients)), node.samples, name)
            text = "+".join(
                map("*".join, zip(weights, map(self._value, node.samples), strict=True))
            )
        elif kind == "polynomial_dist":
            text = polynomial(**self._keys(name, kind, ["x", "coefficients"]))
        elif kind == "power_sum_dist":
            keys = self._keys(name, kind, ["x", *_LISTS])
            if len(keys["coefficients"]) != len(keys["exponents"]):
                raise InputError(f"{where} needs an exponent for each coefficient")
            pairs = zip(keys["coefficients"], keys["exponents"], strict=True)
            text = "+".join(f"{factor}*{keys['x']}^{power}" for factor, power in pairs)
        elif kind == "histogram_dist":
            raise InputError(f"{where} is a histogram, which is read only by itself or in a sum")
        else:
            raise InputError(f"{where} is a {kind}, which is not read")
        return self._of_the_observable(text, where)

    def _family(self, name: str, kind: str, where: str) -> str:
        """Return a call if the observable is where a family has it, and else a formula."""
        variable, call = _FAMILIES[kind]
        keys = self._keys(name, kind, [variable, *_gaps(call)])
        x = keys.pop(variable)
        call = call.format(**{k: ",".join(v) if k in _LISTS else v for k, v in keys.items()})
        is_plain = x == f"({self.axis.x})"
        if is_plain and self.observable not in formulas.names_in(call):
            return call
        if kind in _ON_THE_RANGE and not is_plain:
            raise InputError(f"{where} is not a density of the observable {self.observable!r}")
        text = curve_of(Term(call), self.axis._replace(x=x), where).formula
        return self._of_the_observable(text, where)

    def _of_the_observable(self, text: str, where: str) -> str:
        if self.observable not in formulas.names_in(text):
            raise InputError(f"{where} is not a density of the observable {self.observable!r}")
        return text

    def _keys(self, name: str, kind: str, keys: list[str]) -> dict[str, Any]:
        """Return the formulas of a record, which must have these keys and no others."""
        fields = [(key, list[schema.Value] if key in _LISTS else schema.Value) for key in keys]
        node: Any = self.distributions.get(name, defstruct(kind, fields, bases=(schema.Node,)))
        found: dict[str, Any] = {}
        for key in keys:
            item = getattr(node, key)
            if key in _LISTS and not 0 < len(item) <= MOST_COEFFICIENTS:
                raise InputError(f"distribution {name!r} needs 1 to {MOST_COEFFICIENTS} {key}")
            found[key] = list(map(self._value, item)) if key in _LISTS else self._value(item)
        return found

    def _value(self, item: schema.Value) -> str:
        return f"({self.functions.written_out(item)})"


def _with_rest(weights: list[str], summands: Sequence[schema.Value], name: str) -> list[str]:
    """With a coefficient too few, the last summand takes the rest."""
    if len(weights) == len(summands) - 1:
        return [*weights, f"({'-'.join(['1', *weights])})"]
    if not 0 < len(weights) == len(summands):
        raise InputError(f"distribution {name!r} needs a coefficient for each summand")
    return weights


def _gaps(template: str) -> list[str]:
    return list(dict.fromkeys(key for _, key, _, _ in Formatter().parse(template) if key))


def _check_count(terms: list[Any], name: str) -> None:
    if len(terms) > MOST_TERMS:
        raise InputError(f"distribution {name!r} has more than {MOST_TERMS} terms")
