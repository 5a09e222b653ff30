"""The small changes to a workspace that readers, writers and preparations share."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from hepfit.workspace import densities, formulas
from hepfit.workspace.spec import (
    Channel,
    Config,
    Custom,
    Density,
    Envelope,
    Formula,
    FormulaConstraint,
    MCStat,
    Modifier,
    Sample,
    Setting,
    ShapeSys,
    StatError,
    Templated,
    Workspace,
)
from hepfit.workspace.templates import in_every_bin

Transform = Callable[[list[float]], list[float]]
# The modifiers whose parameters are not their own name.
FUNCTIONS = frozenset({Formula, Density, Envelope, Custom})


def uses(workspace: Workspace) -> Iterator[tuple[Channel, Sample, Modifier]]:
    """Yield every modifier, with its channel and its sample."""
    for channel in workspace.channels:
        for sample in channel.samples:
            for modifier in sample.modifiers:
                yield channel, sample, modifier


def parameter_names(modifier: Modifier) -> list[str]:
    """Return the names of a modifier's parameters: its own, or those of its function."""
    if isinstance(modifier, Formula):
        plain = [name for name in formulas.names_in(modifier.data) if name not in modifier.per_bin]
        return list(dict.fromkeys(chain(plain, *modifier.parameters.values())))
    if isinstance(modifier, Custom):
        return modifier.parameters
    if isinstance(modifier, Density):
        return densities.names_of(modifier)
    if isinstance(modifier, Envelope):
        return list(dict.fromkeys(chain([modifier.name], *map(densities.names_of, modifier.data))))
    return [modifier.name]


def formula_parameters(workspace: Workspace) -> set[str]:
    """Return the names that formulas, their constraints, densities and users' modifiers use."""
    samples = (sample for channel in workspace.channels for sample in channel.samples)
    functions = [x for sample in samples for x in sample.modifiers if type(x) in FUNCTIONS]
    names = {name for item in functions for name in parameter_names(item)}
    for measurement in workspace.measurements:
        for item in measurement.constraints:
            names.update(_name_of(label) for label in formulas.names_in(item.formula))
    return names


def _name_of(label: str) -> str:
    """Return a parameter's name, without the index of its bin."""
    return re.sub(r"\[\d+\]$", "", label)


def map_samples(workspace: Workspace, change: Callable[[Channel, Sample], Sample]) -> Workspace:
    """Replace each sample."""
    channels = [
        replace(channel, samples=[change(channel, sample) for sample in channel.samples])
        for channel in workspace.channels
    ]
    return replace(workspace, channels=channels)


def map_modifiers(
    workspace: Workspace, change: Callable[[Sample, Modifier], Modifier | None]
) -> Workspace:
    """Replace each modifier, or remove it."""

    def changed(_: Channel, sample: Sample) -> Sample:
        modifiers = (change(sample, item) for item in sample.modifiers)
        return replace(sample, modifiers=[item for item in modifiers if item])

    return map_samples(workspace, changed)


def map_settings(workspace: Workspace, change: Callable[[Setting], Setting | None]) -> Workspace:
    """Replace each setting of each measurement, or remove it."""
    measurements = []
    for item in workspace.measurements:
        settings: Iterable[Setting] = filter(None, map(change, item.config.parameters))
        measurements.append(replace(item, config=replace(item.config, parameters=list(settings))))
    return replace(workspace, measurements=measurements)


def transformed(sample: Sample, yields: Transform, errors: Transform) -> Sample:
    """Apply one function to a sample's yields and templates, and another to its bins' errors."""

    def changed(item: Modifier) -> Modifier:
        if isinstance(item, Templated):
            item = in_every_bin(item, sample)
            hi, lo = yields(item.data.hi_data), yields(item.data.lo_data)
            return replace(item, data=replace(item.data, hi_data=hi, lo_data=lo))
        if isinstance(item, MCStat):
            return replace(item, data=replace(item.data, errors=errors(item.data.errors)))
        if isinstance(item, StatError | ShapeSys):
            return replace(item, data=errors(item.data))
        return item

    return replace(sample, data=yields(sample.data), modifiers=list(map(changed, sample.modifiers)))


def times(factor: ArrayLike) -> Transform:
    """Multiply by a number, or by one for each bin."""
    return lambda values: list(np.multiply(values, factor).tolist())


def _renamed_formula(item: Formula, new: Mapping[str, str]) -> Formula:
    """The names that stand for something in each bin stay, unless a parameter now takes one."""
    plain = {x: new.get(x, x) for x in formulas.names_in(item.data) if x not in item.per_bin}
    own: dict[str, str] = {}
    for name in item.per_bin:
        own[name] = name
        while own[name] in plain.values() or own[name] in item.per_bin.keys() - {name}:
            own[name] += "_"
    changes = {old: name for old, name in (plain | own).items() if name != old}
    return replace(
        item,
        data=formulas.renamed(item.data, changes),
        constants={own[name]: values for name, values in item.constants.items()},
        parameters={
            own[name]: [new.get(x, x) for x in names] for name, names in item.parameters.items()
        },
    )


def rename_parameters(workspace: Workspace, new: Mapping[str, str]) -> Workspace:
    """Rename parameters in the modifiers, formulas, measurements and groups."""

    def changed(_: Sample, item: Modifier) -> Modifier:
        if isinstance(item, Formula):
            return _renamed_formula(item, new)
        if isinstance(item, Density):
            return densities.renamed(item, new)
        if isinstance(item, Envelope):
            item = replace(item, data=[densities.renamed(own, new) for own in item.data])
        if isinstance(item, Custom):
            return replace(item, parameters=[new.get(name, name) for name in item.parameters])
        return replace(item, name=new[item.name]) if item.name in new else item

    def renamed(names: list[str]) -> list[str]:
        return [new.get(name, name) for name in names]

    def constraint(item: FormulaConstraint) -> FormulaConstraint:
        labels = {
            label: new[name] + label.removeprefix(name)
            for label in formulas.names_in(item.formula)
            if (name := label if label in new else _name_of(label)) in new
        }
        formula = formulas.renamed(item.formula, labels)
        return replace(item, name=new.get(item.name, item.name), formula=formula)

    measurements = [
        replace(
            item,
            constraints=list(map(constraint, item.constraints)),
            spectra=[
                replace(own, parameters=[new.get(name, name) for name in own.parameters])
                for own in item.spectra
            ],
        )
        for item in workspace.measurements
    ]
    workspace = map_modifiers(replace(workspace, measurements=measurements), changed)
    workspace = map_settings(
        workspace, lambda item: replace(item, name=new.get(item.name, item.name))
    )
    return replace(
        workspace,
        measurements=[
            replace(item, config=Config.of(renamed(item.config.pois), item.config.parameters))
            for item in workspace.measurements
        ],
        groups={key: renamed(names) for key, names in workspace.groups.items()},
    )
