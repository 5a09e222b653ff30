"""Charts with one named row for each parameter or channel. They grow with their rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Transform, offset_copy

from hepfit.arrays import Floats
from hepfit.errors import check_count
from hepfit.plotting.style import BAND_COLOURS, CAPTION, GREY, literal, shortened

ROW_INCHES = 0.25
POINTS = 13.0
MOST_ROWS = 1000
# The share of its column that a level text may take.
FILLED = 0.9
# The range of an axis of pulls lies between these. Arrows point to what lies beyond.
LEAST_PULL, MOST_PULL = 2.6, 8.0


def check_top(top: int) -> int:
    return check_count("the number of rows", top, 1, MOST_ROWS)


def chart_size(rows: int, width: float = 7.0) -> tuple[float, float]:
    """Return the inches of a figure. Saving it adds the room that the names need."""
    return width, min(max(rows + 0.4, 4), MOST_ROWS) * ROW_INCHES / 0.78


def numbers(values: Iterable[float | None]) -> Floats:
    """Return an array with NaN, which is not drawn, for None."""
    return np.array(list(values), dtype=float)


def split(ax: Axes, share: float, gap: float, vertical: bool = False) -> Axes:
    """Give a share of the axes, at the right or the bottom, to a new panel `gap` inches away."""
    assert ax.figure is not None
    x, y, width, height = ax.get_position().bounds
    gap *= ax.figure.dpi / (ax.figure.bbox.height if vertical else ax.figure.bbox.width)
    if vertical:
        ax.set_position((x, y + share * height + gap, width, (1 - share) * height - gap))
        panel = ax.figure.add_axes((x, y, width, share * height))
    else:
        ax.set_position((x, y, (1 - share) * width - gap, height))
        panel = ax.figure.add_axes((x + (1 - share) * width, y, share * width, height))
    ax.set_in_layout(True)  # which placing it by hand undid, so that saving would cut it off
    return panel


def panel_below(ax: Axes) -> Axes:
    """Split off a panel for ratios. The horizontal range and label of `ax` are then the panel's."""
    panel = split(ax, 0.24, 0.12, vertical=True)
    panel.sharex(ax)
    ax.tick_params(labelbottom=False)
    vars(ax).update(set_xlabel=panel.set_xlabel, get_xlabel=panel.get_xlabel)
    return panel


def type_size(ax: Axes, count: int, vertical: bool = True, most: float = POINTS) -> float:
    """Return the points of type at which `count` lines fit along the axes."""
    assert ax.figure is not None
    pixels = ax.bbox.height if vertical else ax.bbox.width
    return float(min(most, 0.75 * 72 * pixels / ax.figure.dpi / max(count, 1)))


def name_rows(ax: Axes, names: Sequence[str], *panels: Axes) -> None:
    """Put the first row on top, write the names at the left, and shade every other row."""
    for panel in (ax, *panels):
        panel.set_ylim(len(names) - 0.3, -0.7)
        panel.set_yticks([])
        panel.set_yticks([], minor=True)
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        panel.tick_params(axis="x", which="both", labelsize=POINTS + 1, length=5)
        panel.set_xticks([], minor=True)
        panel.xaxis.label.set_fontsize(POINTS + 3)
        odd = np.arange(1, len(names), 2)
        across = panel.get_yaxis_transform()
        bars(panel, odd, np.ones(len(odd)), 1.0, color="black", alpha=0.05, lw=0, transform=across)
    write_rows(ax, [literal(shortened(name)) for name in names], right=False)


def write_rows(ax: Axes, texts: Sequence[str], right: bool = True) -> None:
    """Write a text beside each row. Ticks would do the same at several times the cost."""
    place = _shifted(ax, ax.get_yaxis_transform(), 6 if right else -6, 0)
    size, side = type_size(ax, len(texts)), "left" if right else "right"
    for row, text in enumerate(texts):
        if text:
            ax.text(right, row, text, transform=place, ha=side, va="center_baseline", size=size)


