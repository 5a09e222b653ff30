"""The yields and the observations of a datacard, from its numbers and its histograms."""

import numpy as np

from hepfit.formats.datacard.card import Card, Process
from hepfit.formats.datacard.mcstats import read_choices
from hepfit.formats.datacard.pdfs import Pdf
from hepfit.formats.histograms import Histogram
from hepfit.formats.unbinned import finely_binned
from hepfit.workspace.spec import Channel, Observation, Sample

# Combine lets a rate or an observation differ this much from the sum of its histogram.
TOLERANCE = 0.01
# A smaller difference is the rounding of the printed rate, and is worth no note.
ROUNDING = 1e-3
# Combine gives this rate to an empty process with a gmN, so that it stays in the model.
TOKEN_RATE = 1e-6


def add_processes(card: Card) -> None:
    choices = read_choices(card.table)
    counted = {column for row in card.rows if row.kind == "gmN" for column in row.entries}
    for position, column in enumerate(card.table.columns):
        rate = TOKEN_RATE if position in counted and not column.rate else column.rate
        shape = card.shapes.nominal(column) if rate else None
        process = Process(column, None, rate, rate)
        if shape and (choice := choices.get(column.channel)):
            if isinstance(shape, Pdf) or column.channel in card.shapes.objects.axes:
                raise choice.line.error(1, "Combine has it only for TH1, not for a RooWorkspace")
            process.statistics = choice
        if isinstance(shape, Pdf) and rate > 0:
            process.histogram, process.pdf = shape.histogram, shape
        elif isinstance(shape, Histogram):
            process.histogram = shape
            _normalise(card, position, process, float(shape.values.sum()))
        elif shape:
            cause = "the rate of a density must be positive; write 1 to take its _norm as it is"
            raise card.table.rates.error(position + 1, cause)
        elif rate == -1:
            cause = "a rate of -1 needs a histogram in `shapes`"
            raise card.table.rates.error(position + 1, cause)
        card.processes.append(process)


def _normalise(card: Card, position: int, process: Process, total: float) -> None:
    """Scale a histogram to its rate. With autoMCStats, it stands as it is."""
    assert process.histogram
    column, rates = process.column, card.table.rates
    rate = process.rate = total if process.rate == -1 else process.rate
    cause = f"the histogram of {column.process!r} in {column.channel!r} sums to {total:.6g}"
    is_empty = not process.histogram.values.any()
    if not (total > 0 or is_empty or (process.statistics and total < 0)):
        raise rates.error(position + 1, cause)
    if not abs(total - rate) <= TOLERANCE * max(rate, 1):
        raise rates.error(position + 1, f"{cause}; write -1 to take that")
    if is_empty and column.rate == 0:  # its gmN gives it a yield, but nothing gives it a shape
        process.histogram = process.statistics = None
    elif is_empty:
        process.rate, process.scale, process.statistics = 0.0, 0.0, None
    elif process.statistics:
        process.scale = 1.0
        if abs(total - rate) > ROUNDING * abs(total):
            cause = "with autoMCStats, a histogram's sum stands where its rate differs"
            card.note(rates, f"{cause}, as in Combine")
    else:
        process.scale = rate / total


def channels(card: Card) -> list[Channel]:
    members: dict[str, list[tuple[int, Process]]] = {name: [] for name in card.table.channels}
    for index, process in enumerate(card.processes, 1):
        members[process.column.channel].append((index, process))
    return [_channel(card, name, own) for name, own in members.items()]


def _channel(card: Card, name: str, own: list[tuple[int, Process]]) -> Channel:
    first = next((process.histogram for _, process in own if process.histogram), None)
    objects = card.shapes.objects
    first = objects.frame(name, f"{card.table.rates.place}: a template of {name!r}") or first
    bins, samples = len(first.values) if first else 1, []
    for index, process in own:
        column = process.column
        if first and process.histogram:
            if len(process.histogram.values) != bins:  # naming the place takes a pass over the line
                process.histogram.check_binning(
                    first, f"{card.table.rates.where(index)}: its histogram"
                )
        elif process.rate and not process.pdf and (bins > 1 or name in objects.analytic.frames):
            cause = f"{column.process!r} needs a filled histogram, as the rest of {name!r} has"
            raise card.table.rates.error(index, cause)
        yields, modifiers = _yields(card, process, bins), list(process.modifiers.values())
        samples.append(Sample(column.process, yields, modifiers, signal=column.signal))
    if not first:
        return Channel(name, samples)
    channel = Channel(name, samples, first.edges, first.label)
    if (frame := objects.analytic.frames.get(name)) and not frame.is_binned:
        values = {item.name: item.inits[0] for item in card.settings.values() if item.inits}
        channel, note = finely_binned(channel, values)
        objects.axes[name] = {frame.observable: channel.edges or []}
        card.notes.append(note)
    return channel


def _yields(card: Card, process: Process, bins: int) -> list[float]:
    if not process.histogram:
        return [process.scale] * bins
    values = process.histogram.values * process.scale
    if values.min() < 0:
        card.notes.append("negative bins of templates are raised to 0, as in Combine")
        # A sample that morphs is floored after that.
        if not any(role == "shape" for _, role in process.modifiers):
            floored = np.maximum(values, 0.0)
            values = floored if process.statistics else floored * (values.sum() / floored.sum())
    return list(values.tolist())


def observation(card: Card, channel: Channel) -> Observation | None:
    histogram = card.shapes.data(channel.name)
    if channel.name not in card.table.observations:
        return Observation(channel.name, histogram.values.tolist()) if histogram else None
    line, index = card.table.observations[channel.name]
    count = line.value(index, "a number of events")
    if histogram is None:
        if count < 0 or channel.bins > 1:
            raise line.error(index, f"{channel.name!r} needs a count, or a histogram of data_obs")
        return Observation(channel.name, [count])
    if count != -1 and not abs(histogram.values.sum() - count) <= TOLERANCE * max(count, 1):
        raise line.error(index, "data_obs has another sum; write -1 to take that")
    return Observation(channel.name, histogram.values.tolist())
