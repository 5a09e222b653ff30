"""Repair the negative and empty bins that too few simulated events leave."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Bools, Floats
from hepfit.errors import as_list, listed
from hepfit.formats.reading import Source, read
from hepfit.formats.writing import checked
from hepfit.model.signal import is_signal
from hepfit.names import matching
from hepfit.preparation.comparison import blind_model, reported
from hepfit.preparation.rebinning import refit_settings
from hepfit.workspace.editing import map_samples
from hepfit.workspace.mc_errors import mc_errors, with_mc_errors
from hepfit.workspace.spec import Channel, Formula, Modifier, Sample, Templated, Workspace
from hepfit.workspace.templates import in_every_bin

# What an empty bin gets if nothing says how much one simulated event weighs.
TOKEN_YIELD = 1e-6


def repair(source: Source, samples: str | Sequence[str] = "*") -> Workspace:
    """Put 0 for negative yields, and give a background to the bins that have none.

    A template keeps its sum. A bin without background gets the mean weight of one event of the
    largest background, with an MC error as large: that is the posterior after no simulated event.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    samples
        Patterns of the samples to change. One whose sum is not positive, or that a formula scales,
        is meant to be negative, and stays.

    Returns
    -------
    Workspace
        Its `reading.notes` say what changed, and how far the expected result moved.

    Raises
    ------
    InputError
        If a pattern matches no sample.

    Examples
    --------
    >>> builder = hepfit.Builder(poi="")
    >>> _ = builder.channel("SR").sample("top", [30, 10, -4], variances=[9, 5, 4])
    >>> hepfit.repair(builder).channels[0].samples[0].data
    [27.0, 9.0, 0.5]
    """
    workspace = read(source)
    # A bin whose total is negative or 0 is refused on loading, and is what this is for.
    lifted = map_samples(workspace, lambda _, x: replace(x, data=[abs(y) for y in x.data]))
    model = blind_model(checked(replace(lifted, observations=[])))
    names = list(dict.fromkeys(x.name for item in workspace.channels for x in item.samples))
    chosen = {name for item in as_list(samples) for name in matching("sample", item, names)}
    channels, clipped, filled = [], [], []
    for channel in workspace.channels:
        own = list(channel.samples)
        open_ = [i for i, x in enumerate(own) if x.name in chosen and _is_plain(x)]
        for index in open_:
            if (new := _without_negatives(own[index])) != own[index]:
                own[index] = new
                clipped.append(f"{channel.name}/{new.name}")
        backgrounds = [i for i, x in enumerate(own) if not is_signal(model, x)]
        yields = np.array([own[i].data for i in backgrounds]).reshape(-1, channel.bins)
        empty = np.count_nonzero(yields, axis=0) == 0
        if empty.any() and (able := [i for i in backgrounds if i in open_]):
            largest = max(able, key=lambda index: sum(own[index].data))
            own[largest] = _filled(own[largest], empty)
            filled += [f"{channel.name}[{index}]" for index in empty.nonzero()[0]]
        channels.append(replace(channel, samples=own))
    changes = []
    if clipped:
        changes.append(f"removed the negative yields of {listed(clipped)}")
    if filled:
        changes.append(f"gave a background to {listed(filled)}")
    if not changes:
        return checked(workspace).noting("no bin needed repair")
    pairs = zip(workspace.channels, channels, strict=True)
    moved = [new.name for old, new in pairs if _nominals(old) != _nominals(new)]
    result = checked(refit_settings(replace(workspace, channels=channels), moved))
    return reported(workspace, result, ", and ".join(changes))


def _nominals(channel: Channel) -> list[list[float]]:
    return [sample.data for sample in channel.samples]


def _is_plain(sample: Sample) -> bool:
    return sum(sample.data) > 0 and not any(isinstance(item, Formula) for item in sample.modifiers)


def _without_negatives(sample: Sample) -> Sample:
    """Where the nominal yield is put to 0 its variations are too, or they would go below it."""
    negative = np.array(sample.data) < 0

    def clipped(template: list[float]) -> list[float]:
        values = np.array(template, float)
        if not (negative.any() or values.min() < 0):
            return template
        kept = np.where(negative, 0.0, values.clip(min=0))
        if values.sum() > 0 and kept.any():
            kept *= values.sum() / kept.sum()
        return list(kept.tolist())

    def changed(old: Modifier) -> Modifier:
        if not isinstance(item := in_every_bin(old, sample), Templated):
            return old
        up, down = clipped(item.data.hi_data), clipped(item.data.lo_data)
        new = replace(item, data=replace(item.data, hi_data=up, lo_data=down))
        return old if new == item else new

    return replace(sample, data=clipped(sample.data), modifiers=[*map(changed, sample.modifiers)])


def _filled(sample: Sample, empty: Bools) -> Sample:
    errors = mc_errors(sample)
    weight = float(errors @ errors) / sum(sample.data) or TOKEN_YIELD

    def filled(values: Sequence[float] | Floats) -> list[float]:
        return list(np.where(empty, weight, values).tolist())

    def changed(old: Modifier) -> Modifier:
        if not isinstance(item := in_every_bin(old, sample), Templated):
            return old
        up, down = filled(item.data.hi_data), filled(item.data.lo_data)
        return replace(item, data=replace(item.data, hi_data=up, lo_data=down))

    new = replace(sample, data=filled(sample.data), modifiers=[*map(changed, sample.modifiers)])
    return with_mc_errors(new, np.where(empty, np.maximum(errors, weight), errors))
