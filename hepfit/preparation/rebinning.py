"""Merge neighbouring bins."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from hepfit.errors import InputError
from hepfit.names import matching
from hepfit.workspace.editing import Transform, map_settings, transformed, uses
from hepfit.workspace.formulas import names_in
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import (
    Channel,
    Density,
    Envelope,
    Formula,
    MCStat,
    Modifier,
    Observation,
    Setting,
    ShapeFactor,
    ShapeSys,
    StatError,
    Templated,
    Workspace,
    place,
)

Binning = int | Sequence[float]


def rebinned(workspace: Workspace, bins: Mapping[str, Binning]) -> Workspace:
    """Give the channels that each pattern names new edges, or merge every so many of their bins."""
    channels = {item.name: item for item in workspace.channels}
    cuts: dict[str, list[int]] = {}
    for pattern, binning in bins.items():
        found = matching("channel", pattern, channels)
        cuts |= {name: _cuts(channels[name], binning) for name in found}
    _check_shared(workspace, cuts)
    _check_constraints(workspace, cuts)
    result = replace(
        workspace,
        channels=[
            _merged(item, cuts[name]) if name in cuts else item for name, item in channels.items()
        ],
        observations=[
            Observation(item.name, _merging(cuts[item.name], sum)(item.data))
            if item.name in cuts
            else item
            for item in workspace.observations
        ],
    )
    return refit_settings(result, [name for name in cuts if len(cuts[name]) <= channels[name].bins])


def refit_settings(workspace: Workspace, channels: Sequence[str]) -> Workspace:
    """Keep those settings of some channels' per-bin parameters that still have a meaning."""
    per_bin = StatError | ShapeSys | ShapeFactor
    names = {m.name for c, _, m in uses(workspace) if c.name in channels and isinstance(m, per_bin)}
    shapefactors = {item.name for *_, item in uses(workspace) if isinstance(item, ShapeFactor)}
    bare = map_settings(workspace, lambda item: None if item.name in names else item)
    sizes = Counter(item.name for item in declare(bare, bare.measurement()))
    dropped = set()

    def refitted(old: Setting) -> Setting:
        if old.name not in names:
            return old
        if old.constraint and old.name in shapefactors:
            raise InputError(
                f"the constraints of the shapefactor {old.name!r} are given bin by bin, and "
                "cannot be derived anew; make this change to the histograms"
            )
        inits, bounds, size = set(old.inits or ()), old.bounds or (), sizes[old.name]
        if len(inits) > 1 or old.auxdata or old.sigmas or old.factors or len(set(bounds)) > 1:
            dropped.add(old.name)
        widest = [(min(min(bounds)), max(upper for _, upper in bounds))] * size if bounds else None
        inits_kept = [*inits] * size if len(inits) == 1 else None
        return Setting(old.name, inits_kept, widest, old.fixed, constraint=old.constraint)

    result = map_settings(workspace, refitted)
    note = "the settings of {!r} for single bins no longer apply, and are derived anew"
    return result.noting(*map(note.format, sorted(dropped)))


def _check_shared(workspace: Workspace, cuts: Mapping[str, list[int]]) -> None:
    """Refuse to merge in different ways the bins that a shapefactor ties together."""
    first: dict[str, tuple[Channel, list[int]]] = {}
    for channel, _, item in uses(workspace):
        if isinstance(item, ShapeFactor):
            own = cuts.get(channel.name, [*range(channel.bins + 1)])
            other, theirs = first.setdefault(item.name, (channel, own))
            if own != theirs:
                raise InputError(
                    f"{place(other)} and {place(channel)} share the shapefactor {item.name!r}, "
                    "so their bins must be merged alike"
                )


def _check_constraints(workspace: Workspace, cuts: Mapping[str, list[int]]) -> None:
    """Refuse to renumber the bins of a shapefactor that a constraint names."""
    users = {
        label: item.name
        for measurement in workspace.measurements
        for item in measurement.constraints
        for label in names_in(item.formula)
    }
    for channel, _, item in uses(workspace) if users else ():
        if channel.name in cuts and len(cuts[channel.name]) <= channel.bins:
            for label in users.keys() & {f"{item.name}[{index}]" for index in range(channel.bins)}:
                raise InputError(
                    f"the constraint {users[label]!r} names {label!r}, so the bins of "
                    f"{place(channel)} cannot be merged; build the model with the wider bins"
                )


def _cuts(channel: Channel, binning: Binning) -> list[int]:
    """Return the positions of the new edges among the old ones."""
    if not isinstance(binning, Iterable):
        if not (binning >= 1 and float(binning).is_integer()):
            raise InputError(f"cannot merge every {binning} bins; give a whole number from 1")
        return [*range(0, channel.bins, int(binning)), channel.bins]
    edges = channel.edges or list(map(float, range(channel.bins + 1)))
    margin = 1e-3 * min(right - left for left, right in pairwise(edges))
    cuts = []
    for edge in binning:
        cuts.append(min(range(len(edges)), key=lambda index: abs(edges[index] - edge)))
        if not abs(edges[cuts[-1]] - edge) <= margin:
            raise InputError(f"{place(channel)} has no edge at {edge:g}; try {edges[cuts[-1]]:g}")
    if cuts != sorted({0, *cuts, channel.bins}):
        raise InputError(
            f"the edges for {place(channel)} must rise from {edges[0]:g} to {edges[-1]:g}; "
            "--mask leaves bins out"
        )
    return cuts


def _merging(cuts: list[int], merge: Callable[[list[float]], float]) -> Transform:
    return lambda values: [merge(values[start:stop]) for start, stop in pairwise(cuts)]


def _merged(channel: Channel, cuts: list[int]) -> Channel:
    yields, errors = _merging(cuts, sum), _merging(cuts, lambda values: math.hypot(*values))
    samples = []
    for sample in channel.samples:
        modifiers = [
            _merged_formula(item, cuts, place(channel, sample, item))
            if isinstance(item, Formula)
            else item
            for item in sample.modifiers
        ]
        merged = transformed(replace(sample, modifiers=modifiers), yields, errors)
        if any(isinstance(item, Density | Envelope) for item in modifiers):
            if len(set(sample.data)) > 1 or any(map(_differs_by_bin, modifiers)):
                raise InputError(
                    f"{place(channel, sample)} is a density times numbers that differ by bin, so "
                    "its bins cannot be merged; build the model with the wider bins"
                )
            # Each bin holds the whole yield, of which the density gives it a share.
            merged = replace(merged, data=sample.data[: len(cuts) - 1])
        samples.append(merged)
    edges = [channel.edges[index] for index in cuts] if channel.edges else None
    return replace(channel, samples=samples, edges=edges)


def _differs_by_bin(modifier: Modifier) -> bool:
    return isinstance(modifier, Templated | StatError | ShapeSys | MCStat)


def _merged_formula(formula: Formula, cuts: list[int], where: str) -> Formula:
    """Only bins in which a formula is the same have one formula for their sum."""
    for name, values in formula.per_bin.items():
        for first, last in pairwise(cuts):
            if len(set(values[first:last])) > 1:
                raise InputError(
                    f"{where}: {name!r} differs between the bins {first} to {last - 1}, so they "
                    "cannot be merged; build the model with the wider bins"
                )
    return replace(
        formula,
        constants={name: [own[i] for i in cuts[:-1]] for name, own in formula.constants.items()},
        parameters={name: [own[i] for i in cuts[:-1]] for name, own in formula.parameters.items()},
    )
