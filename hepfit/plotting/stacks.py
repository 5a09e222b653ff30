"""Data over the stacked prediction, with a ratio panel: one channel, or a summary of all."""

import math
import re
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice
from hepfit.plotting import rows
from hepfit.plotting.columns import Histogram, histogram, per_width, sample_looks, stacking_order
from hepfit.plotting.legends import add_columns
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import GREY, PLAIN, RED, STEEP, literal, shortened, steps, symbol
from hepfit.results.labels import Label
from hepfit.results.layout import ChannelLayout, SampleLayout
from hepfit.results.styling import layout_of
from hepfit.results.yields import ChannelYields, Yields

BAND: dict[str, Any] = {"facecolor": "none", "edgecolor": "#333333", "hatch": "////", "lw": 0}
DASHES = ("--", ":", "-.")
# A logarithmic axis cannot show negative yields. It is not the default where they cancel more
# than this share of a column and of the tallest one, which a linear axis would show.
CANCELLED_SHARE, VISIBLE_SHARE = 0.1, 0.01

Line = tuple[Floats, dict[str, Any]]  # the heights of a signal, and their style


def draw_stack(
    stage: str, ax: Axes, result: Yields, log: bool | None, channel: str | None = None
) -> None:
    """Draw one channel's bins. Without `channel`, draw each channel's sum, if there are several."""
    stage = stage if stage in result.stages else "prefit"
    chosen = _chosen(result, channel)
    layout = layout_of(result)
    own = layout.channels.get(chosen.name, ChannelLayout()) if chosen else ChannelLayout()
    signals = [sample.name for sample in result.samples if sample.signal]
    is_apart = signals and _lines(result).keys() >= set(signals)
    whole = "background" if is_apart else "total"
    shown, prefit = (histogram(result, chosen, x, whole) for x in (stage, "prefit"))
    if own.per:
        shown, prefit = per_width(shown, own.per), per_width(prefit, own.per)
    ratio = rows.panel_below(ax)
    _column_axis(ax, chosen)
    handles = draw_events(ax, result, stage, shown, prefit, own.log if log is None else log)
    ax.set_ylabel(_event_label(chosen, own))
    handles += _ratios(ratio, shown)
    _ratio_axis(ratio, shown, own.ratio or layout.ratio, "bkg." if is_apart else "pred.")
    title = [literal(result.describe(stage))]
    if shown.masked.all():
        title.append("Not fitted")
    if chosen is None:
        rows.write_columns(ratio, [literal(shortened(item.label)) for item in result.channels])
    elif chosen.bin_labels and not chosen.edges:
        rows.write_columns(ratio, [literal(label) for label in chosen.bin_labels])
    else:
        ratio.set_xlabel(literal(chosen.axis or ("" if chosen.edges else "Bin")))
    if chosen:
        title.insert(0, literal(shortened(chosen.label)))
    add_columns(ax, handles, "\n".join(title))


def draw_events(
    ax: Axes, result: Yields, stage: str, shown: Histogram, prefit: Histogram, log: bool | None
) -> list[Artist]:
    """Draw the stack, its band, the signals and the data. Return their entries for the legend."""
    lines, apart = _signal_lines(result, prefit, stage), _lines(result)
    stacked = {name: values for name, values in shown.samples.items() if name not in apart}
    shown = shown._replace(samples=stacked or {"": np.zeros(len(shown.total))})
    edges, total, error = shown.edges, shown.total, shown.uncertainty
    ax.set_xlim(edges[0], edges[-1])
    _event_axis(ax, shown, lines, log)
    handles = _stack(ax, result, shown)[::-1]
    outline = ax.stairs(total, edges, baseline=None, color="black", linewidth=1, label="Total")
    handles.append(steps(ax, edges, total - error, total + error, label="Uncertainty", **BAND))
    if not np.allclose(shown.extent[1], total):  # as with negative yields
        handles.append(outline)
    if np.isfinite(shown.data).any():
        handles.insert(0, dots(ax, edges, shown.data, *_data_ends(shown)))
    return handles + [ax.stairs(own, edges, baseline=None, lw=2, **style) for own, style in lines]


def _lines(result: Yields) -> dict[str, SampleLayout]:
    """Return the samples that the layout draws over the stack, not in it."""
    return {name: own for name, own in layout_of(result).samples.items() if own.line}


def axis_unit(channel: ChannelYields, own: ChannelLayout) -> str:
    """Return the layout's unit, or else that in brackets at the end of the axis's label."""
    found = re.search(r"\[([^][$]+)\]$", channel.axis or "")
    return literal(Label.of(own.unit) if own.unit else found[1] if found else "")


