"""Bins for unbinned data that are too fine to matter.

Counting events in bins of width w moves the significance of a Gaussian peak of width σ by a random
w/(√24 σ), which is the root of the share of information that is lost.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats, Ints
from hepfit.errors import InputError
from hepfit.workspace import densities, formulas
from hepfit.workspace.calculus import value_of
from hepfit.workspace.spec import (
    Channel,
    Density,
    Envelope,
    Formula,
    Modifier,
    Sample,
    Shape,
    ShapeN,
    place,
)

# That is 0.003 anywhere on the axis, to which a peak may move, and 0.001 where it starts.
BINS_PER_WIDTH, FINER_IN_PEAK = 64, 3
FEWEST_BINS, MOST_EVEN_BINS = 256, 4096
PEAK_LEVEL = 1e-3  # a peak extends to where it has fallen to this
_PROBES = 2**16


def finely_binned(channel: Channel, values: Mapping[str, float]) -> tuple[Channel, str]:
    """Divide a channel's bins for the densities at these values. Return it, and a note."""
    assert channel.edges
    coarse, span = np.array(channel.edges), channel.edges[-1] - channel.edges[0]
    peaks = list(_peaks(channel, values))
    step = min([span / FEWEST_BINS, *(width / BINS_PER_WIDTH for width, _, _ in peaks)])
    edges = _divided(coarse, np.diff(coarse) / max(step, span / MOST_EVEN_BINS))
    parts = np.ones(len(edges) - 1)
    for width, lower, upper in peaks:
        inside = (edges[1:] > lower) & (edges[:-1] < upper)
        wanted = np.diff(edges) * BINS_PER_WIDTH * FINER_IN_PEAK / width
        wanted = np.minimum(wanted, MOST_EVEN_BINS // inside.sum())
        parts[inside] = np.maximum(parts, wanted)[inside]
    edges = _divided(edges, parts)
    owners = coarse.searchsorted((edges[:-1] + edges[1:]) / 2) - 1
    shares = np.diff(edges) / np.diff(coarse)[owners]
    samples = [_spread(sample, owners, shares) for sample in channel.samples]
    note = (
        f"the unbinned data of {channel.name!r} were counted in {len(owners):,} bins, so fine that "
        "halving them would move a result by about 0.001 of its uncertainty"
    )
    return replace(channel, samples=samples, edges=edges.tolist()), note


def _peaks(channel: Channel, values: Mapping[str, float]) -> Iterator[tuple[float, float, float]]:
    """Yield for each term the width of a Gaussian as high as it, and the ends of its peak."""
    for sample in channel.samples:
        for modifier in filter(_is_density, sample.modifiers):
            assert isinstance(modifier, Density | Envelope)
            where = place(channel, sample, modifier)
            for density in densities.alternatives(modifier):
                axis = densities.axis_of(density, channel)
                step = axis.length / _PROBES
                x = axis.low + step * (np.arange(_PROBES) + 0.5)
                known = {name: values.get(name, 1.0) for name in densities.names_of(density)}
                for term in density.data:
                    program = formulas.parse(densities.curve_of(term, axis, where).formula, where)
                    curve = abs(value_of(program, {**known, density.variable: x})) + 0 * x
                    if not 0 < curve.sum() < math.inf:
                        raise InputError(f"{where} is 0 or not finite at its starting values")
                    peak = x[curve >= PEAK_LEVEL * curve.max()]
                    width = step * curve.sum() / curve.max() / math.sqrt(2 * math.pi)
                    yield width, peak[0] - step, peak[-1] + step


def _is_density(modifier: Modifier) -> bool:
    return isinstance(modifier, Density | Envelope)


def _divided(edges: Floats, parts: Floats) -> Floats:
    """Cut each bin into equal ones, at least so many but for rounding."""
    counts = np.maximum(np.ceil(parts.round(6)), 1).astype(int)
    ends = np.concatenate([[0], counts.cumsum()])
    return np.interp(np.arange(ends[-1] + 1), ends, edges)


def _spread(sample: Sample, owners: Ints, shares: Floats) -> Sample:
    """Share a template out evenly among the parts of its bins. A density does that by itself."""

    def parts(values: list[float]) -> list[float]:
        return list((np.array(values)[owners] * shares).tolist())

    def changed(item: Modifier) -> Modifier:
        if isinstance(item, Shape | ShapeN):
            hi, lo = parts(item.data.hi_data), parts(item.data.lo_data)
            return replace(item, data=replace(item.data, hi_data=hi, lo_data=lo))
        if isinstance(item, Formula):
            constants = {key: [own[i] for i in owners] for key, own in item.constants.items()}
            parameters = {key: [own[i] for i in owners] for key, own in item.parameters.items()}
            return replace(item, constants=constants, parameters=parameters)
        return item

    if any(map(_is_density, sample.modifiers)):
        return replace(sample, data=sample.data[:1] * len(owners))
    return replace(sample, data=parts(sample.data), modifiers=list(map(changed, sample.modifiers)))
