"""What counts as signal: the samples that depend on a POI, or are marked as signal.

A POI may be a mass or a coupling, so its values 0 and 1 mean something only if it is a strength.
"""

from collections.abc import Callable

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.model.model import Model
from hepfit.workspace.editing import FUNCTIONS, formula_parameters, parameter_names
from hepfit.workspace.spec import Sample


def depends_on_poi(model: Model, sample: Sample) -> bool:
    """Say whether a modifier or a formula of the sample has a POI for its parameter."""
    names = {model.parameters[index].name for index in model.poi_indices}
    return any(
        names.intersection(parameter_names(modifier))
        for modifier in sample.modifiers
        if modifier.name in names or type(modifier) in FUNCTIONS
    )


def is_signal(model: Model, sample: Sample) -> bool:
    return sample.signal or depends_on_poi(model, sample)


def strengths(model: Model) -> list[int]:
    """Return the POIs that are plain factors: free, and acting on whole samples alone."""
    free = [
        index
        for index in model.poi_indices
        if model.parameters[index].kind == "normfactor" and not model.parameters[index].constraint
    ]
    in_formulas = formula_parameters(model.workspace) if free else set()
    return [index for index in free if model.parameters[index].name not in in_formulas]


def is_strength(model: Model) -> bool:
    """Say whether the first POI is a plain factor."""
    return bool(model.poi) and model.poi_index in strengths(model)


def is_searched_for(model: Model) -> bool:
    """Say whether a POI of 0 is a hypothesis to test, as for a strength or a coupling.

    For a mass it is not: that is bounded away from 0, or starts far from it.
    """
    if not model.poi:
        return False
    poi = model.declared[model.poi_index]
    lower, upper = model.parameters[model.poi_index].bounds
    return is_strength(model) or (lower <= 0 <= upper and abs(poi.init) <= 1)


def prefit_cells(model: Model) -> Floats:
    """Return the pre-fit yields (bins, samples), masked bins included, with each strength at 1."""
    theta = model.nominal.copy()
    theta[strengths(model)] = 1.0
    return model.unmasked.rates(theta).by_sample[..., 0]


def cells_of(model: Model, chosen: Callable[[Sample], bool]) -> Bools:
    """Return the cells (bins, samples) of the chosen samples."""
    channels = model.workspace.channels
    flags = np.zeros((len(channels), max(len(channel.samples) for channel in channels)), bool)
    for row, channel in zip(flags, channels, strict=True):
        row[: len(channel.samples)] = [chosen(sample) for sample in channel.samples]
    return flags.repeat([channel.bins for channel in channels], axis=0)


def poi_templates(model: Model) -> Floats:
    """Return the size in each bin of the samples that depend on the POI, before any factor."""
    sums = []
    for channel in model.workspace.channels:
        own = [sample.data for sample in channel.samples if depends_on_poi(model, sample)]
        sums.append(np.abs(own).reshape(-1, channel.bins).sum(axis=0))
    return np.concatenate(sums)