def _event_label(channel: ChannelYields | None, own: ChannelLayout) -> str:
    if channel is None or own.per is None:
        return "Events / bin" if channel else "Events"
    unit = axis_unit(channel, own)
    return f"Events / {unit}" if unit and own.per == 1 else f"Events / {own.per:g} {unit}".strip()


def _chosen(result: Yields, channel: str | None) -> ChannelYields | None:
    if channel is None:
        return result.channels[0] if len(result.channels) == 1 else None
    check_choice("channel", channel, [item.name for item in result.channels])
    return result[channel]


def _stack(ax: Axes, result: Yields, shown: Histogram) -> list[Artist]:
    """Stack the samples from the bottom up. Negative yields hang below 0."""
    looks = sample_looks(result)
    above = below = np.zeros(len(shown.total))
    handles = []
    for name in stacking_order(result):
        if name in shown.samples and (values := shown.samples[name]).any():
            style: dict[str, Any] = {"edgecolor": "white", "lw": 0} | looks[name]
            if (values < 0).any() and ax.get_yscale() == "log":
                style["label"] += " (< 0 not shown)"
            top, bottom = above + values.clip(min=0), below + values.clip(max=0)
            handles.append(steps(ax, shown.edges, above, top, zorder=0.3, **style))
            if (bottom < below).any():
                steps(ax, shown.edges, bottom, below, zorder=0.3, **style)
            above, below = top, bottom
    return handles


def _ratios(ax: Axes, shown: Histogram) -> list[Artist]:
    """Draw the data and the band over the total. Return the entry of any bins not fitted."""
    edges, scale = shown.edges, np.where(shown.total > 0, shown.total, np.nan)
    steps(ax, edges, 1 - shown.uncertainty / scale, 1 + shown.uncertainty / scale, **BAND)
    ax.axhline(1, color="black", linewidth=1)
    dots(ax, edges, shown.data / scale, *(end / scale for end in _data_ends(shown)))
    if shown.masked.all() or not shown.masked.any():
        return []
    style = {"color": GREY, "alpha": 0.25, "lw": 0, "transform": ax.get_xaxis_transform()}
    heights = shown.masked.astype(float)
    return [steps(ax, edges, np.zeros(len(heights)), heights, label="Not fitted", **style)]


def _data_ends(shown: Histogram) -> tuple[Floats, Floats]:
    lower, upper = garwood(shown.data * shown.units)
    return lower / shown.units, upper / shown.units


def _signal_lines(result: Yields, prefit: Histogram, stage: str) -> list[Line]:
    """Return the signals that the layout makes lines, or else the sum of all, before the fit."""
    chosen = _lines(result)
    signals = [sample.name for sample in result.samples if sample.signal]
    for name in chosen.keys() & prefit.samples.keys() - signals:
        raise InputError(f"only a signal can be a line; give {name!r} signal = true, or no line")
    # Where the pre-fit yields hold the POI elsewhere, only the sum is known at a strength of 1.
    known = {signals[0]: prefit.signal} if len(signals) == 1 else {}
    known = prefit.samples if result.signal_is_prefit else known
    looks, lines = sample_looks(result), []
    for (name, own), dashes in zip(chosen.items(), cycle(DASHES)):
        if name in signals and name in known:
            label = looks[name]["label"] + (f" × {own.scale:g}" if own.scale != 1 else "")
            if stage == "postfit" and not result.poi_fixed:
                label += " (pre-fit)"
            style = {"color": looks[name]["facecolor"], "linestyle": dashes, "label": label}
            lines.append((own.scale * known[name], style))
    summed = {"color": "black", "linestyle": "--", "label": _signal_label(result)}
    return [line for line in lines or [(prefit.signal, summed)] if line[0].any()]


def _signal_label(result: Yields) -> str:
    """Name the dashed line as the tables do: it is their pre-fit signal, or a row of its own."""
    if not result.poi_is_strength:
        return "Pre-fit signal"
    strength = f"{symbol(shortened(result.poi, 24))} = 1"
    return f"Pre-fit signal, {strength}" if result.signal_is_prefit else f"Signal if {strength}"


def garwood(counts: Floats) -> tuple[Floats, Floats]:
    """Return the central 68% Poisson interval of each count."""
    from scipy.special import gammaincinv

    tail = math.erfc(math.sqrt(0.5)) / 2
    return np.where(counts == 0, 0.0, gammaincinv(counts, tail)), gammaincinv(counts + 1, 1 - tail)


