"""A legend at the top of the axes, with every curve kept below it."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.patches import StepPatch
from matplotlib.transforms import Bbox

from hepfit.arrays import Floats

Place = Literal["upper left", "upper center", "upper right"]

# The gap between a legend and a curve, as a share of the axes.
CLEARANCE = 0.02
# The shares of the axes that a legend in columns may take, and its sizes of type in points.
TALLEST, WIDEST = 0.45, 0.94
TYPE_SIZES = (14, 12, 10)
MOST_COLUMNS, FEWEST_ROWS, MOST_ROWS = 4, 3, 26


def add_legend(
    ax: Axes, handles: Sequence[Artist], places: Sequence[Place], title: str | None = None
) -> None:
    """Put a legend in the first place that needs the least room, and extend the axis for it."""

    def stretch(place: Place) -> float:
        box = _box(ax, _fitted(ax, handles, place, title)).padded(CLEARANCE)
        return max(_highest(ax, box.x0, box.x1) / max(box.y0, 0.1), 1.0)

    factor, rank = min((stretch(place), rank) for rank, place in enumerate(places))
    _fitted(ax, handles, places[rank], title)
    _extend(ax, factor)


def add_columns(
    ax: Axes, handles: Sequence[Artist], title: str | None = None, gap: float = CLEARANCE
) -> float:
    """Put a legend in columns at the top, extend the axis for it, and return its lower edge.

    A wider `gap` is kept across the whole axes, for texts.
    Entries that no size of type gets into the frame go beside it.
    """
    most = min(MOST_COLUMNS, math.ceil(len(handles) / FEWEST_ROWS))
    for size in TYPE_SIZES:
        for columns in range(most, 0, -1):
            box = _box(ax, _in_columns(ax, handles, title, size, columns))
            if box.height > TALLEST:
                break
            if box.width <= WIDEST:
                left = box.x0 - gap if gap == CLEARANCE else 0.0
                _extend(ax, _highest(ax, left, 1.0) / (box.y0 - gap))
                return float(box.y0)
    legend = _in_columns(ax, handles, title, TYPE_SIZES[1], math.ceil(len(handles) / MOST_ROWS))
    legend.set_loc("upper left")
    legend.set_bbox_to_anchor((1, 1))
    _extend(ax, _highest(ax, 0.0, 1.0) / (1 - gap))
    return 1.0


def _in_columns(
    ax: Axes, handles: Sequence[Artist], title: str | None, size: float, columns: int
) -> Legend:
    legend = ax.legend(
        handles,
        [""] * len(handles),
        loc="upper right",
        ncols=columns,
        title=title,
        title_fontsize=size + 1,
        fontsize=size,
        alignment="left",
        frameon=False,
        borderaxespad=1.0,
        borderpad=0.0,
        labelspacing=0.3,
        columnspacing=1.2,
        handlelength=1.6,
        handleheight=1.0,
        handletextpad=0.5,
    )
    # Given to `legend`, a name that starts with an underscore would be dropped.
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set_text(handle.get_label())
    return legend


def _extend(ax: Axes, factor: float) -> None:
    if factor > 1:
        top = (ax.transAxes - ax.transData).transform((0, factor))[1]
        ax.set_ylim(top=top)


def _fitted(ax: Axes, handles: Sequence[Artist], place: Place, title: str | None) -> Legend:
    """Draw the legend, in smaller type where the axes are small."""
    size = None
    for _ in range(5):
        legend = ax.legend(
            handles=handles,
            loc=place,
            title=title,
            fontsize=size,
            title_fontsize=size,
            alignment="left",
            frameon=False,
            borderpad=0.3,
            borderaxespad=0.8,
            labelspacing=0.3,
        )
        box = _box(ax, legend)
        if (excess := max(box.height / 0.5, box.width / 0.9)) <= 1:
            break
        size = 0.95 * legend.prop.get_size_in_points() / excess
    return legend


def _box(ax: Axes, legend: Legend) -> Bbox:
    return legend.get_window_extent().transformed(ax.transAxes.inverted())


def _highest(ax: Axes, left: float, right: float) -> float:
    """Return the top of all that is drawn between two positions, in the axes' coordinates."""
    top, steps = 0.0, np.linspace(0, 1, 50)[:, None, None]
    for points in _outlines(ax):
        points = ax.transAxes.inverted().transform(points)
        x, y = np.concatenate([points, *(points[:-1] + steps * np.diff(points, axis=0))]).T
        top = y.max(where=(left <= x) & (x <= right) & np.isfinite(y), initial=top)
    return float(top)


def _outlines(ax: Axes) -> Iterator[Floats]:
    """Yield the points of each line and band, in the display's coordinates."""
    for line in ax.lines:
        yield line.get_transform().transform(line.get_xydata())
    for patch in ax.patches:
        if isinstance(patch, StepPatch):
            yield patch.get_transform().transform(patch.get_path().vertices)
    for band in ax.collections:
        for path in band.get_paths():
            yield band.get_transform().transform(path.vertices)
