"""The channels of a model: their bins, and the groups that take part in the fit."""

import itertools

from hepfit.model.model import Model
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
