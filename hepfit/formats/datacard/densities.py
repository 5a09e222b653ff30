"""The analytic shapes of a datacard, and the envelopes of several."""

from typing import NamedTuple

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.datacard.workspaces import Source, Workspaces
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.densities import Densities
from hepfit.formats.roofit.datasets import DATA_CLASSES, Axes, read_axes, same_edges
from hepfit.formats.roofit.variables import is_constant, read_state
from hepfit.formats.roofit.workspace import members, refusal, target
from hepfit.formats.root.objects import Object
from hepfit.workspace import densities, formulas
from hepfit.workspace.calculus import value_of
from hepfit.workspace.families import Axis
from hepfit.workspace.spec import Density, Envelope

# Combine lets the coefficients of a RooAddPdf miss a sum of 1 by this much.
SUM_TOLERANCE = 1e-4
# This class of Combine's integrates another density over each bin.
INTEGRATED = "RooParametricShapeBinPdf"
# A density is tried at so many points of each bin, an odd number, to see what the centres miss.
PROBES, NOTABLE_MISS = 9, 1e-3
COARSE = (
    "the bins are so wide that a density's values at their centres miss its yield by over "
    f"{NOTABLE_MISS:.1%}. Each bin expects what it does in Combine, but Combine's total is the "
    "whole yield, which biases its fit; so the results differ, and finer bins would mend that"
)


class Frame(NamedTuple):
    """The axis that a channel's data give its densities."""

    observable: str
    edges: list[float]  # only the two ends, for unbinned data
    is_binned: bool

    @property
    def axes(self) -> Axes:
        return {self.observable: self.edges}


class Index(NamedTuple):
    """The category of a RooMultiPdf."""

    state: int
    constant: bool


class Analytic:
    """Reads densities over the observable of each channel's data."""

    def __init__(self, workspaces: Workspaces) -> None:
        self.workspaces = workspaces
        self.frames: dict[str, Frame] = {}
        self.indices: dict[str, Index] = {}

    def read(
        self, channel: str, source: Source, item: Object, data: Object, where: str
    ) -> Density | Envelope:
        if item.classname != "RooMultiPdf":
            return self._density(channel, source, item, data, where)
        category = target(item["x"])
        index = Index(read_state(category), is_constant(category))
        self.indices.setdefault(category.name, index)
        own = [self._density(channel, source, pdf, data, where) for pdf in members(item["c"])]
        # The file counts each one's parameters, and says what one of them adds to −ln L.
        penalties = [2 * item["cFactor"] * count["_value"] for count in members(item["corr"])]
        return Envelope(category.name, own, penalties)

    def _density(
        self, channel: str, source: Source, item: Object, data: Object, where: str
    ) -> Density:
        records, outer = source.records, item
        if item.classname == INTEGRATED:
            item = target(item["mypdf"])
        if item.classname == "RooExtendPdf":
            raise refusal(item, where, "which Combine refuses; give its yield as NAME_norm")
        if (name := str(records.add(item, where))) not in records.distributions:
            raise refusal(item, where, "which is not read as a shape")
        frame = self._frame(channel, data, records.variables_of(name), where)
        if outer is not item and not same_edges(
            outer["xArray"][: outer["xBins"] + 1].tolist(), frame.edges
        ):
            raise refusal(outer, where, "which is read only for data in its own bins")
        distributions = schema.Nodes("distribution", [])
        distributions.items = records.distributions
        ends = frame.edges[0], frame.edges[-1]
        try:
            _check_sum(source, name)
            writer = Densities(distributions, source.functions, frame.observable, ends)
            # For binned data Combine takes a density at the centres, and does not integrate it.
            density = writer.density(name, centres=frame.is_binned and outer is item)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        density = densities.renamed(density, source.aliases)
        self.workspaces.take(source, densities.names_of(density), where)
        notes, variables = self.workspaces.notes, records.variables
        if density.centres and COARSE not in notes:
            values = {own: variables[own].value for own in densities.names_of(density)}
            if _missed_at_centres(density, frame.edges, values) > NOTABLE_MISS:
                notes.append(COARSE)
        return density

    def _frame(self, channel: str, data: Object, variables: list[str], where: str) -> Frame:
        if data.classname not in DATA_CLASSES:
            raise refusal(data, where, "where data are needed")
        is_binned, columns = data.classname == "RooDataHist", members(data["_vars"])
        used = [node for node in columns if node.name in variables]
        if len(used) != 1 or (is_binned and len(columns) > 1):
            raise InputError(
                f"{where} is read only as a density of one variable of {data.name!r}, which has "
                f"{', '.join(node.name for node in columns)}"
            )
        ((x, edges),) = read_axes(used).items()
        frame = Frame(x, edges if is_binned else [edges[0], edges[-1]], is_binned)
        if self.frames.setdefault(channel, frame) != frame:
            raise InputError(f"{where} has another observable than the rest of its channel")
        for other, (name, own, _) in self.frames.items():
            if name == x and (own[0], own[-1]) != (edges[0], edges[-1]):
                raise InputError(
                    f"{where}: {x!r} has another range in {other!r}, and Combine would take that "
                    "for both; rename it in one"
                )
        return frame


def _missed_at_centres(density: Density, edges: list[float], values: dict[str, float]) -> float:
    """Return the largest share by which a term's values at the centres miss its integral."""
    axis, widths = Axis(formulas.quoted(density.variable), edges[0], edges[-1]), np.diff(edges)
    x = edges[:-1] + np.outer((np.arange(PROBES) + 0.5) / PROBES, widths)
    missed = []
    for term in density.data:
        program = formulas.parse(densities.curve_of(term, axis, density.name).formula, density.name)
        sums = np.broadcast_to(value_of(program, {**values, density.variable: x}), x.shape) @ widths
        with np.errstate(all="ignore"):
            missed.append(abs(sums[PROBES // 2] / sums.mean() - 1))
    return float(max(missed))


def _check_sum(source: Source, name: str) -> None:
    record = source.records.distributions[name]
    if record["type"] != "mixture_dist":
        return
    if len(record["coefficients"]) == len(record["summands"]) - 1:  # the last takes the rest
        return
    values = {item.name: item.value for item in source.records.variables.values()}
    total = sum(source.functions.value(own, values) for own in record["coefficients"])
    if not abs(total - 1) <= SUM_TOLERANCE:
        raise InputError(f"its coefficients add up to {total:g}, and Combine needs 1")
