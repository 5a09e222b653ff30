"""The channels of a model: their bins, their groups and their signal."""

import itertools

import numpy as np

from hepfit.arrays import Floats
from hepfit.model.model import Model
from hepfit.model.modifiers import NEGLIGIBLE
from hepfit.model.rates import Rates
from hepfit.studies.groups import Groups, partition


def channel_bins(model: Model) -> dict[str, slice]:
    """Return where each channel's bins lie among all the model's."""
    channels = model.workspace.channels
    stops = itertools.accumulate(channel.bins for channel in channels)
    return {
        channel.name: slice(stop - channel.bins, stop)
        for channel, stop in zip(channels, stops, strict=True)
    }


def fitted_groups(model: Model, groups: Groups | None) -> dict[str, list[str]]:
    """Divide the channels into groups, and drop the channels that are masked whole."""
    bins = channel_bins(model)
    divided = {
        name: [channel for channel in channels if not model.masked[bins[channel]].all()]
        for name, channels in partition("channel", list(bins), groups).items()
    }
    return {name: channels for name, channels in divided.items() if channels}


def signal_cells(model: Model) -> tuple[Floats, Floats]:
    """Return the pre-fit cells (bins, samples) with the POI at 0, and what a POI of 1 adds.

    Masked bins are included. A POI with a constraint is no signal strength, and adds nothing.
    """
    theta = model.nominal.repeat(2, axis=1)
    if model.poi and not model.parameters[model.poi_index].constraint:
        theta[model.poi_index] = 0.0, 1.0
    cells = Rates(model.unmasked.kernel, theta).cells
    added = cells[..., 1] - cells[..., 0]
    return cells[..., 0], np.where(abs(added) > NEGLIGIBLE, added, 0.0)


def sensitivity(model: Model) -> Floats:
    """Return s²/(b + 1) of each bin. Only ratios are used, so the signal's scale cannot matter."""
    background, signal = (cells.sum(axis=1) for cells in signal_cells(model))
    result: Floats = signal**2 / (abs(background) + 1)
    return result
