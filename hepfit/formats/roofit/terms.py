"""The constraint terms of a RooFit model.

HistFactory writes the Gamma and LogNormal constraints of an OverallSys as an α that is a function
of another variable. HS3 has no words for that, so those become settings here.
"""

import math
from collections.abc import Collection
from typing import Any

from hepfit.errors import InputError
from hepfit.formats.hs3.functions import Functions
from hepfit.formats.roofit.records import Records
from hepfit.formats.roofit.variables import Variable
from hepfit.formats.roofit.workspace import refusal, target
from hepfit.formats.root.objects import Object

# Older versions pass the numbers of these functions through text, with six digits.
ROUNDED = 1e-5
# A function is known by its values at these points.
PROBES = (-0.7, 0.0, 1.0, 2.3)
_NOT_AS_IN_ROOT_6 = "which is read only as the HistFactory of ROOT 6 writes it; give the XML"


class Terms:
    def __init__(self, records: Records, taken: Collection[str]) -> None:
        """`taken` holds the names that the workspace uses."""
        self.records, self.taken = records, taken
        self.pdfs: dict[str, tuple[Object, str]] = {}  # with the place of each
        self.gammas: set[str] = set()  # the parameters of single bins
        self.betas: dict[str, tuple[str, float]] = {}  # the α and the spread of those with a gamma
        self.changes: dict[str, dict[str, Any]] = {}  # to the settings of these α

    def add(self, pdf: Object, where: str) -> None:
        self.pdfs.setdefault(pdf.name, (pdf, where))

    def parameter(self, alpha: Object, where: str, may_be_function: bool) -> str:
        """Return the name of the parameter of a systematic."""
        name = self.records.add(alpha, where)
        if name in self.records.variables:
            return str(name)
        variables = self.records.variables
        free = [own for own in self.records.variables_of(name) if not variables[own].constant]
        own = free or [
            x for x in self.records.variables_of(name) if x.startswith(("alpha", "beta"))
        ]
        if may_be_function and len(own) == 1:
            values = [self._value(name, own[0], point) for point in PROBES]
            if values[1] < 0 and _agree(values, [(1 - point) * values[1] for point in PROBES]):
                return self._of_beta(variables[own[0]], -1 / values[1])
            spread = self._value(name, own[0], 2.0) - 2
            if spread > 0 and _agree(values, [((1 + spread) ** x - 1) / spread for x in PROBES]):
                self.changes[own[0]] = {"constraint": "lognormal", "spread": spread}
                return own[0]
        raise refusal(alpha, where, "which is not read as the parameter of a systematic")

    def _value(self, name: str | float, variable: str = "", value: float = 0.0) -> float:
        """Evaluate a node as it stands in the file, but for one variable."""
        records = self.records
        functions = Functions(list(records.functions.values()), records.variables, True)
        values = {own: records.variables[own].value for own in records.variables_of(name)}
        return functions.value(name, values | {variable: value})

    def _of_beta(self, beta: Variable, spread: float) -> str:
        """α = (β − 1)/δ takes the place of β, under the name that it would usually have."""
        usual = f"alpha_{beta.name.removeprefix('beta_')}"
        name = beta.name if usual in self.taken else usual
        self.betas[beta.name] = name, spread
        return name

    def names(self, parameters: Collection[str], observables: Collection[str]) -> list[str]:
        """Record the terms on some parameters, and return their names. The others are constant."""
        names = []
        for pdf, where in self.pdfs.values():
            x = target(pdf["x"]).name if pdf.classname in ("RooGamma", "RooLognormal") else None
            if x in self.betas:
                self._add_gamma(pdf, where)
            elif pdf.classname != "RooUniform":
                name = str(self.records.add(pdf, where))
                variables = self.records.variables_of(name)
                if any(item in observables for item in variables):
                    raise refusal(pdf, where, "a second factor of the events, which is not read")
                own = [item for item in variables if item in parameters]
                if not all(self._is_moot(name, variable) for variable in own):
                    names.append(name)
        for name, (alpha, _) in self.betas.items():
            if alpha not in self.changes:
                raise InputError(f"{name!r} has no RooGamma as its constraint, which is not read")
        return names

    def _is_moot(self, name: str, variable: str) -> bool:
        """A held γ needs no constraint, nor does a held luminosity whose uncertainty is 0."""
        exact = self.records.distributions[name].get("sigma") == 0
        return self.records.variables[variable].constant and (variable in self.gammas or exact)

    def _add_gamma(self, pdf: Object, where: str) -> None:
        """Gamma(β | k, θ) is Poisson(k − 1 | β/θ), but for a constant."""
        if pdf.classname != "RooGamma":
            raise refusal(pdf, where, _NOT_AS_IN_ROOT_6)
        beta = self.records.variables[target(pdf["x"]).name]
        name, spread = self.betas[beta.name]
        nodes = [self.records.add(target(pdf[key]), where) for key in ("gamma", "beta", "mu")]
        shape, scale, origin = map(self._value, nodes)
        if origin or not math.isclose(scale, spread**2, rel_tol=10 * ROUNDED):
            raise refusal(pdf, where, _NOT_AS_IN_ROOT_6)
        lower, value, upper = (
            (x - 1) / spread for x in (beta.bounds[0], beta.value, beta.bounds[1])
        )
        self.changes[name] = {
            "constraint": "gamma",
            "spread": spread,
            "auxdata": [shape - 1],
            "inits": [value],
            "bounds": [(lower, upper)],
            "fixed": beta.constant,
        }


def _agree(first: list[float], second: list[float]) -> bool:
    pairs = zip(first, second, strict=True)
    return all(math.isclose(x, y, rel_tol=ROUNDED, abs_tol=ROUNDED) for x, y in pairs)
