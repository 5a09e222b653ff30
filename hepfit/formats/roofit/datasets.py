"""RooDataHist and RooDataSet."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.formats.roofit.variables import read_edges
from hepfit.formats.roofit.workspace import members, refusal
from hepfit.formats.root.objects import Object

# The edges of each observable's bins. Bins are flattened with the last observable fastest.
Axes = Mapping[str, list[float]]
# Edges that differ by this share of the axis are the same, as after a pass through a float.
SAME_EDGE = 1e-6
DATA_CLASSES = "RooDataSet", "RooDataHist"
_BRANCH_TYPES = {"D": ">f8", "I": ">i4"}  # of a variable, and of the state of a category
_CONVERT = "which is not read; call convertToVectorStore() on it in ROOT"


class Binned(NamedTuple):
    axes: Axes
    values: Floats
    variances: Floats

    def on(self, axes: Axes, where: str) -> "Binned":
        """Return the bins in the order of the same axes, listed in any order."""
        return Binned(axes, *(in_order(row, self.axes, axes, where) for row in self[1:]))


def in_order(bins: Any, own: Axes, axes: Axes, where: str) -> Any:
    """Rearrange an array over the bins of some axes for the same axes in another order."""
    check_axes(own, axes, where)
    shape = [len(edges) - 1 for edges in own.values()]
    return bins.reshape(shape).transpose([list(own).index(name) for name in axes]).ravel()


def check_axes(own: Axes, axes: Axes, where: str) -> None:
    """Refuse axes that are not those of the channel."""
    if own.keys() != axes.keys():
        names, wanted = ", ".join(own), ", ".join(axes)
        raise InputError(f"{where} is a function of {names}, but its channel of {wanted}")
    for name, edges in axes.items():
        if not same_edges(own[name], edges):
            raise InputError(f"{where} has other bins in {name} than the rest of its channel")


def same_edges(first: list[float], second: list[float]) -> bool:
    if first == second or len(first) != len(second):
        return first == second
    return bool(abs(np.subtract(first, second)).max() <= SAME_EDGE * (first[-1] - first[0]))


def volumes(axes: Axes) -> Floats:
    """Return the product of each bin's widths."""
    return np.ravel(reduce(np.multiply.outer, map(np.diff, axes.values())))


def read_axes(observables: Sequence[Object]) -> Axes:
    return {node.name: read_edges(node) for node in observables}


def read_binned(histogram: Object) -> Binned:
    """Read a RooDataHist."""
    axes, values = read_axes(members(histogram["_vars"])), histogram["_wgt"].astype(float)
    if math.prod(len(edges) - 1 for edges in axes.values()) != len(values):
        raise InputError(f"the contents of {histogram.name!r} do not fit its bins")
    variances = histogram["_sumw2"]
    return Binned(axes, values, abs(values if variances is None else variances.astype(float)))


def read_template(node: Object, where: str) -> Binned:
    """Read a RooHistFunc or a RooHistPdf, whose observables may stand in for its histogram's."""
    if node["_intOrder"]:
        raise refusal(node, where, "which is read only if it does not interpolate")
    binned = read_binned(node["_dataHist"])
    observables = members(node.get("_depList") or node["_pdfObsList"])
    inner = members(node.get("_histObsList") or node.get("_depList") or node["_pdfObsList"])
    if any(item.classname != "RooRealVar" for item in observables):
        raise refusal(node, where, "which is read only over plain variables")
    names = {old.name: new.name for old, new in zip(inner, observables, strict=True)}
    return binned._replace(axes={names[name]: edges for name, edges in binned.axes.items()})


class Events(NamedTuple):
    """The rows of a data set. Those of a RooDataHist are the centres of its bins."""

    columns: Mapping[str, Floats]
    weights: Floats

    def where(self, category: str, state: int) -> "Events":
        chosen = self.columns[category] == state
        columns = {name: column[chosen] for name, column in self.columns.items()}
        return Events(columns, self.weights[chosen])

    def points(self, names: Sequence[str], where: str) -> Floats:
        """Return the values of some observables, as (events, observables)."""
        for name in names:
            if name not in self.columns and len(self.weights):
                raise InputError(f"{where} has no values of the observable {name!r}")
        return np.transpose([self.columns.get(name, []) for name in names])

    def counts(self, axes: Axes, where: str) -> Floats:
        """Return the sum of the weights in each bin."""
        points = self.points(list(axes), where)
        return np.histogramdd(points, list(axes.values()), weights=self.weights)[0].ravel()


def read_events(data: Object, where: str) -> Events:
    if data.classname not in DATA_CLASSES:
        raise refusal(data, where)
    store, where = data["_dstore"], f"{where}, data set {data.name!r}"
    if store.classname == "RooCompositeDataStore":
        return _joined(store, where)
    events = _single(store, where)
    if data.classname == "RooDataHist":
        return events._replace(weights=data["_wgt"].astype(float))
    return events


def _single(store: Object, where: str) -> Events:
    if store.classname == "RooVectorDataStore":
        columns = _vectors(store)
    elif store.classname == "RooTreeDataStore" and store.get("_tree"):
        columns = _branches(store["_tree"], where)
    else:
        raise InputError(f"{where} is kept in a {store.classname}, {_CONVERT}")
    if weight := store.get("_wgtVar"):
        return Events(columns, columns[weight.name])
    return Events(columns, np.ones(len(next(iter(columns.values()), []))))


def _vectors(store: Object) -> dict[str, Floats]:
    columns = {
        vector["_nativeReal"].name: vector["_vec"].astype(float)
        for vector in (*store["_realStoreList"], *store["_realfStoreList"])
    }
    for vector in store["_catStoreList"]:
        states = vector["_vec"]  # objects before ROOT 6.22, and numbers since
        states = states["_value"] if isinstance(states, dict) else states
        columns[vector["_cat"].name] = states.astype(float)
    return columns


def _branches(tree: Object, where: str) -> dict[str, Floats]:
    """Read a tree that was never written by itself, so that it holds all its baskets."""
    columns = {}
    for branch in tree["fBranches"]:
        if dtype := _BRANCH_TYPES.get(branch["fTitle"].rpartition("/")[2]):
            baskets = [item.basket(dtype) for item in branch["fBaskets"] if item]
            name = branch.name.removesuffix("_idx") if dtype == ">i4" else branch.name
            columns[name] = np.concatenate([np.empty(0), *baskets])
            if len(columns[name]) != tree["fEntries"]:
                raise InputError(f"{where} is kept in a tree of its own, {_CONVERT}")
    return columns


def _joined(store: Object, where: str) -> Events:
    """Read the stores of all the states of a category. Each may have its own observables."""
    parts = {state: _single(own, where) for state, own in store["_dataMap"].items()}
    for state, part in parts.items():
        states = {store["_indexCat"].name: np.full(len(part.weights), state)}
        parts[state] = part._replace(columns={**part.columns, **states})
    columns = {
        name: np.concatenate(
            [part.columns.get(name, np.full(len(part.weights), np.nan)) for part in parts.values()]
        )
        for name in {name for part in parts.values() for name in part.columns}
    }
    return Events(columns, np.concatenate([part.weights for part in parts.values()]))
