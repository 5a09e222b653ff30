"""An HS3 histfactory_dist as a channel."""

import math

from msgspec.structs import replace

from hepfit.errors import InputError
from hepfit.formats.histfactory import without_repeats
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.constraints import Constraints
from hepfit.formats.hs3.data import edges_of
from hepfit.formats.hs3.functions import term
from hepfit.formats.hs3.gammas import Gammas
from hepfit.formats.hs3.interpolation import EXPONENTIAL, SMOOTH, two_exponentials
from hepfit.workspace import spec
from hepfit.workspace.parameters import REACH

# The ways to write HistFactory's own interpolations. ROOT 5 had an exponential normsys too.
INTERPOLATIONS: dict[str, list[schema.Interpolation | None]] = {
    "normsys": [None, EXPONENTIAL, *SMOOTH, {"type": "mult", "in": "poly6", "out": "exp"}],
    "histosys": [None, 4, "poly6", {"type": "add", "in": "poly6", "out": "poly1"}],
}


class Channels:
    def __init__(self, constraints: Constraints) -> None:
        self.constraints, self.parameters = constraints, constraints.parameters
        self.gammas = Gammas(constraints)
        self.alphas: set[str] = set()

    def channel(self, node: schema.HistFactory) -> spec.Channel:
        samples = []
        for index, sample in enumerate(node.samples):
            name = sample.name or f"sample_{index}"
            where = f"distribution {node.name!r}, sample {name!r}, modifier "
            modifiers = [
                self._modifier(item, sample, node, where + repr(item.name or item.parameter or i))
                for i, item in enumerate(sample.modifiers)
            ]
            samples.append(without_repeats(spec.Sample(name, sample.data.contents, modifiers)))
        if not samples:
            raise InputError(f"distribution {node.name!r} has no samples")
        edges = edges_of(node.axes[0], len(samples[0].data)) if len(node.axes) == 1 else None
        return spec.Channel(node.channel, samples, edges)

    def _modifier(
        self, item: schema.Modifier, sample: schema.Sample, node: schema.HistFactory, where: str
    ) -> spec.Modifier:
        if item.type == "staterror":
            return self.gammas.staterror(item, sample, node, where)
        if item.type in ("shapesys", "shapefactor"):
            return self.gammas.shape(item, sample, node, where)
        if item.type not in ("normfactor", "custom", *INTERPOLATIONS):
            raise InputError(f"{where}: the type {item.type!r} is not one of HistFactory's")
        given = set(filter(None, [item.parameter, *item.parameters]))
        if len(given) > 1 or not (given or item.name):
            raise InputError(f"{where}: a {item.type} needs one parameter")
        if item.type in INTERPOLATIONS:
            return self._variation(item, next(iter(given), f"alpha_{item.name}"), node, where)
        name = next(iter(given), item.name)
        if item.type == "normfactor" and name not in self.parameters.functions:
            self.parameters.declare(name)
            self.constraints.add_modifier(name, item, where)
            return spec.NormFactor(name)
        for constraint in filter(None, item.constraints or [item.constrained_by]):
            self.constraints.add(constraint, where)
        return spec.Formula(name, self.parameters.formula(name, [x.name for x in node.axes]))

    def _variation(
        self, item: schema.Modifier, name: str, node: schema.HistFactory, where: str
    ) -> spec.Modifier:
        if name in self.parameters.functions:
            raise InputError(f"{where}: its parameter {name!r} is a function, which is not read")
        self.parameters.declare(name, None)
        self.constraints.add_modifier(name, item, where)
        self.alphas.add(name)
        code = node.default_interpolation if item.interpolation is None else item.interpolation
        if code not in INTERPOLATIONS[item.type]:
            raise InputError(
                f"{where}: the interpolation code {code} is not read for a {item.type}"
            )
        data = item.data or schema.Variations()
        match item.type, data.hi, data.lo:
            case "normsys", float(hi), float(lo) if code == EXPONENTIAL:
                return self._exponential(name, hi, lo, where)
            case "normsys", float(hi), float(lo):
                return spec.NormSys(name, spec.Factors(hi, lo))
            case "histosys", schema.Contents(contents=up), schema.Contents(contents=down):
                return spec.HistoSys(name, spec.Templates(up, down))
        raise InputError(f"{where}: its data need the hi and lo of a {item.type}")

    def _exponential(self, name: str, hi: float, lo: float, where: str) -> spec.Formula:
        """Return a normsys with a kink at 0. Its α starts and ends where any other does."""
        if not (0 < hi < math.inf and 0 < lo < math.inf):
            raise InputError(f"{where}: its hi and lo must be positive and finite")
        setting, reach = self.parameters.settings[name], REACH[spec.NormSys]
        self.parameters.settings[name] = replace(
            setting, inits=setting.inits or [0.0], bounds=setting.bounds or [(-reach, reach)]
        )
        factor = two_exponentials(term(name), math.log(hi), math.log(lo))
        return spec.Formula(f"{name} factor", factor)
