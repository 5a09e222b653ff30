"""Data over the stacked prediction, with a ratio panel: one channel, or a summary of all."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

from hepfit.arrays import Floats
from hepfit.errors import check_choice
from hepfit.plotting import rows
from hepfit.plotting.columns import Histogram, histogram, sample_looks
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import GREY, PLAIN, RED, literal, shortened, steps, symbol
from hepfit.results.yields import ChannelYields, Yields

BAND: dict[str, Any] = {"facecolor": "none", "edgecolor": "#333333", "hatch": "////", "lw": 0}
LEGEND_ROWS = 26
# A logarithmic axis cannot show negative yields. It is not the default where they cancel more
# than this share of a column and of the tallest one, which a linear axis would show.
CANCELLED_SHARE, VISIBLE_SHARE = 0.1, 0.01


def draw_stack(
    stage: str, ax: Axes, result: Yields, log: bool | None, channel: str | None = None
) -> None:
    """Draw one channel's bins. Without `channel`, draw each channel's sum, if there are several."""
    stage = stage if stage in result.stages else "prefit"
    chosen = _chosen(result, channel)
    shown = histogram(result, chosen, stage)
    ratio = rows.split(ax, 0.24, 0.12, vertical=True)
    _event_axis(ax, shown, log, "Events / bin" if chosen else "Events")
    handles = _stack(ax, result, shown, histogram(result, chosen, "prefit"))
    handles += _overlays(ax, ratio, result, shown)
    for panel in (ax, ratio):
        panel.set_xlim(shown.edges[0], shown.edges[-1])
        _column_axis(panel, chosen)
    ax.tick_params(labelbottom=False)
    if chosen:
        ratio.set_xlabel(literal(chosen.axis or ("" if chosen.edges else "Bin")))
    else:
        rows.write_columns(ratio, [literal(shortened(item.label)) for item in result.channels])
    title = [literal(shortened(chosen.label))] if chosen else []
    _legend(ax, handles[::-1], [*title, *literal(result.describe(stage)).split(", ", 1)])


def _chosen(result: Yields, channel: str | None) -> ChannelYields | None:
    if channel is None:
        return result.channels[0] if len(result.channels) == 1 else None
    check_choice("channel", channel, [item.name for item in result.channels])
    return result[channel]


def _stack(ax: Axes, result: Yields, shown: Histogram, prefit: Histogram) -> list[Artist]:
    """Stack by pre-fit size, with the signal on top. Negative yields hang below 0."""
    looks, signals = sample_looks(result), {item.name for item in result.samples if item.signal}
    above = below = np.zeros(len(shown.total))
    handles = []
    for name in sorted(
        shown.samples, key=lambda name: (name in signals, prefit.samples[name].sum())
    ):
        if (values := shown.samples[name]).any():
            style: dict[str, Any] = {"edgecolor": "white", "lw": 0} | looks[name]
            if (values < 0).any() and ax.get_yscale() == "log":
                style["label"] += " (< 0 not shown)"
            top, bottom = above + values.clip(min=0), below + values.clip(max=0)
            handles.append(steps(ax, shown.edges, above, top, zorder=0.3, **style))
            if (bottom < below).any():
                steps(ax, shown.edges, bottom, below, zorder=0.3, **style)
            above, below = top, bottom
    return handles


def _overlays(ax: Axes, ratio: Axes, result: Yields, shown: Histogram) -> list[Artist]:
    """Draw the total with its band, the signal, the masks and the data, in both panels."""
    edges, total, error = shown.edges, shown.total, shown.uncertainty
    scale = np.where(total > 0, total, np.nan)
    outline = ax.stairs(total, edges, baseline=None, color="black", linewidth=1, label="Total")
    handles = [steps(ax, edges, total - error, total + error, label="Uncertainty", **BAND)]
    if shown.extent[0].any():  # then the total lies below the top of the stack
        handles.append(outline)
    steps(ratio, edges, 1 - error / scale, 1 + error / scale, **BAND)
    ratio.axhline(1, color="black", linewidth=1)
    if shown.signal.any():
        label = _signal_label(result)
        style: dict[str, Any] = {"color": "black", "linestyle": "--", "lw": 1.8, "label": label}
        handles.append(ax.stairs(shown.signal, edges, baseline=None, **style))
    if shown.masked.any():
        style = {"color": GREY, "alpha": 0.25, "lw": 0, "transform": ratio.get_xaxis_transform()}
        handles.append(
            steps(ratio, edges, 0 * total, 1.0 * shown.masked, label="Not fitted", **style)
        )
    lower, upper = garwood(shown.data)
    if np.isfinite(shown.data).any():
        handles.append(dots(ax, edges, shown.data, lower, upper))
    _ratio_axis(ratio, edges, shown.data / scale, error / scale, upper / scale)
    dots(ratio, edges, shown.data / scale, lower / scale, upper / scale)
    return handles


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


def _ratio_axis(ax: Axes, edges: Floats, ratios: Floats, band: Floats, upper: Floats) -> None:
    """Fit the range to the ratios, up to 3, and point to those beyond it."""
    typical = np.median(np.nan_to_num(np.fmax(band, upper - ratios)))
    reach = min(1.25 * np.nanmax([1e-4, *(abs(ratios - 1) + typical), 1.5 * typical]), 1.95)
    ax.set_ylim(max(1 - reach, 0), 1 + reach)
    ax.yaxis.set(major_locator=MaxNLocator(4, steps=[1, 2, 5, 10]), minor_locator=NullLocator())
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.tick_params(axis="y", labelsize=rows.POINTS + 1)
    ax.set_ylabel("Data / pred.", size=rows.POINTS + 2, loc="center")
    beyond = ((edges[1:] + edges[:-1]) / 2)[ratios > 1 + reach]
    ax.plot(beyond, np.full(len(beyond), 1 + 0.88 * reach), "^", color=RED, markersize=7)


def _event_axis(ax: Axes, shown: Histogram, log: bool | None, label: str) -> None:
    hanging, standing = shown.extent
    tops = [standing, shown.total + shown.uncertainty, shown.signal, garwood(shown.data)[1]]
    top = np.nanmax(tops, initial=0.0) or 1.0
    # A bin that is all but empty must not stretch the axis.
    least = max(shown.total.min(where=shown.total > 0, initial=top), min(top / 1000, 0.1))
    if log is None:
        cancelled = -hanging > np.maximum(CANCELLED_SHARE * standing, VISIBLE_SHARE * top)
        log = top > 30 * least and not cancelled.any()
    if log:
        bottom = min(least, shown.data.min(where=shown.data > 0, initial=top)) / 30
        ax.set(yscale="log", ylim=(bottom, top * (top / bottom) ** 0.06))
    else:
        ax.set_ylim(1.1 * min(hanging.min(), shown.signal.min()), 1.1 * top)
        ax.yaxis.set_major_formatter(PLAIN)
    ax.set_ylabel(label)


def _column_axis(ax: Axes, channel: ChannelYields | None) -> None:
    if channel is None:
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


def _legend(ax: Axes, handles: list[Artist], title: list[str]) -> None:
    """Put the legend beside the axes, where any number of samples cover nothing."""
    legend = ax.legend(
        handles,
        [""] * len(handles),
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        ncols=math.ceil(len(handles) / LEGEND_ROWS),
        title="\n".join(title),
        title_fontsize=rows.POINTS + 1,
        fontsize=rows.POINTS - (len(handles) > 16),
        alignment="left",
        frameon=False,
        borderaxespad=0.0,
        borderpad=0.0,
        labelspacing=0.3,
        handleheight=1.0,
    )
    # Given to `legend`, a name that starts with an underscore would be dropped.
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set_text(handle.get_label())


def _size(result: Yields, channel: str | None = None) -> tuple[float, float]:
    columns = 0 if _chosen(result, channel) else len(result.channels)
    return min(max(8.0, 0.24 * columns / 0.81), 100), 7.5


PICTURES = [
    Picture(Yields, stage, partial(draw_stack, stage), _size) for stage in ("postfit", "prefit")
]
