"""The scan of the profile likelihood."""

from collections.abc import Mapping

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
)
from hepfit.results.fits import Scan

_LEVEL = "_level"  # the leading underscore keeps a line out of legends
_COLOURS = ("black", *PALETTE)


def draw_scan(ax: Axes, result: Scan, log: bool | None, name: str | None = None) -> None:
    """Draw −2 ln λ with its 1σ and 2σ levels. Further scans on the same axes are overlaid."""
    values, ratios = zip(
        *sorted(zip(result.values, result.twice_delta_nll, strict=True)), strict=True
    )
    earlier = len(ax.get_legend_handles_labels()[0])
    name = literal(name) if name else "Expected" if result.origin.blind else "Observed"
    ax.plot(
        values,
        ratios,
        color=_COLOURS[earlier % len(_COLOURS)],
        linestyle="--" if result.origin.blind else "-",
        marker="o" if len(values) < 15 else "",  # so that few points do not pass for a curve
        label=f"{name}: best fit {rounded(result.best_fit, _digits(result))}",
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


def _digits(result: Scan) -> int:
    """Give the best fit as many digits as place it within a hundredth of the scan."""
    span = max(result.values) - min(result.values)
    return 3 + sum(0 < span * 10**extra < abs(result.best_fit) for extra in range(8))


PICTURES = [Picture(Scan, "scan", draw_scan, overlay=overlay_scans)]
