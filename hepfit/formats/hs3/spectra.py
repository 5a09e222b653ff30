"""A density over one observable, as a channel with a sample for each of its summands."""

import math

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.data import edges_of
from hepfit.formats.hs3.densities import Densities
from hepfit.formats.hs3.functions import as_factor
from hepfit.formats.hs3.parameters import Parameters
from hepfit.formats.unbinned import finely_binned
from hepfit.workspace import formulas
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.densities import names_of
from hepfit.workspace.spec import Channel, Modifier, Sample

MOST_BINS = 10**6
CHANNEL = "channel "  # like model_, this is taken off the name of a distribution


def read_spectrum(
    parameters: Parameters,
    distributions: schema.Nodes,
    name: str,
    main: str,
    data: schema.Data,
    blind: Blinding | None,
) -> tuple[Channel, schema.Axis]:
    """Return the channel of a distribution whose factor `main` describes events, and its axis."""
    where = f"distribution {name!r}"
    if len(data.axes) != 1:
        kind = distributions.type_of(main)
        raise InputError(
            f"distribution {main!r} is a {kind}, which is not read for these data: "
            "densities need data with one axis"
        )
    x, edges = data.axes[0].name, _edges(parameters, data)
    writer = Densities(distributions, parameters.functions, x, (edges[0], edges[-1]))
    title = name.removeprefix("model_").removeprefix(CHANNEL)
    if not (yields := writer.yields(main)):
        is_hidden = bool(blind and blind.hides(title))
        if is_hidden or distributions.type_of(main) == "weighted_sum_dist":
            cause = "so it needs the number of observed events" if is_hidden else "and is not read"
            raise InputError(f"distribution {main!r} states no yields, {cause}")
        total = _free_total(parameters, title, data)
        yields = [(own, f"{total}*({share})") for own, share in writer.fractions(main)]
    summands: dict[str, str] = {}
    for own, count in writer.histograms_apart(yields, main):  # a density may be there twice
        summands[own] = f"({summands[own]})+({count})" if own in summands else count
    templates = {
        own: _template(distributions.get(own, schema.Histogram), x)
        for own in summands
        if distributions.type_of(own) == "histogram_dist"
    }
    for own, (own_edges, _) in templates.items():
        if data.type == "unbinned" and len(edges) == 2:
            edges = [edges[0], *own_edges[1:-1], edges[-1]]
        if len(own_edges) != len(edges) or not np.allclose(own_edges, edges):
            raise InputError(f"distribution {own!r} has other bins than the rest of {name!r}")
    samples = []
    for own, count in summands.items():
        modifiers: list[Modifier] = [as_factor(f"{own} yield", count)]
        parameters.declare_used(formulas.names_in(count), [x], where)
        if own not in templates:
            modifiers.append(density := writer.density(own))
            parameters.declare_used(names_of(density), [], f"distribution {own!r}")
        shares = templates[own][1] if own in templates else [1.0] * (len(edges) - 1)
        samples.append(Sample(own, shares, modifiers))
    channel = Channel(title, samples, edges, x)
    if data.type == "unbinned" and len(templates) < len(samples):
        channel, note = finely_binned(channel, parameters.values)
        parameters.notes.append(note)
    elif len(templates) < len(samples) and parameters.document.is_by_root:
        parameters.notes.append(
            "densities are integrated over the bins; RooFit takes their centres"
        )
    return channel, schema.Axis(x, edges=channel.edges)


def _free_total(parameters: Parameters, channel: str, data: schema.Data) -> str:
    """Add a free number of events, which leaves the likelihood that of the shape alone."""
    name = f"{channel}_events"
    while name in parameters.values or name in parameters.ranges or name in parameters.functions:
        name += "_"
    parameters.values[name] = max(
        math.fsum(data.contents or data.weights or [len(data.entries)]), 1
    )
    parameters.ranges[name] = 0.0, math.inf
    parameters.notes.append(f"{channel!r} states no yields, so {name!r} is its free total")
    return formulas.quoted(name)


def _edges(parameters: Parameters, data: schema.Data) -> list[float]:
    """Return the edges of binned data, and the ends of the range of unbinned data."""
    (axis,) = data.axes
    if data.type == "binned" and (edges := edges_of(axis, MOST_BINS)):
        return edges
    lower, upper = (axis.edges[0], axis.edges[-1]) if axis.edges else axis.range
    if not math.isfinite(upper - lower):
        lower, upper = parameters.ranges.get(axis.name, (lower, upper))
    if data.type != "unbinned" or not 0 < upper - lower < math.inf:
        raise InputError(f"the data {data.name!r} need bins, or events with a finite range")
    return [lower, upper]


def _template(node: schema.Histogram, observable: str) -> tuple[list[float], list[float]]:
    """Return a histogram's edges and the share of each bin."""
    axes, contents = node.data.axes, node.data.contents
    edges = edges_of(axes[0], MOST_BINS) if [x.name for x in axes] == [observable] else None
    if not (edges and len(edges) == len(contents) + 1 and sum(contents) > 0):
        raise InputError(f"distribution {node.name!r} needs filled bins of {observable!r}")
    return edges, list(np.divide(contents, sum(contents)).tolist())
