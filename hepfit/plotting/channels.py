"""The jackknife and the compatibility of the channels."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from hepfit.arrays import Floats
from hepfit.plotting import rows
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, GREY, PLAIN, minus, poi_axis, rounded, symbol
from hepfit.results.channels import Compatibility, Jackknife, Omission, Strength
from hepfit.results.tables import percent


def draw_jackknife(ax: Axes, result: Jackknife, log: bool | None) -> None:
    """Draw the best fit, and beside it the limits, without each channel."""
    items = [result.full, *result.without]
    panels = [rows.split(ax, 0.47, 0.45)] if result.cl else []
    rows.name_rows(ax, ["all channels", *(f"without {item.name}" for item in items[1:])], *panels)
    values = rows.numbers(item.best_fit for item in items)
    errors = rows.numbers(item.uncertainty for item in items)
    _against_first(ax, result.poi, values, values - errors, values + errors)
    for panel in panels:
        rows.legend_below(panel, _limits(panel, result, items))
    texts = ["undetermined" if item.best_fit is None else "" for item in items]
    rows.write_rows([ax, *panels][-1], texts)


def _limits(ax: Axes, result: Jackknife, items: list[Omission]) -> list[Artist]:
    handles: list[Artist] = []
    drawn: list[float] = []
    for name, face, dashes in (("observed", "black", "-"), ("expected", "none", "--")):
        limits = rows.numbers(getattr(item, name) for item in items)
        if np.isfinite(limits).any():
            ax.axvline(limits[0], color=GREY, linestyle=dashes, linewidth=1)
            style: dict[str, Any] = {"color": "black", "markerfacecolor": face, "markersize": 6}
            handles += ax.plot(limits, range(len(items)), "o", label=name.title(), **style)
            drawn += limits[limits > 0].tolist()
    poi_axis(ax, result.poi, 0.0, 1.1 * max(drawn, default=1.0))
    if drawn and max(drawn) > 10 * min(drawn):
        ax.set(xlim=(min(drawn) / 1.5, 1.5 * max(drawn)), xscale="log")
        ax.xaxis.set_label_text(symbol(result.poi))
        ax.xaxis.set(major_locator=LogLocator(numticks=5), minor_formatter=NullFormatter())
        ax.xaxis.set_major_formatter(PLAIN)
    ax.xaxis.set_label_text(f"{percent(result.cl or 0)} limit on {ax.get_xlabel()}")
    return handles


def draw_compatibility(ax: Axes, result: Compatibility, log: bool | None) -> None:
    """Draw each channel's POI over the band of the combined one."""
    items = [result.combined, *result.separate]
    rows.name_rows(ax, [item.name for item in items])
    values, lower, upper = (
        rows.numbers(getattr(item, field) for item in items)
        for field in ("best_fit", "lower", "upper")
    )
    ends = (np.where(np.isnan(end), values, end) for end in (lower, upper))
    _against_first(ax, result.poi, values, *ends)
    rows.write_rows(ax, [_written(item) for item in items])
    rows.caption(ax, f"p = {rounded(result.p_value, 2)}")


def _written(item: Strength) -> str:
    if item.best_fit is None:
        return "undetermined"
    value, below, above = item.cells()
    return minus(f"{value}  ({below}, {above})")


def _against_first(ax: Axes, poi: str, values: Floats, lower: Floats, upper: Floats) -> None:
    """Draw intervals over the band of the first. The very widest run off the axis."""
    widths = upper - lower
    telling = widths <= 12 * np.sort(np.where(widths > 0, widths, np.inf))[1]
    if telling.any():
        low, high = lower[telling].min(), upper[telling].max()
        poi_axis(ax, poi, low - (high - low) / 6, high + (high - low) / 6)
    if np.isfinite(widths[0]):
        ax.axvspan(lower[0], upper[0], color=BLUE, alpha=0.3, linewidth=0)
        ax.axvline(values[0], color=BLUE, linewidth=1.3)
    ax.axhline(0.5, color="black", linewidth=0.8)
    rows.points(ax, values, lower, upper)


PICTURES = [
    Picture(
        Jackknife,
        "jackknife",
        draw_jackknife,
        lambda result: rows.chart_size(len(result.without) + 1, 9.5 if result.cl else 7.0),
    ),
    Picture(
        Compatibility,
        "compatibility",
        draw_compatibility,
        lambda result: rows.chart_size(len(result.separate) + 1),
    ),
]
