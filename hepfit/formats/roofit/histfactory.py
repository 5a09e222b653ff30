"""The RooRealSumPdf of a HistFactory channel as a histfactory_dist.

Each of its terms is a nest of products, whose shape differs between versions of ROOT. The factors
are the same in all: a histogram, its interpolation, and factors on the sample or on each bin.
"""

import math
from typing import Any

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.formats.roofit.datasets import Axes, Binned, read_template, volumes
from hepfit.formats.roofit.inputs import Record
from hepfit.formats.roofit.records import Records
from hepfit.formats.roofit.terms import Terms
from hepfit.formats.roofit.variables import is_constant
from hepfit.formats.roofit.workspace import factors_of, members, refusal, target
from hepfit.formats.root.objects import Object

# Before ROOT 6.26, the inverse of the bins' width is a constant that is rounded to seven digits.
ROUNDED_WIDTH = 1e-6
_SHAPES = ("RooHistFunc", "PiecewiseInterpolation")
_NORMSYS = "RooStats::HistFactory::FlexibleInterpVar"


def read_channel(
    pdf: Object, channel: str, records: Records, terms: Terms, where: str
) -> tuple[Record, Axes]:
    """Return a channel's record and its axes."""
    functions, coefficients = members(pdf["_funcList"]), members(pdf["_coefList"])
    if not 0 < len(functions) == len(coefficients):
        raise refusal(pdf, where, "which is read only with a coefficient for each function")
    axes: Axes = {}
    samples = []
    for function, coefficient in zip(functions, coefficients, strict=True):
        name = _sample_name(function, channel)
        sample = _Sample(records, terms, axes, f"{where}, sample {name!r}")
        samples.append({"name": name, **sample.record(function, coefficient)})
        axes = sample.axes
    record = {
        "name": f"model_{channel}",
        "type": "histfactory_dist",
        "axes": [{"name": name, "edges": edges} for name, edges in axes.items()],
        "samples": samples,
    }
    return record, axes


def read_counter(poisson: Object, channel: str, records: Records, where: str) -> Record:
    """Return the channel of a RooPoisson: one bin, with a sample for each summand of its mean."""
    mean, samples = target(poisson["mean"]), []
    for node in members(mean["_set"]) if mean.classname == "RooAddition" else [mean]:
        factors = [records.add(own, where) for own in factors_of([node], "RooProduct", where)]
        contents = [math.prod((x for x in factors if isinstance(x, float)), start=1.0)]
        modifiers = [{"type": "normfactor", "name": x} for x in factors if isinstance(x, str)]
        samples.append({"name": node.name, "data": {"contents": contents}, "modifiers": modifiers})
    return {"name": f"model_{channel}", "type": "histfactory_dist", "samples": samples}


def _sample_name(function: Object, channel: str) -> str:
    name = function.name.removeprefix("L_x_").partition("_overallSyst_x_")[0]
    return name.removesuffix("_shapes").removesuffix(f"_{channel}")


class _Sample:
    def __init__(self, records: Records, terms: Terms, axes: Axes, where: str) -> None:
        self.records, self.terms, self.axes, self.where = records, terms, axes, where

    def record(self, function: Object, coefficient: Object) -> Record:
        factors = factors_of([function, coefficient], "RooProduct", self.where)
        shapes = [node for node in factors if node.classname in _SHAPES]
        if len(shapes) != 1:
            kinds = ", ".join(sorted({node.classname for node in factors}))
            raise InputError(f"{self.where} needs one RooHistFunc among its factors: {kinds}")
        (shape,) = shapes
        varies = shape.classname == "PiecewiseInterpolation"
        nominal = self._template(target(shape["_nominal"]) if varies else shape)
        scale, modifiers = volumes(self.axes), []
        for node in factors:
            if (number := self._number(node)) is not None:
                scale = scale * number
            elif node.classname == _NORMSYS:
                modifiers += self._normsys(node)
            elif node.classname == "ParamHistFunc":
                modifiers.append(self._per_bin(node))
            elif node is not shape:
                kind = "normfactor" if node.classname == "RooRealVar" else "custom"
                modifiers.append({"type": kind, "name": self.records.add(node, self.where)})
        scale = np.where(abs(scale - 1) < ROUNDED_WIDTH, 1.0, scale)
        if varies:
            modifiers += self._histosys(shape, scale)
        data = {
            "contents": (nominal.values * scale).tolist(),
            "errors": (np.sqrt(nominal.variances) * abs(scale)).tolist(),
        }
        return {"data": data, "modifiers": modifiers}

    def _template(self, node: Object) -> Binned:
        if node.classname != "RooHistFunc":
            raise refusal(node, self.where, "where a RooHistFunc is needed")
        binned = read_template(node, self.where)
        self.axes = self.axes or binned.axes
        return binned.on(self.axes, f"{self.where}: {node.name!r}")

    def _number(self, node: Object) -> float | Floats | None:
        """Return what a factor contributes that depends on no parameter."""
        if node.classname == "RooBinWidthFunction":
            widths = volumes(self.axes)
            return 1 / widths if node["_divideByBinWidth"] else widths
        is_width = node.classname == "RooRealVar" and node.name.startswith("binWidth_")
        if node.classname == "RooConstVar" or (is_width and is_constant(node)):
            return float(node["_value"])
        return None

    def _normsys(self, node: Object) -> list[Record]:
        if node["_nominal"] != 1 or node.get("_interpBoundary", 1.0) != 1:
            raise refusal(node, self.where, "which is read only with a nominal and a boundary of 1")
        rows = zip(node["_interpCode"], node["_high"], node["_low"], strict=True)
        return [
            self._variation("normsys", alpha, code, float(high), float(low))
            for alpha, (code, high, low) in zip(members(node["_paramList"]), rows, strict=True)
        ]

    def _histosys(self, node: Object, scale: Floats) -> list[Record]:
        if not node["_positiveDefinite"]:
            raise refusal(node, self.where, "which is read only if it is positive definite")
        highs, lows = (
            [{"contents": (self._template(item).values * scale).tolist()} for item in members(side)]
            for side in (node["_highSet"], node["_lowSet"])
        )
        rows = zip(members(node["_paramSet"]), node["_interpCode"], highs, lows, strict=True)
        return [self._variation("histosys", *row) for row in rows]

    def _variation(self, kind: str, alpha: Object, code: int, high: Any, low: Any) -> Record:
        name = self.terms.parameter(alpha, self.where, may_be_function=kind == "normsys")
        data = {"hi": high, "lo": low}
        return {"type": kind, "parameter": name, "interpolation": int(code), "data": data}

    def _per_bin(self, node: Object) -> Record:
        if [item.name for item in members(node["_dataVars"])] != list(self.axes):
            raise refusal(node, self.where, "whose observables are not those of its channel")
        gammas = members(node["_paramSet"])
        for gamma in gammas:
            if gamma.classname != "RooRealVar":
                raise refusal(
                    gamma, f"{self.where}, in {node.name!r}", "where a variable is needed"
                )
        names = [str(self.records.add(gamma, self.where)) for gamma in gammas]
        self.terms.gammas.update(names)
        return {
            "type": "staterror" if node.name.startswith("mc_stat_") else "shapefactor",
            "name": names[0].removeprefix("gamma_").rpartition("_bin_")[0] or node.name,
            "parameters": names,
            "constraints": [],
        }
