"""Workspaces whose signal is a number of events in one bin."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from msgspec.structs import replace

from hepfit.errors import InputError
from hepfit.model.roles import Roles
from hepfit.names import matches, matching
from hepfit.workspace.formulas import names_in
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


def poi_names(workspace: Workspace, measurement: Measurement, patterns: Sequence[str]) -> set[str]:
    """Return the parameters that the patterns match. A background alone may have none."""
    names = {item.name for item in declare(workspace, measurement)}
    return {name for name in names if any(matches(name, pattern) for pattern in patterns)}


def _all_bins(workspace: Workspace) -> list[Bin]:
    return [Bin(item, index) for item in workspace.channels for index in range(item.bins)]


def choose_regions(
    workspace: Workspace, patterns: Sequence[str], pois: set[str], roles: Roles
) -> list[Bin]:
    """Return the bins that the patterns name, or else the signal regions' or the only signal's."""
    if not patterns and roles.signal.any():
        if not (fitted := roles.signal & ~roles.unfitted).any():
            raise InputError("every signal region is masked or a validation region")
        return list(compress(_all_bins(workspace), fitted))
    bins = {item.name: item for item in _all_bins(workspace)}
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
            if len(bins) == 1 or any(x.data[index] for x in channel.samples if _is_signal(x, pois))
        ]
        if len(names) != 1:
            raise InputError("name each signal region with --region; the rest are control regions")
    return [bins[name] for name in dict.fromkeys(names)]


def _is_signal(sample: Sample, pois: set[str]) -> bool:
    return sample.signal or any(NormFactor(name) in sample.modifiers for name in pois)


def _background(channel: Channel, pois: set[str]) -> list[Sample]:
    """Return the other samples. An empty one holds the place of what only the signal had."""
    kept = [sample for sample in channel.samples if not _is_signal(sample, pois)]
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
    workspace: Workspace, measurement: Measurement, pois: set[str]
) -> tuple[Workspace, list[str]]:
    """Return the background, and the names of the samples that were taken out."""
    names = [x.name for item in workspace.channels for x in item.samples if _is_signal(x, pois)]
    channels = [replace(item, samples=_background(item, pois)) for item in workspace.channels]
    background = replace(workspace, channels=channels)
    used = {name for item in measurement.constraints for name in names_in(item.formula)}
    if left := pois & used or pois & {item.name for item in declare(background, measurement)}:
        raise InputError(
            f"{min(left)!r} is more than a factor on the signal; give the background alone"
        )
    return background, list(dict.fromkeys(names))


def with_signal(
    background: Workspace, region: Bin, regions: Sequence[Bin], roles: Roles
) -> tuple[Workspace, list[str]]:
    """Put one event in a region. Also returns the masks that hide the other signal regions."""
    events = [float(index == region.position) for index in range(region.channel.bins)]
    signal = Sample("model-independent signal", events, [NormFactor(POI)])
    channels = [
        replace(item, samples=[*item.samples, signal]) if item.name == region.channel.name else item
        for item in background.channels
    ]
    others = [Bin(item.channel, index) for item in regions for index in range(item.channel.bins)]
    if roles.signal.any():
        others = [*regions, *compress(_all_bins(background), roles.signal)]
    masks = [name for name in dict.fromkeys(item.name for item in others) if name != region.name]
    return replace(background, channels=channels), masks
