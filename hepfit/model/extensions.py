"""Compile the modifiers that HistFactory lacks: Combine's, formulas and densities."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, places_in_runs
from hepfit.model.custom import CustomFactors, Use
from hepfit.model.dense import DenseKernel
from hepfit.model.densities.factors import DensityFactors
from hepfit.model.entries import Entries, Entry
from hepfit.model.formulas.factors import FormulaFactors
from hepfit.model.lognormal import WIDTH, LogFactors
from hepfit.model.mcstats import BinShifts
from hepfit.model.modifiers import Factor
from hepfit.model.morphs import Morphs
from hepfit.model.segments import Segments
from hepfit.model.shifts import Shifts
from hepfit.workspace.morphs import area_factors, unit_templates
from hepfit.workspace.spec import (
    Channel,
    Custom,
    Density,
    Envelope,
    Formula,
    Normalising,
    Shape,
    ShapeN,
)


class Variations(NamedTuple):
    """Parameters that each shift a run of targets: cells, or the samples of segments."""

    columns: Sequence[int]
    targets: Sequence[range]
    widths: Sequence[float]
    up_down: Floats  # the shifts at θ = +1 and −1, as (2, all the targets)


def extended(
    kernel: DenseKernel, entries: Entries, columns: Mapping[str, int], shifting: tuple[Ints, Ints]
) -> DenseKernel:
    """Add the pieces that the other modifiers, and the Gaussian terms of MC statistics, call for.

    `columns` has the position in this kernel of the first parameter of each name.
    """
    others, errors = entries.others, np.array(entries.errors)
    factors: list[Factor] = []
    if logs := _log_variations(others, columns):
        factors.append(LogFactors(*_shifts(logs, len(kernel.segments), entries.width)))
    bin_factors: list[Factor] = [*_custom_factors(others, columns, kernel.nominal.size)]
    on_samples, on_bins = _formulas(others)
    if on_samples:
        factors.append(FormulaFactors(on_samples, columns, len(kernel.segments), entries.width))
    if on_bins:
        bin_factors.append(FormulaFactors(on_bins, columns, kernel.bins, entries.width))
    if densities := list(_densities(entries)):
        bin_factors.append(DensityFactors(densities, columns, kernel.nominal.size))
    shifts = list(kernel.shifts)
    if shapes := [entry for entry in others if isinstance(entry[0], Shape | ShapeN)]:
        shifts.append(_morphs(kernel, entries.channels, shapes, columns))
    return replace(
        kernel,
        factors=tuple(factors),
        bin_factors=tuple(bin_factors),
        shifts=tuple(shifts),
        bin_shifts=BinShifts(kernel.local, *shifting, errors) if len(errors) else None,
    )


def _formulas(entries: Sequence[Entry]) -> list[dict[range, list[Formula]]]:
    """Return the formulas on whole samples, and those that differ by bin, by their targets."""
    on_samples: dict[range, list[Formula]] = {}
    on_bins: dict[range, list[Formula]] = {}
    for modifier, _, cells, wholes in entries:
        if isinstance(modifier, Formula) and modifier.per_bin:
            on_bins.setdefault(cells, []).append(modifier)
        elif isinstance(modifier, Formula):
            on_samples.setdefault(wholes, []).append(modifier)
    return [on_samples, on_bins]


def _densities(entries: Entries) -> Iterator[tuple[Density | Envelope, Channel, range]]:
    ends = list(accumulate(channel.bins for channel in entries.channels))
    for modifier, _, cells, _ in entries.others:
        if isinstance(modifier, Density | Envelope):
            yield modifier, entries.channels[bisect(ends, cells.start // entries.width)], cells


def _custom_factors(
    entries: Sequence[Entry], columns: Mapping[str, int], size: int
) -> list[CustomFactors]:
    """Return one modifier for the first custom factor of each sample, one for the second, …"""
    by_sample: dict[range, list[Use]] = {}
    for modifier, _, cells, _ in entries:
        if isinstance(modifier, Custom):
            own = np.array([columns[name] for name in modifier.parameters])
            by_sample.setdefault(cells, []).append(Use(modifier.data, own, np.array(cells)))
    layers = zip_longest(*by_sample.values())
    return [CustomFactors([use for use in layer if use], size) for layer in layers]


def _flat(targets: Sequence[range]) -> tuple[Ints, Ints]:
    """Return the members of some ranges end to end, and the length of each."""
    starts, steps, lengths = np.array([(x.start, x.step, len(x)) for x in targets]).T
    return starts.repeat(lengths) + steps.repeat(lengths) * places_in_runs(lengths), lengths


def _shifts(variations: Variations, bins: int, samples: int) -> tuple[Ints, Shifts]:
    cell, lengths = _flat(variations.targets)
    columns, parameter = np.unique(variations.columns, return_inverse=True)
    shape, widths = (bins, samples, len(columns)), np.repeat(variations.widths, lengths)
    shifts = Shifts(columns, parameter.repeat(lengths), cell, variations.up_down, shape, widths)
    return columns, shifts


def _log_variations(entries: Sequence[Entry], columns: Mapping[str, int]) -> Variations | None:
    products: dict[tuple[int, range], tuple[float, float]] = {}
    for modifier, sample, _, wholes in entries:
        if isinstance(modifier, Shape | ShapeN):
            factors = area_factors(modifier.data, sample.data)
        elif isinstance(modifier, Normalising):
            factors = modifier.data
        else:
            continue
        if factors.hi != 1 or factors.lo != 1:
            key = columns[modifier.name], wholes  # an lnN and a shape may share both
            hi, lo = products.get(key, (1.0, 1.0))
            products[key] = hi * factors.hi, lo * factors.lo
    if not products:
        return None
    owners, targets = zip(*products, strict=True)
    logs = np.log(list(products.values())).T.repeat([len(item) for item in targets], axis=1)
    return Variations(owners, targets, [WIDTH] * len(owners), logs)


def _morphs(
    kernel: DenseKernel,
    channels: Sequence[Channel],
    entries: Sequence[Entry],
    columns: Mapping[str, int],
) -> Morphs:
    nominal, logarithmic = np.zeros(kernel.nominal.shape), np.zeros(kernel.nominal.shape, bool)
    renormalised = np.ones(kernel.nominal.shape, bool)
    for cells, (modifier, sample, *_) in {entry[2]: entry for entry in entries}.items():
        assert isinstance(modifier, Shape | ShapeN)
        own = slice(cells.start, cells.stop, cells.step)
        nominal.flat[own], logarithmic.flat[own] = sample.data, isinstance(modifier, ShapeN)
        renormalised.flat[own] = isinstance(modifier, ShapeN) or not modifier.data.hist_mode
    variations = _shape_variations(entries, columns, nominal.ravel(), logarithmic.ravel())
    _, shifts = _shifts(variations, kernel.bins, kernel.nominal.shape[1])
    segments = Segments([item.bins for item in channels])
    return Morphs(shifts, segments, nominal, logarithmic, renormalised)


def _shape_variations(
    entries: Sequence[Entry], columns: Mapping[str, int], nominal: Floats, logarithmic: Bools
) -> Variations:
    shapes = [item for item, *_ in entries if isinstance(item, Shape | ShapeN)]
    morphs, targets = [item.data for item in shapes], [cells for _, _, cells, _ in entries]
    cell, lengths = _flat(targets)
    nominal, logarithmic = nominal[cell], logarithmic[cell]
    templates = unit_templates(morphs, nominal)
    shifts = np.where(logarithmic, 0.0, templates - nominal)
    filled = logarithmic & (templates > 0) & (nominal > 0)
    shifts[filled] = np.log(templates[filled] / np.broadcast_to(nominal, shifts.shape)[filled])
    # Combine joins all the variations of a sample within the smallest of their scales.
    scales = np.array([morph.scale for morph in morphs])
    first_cells, smallest = cell[lengths.cumsum() - lengths], np.ones(cell.max() + 1)
    np.minimum.at(smallest, first_cells, scales)
    widths = (smallest[first_cells] / scales).tolist()
    owners = [columns[item.name] for item in shapes]
    return Variations(owners, targets, widths, scales.repeat(lengths) * shifts)
