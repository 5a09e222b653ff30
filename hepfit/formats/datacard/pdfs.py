"""The shapes of a datacard that are objects of a RooWorkspace.

A RooDataHist is a histogram like any other. The rest are densities: they give the share of each
bin, and the yield is the card's rate times the workspace's NAME_norm, if there is one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, unknown
from hepfit.formats.datacard.densities import Analytic
from hepfit.formats.datacard.table import Column
from hepfit.formats.datacard.workspaces import Source, Workspaces
from hepfit.formats.histograms import Histogram
from hepfit.formats.roofit import parametric
from hepfit.formats.roofit.datasets import (
    Axes,
    Binned,
    check_axes,
    read_binned,
    read_events,
    read_template,
    volumes,
)
from hepfit.formats.roofit.workspace import refusal
from hepfit.formats.root.files import refusing_damage
from hepfit.formats.root.objects import Object
from hepfit.workspace.spec import Density, Envelope

# The file and the key of a shape, and the place that names them.
Address = tuple[Path, str, str]


@dataclass
class Pdf:
    """A density. Its `histogram` has the shares of the bins, or 1 where `bins` give them."""

    name: str
    where: str
    histogram: Histogram | None
    norm: str | None = None  # a formula
    analytic: Density | Envelope | None = None  # in place of a histogram
    bins: list[str] = field(default_factory=list)  # a formula for each
    is_summed: bool = False  # whether the norm is just their sum
    takes_shapes: bool = True  # whether a shape line can act on its bins
    morphs: dict[str, list[str]] = field(default_factory=dict)  # each shape's shifts of the bins


def is_in_workspace(key: str) -> bool:
    return ":" in key


class _Found(NamedTuple):
    source: Source
    item: Object
    where: str


class Objects:
    """Reads `WORKSPACE:OBJECT` in the bins of its channel, which the first object sets."""

    def __init__(self, workspaces: Workspaces) -> None:
        self.workspaces = workspaces
        self.analytic = Analytic(workspaces)
        self.axes: dict[str, Axes] = {}
        self.volumes: dict[str, bytes] = {}  # of the bins of a channel with one axis, as stored

    def shape(
        self, column: Column, address: Address, data: Callable[[], Address | None]
    ) -> Histogram | Pdf:
        """Read a process's shape. An analytic one needs the observable of the channel's `data`."""
        (path, key, where), channel = address, column.channel
        with refusing_damage(f"{where}: cannot read {key!r} in {path}"):
            found = self._get(path, key, where)
            kind = found.item.classname
            if kind == "RooDataHist":
                return self._histogram(channel, read_binned(found.item), found)
            norm = found.source.workspace.nodes.get(f"{found.item.name}_norm")
            if kind == "RooHistPdf":
                pdf = Pdf(found.item.name, found.where, self._shares(channel, found))
            elif kind in parametric.CLASSES:
                pdf = self._parametric(channel, found, norm)
            else:
                pdf = self._analytic(channel, found, data())
            if norm and norm.classname == "RooRealVar":
                name = f"shape{'Sig' if column.signal else 'Bkg'}_{column.process}_{channel}__norm"
                pdf.norm = self.workspaces.own_norm(found.source, norm, name)
            elif norm and not pdf.is_summed:
                pdf.norm = self.workspaces.norm(found.source, norm, found.where)
            return pdf

    def data(self, channel: str, path: Path, key: str, where: str) -> Histogram:
        """Count the events in the bins of the shapes, which changes no likelihood ratio."""
        with refusing_damage(f"{where}: cannot read {key!r} in {path}"):
            found = self._get(path, key, where)
            if found.item.classname == "RooDataHist":
                return self._histogram(channel, read_binned(found.item), found)
            if channel not in self.axes:
                raise refusal(found.item, found.where, "which needs shapes from a workspace too")
            events = read_events(found.item, found.source.workspace.where)
            return Histogram(events.counts(self.axes[channel], found.where))

    def variation(
        self, channel: str, path: Path, key: str, where: str, is_density: bool
    ) -> Floats | None:
        """Return the bins of a variation, or None if there is no such object."""
        with refusing_damage(f"{where}: cannot read {key!r} in {path}"):
            if (found := self._find(path, key, where)) is None:
                return None
            item, wanted = found.item, "RooHistPdf" if is_density else "RooDataHist"
            if item.classname != wanted:
                raise refusal(item, where, f"but the nominal shape needs a {wanted}")
            if is_density:
                return self._shares(channel, found).values
            # There are thousands of these, and their axes take longer to read than their bins.
            if len(item["_idxMult"]) == 1 and item["_binv"].tobytes() == self.volumes.get(channel):
                values: Floats = item["_wgt"].astype(float)
                return values
            return self._histogram(channel, read_binned(item), found).values

    def _find(self, path: Path, key: str, where: str) -> _Found | None:
        name, _, own = key.partition(":")
        source = self.workspaces.source(path, name)
        item = source.workspace.data.get(own) or source.workspace.nodes.get(own)
        return _Found(source, item, f"{where}: {key!r} in {path}") if item else None

    def _get(self, path: Path, key: str, where: str) -> _Found:
        if found := self._find(path, key, where):
            return found
        name, _, own = key.partition(":")
        workspace = self.workspaces.source(path, name).workspace
        missing = unknown("object", own, [*workspace.data, *workspace.nodes])
        raise InputError(f"{where}: in {workspace.where}, {missing}")

    def _histogram(self, channel: str, binned: Binned, found: _Found) -> Histogram:
        axes = self.axes.setdefault(channel, binned.axes)
        binned = binned.on(axes, found.where)
        if found.item.classname == "RooDataHist" and len(axes) == 1:
            self.volumes.setdefault(channel, found.item["_binv"].tobytes())
        return _with_axes(Histogram(binned.values, binned.variances), axes)

    def _shares(self, channel: str, found: _Found) -> Histogram:
        histogram = self._histogram(channel, read_template(found.item, found.where), found)
        if not (total := histogram.values.sum()) > 0:
            raise refusal(found.item, found.where, "whose sum is not positive")
        return histogram._replace(values=histogram.values / total)

    def _analytic(self, channel: str, found: _Found, data: Address | None) -> Pdf:
        source, item, where = found
        if not (data and is_in_workspace(data[1])):
            raise refusal(item, where, "which needs data_obs from a workspace for its observable")
        modifier = self.analytic.read(channel, source, item, self._get(*data).item, where)
        return Pdf(item.name, where, None, analytic=modifier)

    def frame(self, channel: str, where: str) -> Histogram | None:
        """Return the bins of a channel with analytic shapes, before any are divided."""
        if (frame := self.analytic.frames.get(channel)) is None:
            return None
        axes = self.axes.setdefault(channel, frame.axes)
        check_axes(_ends(axes), _ends(frame.axes), where)
        return _with_axes(Histogram(np.ones(len(axes[frame.observable]) - 1)), axes)

    def has(self, path: Path, key: str, where: str) -> bool:
        with refusing_damage(f"{where}: cannot read {key!r} in {path}"):
            return is_in_workspace(key) and self._find(path, key, where) is not None

    def _parametric(self, channel: str, found: _Found, norm: Object | None) -> Pdf:
        source, item, where = found
        # The last listed runs fastest, and data sets usually list x first.
        own = dict(reversed(list(parametric.parametric_axes(item).items())))
        axes = self.axes.setdefault(channel, own)
        pdf = Pdf(item.name, where, _with_axes(Histogram(np.ones(len(volumes(axes)))), axes))
        if item.classname != parametric.STEPS:
            nodes = parametric.parametric_bins(item, axes, where)
        else:
            pdf.takes_shapes = False
            heights = parametric.step_heights(item, axes, where)
            nodes = parametric.step_yields(heights, norm, where) if norm else []
            if not nodes:
                shares = [
                    f"({self.workspaces.formula(source, x, where)})*{w!r}" for x, w in heights
                ]
                pdf.bins = [*shares, "-".join(["1", *shares])]
                return pdf
        summands = parametric.summands(norm, where) if norm else []
        pdf.is_summed = len(summands) == len(nodes) and set(summands) == set(nodes)
        write = self.workspaces.norm if pdf.is_summed else self.workspaces.formula
        pdf.bins = [write(source, node, where) for node in nodes]
        return pdf


def _ends(axes: Axes) -> Axes:
    return {name: [edges[0], edges[-1]] for name, edges in axes.items()}


def _with_axes(histogram: Histogram, axes: Axes) -> Histogram:
    if len(axes) > 1:
        return histogram._replace(shape=tuple(len(edges) - 1 for edges in axes.values()))
    ((name, edges),) = axes.items()
    return histogram._replace(edges=edges, label=name)
