"""Combine's RooParametricHist and RooParametricHist2D: a function for the content of each bin."""

import math

import numpy as np

from hepfit.formats.roofit.datasets import Axes, in_order
from hepfit.formats.roofit.workspace import members, refusal, target
from hepfit.formats.root.objects import Object

# The members that hold each observable and its edges.
CLASSES = {
    "RooParametricHist": {"x": "bins"},
    "RooParametricHist2D": {"y": "bins_y", "x": "bins_x"},  # x runs fastest
}


def parametric_axes(node: Object) -> Axes:
    keys = CLASSES[node.classname]
    return {target(node[proxy]).name: node[edges].tolist() for proxy, edges in keys.items()}


def parametric_bins(node: Object, axes: Axes, where: str) -> list[Object]:
    """Return the node of each bin, in the order of a channel's axes."""
    if node.get("_hasMorphs"):
        raise refusal(node, where, "whose stored morphs are not read; give them as shape lines")
    own, bins = parametric_axes(node), members(node["pars"])
    if len(bins) != math.prod(len(edges) - 1 for edges in own.values()):
        raise refusal(node, where, "whose functions do not fit its bins")
    return [bins[index] for index in in_order(np.arange(len(bins)), own, axes, where)]
