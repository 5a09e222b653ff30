"""An HS3 histfactory_dist as a channel."""

import math

import numpy as np
from msgspec.structs import replace

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.parameters import Parameters
from hepfit.workspace import spec
from hepfit.workspace.editing import drop_small_errors
from hepfit.workspace.parameters import GAMMA_BOUNDS

_GAUSSIAN = ("Gauss", "Gaussian")


def edges_of(axis: schema.Axis, most: int) -> list[float] | None:
    """Return an axis's edges, if it has at most so many bins."""
    if axis.edges or not (0 < (axis.nbins or 0) <= most and math.isfinite(axis.max - axis.min)):
        return axis.edges
    return list(np.linspace(axis.min, axis.max, (axis.nbins or 0) + 1).tolist())


class Channels:
    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.per_bin: dict[tuple[str, ...], str] = {}  # the name for each list of parameters
        self.notes: list[str] = []

    def channel(self, node: schema.Node) -> spec.Channel:
        channel = spec.Channel(node.name.removeprefix("model_"), [])
        for sample in node.samples:
            where = f"distribution {node.name!r}, sample {sample.name!r}, modifier "
            modifiers = [
                self._modifier(
                    _in_bin_order(item, node.axes), sample, node, where + repr(item.name)
                )
                for item in sample.modifiers
            ]
            channel.samples.append(spec.Sample(sample.name, sample.data.contents, modifiers))
        if not channel.samples:
            raise InputError(f"distribution {node.name!r} has no samples")
        edges = edges_of(node.axes[0], channel.bins) if len(node.axes) == 1 else None
        return replace(drop_small_errors(channel, node.staterror.threshold), edges=edges)

    def _modifier(
        self, item: schema.Modifier, sample: schema.Sample, node: schema.Node, where: str
    ) -> spec.Modifier:
        name = item.parameter or next(iter(item.parameters), item.name)
        if item.type == "custom" or (
            item.type == "normfactor" and name in self.parameters.functions
        ):
            observables = [axis.name for axis in node.axes]
            return spec.Formula(name, self.parameters.formula(name, observables))
        if item.type == "normfactor":
            self._declare(name, item, where)
            return spec.NormFactor(name)
        if item.type in ("normsys", "histosys"):
            return self._variation(
                item, name if item.parameter or item.parameters else f"alpha_{name}", where
            )
        if item.type == "staterror":
            return self._staterror(item, sample, node, where)
        if item.type in ("shapesys", "shapefactor"):
            return self._shape(item, sample.data.contents, where)
        raise InputError(f"{where}: the type {item.type!r} is not one of HistFactory's")

    def _declare(self, name: str, item: schema.Modifier, where: str) -> None:
        parameters, constraint = self.parameters, item.constrained_by
        parameters.declare(name)
        if constraint == "Const":
            parameters.settings[name] = replace(parameters.settings[name], fixed=True)
        elif constraint and not (constraint in _GAUSSIAN and item.type != "normfactor"):
            parameters.constrain(constraint, where)

    def _variation(self, item: schema.Modifier, name: str, where: str) -> spec.Modifier:
        self._declare(name, item, where)
        self.parameters.renamed[name] = name.removeprefix("alpha_")
        hi, lo = item.data.hi, item.data.lo
        # ROOT has renumbered the code of its default for a normsys from 4 to 5.
        if item.interpolation not in (None, 4, 4 + (item.type == "normsys")):
            raise InputError(f"{where}: the interpolation code {item.interpolation} is not read")
        if item.type == "normsys" and isinstance(hi, float) and isinstance(lo, float):
            return spec.NormSys(name, spec.Factors(hi, lo))
        if (
            item.type == "histosys"
            and isinstance(hi, schema.Contents)
            and isinstance(lo, schema.Contents)
        ):
            return spec.HistoSys(name, spec.Templates(hi.contents, lo.contents))
        raise InputError(f"{where}: its data need the hi and lo of a {item.type}")

    def _staterror(
        self, item: schema.Modifier, sample: schema.Sample, node: schema.Node, where: str
    ) -> spec.Modifier:
        if sample.data.errors is None:
            raise InputError(f"{where}: a staterror needs the errors of the sample's data")
        channel, bins = node.name.removeprefix("model_"), range(len(sample.data.contents))
        members = item.parameters or [f"gamma_stat_{channel}_bin_{index}" for index in bins]
        name = self._per_bin(f"staterror_{channel}", members, GAMMA_BOUNDS[1])
        if _is_poisson(item.constrained_by or node.staterror.constraint_type or "Poisson", where):
            self._set(name, "poisson")
        return spec.StatError(name, sample.data.errors)

    def _shape(self, item: schema.Modifier, yields: list[float], where: str) -> spec.Modifier:
        members = item.parameters or [f"gamma_{item.name}_bin_{i}" for i in range(len(yields))]
        errors = item.data.vals or []
        if not any(errors) and not any(item.constraints):
            return spec.ShapeFactor(self._per_bin(item.name, members, math.inf))
        name = self._per_bin(item.name, members, GAMMA_BOUNDS[1])
        if not len(errors) == len(yields) == len(members):
            raise InputError(f"{where}: a shapesys needs vals and parameters for each bin")
        if item.constrained_by == "Const":
            self.parameters.settings[name] = spec.Setting(name, fixed=True)
        elif not _is_poisson(item.constrained_by or "Gauss", where):
            self._set(name, "gaussian")
        if self._are_relative(errors, yields, members, name):
            errors = [abs(error * value) for error, value in zip(errors, yields, strict=True)]
        return spec.ShapeSys(name, errors)

    def _are_relative(
        self, errors: list[float], yields: list[float], members: list[str], name: str
    ) -> bool:
        """ROOT writes a shapesys's vals as shares of the yields, and pyhs3 as numbers of events.

        Both end each γ's domain five standard deviations above 1, which tells them apart.
        """
        for error, value, member in zip(errors, yields, members, strict=True):
            share = (self.parameters.ranges.get(member, (0, math.inf))[1] - 1) / 5
            relative, absolute = (math.isclose(share * x, error, rel_tol=1e-4) for x in (1, value))
            if relative != absolute and error:
                return relative
        if any(item.name == "ROOT" for item in self.parameters.document.metadata.packages):
            return True
        relative = max(errors) <= 1
        meaning = "shares of the yields" if relative else "numbers of events"
        self.notes.append(f"the vals of the shapesys {name!r} were read as {meaning}")
        return relative

    def _per_bin(self, name: str, members: list[str], highest: float) -> str:
        """Return the name for these parameters. In HS3 they, not the names, say what is shared."""
        if (key := tuple(members)) not in self.per_bin:
            self.per_bin[key] = name if name not in self.parameters.settings else members[0]
            self.parameters.declare_bins(self.per_bin[key], members, highest)
        return self.per_bin[key]

    def _set(self, name: str, constraint: str) -> None:
        settings = self.parameters.settings
        settings[name] = replace(settings[name], constraint=constraint)


def _in_bin_order(item: schema.Modifier, axes: list[schema.Axis]) -> schema.Modifier:
    """ROOT lists a modifier's bins with the first axis fastest, and the contents with the last."""
    shape = [len(axis.edges) - 1 if axis.edges else axis.nbins or 0 for axis in axes]
    if len(axes) < 2 or min(shape) < 1 or math.prod(shape) != len(item.parameters):
        return item
    order = np.arange(len(item.parameters)).reshape(shape, order="F").ravel()
    vals = item.data.vals or []
    data = replace(item.data, vals=[vals[i] for i in order] if len(vals) == len(order) else vals)
    return replace(item, parameters=[item.parameters[i] for i in order], data=data)


def _is_poisson(constraint: str, where: str) -> bool:
    if constraint not in (*_GAUSSIAN, "Poisson"):
        raise InputError(f"{where}: the constraint {constraint!r} is neither Gauss nor Poisson")
    return constraint == "Poisson"
