"""The parameters that Combine's autoMCStats gives each bin of a channel."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from hepfit.workspace.spec import Channel, Errors, MCStat, Sample, ShapeN

# Combine lets each parameter go this many standard deviations, and so leaves this tail outside.
MOST_SIGMAS = 7.0
TAIL = math.erfc(MOST_SIGMAS / math.sqrt(2)) / 2
# From this many events on, Wilson and Hilferty's cube gives a factor's bounds to 0.3%.
MANY_EVENTS = 150
# For fewer, a bound is bisected to this relative precision. The upper one is below this multiple
# of the count, and at the lower one so many terms give the tail.
PRECISION, LARGEST_FACTOR, TAIL_TERMS = 1e-7, 50.0, 40
# A single event has an error equal to its yield, but for rounding to this share.
SINGLE_EVENT = 0.999
# Beyond this ratio of a yield to its error, a count of events could overflow.
LARGEST_RATIO = 1e15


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


@cache
def factor_bounds(events: int) -> tuple[float, float]:
    """Return Combine's range of a Poisson factor: Garwood's interval of the count, over it."""
    return _mean_at_tail(events, -1) / events, _mean_at_tail(events, 1) / events


def _mean_at_tail(events: int, side: int) -> float:
    """Return the Poisson mean above (`side` 1) or below (−1) a count that leaves it in the TAIL.

    SciPy has this quantile, but its import takes longer than most limits.
    """
    if events >= MANY_EVENTS:
        shape = events + 1 if side > 0 else events
        return shape * (1 - 1 / (9 * shape) + side * MOST_SIGMAS / (3 * math.sqrt(shape))) ** 3
    counts = range(events + 1) if side > 0 else range(events, events + TAIL_TERMS)
    near, far = float(events), LARGEST_FACTOR * events if side > 0 else TAIL / 2
    while abs(far / near - 1) > PRECISION:
        mean = math.sqrt(near * far)
        tail = sum(math.exp(n * math.log(mean) - mean - math.lgamma(n + 1)) for n in counts)
        near, far = (mean, far) if tail > TAIL else (near, mean)
    return near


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
        is_poisson = yields[position] >= SINGLE_EVENT * own and events <= threshold
        label = f"{name}_{channel.samples[position].name}"
        yield Term(label, index, {position: own}, events if is_poisson else 0)


def _effective_events(total: float, error: float) -> int:
    return math.floor(min(abs(total) / error, LARGEST_RATIO) ** 2 + 0.5)
