"""A spectrum with its fitted curve, and the residuals from the fitted background."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice
from hepfit.plotting import rows
from hepfit.plotting.legends import add_columns
from hepfit.plotting.pictures import Picture
from hepfit.plotting.stacks import axis_unit, dots, garwood
from hepfit.plotting.style import BAND_COLOURS, PLAIN, RED, STEEP, literal, shortened
from hepfit.results.layout import ChannelLayout
from hepfit.results.styling import layout_of
from hepfit.results.yields import ChannelYields, Prediction, Yields

# Finer bins are merged for the points, which would otherwise be a cloud. The curves keep them all.
MOST_POINTS = 100
# The lower panel reaches at least this many √b from 0, and this factor past the furthest point.
LEAST_REACH, HEADROOM = 3.0, 1.3


def draw_curve(ax: Axes, result: Yields, log: bool | None, channel: str | None = None) -> None:
    """Draw one channel, by default the first that has the most bins."""
    own, stage = _chosen(result, channel), result.stages[-1]
    prediction: Prediction = getattr(own, stage)
    edges = np.array(own.edges or np.arange(len(own.data) + 1) - 0.5)
    x, firsts = (edges[1:] + edges[:-1]) / 2, np.arange(0, len(own.data), _merging(own))
    wide = np.append(edges[firsts], edges[-1])
    # Everything is shown as the events in a bin of this width.
    unit = _round_width(np.diff(wide))
    fine, coarse = unit / np.diff(edges), unit / np.diff(wide)
    total, background = (fine * item.values for item in (prediction.total, prediction.background))
    error = fine * rows.numbers(prediction.background.uncertainties)
    counts = np.add.reduceat(rows.numbers(own.data), firsts)
    points = coarse * np.array([counts, *garwood(counts)])
    expected = coarse * np.add.reduceat(prediction.background.values, firsts)
    steep = background.min() > 0 and background.max() > STEEP * background.min()

    lower = rows.panel_below(ax)
    _curves(ax, x, total, background, error)
    if np.isfinite(counts).any():
        dots(ax, wide, *points)
    scale, point_scale = np.ones(len(x)), np.ones(len(counts))
    if steep:  # the residuals are then in units of √b
        point_scale = np.sqrt(expected * coarse)
        scale = np.sqrt(background * coarse.repeat(_merging(own))[: len(x)])
    _curves(lower, x, (total - background) / scale, 0 * x, error / scale)
    residuals = (points - expected) / point_scale
    dots(lower, wide, *residuals)
    if steep:  # the error bars of empty bins in the tail would set the range
        shown = [LEAST_REACH, *abs(residuals[0]), *abs(total - background) / scale]
        lower.set_ylim(
            -HEADROOM * np.nanmax([LEAST_REACH, *-residuals[0]]), HEADROOM * np.nanmax(shown)
        )

    _event_axis(ax, total, points[2], steep if log is None else log)
    name = axis_unit(own, layout_of(result).channels.get(own.name, ChannelLayout()))
    ax.set_ylabel(f"Events / {unit:.3g} {name}".strip() if own.edges else "Events / bin")
    label = r"(Data − b) / $\sqrt{\mathrm{b}}$" if steep else "Data − b"
    lower.set_ylabel(label, size=rows.POINTS + 2, loc="center")
    lower.yaxis.set_major_locator(MaxNLocator(5))
    lower.tick_params(axis="y", labelsize=rows.POINTS + 1)
    lower.set_xlabel(literal(own.axis or ("" if own.edges else "Bin")))
    for panel in (ax, lower):
        panel.set_xlim(edges[0], edges[-1])
    title = f"{literal(shortened(own.label))}\n{literal(result.describe(stage))}"
    add_columns(ax, ax.get_legend_handles_labels()[0], title)


def _chosen(result: Yields, channel: str | None) -> ChannelYields:
    if channel is None:
        own = max(result.channels, key=lambda item: len(item.data))
    else:
        check_choice("channel", channel, [item.name for item in result.channels])
        own = result[channel]
    if len(own.data) < 2:
        raise InputError(f"channel {own.name!r} has one bin, and so no curve")
    return own


def _merging(channel: ChannelYields) -> int:
    return math.ceil(len(channel.data) / MOST_POINTS)


def _round_width(widths: Floats) -> float:
    """Return the width that most bins have, or else the power of ten nearest to their median."""
    median = float(np.median(widths))
    if np.isclose(widths, median).sum() > len(widths) / 2:
        return median
    return 10.0 ** round(math.log10(median))


def _curves(ax: Axes, x: Floats, total: Floats, background: Floats, error: Floats) -> None:
    if not np.allclose(total, background):
        ax.plot(x, total, color=RED, linewidth=2, label="Signal + background", zorder=2.5)
    ax.plot(x, background, color="black", linestyle="--", linewidth=1.2, label="Background, b")
    for sigmas, colour in BAND_COLOURS.items():
        band = background - sigmas * error, background + sigmas * error
        ax.fill_between(x, *band, color=colour, lw=0, zorder=1 / sigmas, label=f"b ± {sigmas}σ")


def _event_axis(ax: Axes, total: Floats, tops: Floats, log: bool) -> None:
    top = np.nanmax([*total, *tops]) or 1.0
    if log:
        bottom = max(total.min(where=total > 0, initial=top) / 5, min(top / 1e4, 0.05))
        ax.set(yscale="log", ylim=(bottom, top * (top / bottom) ** 0.06))
    else:
        ax.set_ylim(0, 1.15 * top if total.max() > 2 * total.min() else 1.7 * top)
        ax.yaxis.set_major_formatter(PLAIN)


PICTURES = [Picture(Yields, "curve", draw_curve, lambda *_, **__: (8.0, 7.5), secondary=True)]
