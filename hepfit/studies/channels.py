"""The channels of a model: their bins, their groups and their signal."""

import itertools
from functools import partial

from hepfit.arrays import Floats
from hepfit.model.model import Model
from hepfit.model.signal import cells_of, depends_on_poi, is_strength, poi_templates, prefit_cells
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


def sensitivity(model: Model) -> Floats:
    """Return s²/(b + 1) of each bin, where s is what depends on the POI, and b the rest.

    Only ratios are used, so the signal's scale cannot matter.
    """
    cells, depends = prefit_cells(model), cells_of(model, partial(depends_on_poi, model))
    # Before the fit, a formula may make the samples that it scales vanish.
    signal = cells.sum(axis=1, where=depends) if is_strength(model) else poi_templates(model)
    result: Floats = signal**2 / (abs(cells.sum(axis=1, where=~depends)) + 1)
    return result
