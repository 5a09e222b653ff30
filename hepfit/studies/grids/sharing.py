"""One likelihood for several points of a grid, so that they can be fitted in one batch.

It has the common samples once, and the own samples of each point times a held factor, that point's
*switch*. Each point's model sets its switch to 1 and the others to 0, and holds the parameters that
only other points have.
"""

import dataclasses
from collections.abc import Sequence
from typing import get_args

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats, Ints, column_dot
from hepfit.inference.control import compile_model
from hepfit.model.model import Model
from hepfit.model.options import Options
from hepfit.workspace import spec
from hepfit.workspace.checks import check_model, observed_counts
from hepfit.workspace.constraints import Constraint, Gaussian, compile_constraints
from hepfit.workspace.parameters import Parameter, declare

Samples = list[list[spec.Sample]]  # of each channel

# In a model with more bins, the other points' samples would cost more than a batch saves.
MOST_BINS = 100
# The switches' names begin so, which no pattern for other parameters is likely to match.
SWITCH = "\0point "


class SwitchedGaussian(Gaussian):
    """Gaussian constraints whose widths depend on the point, as those of a shared staterror do.

    Its last parameters are the switches, which it does not constrain.
    """

    def __init__(self, columns: Ints, switches: Ints, widths: Floats) -> None:
        self.columns, self.count = np.concatenate([columns, switches]), len(columns)
        self.precision = np.vstack([widths**-2, np.zeros((len(switches),) * 2)])  # for each switch

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        distance, precision = theta - auxiliary, self.precision @ theta[self.count :]
        slope = distance * precision
        return column_dot(distance, slope) / 2, slope, precision


def shared_models(workspaces: Sequence[spec.Workspace], options: Options) -> list[Model] | None:
    """Return the workspaces' models on one likelihood, which serves for fits but not for toys.

    None if they are large, differ in more than some samples, or have more than HistFactory's
    modifiers. An InputError may be the fault of any one of them, or only of their union.
    """
    first = workspaces[0]
    if any(_frame(item) != _frame(first) for item in workspaces[1:]):
        return None
    if sum(x.bins for x in first.channels if x.samples) > MOST_BINS:
        return None
    common, own = _divided(workspaces)
    union = _union(first, common, own)
    if _has_other_modifiers(union) or union.measurement(options.measurement).constraints:
        return None
    model = compile_model(union, options)
    if model.has_control_fit:  # its data would depend on the signal
        return None
    in_common = {item.name for samples in common for x in samples for item in x.modifiers}
    outline = [[_with_staterrors_alone(sample) for sample in samples] for samples in common]
    declared = []
    for number, samples in enumerate(own):
        workspace = _with_samples(first, [[*x, *y] for x, y in zip(outline, samples, strict=True)])
        parameters = _parameters(model, number, workspace, in_common)
        if parameters is None:
            return None
        declared.append(parameters)
    switches = [model.labels.index(_switch(number)) for number in range(len(own))]
    constraints = _constraints(declared, np.array(switches))
    likelihood = dataclasses.replace(model.unmasked, constraints=constraints)
    return [
        dataclasses.replace(
            model,
            workspace=_with_samples(model.workspace, [x.samples for x in workspace.channels]),
            unmasked=likelihood,
            declared=tuple(parameters),
        )
        for workspace, parameters in zip(workspaces, declared, strict=True)
    ]


def _switch(number: int) -> str:
    return f"{SWITCH}{number}"


def _with_samples(workspace: spec.Workspace, samples: Samples) -> spec.Workspace:
    pairs = zip(workspace.channels, samples, strict=True)
    return replace(workspace, channels=[replace(channel, samples=own) for channel, own in pairs])


def _frame(workspace: spec.Workspace) -> spec.Workspace:
    """Return all of a workspace but its samples."""
    return _with_samples(workspace, [[] for _ in workspace.channels])


def _divided(workspaces: Sequence[spec.Workspace]) -> tuple[Samples, list[Samples]]:
    """Return the samples that all the workspaces have, and the others of each."""
    common: Samples = []
    own: list[Samples] = [[] for _ in workspaces]
    for channels in zip(*(item.channels for item in workspaces), strict=True):
        # A repeated sample stays with its points, for their checks to refuse.
        shared = [x for x in channels[0].samples if all(y.samples.count(x) == 1 for y in channels)]
        common.append(shared)
        for samples, channel in zip(own, channels, strict=True):
            samples.append([sample for sample in channel.samples if sample not in shared])
    return common, own


def _union(first: spec.Workspace, common: Samples, own: Sequence[Samples]) -> spec.Workspace:
    channels = [list(samples) for samples in common]
    for number, point in enumerate(own):
        switch = spec.NormFactor(_switch(number))
        for channel, samples in zip(channels, point, strict=True):
            channel += [
                replace(x, name=f"{x.name} {switch.name}", modifiers=[*x.modifiers, switch])
                for x in samples
            ]
    return _with_samples(first, channels)


def _has_other_modifiers(workspace: spec.Workspace) -> bool:
    plain = set(get_args(spec.PyhfModifier))
    samples = (sample for channel in workspace.channels for sample in channel.samples)
    return not all(plain.issuperset(map(type, sample.modifiers)) for sample in samples)


def _with_staterrors_alone(sample: spec.Sample) -> spec.Sample:
    """No other modifier has parameters that depend on the other samples."""
    return replace(sample, modifiers=[x for x in sample.modifiers if type(x) is spec.StatError])


def _parameters(
    union: Model, number: int, outline: spec.Workspace, in_common: set[str]
) -> list[Parameter] | None:
    """Return the union's parameters as one point has them, or None if it cannot stand for it.

    The `outline` has the point's own samples, and the common ones with their staterrors alone.
    """
    check_model(outline)
    if not union.options.blind:
        observed_counts(outline)
    own = {item.label: item for item in declare(outline, union.measurement)}
    parameters, absent = [], set()
    for index, item in enumerate(union.declared):
        if item.name == _switch(number):
            item = replace(item, fixed=True, idle=True)
        elif (found := own.get(item.label)) is None:
            if item.name not in in_common:
                absent.add(index)
                value = 0.0 if item.name.startswith(SWITCH) else item.nominal
                item = replace(item, fixed=True, idle=True, nominal=value)
        elif (
            item.kind == "staterror"
            and item.constraint == "gaussian"
            and found.channel == item.channel
        ):
            item = found
        elif replace(found, kind=item.kind) != item:
            return None
        parameters.append(item)
    has_samples = _switch(number) in union.labels
    patterns = [*union.options.fix, *union.options.bounds]
    unmatched = any(absent.issuperset(union.select(pattern)) for pattern in patterns)
    if unmatched or not has_samples or absent.intersection(union.poi_indices):
        return None
    return parameters


def _constraints(declared: Sequence[Sequence[Parameter]], switches: Ints) -> tuple[Constraint, ...]:
    widths = np.array([[item.width for item in parameters] for parameters in declared]).T
    varied = (widths != widths[:, :1]).any(axis=1)
    pairs = zip(declared[0], varied, strict=True)
    same = compile_constraints([replace(x, constraint=None) if own else x for x, own in pairs])
    if not varied.any():
        return same
    return *same, SwitchedGaussian(varied.nonzero()[0], switches, widths[varied])
