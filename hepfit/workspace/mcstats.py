"""The parameters that Combine's autoMCStats gives each bin of a channel."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from hepfit.workspace.spec import Channel, Errors, MCStat, Sample, ShapeN


class Term(NamedTuple):
    """One parameter: a Poisson factor of `events` effective events, or else a Gaussian shift."""

    name: str
    bin: int
    errors: dict[int, float]  # by the position of the sample
    events: int = 0


def terms(channel: Channel) -> Iterator[Term]:
    """Yield one term for a bin with many effective events, and else one for each sample."""
    own = {
        position: item
        for position, sample in enumerate(channel.samples)
        for item in sample.modifiers
        if isinstance(item, MCStat)
    }
    for prefix in dict.fromkeys(item.name for item in own.values()):
        pool = {position: item.data for position, item in own.items() if item.name == prefix}
        floored = {position: _floored(channel.samples[position]) for position in pool}
        for index in range(channel.bins):
            yields = {position: values[index] for position, values in floored.items()}
            yield from _bin_terms(channel, pool, yields, f"{prefix}_bin{index}", index)


def _floored(sample: Sample) -> list[float]:
    """Return the yields where every shape parameter is 0. A shapeN keeps the area."""
    if min(sample.data) >= 0:
        return sample.data
    values = [max(value, 0.0) for value in sample.data]
    if any(isinstance(item, ShapeN) for item in sample.modifiers):
        factor = sum(sample.data) / sum(values)
        return [value * factor for value in values]
    return values


def _bin_terms(
    channel: Channel, pool: dict[int, Errors], yields: dict[int, float], name: str, index: int
) -> Iterator[Term]:
    errors = {position: data.errors[index] for position, data in pool.items() if data.errors[index]}
    total = sum(data.weight * yields[position] for position, data in pool.items())
    error = math.hypot(*(pool[position].weight * own for position, own in errors.items()))
    threshold = max(data.threshold for data in pool.values())
    if not error:
        return
    if _effective_events(total, error) > threshold:
        yield Term(name, index, errors)
        return
    for position, own in errors.items():
        events = _effective_events(yields[position], own)
        # A single event has an error equal to its yield, but for rounding.
        poisson = yields[position] >= 0.999 * own and events <= threshold
        yield Term(
            f"{name}_{channel.samples[position].name}", index, {position: own}, events * poisson
        )


def _effective_events(total: float, error: float) -> int:
    return math.floor(min(abs(total) / error, 1e15) ** 2 + 0.5)