def write_columns(ax: Axes, texts: Sequence[str]) -> None:
    """Write a text under each column: level if all have the room, and else upright."""
    place = _shifted(ax, ax.get_xaxis_transform(), 0, -6)
    size = type_size(ax, len(texts), vertical=False)
    style = {"ha": "center", "va": "top", "size": size}
    drawn = [ax.text(column, 0, text, style, transform=place) for column, text in enumerate(texts)]
    room = FILLED * ax.bbox.width / max(len(texts), 1)
    if any(text.get_window_extent().width > room for text in drawn):
        for text in drawn:
            text.set_rotation(90)


def bars(ax: Axes, rows: Any, lengths: Floats, height: float, **style: Any) -> Artist:
    """Draw horizontal bars from 0."""
    corners = [
        [(0, row - height / 2), (x, row - height / 2), (x, row + height / 2), (0, row + height / 2)]
        for row, x in zip(rows, lengths, strict=True)
        if np.isfinite(x)
    ]
    return ax.add_collection(PolyCollection(corners, **style), autolim=False)


def points(ax: Axes, values: Floats, lower: Floats, upper: Floats, label: str = "") -> Artist:
    """Draw a dot with an interval in each row, or an arrowhead where it lies beyond the axis."""
    rows, (left, right) = np.arange(len(values)), ax.get_xlim()
    ax.hlines(rows, lower.clip(left, right), upper.clip(left, right), color="black", linewidth=1.6)
    margin = (right - left) / 50
    for beyond, x, marker in (
        (values < left, left + margin, "<"),
        (values > right, right - margin, ">"),
    ):
        if beyond.any():
            ax.plot(np.full(beyond.sum(), x), rows[beyond], marker, color="black", markersize=7)
    return ax.plot(values, rows, "o", color="black", markersize=5.5, label=label)[0]


def pull_axis(ax: Axes, pulls: Floats, widths: Floats) -> None:
    """Fit the axis to pulls (fits, rows), and draw the constraint's bands in rows that have one."""
    ends = abs(pulls) + widths
    reach = min(np.nanmax(ends + 0.2, initial=LEAST_PULL), MOST_PULL)
    ax.set_xlim(-reach, reach)
    ax.set_xlabel(r"Pull, $(\hat{\theta} - \theta_0) / \Delta\theta$")
    pulled = np.flatnonzero(np.isfinite(pulls).any(axis=0))
    for sigmas, colour in reversed(BAND_COLOURS.items()):
        style = {"color": colour, "alpha": 0.45, "lw": 0, "antialiased": False, "zorder": 0.5}
        bars(ax, np.tile(pulled, 2), np.repeat([-sigmas, sigmas], len(pulled)), 1.0, **style)
    ax.vlines(np.zeros(len(pulled)), pulled - 0.5, pulled + 0.5, color=GREY, linewidth=0.8)


def legend_below(ax: Axes, handles: Sequence[Artist], columns: int = 2) -> None:
    """Put the legend under the axis's label, where it can cover nothing."""
    ax.legend(
        handles=handles,
        loc="upper right",
        bbox_to_anchor=(1, 0),
        bbox_transform=_shifted(ax, ax.transAxes, 0, -50),
        ncols=columns,
        fontsize=POINTS,
        frameon=False,
        borderpad=0.0,
        borderaxespad=0.0,
        columnspacing=1.2,
        handletextpad=0.5,
    )


def _shifted(ax: Axes, transform: Transform, x: float, y: float) -> Transform:
    return offset_copy(transform, ax.get_figure(root=True), x, y, units="points")


def caption(ax: Axes, text: str) -> None:
    """Write above the axes, at the right; the left is for the experiment's name."""
    ax.annotate(
        text,
        (1, 1),
        (0, 5),
        xycoords="axes fraction",
        textcoords="offset points",
        ha="right",
        va="bottom",
        size=POINTS,
        gid=CAPTION,
    )
