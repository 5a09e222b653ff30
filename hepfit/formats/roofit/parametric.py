"""Shapes with a function for each bin: Combine's RooParametricHist, and RooFit's step function."""

import math

import numpy as np

from hepfit.formats.roofit.datasets import Axes, in_order
from hepfit.formats.roofit.inputs import Inputs
from hepfit.formats.roofit.workspace import members, refusal, target
from hepfit.formats.root.objects import Object
from hepfit.workspace import formulas
from hepfit.workspace.calculus import Operation, Program, value_of

STEPS = "RooParametricStepFunction"
# The members that hold each observable and its edges.
CLASSES = {
    "RooParametricHist": {"x": "bins"},
    "RooParametricHist2D": {"y": "bins_y", "x": "bins_x"},  # x runs fastest
    STEPS: {"_x": "_limits"},
}
# A function of a yield and a total is known by its values at these.
_YIELDS, _TOTALS = np.array([0.3, 7.0, 2e4]), np.array([1.7, 9e3, 5e4])


def parametric_axes(node: Object) -> Axes:
    keys = CLASSES[node.classname]
    return {target(node[proxy]).name: node[edges].tolist() for proxy, edges in keys.items()}


def parametric_bins(node: Object, axes: Axes, where: str) -> list[Object]:
    """Return the node of each bin of a RooParametricHist, in the order of a channel's axes."""
    if node.get("_hasMorphs"):
        raise refusal(node, where, "whose stored morphs are not read; give them as shape lines")
    own, bins = parametric_axes(node), members(node["pars"])
    if len(bins) != math.prod(len(edges) - 1 for edges in own.values()):
        raise refusal(node, where, "whose functions do not fit its bins")
    return [bins[index] for index in in_order(np.arange(len(bins)), own, axes, where)]


def step_heights(node: Object, axes: Axes, where: str) -> list[tuple[Object, float]]:
    """Return the density and the width of each step but the last, which takes the rest."""
    widths = np.diff(node["_limits"])
    widths = in_order(widths, parametric_axes(node), axes, where)[:-1].tolist()
    heights = members(node["_coefList"])[: len(widths)]
    if len(heights) != len(widths):
        raise refusal(node, where, "whose functions do not fit its bins")
    return list(zip(heights, widths, strict=True))


def step_yields(heights: list[tuple[Object, float]], norm: Object, where: str) -> list[Object]:
    """Return the yields, if the norm is their sum and each height is yield/width/norm.

    rhalphalib writes them so. The norm then cancels, which spares each bin a sum over all.
    """
    rest, yields = {node.name: node for node in summands(norm, where)}, []
    for height, width in heights:
        program, used = _formula(height, where)
        own = [node for node in used if node is not norm]
        if len(used) != 2 or len(own) != 1 or own[0].name not in rest:
            return []
        values = value_of(program, {own[0].name: _YIELDS, norm.name: _TOTALS})
        if not np.allclose(values * width * _TOTALS, _YIELDS, rtol=1e-9, atol=0):
            return []
        yields.append(rest.pop(own[0].name))
    return [*yields, *rest.values()] if len(rest) == 1 else []


def summands(node: Object, where: str) -> list[Object]:
    """Return the terms of a plain sum of different nodes, and none for any other function."""
    if node.classname == "RooAddition":
        terms = members(node["_set"])
        return terms if len(set(terms)) == len(terms) else []
    program, terms = _formula(node, where)
    leaves = [step for step in program if step != Operation("+", 2)]
    is_plain = len(leaves) == len(terms) and set(leaves) == {item.name for item in terms}
    return terms if is_plain else []


def _formula(node: Object, where: str) -> tuple[Program, list[Object]]:
    """Return the formula and the arguments of a RooFormulaVar, and none for another class."""
    if node.classname != "RooFormulaVar":
        return (), []
    inputs = Inputs(node, where, {})
    return formulas.parse(inputs.expression(), where), inputs.used
