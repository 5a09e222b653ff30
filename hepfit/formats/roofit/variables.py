"""A RooRealVar as a parameter or as an axis, and the states of a RooCategory."""

import math
from typing import NamedTuple

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.root.objects import Object
from hepfit.workspace.checks import LARGEST
from hepfit.workspace.spec import Setting

MOST_BINS = 10**7


class Variable(NamedTuple):
    name: str
    value: float
    bounds: tuple[float, float]
    constant: bool

    @property
    def setting(self) -> Setting:
        return Setting(self.name, [self.value], [self.bounds], self.constant)


def read_variable(node: Object) -> Variable:
    binning = _binning(node)
    lower, upper = binning["_xlo"], binning["_xhi"]
    # Older versions write ±1e30 for no bound.
    bounds = lower if lower > -LARGEST else -math.inf, upper if upper < LARGEST else math.inf
    return Variable(node.name, node["_value"], bounds, is_constant(node))


def is_constant(node: Object) -> bool:
    """Say whether a variable or a category is held."""
    return "Constant" in node["_boolAttrib"]


def read_edges(node: Object) -> list[float]:
    """Return the edges of a variable's bins."""
    binning, (lower, upper) = _binning(node), read_variable(node).bounds
    if not (lower < upper and math.isfinite(upper - lower) and 0 < binning["_nbins"] <= MOST_BINS):
        raise InputError(f"the observable {node.name!r} needs a finite range and its bins")
    if binning.classname == "RooUniformBinning":
        return list(np.linspace(lower, upper, binning["_nbins"] + 1).tolist())
    return [edge for edge in binning["_boundaries"].tolist() if lower <= edge <= upper]


def _binning(node: Object) -> Object:
    if node.classname != "RooRealVar":
        raise InputError(f"{node.name!r} is a {node.classname}, where a RooRealVar is needed")
    binning: Object = node["_binning"]
    if binning.classname not in ("RooUniformBinning", "RooBinning"):
        raise InputError(f"{node.name!r} has a {binning.classname}, which is not read")
    return binning


def read_state(category: Object) -> int:
    """Return the number of a category's current state."""
    state = category.get("_currentIndex")
    return int(category["_value"]["_value"] if state is None else state)


def read_states(category: Object) -> dict[str, int]:
    """Return the number of each label. Before ROOT 6.22, each state is an object."""
    if (states := category.get("_stateNames")) is not None:
        return {label: int(number) for label, number in states.items()}
    return {
        state["_label"].tobytes().partition(b"\0")[0].decode(): state["_value"]
        for state in category["_types"]
    }
