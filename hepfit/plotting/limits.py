"""What the pictures of limits share, and limits side by side in rows."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from msgspec.structs import asdict

from hepfit.arrays import Floats
from hepfit.plotting import rows
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import (
    BAND_COLOURS,
    GREY,
    PALETTE,
    literal,
    scaled_axis,
    shortened,
    symbol,
)
from hepfit.results.hypotheses import Limit
from hepfit.results.labels import Label
from hepfit.results.limits import Channels, Limits, Row
from hepfit.results.styling import layout_of
from hepfit.results.tables import percent
from hepfit.results.visible import Visible


def bands(ax: Axes, x: Any, expected: Any) -> list[Artist]:
    """Fill the ±1σ and ±2σ bands of five expected curves, which are NaN where they do not exist."""
    handles: list[Artist] = []
    for sigmas, colour in BAND_COLOURS.items():
        low, median, high = expected[2 - sigmas], expected[2], expected[2 + sigmas]
        style: dict[str, Any] = {"color": colour, "linewidth": 0, "zorder": 0.3 / sigmas}
        if np.isfinite(low).any():
            handles.append(ax.fill_between(x, low, high, label=f"Expected ±{sigmas}σ", **style))
        if (np.isnan(high) & np.isfinite(low)).any():
            ax.fill_between(x, low, median, **style)
    return handles


def coloured(names: Sequence[str], first: Sequence[str] = (), skip: str = "") -> dict[str, Line2D]:
    """Return a legend's entry, with its colour, for each name."""
    colours = cycle([*first, *(colour for colour in PALETTE if colour != skip)])
    return {
        name: Line2D([], [], color=colour, label=literal(shortened(name, 40)))
        for name, colour in zip(names, colours, strict=False)
    }


def dashes(observed: bool) -> list[Artist]:
    """Return the legend's entries that tell observed from expected in an overlay."""
    expected = Line2D([], [], color=GREY, linestyle="--", label="Expected")
    return [Line2D([], [], color=GREY, label="Observed"), expected] if observed else [expected]


def level(results: Sequence[Limits | Limit]) -> str:
    """Name the confidence levels of some results."""
    names = (percent(item.cl) + ("" if item.method == "bayes" else " CL") for item in results)
    return " or ".join(dict.fromkeys(names))


def process(result: Limits | Limit) -> list[str]:
    """Return the line that says what the limit is set on, if the layout has one."""
    text = layout_of(result).process
    return [literal(Label.of(text))] if text else []


def conditions(result: Limits | Limit) -> str:
    """Name the method and its settings, for a legend's title."""
    settings = result.settings if isinstance(result, Limits) else asdict(result)
    lines = [*process(result), f"{level([result])} limit ({literal(result.method_name)})"]
    if settings.get("asimov") == "prefit":
        lines.append("Blind, pre-fit" if result.origin.blind else "Pre-fit expectation")
    elif result.origin.control_fit:
        lines.append("Blind, from the control regions")
    if inject := settings.get("inject"):
        lines.append(f"Signal of {inject:g} injected")
    return "\n".join(lines)


def draw_rows(ax: Axes, limits: Mapping[str, Row | Limit], label: str, log: bool | None) -> None:
    """Draw each limit in a row. `log` is of the horizontal axis, which carries the numbers."""
    observed = rows.numbers(item.observed for item in limits.values())
    expected = np.array([item.expected or [None] * 5 for item in limits.values()], dtype=float).T
    low, high = (pick([*observed, *expected.ravel()]) for pick in (np.nanmin, np.nanmax))
    handles: list[Artist] = []
    if np.isfinite(observed).any():
        at = np.arange(len(limits))
        handles += ax.plot(observed, at, "o", color="black", zorder=3, label="Observed")
    if np.isfinite(expected).any():
        handles += _expected_rows(ax, expected)
    rows.name_rows(ax, list(limits))
    if low > 0 and (high > 100 * low if log is None else log):
        ax.set(xscale="log", xlim=(low / 1.5, high * 1.5), xlabel=label)
    else:
        scaled_axis(ax, label, min(1.05 * low, 0.0), max(1.05 * high, 0.0))
    rows.write_rows(ax, [_written(*pair) for pair in zip(observed, expected[2], strict=True)])
    rows.legend_below(ax, handles)


def _written(observed: float, median: float) -> str:
    parts = (observed, f"{observed:#.3g}"), (median, f"({median:#.3g})")
    return " ".join(text for value, text in parts if np.isfinite(value))


def _expected_rows(ax: Axes, expected: Floats) -> list[Any]:
    at = np.arange(expected.shape[1])
    line: dict[str, Any] = {"color": "black", "linestyle": (0, (2, 1)), "linewidth": 1.6}
    ax.vlines(expected[2], at - 0.35, at + 0.35, **line)
    handles: list[Any] = [Line2D([], [], label="Expected", **line)]
    for sigmas, colour in BAND_COLOURS.items():
        # Where one end of a band does not exist, its other half is still drawn.
        left, right = (
            np.fmin(expected[2 - sigmas], expected[2]),
            np.fmax(expected[2 + sigmas], expected[2]),
        )
        style: dict[str, Any] = {"zorder": 1 + 0.5 / sigmas, "label": f"Expected ±{sigmas}σ"}
        handles.append(ax.barh(at, right - left, 0.7, left, color=colour, **style))
    return handles


def draw_channels(ax: Axes, result: Channels, log: bool | None) -> None:
    limits = {item.name: item for item in result.channels} | {"Combined ": result.combined}
    draw_rows(ax, limits, f"{level([result])} upper limit on {symbol(result.poi)}", log)
    ax.axhline(len(limits) - 1.5, color="black", linewidth=1)


def draw_regions(ax: Axes, result: Visible, log: bool | None) -> None:
    limits = {item.name: item for item in result.regions}
    draw_rows(ax, limits, f"{level([result])} upper limit on signal events", log)


def overlay_rows(ax: Axes, results: Mapping[str, Limit], log: bool | None) -> None:
    names = " or ".join(dict.fromkeys(symbol(item.poi) for item in results.values()))
    draw_rows(ax, results, f"{level(list(results.values()))} upper limit on {names}", log)


def _size(count: int) -> tuple[float, float]:
    return rows.chart_size(2 * count if count < 20 else count)


PICTURES = [
    Picture(Channels, "rows", draw_channels, lambda result: _size(len(result.channels) + 1)),
    Picture(Visible, "rows", draw_regions, lambda result: _size(len(result.regions))),
    Picture(
        Limit,
        "rows",
        lambda ax, result, log: overlay_rows(ax, {result.method_name: result}, log),
        lambda shown: _size(len(shown) if isinstance(shown, Mapping) else 1),
        overlay_rows,
        secondary=True,
    ),
]