def dots(ax: Axes, edges: Floats, values: Floats, lower: Floats, upper: Floats) -> Artist:
    centres, size = (edges[1:] + edges[:-1]) / 2, rows.type_size(ax, len(values), vertical=False)
    ax.vlines(centres, lower, upper, color="black", linewidth=max(size / 9, 0.3), zorder=3)
    style: dict[str, Any] = {"color": "black", "markersize": max(size / 2, 1.5), "zorder": 3}
    return ax.plot(centres, values, "o", label="Data", **style)[0]


def _ratio_axis(ax: Axes, shown: Histogram, ends: tuple[float, float] | None, whole: str) -> None:
    """Without `ends`, fit the range to the ratios, up to 3. Point to those beyond it."""
    scale = np.where(shown.total > 0, shown.total, np.nan)
    ratios, band, upper = (x / scale for x in (shown.data, shown.uncertainty, _data_ends(shown)[1]))
    typical = np.median(np.nan_to_num(np.fmax(band, upper - ratios)))
    reach = min(1.25 * np.nanmax([1e-4, *(abs(ratios - 1) + typical), 1.5 * typical]), 1.95)
    low, high = ax.set_ylim(ends or (max(1 - reach, 0), 1 + reach))
    # A number at the very top would touch the lowest one of the panel above.
    ticks = np.array(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    shown_ticks = ticks[(low <= ticks) & (ticks < high - 0.08 * (high - low))].tolist()
    ax.yaxis.set(major_locator=FixedLocator(shown_ticks), minor_locator=NullLocator())
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.tick_params(axis="y", labelsize=rows.POINTS + 1)
    ax.set_ylabel(f"Data / {whole}", size=rows.POINTS + 2, loc="center")
    centres, inset = (shown.edges[1:] + shown.edges[:-1]) / 2, 0.07 * (high - low)
    for beyond, y, marker in ((ratios > high, high - inset, "^"), (ratios < low, low + inset, "v")):
        ax.plot(centres[beyond], np.full(beyond.sum(), y), marker, color=RED, markersize=7)


def _event_axis(ax: Axes, shown: Histogram, lines: list[Line], log: bool | None) -> None:
    hanging, standing = shown.extent
    signals = [values for values, _ in lines]
    tops = [standing, shown.total + shown.uncertainty, *signals, _data_ends(shown)[1]]
    top = np.nanmax(tops, initial=0.0) or 1.0
    # A bin that is all but empty must not stretch the axis.
    least = max(shown.total.min(where=shown.total > 0, initial=top), min(top / 1000, 0.1))
    if log is None:
        cancelled = -hanging > np.maximum(CANCELLED_SHARE * standing, VISIBLE_SHARE * top)
        log = top > STEEP * least and not cancelled.any()
    if log:
        bottom = min(least, shown.data.min(where=shown.data > 0, initial=top)) / 30
        ax.set(yscale="log", ylim=(bottom, top * (top / bottom) ** 0.06))
    else:
        ax.set_ylim(1.1 * np.min([hanging, *signals]), 1.1 * top)
        ax.yaxis.set_major_formatter(PLAIN)


def _column_axis(ax: Axes, channel: ChannelYields | None) -> None:
    if channel is None or (channel.bin_labels and not channel.edges):
        ax.xaxis.set(major_locator=NullLocator(), minor_locator=NullLocator())
    elif channel.edges is None:
        locator = MaxNLocator(8, integer=True, min_n_ticks=1)
        ax.xaxis.set(major_locator=locator, minor_locator=NullLocator())
    elif (widths := np.diff(edges := channel.edges)).min() < sum(widths) / 4 / len(widths):
        # To scale, the narrow bins would vanish beside a wide tail: give all the same width.
        places = np.arange(len(edges))
        functions = partial(np.interp, xp=edges, fp=places), partial(np.interp, xp=places, fp=edges)
        ax.set_xscale("function", functions=functions)
        ticks = FixedLocator(edges[:: math.ceil(len(widths) / 7)])
        ax.xaxis.set(major_locator=ticks, minor_locator=FixedLocator(edges))
        ax.xaxis.set_major_formatter("{x:g}")


def _size(result: Yields, channel: str | None = None) -> tuple[float, float]:
    columns = 0 if _chosen(result, channel) else len(result.channels)
    return min(max(8.0, 0.24 * columns / 0.81), 100), 7.5


PICTURES = [
    Picture(Yields, stage, partial(draw_stack, stage), _size) for stage in ("postfit", "prefit")
]
