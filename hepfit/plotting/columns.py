"""What a stack of yields shows: its columns, and the look of each sample."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.plotting import rows
from hepfit.plotting.style import PALETTE, RED, literal, shortened
from hepfit.results.styling import layout_of
from hepfit.results.yields import ChannelYields, Prediction, Yields

SIGNAL_COLOURS = (RED, "#5c0f00")
HATCHES = ("", "\\\\", "||", "xx", "--", "++")


class Histogram(NamedTuple):
    """What one picture shows. Its columns are a channel's bins, or the channels."""

    edges: Floats
    samples: dict[str, Floats]
    total: Floats
    uncertainty: Floats
    signal: Floats
    data: Floats  # NaN where hidden
    masked: Bools
    units: Floats  # what each column's events were divided by

    @property
    def extent(self) -> tuple[Floats, Floats]:
        """The sums of the negative yields and of the positive ones."""
        values = np.array(list(self.samples.values()))
        return values.clip(max=0).sum(axis=0), values.clip(min=0).sum(axis=0)


def histogram(
    result: Yields, channel: ChannelYields | None, stage: str, whole: str = "total"
) -> Histogram:
    """Return one channel's bins, or without a channel the sum of each.

    `whole` is the part of the prediction that the data are compared with: "total" or "background".
    """
    return _bins(channel, stage, whole) if channel else _sums(result, stage, whole)


def per_width(shown: Histogram, width: float) -> Histogram:
    """Return the events in each bin per that width."""
    units = np.diff(shown.edges) / width
    return shown._replace(
        samples={name: values / units for name, values in shown.samples.items()},
        total=shown.total / units,
        uncertainty=shown.uncertainty / units,
        signal=shown.signal / units,
        data=shown.data / units,
        units=units,
    )


def stacking_order(result: Yields) -> list[str]:
    """Return samples from the bottom up: by size, then the layout's `order`, then signals.

    The sizes are those in all channels before the fit, so every picture has the same order.
    """
    order, signals = layout_of(result).order, {x.name for x in result.samples if x.signal}
    sizes = _sums(result, "prefit").samples

    def height(name: str) -> tuple[int, float]:
        if name in order:
            return 1, -order.index(name)
        return 2 if name in signals else 0, sizes[name].sum()

    return sorted(sizes, key=height)


def _bins(channel: ChannelYields, stage: str, whole: str) -> Histogram:
    prediction: Prediction = getattr(channel, stage)
    return Histogram(
        np.array(channel.edges or np.arange(len(channel.data) + 1) - 0.5),
        {name: np.array(item.values) for name, item in prediction.samples.items()},
        np.array(getattr(prediction, whole).values),
        rows.numbers(getattr(prediction, whole).uncertainties),
        np.array(channel.signal),
        rows.numbers(channel.data),
        np.array(channel.masked),
        np.ones(len(channel.data)),
    )


def _sums(result: Yields, stage: str, whole: str = "total") -> Histogram:
    predictions: list[Prediction] = [getattr(item, stage) for item in result.channels]
    return Histogram(
        np.arange(len(predictions) + 1) - 0.5,
        {
            name: np.array([p.samples[name].sum if name in p.samples else 0.0 for p in predictions])
            for name in (sample.name for sample in result.samples)
        },
        np.array([getattr(item, whole).sum for item in predictions]),
        rows.numbers(getattr(item, whole).sum_uncertainty for item in predictions),
        np.array([sum(item.signal) for item in result.channels]),
        rows.numbers(item.events for item in result.channels),
        np.array([any(item.masked) for item in result.channels]),
        np.ones(len(predictions)),
    )


def sample_looks(result: Yields) -> dict[str, dict[str, Any]]:
    """Give each sample a colour and a hatch that it has in every picture of the result."""
    sizes = _sums(result, "prefit").samples
    chosen = {sample.colour for sample in result.samples}
    backgrounds = [colour for colour in PALETTE if colour not in SIGNAL_COLOURS]
    unused = [colour for colour in backgrounds if colour not in chosen] or backgrounds
    plain, red = (
        itertools.cycle([(colour, hatch) for hatch in HATCHES for colour in colours])
        for colours in (unused, SIGNAL_COLOURS)
    )
    looks = {}
    for sample in sorted(result.samples, key=lambda item: -sizes[item.name].sum()):
        colour, hatch = (
            (sample.colour, "") if sample.colour else next(red if sample.signal else plain)
        )
        label = literal(shortened(sample.label, 40))
        looks[sample.name] = {"facecolor": colour, "hatch": hatch, "label": label}
    return looks
