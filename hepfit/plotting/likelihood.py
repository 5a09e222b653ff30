"""The scan of the profile likelihood."""

import math
from collections.abc import Mapping
from itertools import pairwise

from matplotlib.axes import Axes

from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import (
    GREY,
    PALETTE,
    literal,
    poi_axis,
    rounded,
    sigma_line,
    with_sides,
)
from hepfit.results.fits import Scan

_LEVEL = "_level"  # the leading underscore keeps a line out of legends
FARTHEST = 2.0  # standard deviations
_COLOURS = ("black", *PALETTE)


def draw_scan(ax: Axes, result: Scan, log: bool | None, name: str | None = None) -> None:
    """Draw −2 ln λ with its 1σ and 2σ levels. Further scans on the same axes are overlaid."""
    values, ratios = zip(
        *sorted(zip(result.values, result.twice_delta_nll, strict=True)), strict=True
    )
    earlier = len(ax.get_legend_handles_labels()[0])
    name = literal(name) if name else _default_name(result)
    ax.plot(
        values,
        ratios,
        color=_COLOURS[earlier % len(_COLOURS)],
        linestyle="--" if result.origin.blind else "-",
        marker="o" if len(values) < 15 else "",  # so that few points do not pass for a curve
        label=f"{name}: best fit {_measurement(result)}",
    )
    low, high, top = values[0], values[-1], 1.05 * max(*ratios, 4.5)
    if any(line.get_label() == _LEVEL for line in ax.lines):
        low, high = min(low, ax.get_xlim()[0]), max(high, ax.get_xlim()[1])
        top = max(top, ax.get_ylim()[1])
    else:
        for sigmas in (1, 2):
            sigma_line(ax, sigmas**2, sigmas, GREY, _LEVEL)
    if log is not None:
        ax.set_yscale("log" if log else "linear")
    ax.set_ylim(0.01 if ax.get_yscale() == "log" else 0.0, top)
    ax.set_ylabel("−2 ln λ")
    poi_axis(ax, result.poi, low, high)
    add_legend(ax, ax.get_legend_handles_labels()[0], ["upper center", "upper left", "upper right"])


def overlay_scans(ax: Axes, results: Mapping[str, Scan], log: bool | None) -> None:
    for name, result in results.items():
        draw_scan(ax, result, log, name)


def _default_name(result: Scan) -> str:
    name = "Expected" if result.origin.blind else "Observed"
    return f"{name}, statistical only" if result.statistical else name


def _measurement(result: Scan) -> str:
    """Write the best fit, with each side of its 1σ interval that the scan shows."""
    down, up = (_error(result, side) for side in (-1, 1))
    if down or up:
        return with_sides(result.best_fit, down, up)
    return rounded(result.best_fit, _digits(result))


def _error(result: Scan, side: int) -> float | None:
    """Return the distance from the best fit at which the scan first crosses 1.

    The root of −2 ln λ is interpolated, which is exact for a parabola. Without a point on
    either side of the crossing, the outer one below `FARTHEST`, there is no answer.
    """
    points = sorted(
        (side * (value - result.best_fit), math.sqrt(max(ratio, 0.0)))
        for value, ratio in zip(result.values, result.twice_delta_nll, strict=True)
        if side * (value - result.best_fit) > 0
    )
    for (near, low), (far, high) in pairwise([(0.0, 0.0), *points]):
        if high >= 1:
            is_resolved = near > 0 and high < FARTHEST
            return near + (far - near) * (1 - low) / (high - low) if is_resolved else None
    return None


def _digits(result: Scan) -> int:
    """Give the best fit as many digits as place it within a hundredth of the scan."""
    span = max(result.values) - min(result.values)
    return 3 + sum(0 < span * 10**extra < abs(result.best_fit) for extra in range(8))


PICTURES = [Picture(Scan, "scan", draw_scan, overlay=overlay_scans)]
