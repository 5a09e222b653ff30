"""The picture of each systematic: its up and down templates over the nominal ones."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice, check_count
from hepfit.plotting import rows
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, RED, literal, shortened, steps
from hepfit.results.summary import Summary, Templates, Variation

ROWS, MOST_ROWS, ROW_INCHES = 6, 100, 2.3
# A row shows the samples on which its parameter has the largest effects.
SEGMENTS = 5
SIDES = {"up": RED, "down": BLUE}
BAND = "#dddddd"
ORIGINAL: dict[str, Any] = {"linestyle": "none", "marker": "o", "markersize": 4, "mfc": "none"}


def draw_variations(
    ax: Axes, result: Summary, log: bool | None, channel: str | None = None, top: int = ROWS
) -> None:
    """Give each of the `top` parameters a row, in which its samples lie side by side."""
    if log:
        raise InputError("variations have both signs, so their axis cannot be logarithmic")
    chosen = _chosen(result, channel, top)
    panels = [ax]
    for left in range(len(chosen), 1, -1):
        panels.append(rows.split(panels[-1], (left - 1) / left, 0.0, vertical=True))
    for panel, (name, variations) in zip(panels, chosen.items(), strict=True):
        x, y, width, height = panel.get_position().bounds
        panel.set_position((x, y + 0.2 * height, width, 0.66 * height))  # room for the texts
        panel.set_in_layout(True)
        _row(panel, name, variations)
    handles = [
        *(Line2D([], [], color=colour, label=side.capitalize()) for side, colour in SIDES.items()),
        Patch(color=BAND, label="MC error"),
    ]
    if any(item.original for own in chosen.values() for item in own[:SEGMENTS]):
        handles.append(Line2D([], [], color="black", label="Original", **ORIGINAL))
    rows.legend_below(panels[-1], handles, len(handles))


def _chosen(result: Summary, channel: str | None, top: int) -> dict[str, list[Variation]]:
    if channel is not None:
        check_choice("channel", channel, [item.name for item in result.channels])
    groups: dict[str, list[Variation]] = {}
    for item in result.variations:
        if channel in (None, item.channel):
            groups.setdefault(item.parameter, []).append(item)
    if not groups:
        raise InputError("there is no variation to draw; name some with `inspect --variations`")
    return dict(list(groups.items())[: check_count("the number of rows", top, 1, MOST_ROWS)])


def _row(ax: Axes, name: str, variations: list[Variation]) -> None:
    shown = sorted(variations[:SEGMENTS], key=lambda item: (item.channel, item.sample))
    reach, labels = 0.1, []
    for place, item in enumerate(shown):
        edges = place + np.linspace(-0.5, 0.5, len(item.errors) + 1)
        band = abs(_percent(item.errors, item.templates.nominal))
        steps(ax, edges, -band, band, color=BAND, lw=0)
        for side, colour in SIDES.items():
            change = _change(item.templates, side)
            ax.stairs(change, edges, baseline=None, color=colour, linewidth=1.8)
            reach = np.nanmax([reach, *abs(change)])
            if item.original:
                before = _change(item.original, side)
                ax.plot((edges[1:] + edges[:-1]) / 2, before, color=colour, **ORIGINAL)
                reach = np.nanmax([reach, *abs(before)])
        room = 100 // len(shown)
        labels.append("\n".join(literal(shortened(x, room)) for x in (item.sample, item.channel)))
    ax.vlines(np.arange(1, len(shown)) - 0.5, -2 * reach, 2 * reach, color="black", linewidth=1)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(xlim=(-0.5, len(shown) - 0.5), ylim=(-1.15 * reach, 1.15 * reach))
    ax.set_xticks(range(len(shown)), labels)
    ax.xaxis.set_minor_locator(NullLocator())
    locator = MaxNLocator(4, steps=[1, 2, 5, 10], symmetric=True)
    ax.yaxis.set(major_locator=locator, minor_locator=NullLocator())
    ax.tick_params(axis="x", length=0, labelsize=rows.POINTS - 2, pad=4)
    ax.tick_params(axis="y", length=5, labelsize=rows.POINTS)
    ax.set_ylabel("Change [%]", size=rows.POINTS, loc="center")
    more = f" (the largest {SEGMENTS} of {len(variations)})" if variations[SEGMENTS:] else ""
    rows.caption(ax, literal(shortened(name)) + more)


def _change(templates: Templates, side: str) -> Floats:
    return _percent(getattr(templates, side), templates.nominal) - 100


def _percent(values: list[float], nominal: list[float]) -> Floats:
    """Return NaN, which is not drawn, where the nominal yield is 0."""
    percent: Floats = 100 * np.array(values) / np.where(np.array(nominal) == 0, np.nan, nominal)
    return percent


def _size(result: Summary, channel: str | None = None, top: int = ROWS) -> tuple[float, float]:
    return 10.0, ROW_INCHES * len(_chosen(result, channel, top)) / 0.78


PICTURES = [Picture(Summary, "variations", draw_variations, _size)]
