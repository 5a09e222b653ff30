"""Workspaces whose signal is a number of events in one bin."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from hepfit.errors import InputError, matching
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import Channel, Measurement, NormFactor, Sample, StatError, Workspace

POI = "signal_events"


class Bin(NamedTuple):
    channel: Channel
    position: int

    @property
    def name(self) -> str:
        if self.channel.bins == 1:
            return self.channel.name
        return f"{self.channel.name}[{self.position}]"


def choose_regions(workspace: Workspace, patterns: Sequence[str], poi: str) -> list[Bin]:
    """Return the bins that the patterns name, or else the only one that can be meant."""
    every = (Bin(item, index) for item in workspace.channels for index in range(item.bins))
    bins = {item.name: item for item in every}
    for channel in workspace.channels:
        if channel.bins > 1 and channel.name in patterns:
            raise InputError(
                f"the region {channel.name!r} has {channel.bins} bins; name one, as "
                f"{channel.name}[0], or merge them with `hepfit rebin`"
            )
    names = [name for pattern in patterns for name in matching("one-bin region", pattern, bins)]
    if not patterns:
        names = [
            name
            for name, (channel, index) in bins.items()
            if len(bins) == 1 or any(x.data[index] for x in channel.samples if _is_signal(x, poi))
        ]
        if len(names) != 1:
            raise InputError("name each signal region with --region; the rest are control regions")
    return [bins[name] for name in dict.fromkeys(names)]


def _is_signal(sample: Sample, poi: str) -> bool:
    return sample.signal or NormFactor(poi) in sample.modifiers


def _background(channel: Channel, poi: str) -> list[Sample]:
    """Return the other samples. An empty one holds the place of what only the signal had."""
    kept = [sample for sample in channel.samples if not _is_signal(sample, poi)]
    before, after = (
        {item.name for sample in samples for item in sample.modifiers if type(item) is StatError}
        for samples in (channel.samples, kept)
    )
    if kept and before == after:
        return kept
    zeros = [0.0] * channel.bins
    errors = (StatError(name, zeros) for name in sorted(before - after))
    return [*kept, Sample("no signal", zeros, [*errors])]


def without_signal(
    workspace: Workspace, measurement: Measurement, poi: str
) -> tuple[Workspace, list[str]]:
    """Return the background, and the names of the samples that were taken out."""
    names = [x.name for item in workspace.channels for x in item.samples if _is_signal(x, poi)]
    channels = [replace(item, samples=_background(item, poi)) for item in workspace.channels]
    background = replace(workspace, channels=channels)
    if any(parameter.name == poi for parameter in declare(background, measurement)):
        raise InputError(f"{poi!r} is more than a factor on the signal; give the background alone")
    return background, list(dict.fromkeys(names))


def with_signal(
    background: Workspace, region: Bin, regions: Sequence[Bin]
) -> tuple[Workspace, list[str]]:
    """Put one event in a region. Also returns the masks that hide the other signal regions."""
    events = [float(index == region.position) for index in range(region.channel.bins)]
    signal = Sample("model-independent signal", events, [NormFactor(POI)])
    channels = [
        replace(item, samples=[*item.samples, signal]) if item.name == region.channel.name else item
        for item in background.channels
    ]
    others = (Bin(item.channel, index) for item in regions for index in range(item.channel.bins))
    masks = [name for name in dict.fromkeys(item.name for item in others) if name != region.name]
    return replace(background, channels=channels), masks
