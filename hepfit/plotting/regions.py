"""The summary of a background-only fit: every region, and a panel of significances."""

from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from hepfit.plotting import rows
from hepfit.plotting.columns import Histogram
from hepfit.plotting.legends import add_columns
from hepfit.plotting.pictures import Picture
from hepfit.plotting.stacks import draw_events
from hepfit.plotting.style import GREY, literal, shortened
from hepfit.results.regions import BackgroundFit, RegionYield

ROLES = {"control": "CR", "validation": "VR", "signal": "SR"}
FITTED, PREDICTED = "#c4c4c4", "#44505c"
# The share of the axes' height for the names of the roles, under the legend.
HEADING = 0.11
# The panel shows at least this many standard deviations each way.
LEAST_REACH = 2.9


def draw_regions(ax: Axes, result: BackgroundFit, log: bool | None) -> None:
    """Draw the control, validation and signal regions, in that order."""
    regions = sorted(result.regions, key=lambda item: list(ROLES).index(item.role))
    panel = rows.panel_below(ax)
    handles = draw_events(ax, result, "postfit", *_histograms(result, regions), log)
    ax.set_ylabel("Events")
    ax.xaxis.set(major_locator=NullLocator(), minor_locator=NullLocator())
    _significances(panel, regions)
    _divide(ax, panel, regions, add_columns(ax, handles, gap=HEADING) - HEADING)
    rows.write_columns(panel, [literal(shortened(result.title(item))) for item in regions])
    rows.caption(ax, result.describe("postfit"))


def _histograms(result: BackgroundFit, regions: list[RegionYield]) -> tuple[Histogram, Histogram]:
    """Return the regions as columns after the fit, and the same with the samples before it."""

    def prefit(region: RegionYield, sample: str) -> float:
        found = result[region.channel].prefit.samples.get(sample)
        return sum(found.values[slice(*region.bins)]) if found else 0.0

    names = [sample.name for sample in result.samples]
    fitted = Histogram(
        np.arange(len(regions) + 1) - 0.5,
        {name: rows.numbers(item.samples.get(name, 0.0) for item in regions) for name in names},
        rows.numbers(item.prediction for item in regions),
        rows.numbers(item.uncertainty for item in regions),
        rows.numbers(item.signal for item in regions),
        rows.numbers(item.data for item in regions),
        np.array([not item.fitted for item in regions]),
        np.ones(len(regions)),
    )
    before = {name: rows.numbers(prefit(item, name) for item in regions) for name in names}
    return fitted, fitted._replace(samples=before)


def _significances(ax: Axes, regions: list[RegionYield]) -> None:
    """The bars of fitted regions are pale, since their predictions follow their data."""
    values = np.nan_to_num(rows.numbers(item.significance for item in regions))
    colours = [FITTED if item.fitted else PREDICTED for item in regions]
    ax.bar(range(len(regions)), values, width=1.0, color=colours, edgecolor="white", lw=0.5)
    ax.axhline(0, color="black", linewidth=1)
    for level in (-2, 2):
        ax.axhline(level, color=GREY, linewidth=0.8, linestyle=":")
    reach = max(LEAST_REACH, 1.2 * abs(values).max())
    ax.set_ylim(-reach, reach)
    locator = MaxNLocator(4, steps=[2, 5, 10], symmetric=True)
    ax.yaxis.set(major_locator=locator, minor_locator=NullLocator())
    ax.tick_params(axis="y", labelsize=rows.POINTS + 1)
    ax.set_ylabel("Significance", size=rows.POINTS + 2, loc="center")


def _divide(ax: Axes, panel: Axes, regions: list[RegionYield], height: float) -> None:
    """Part the roles by lines, and name each just above `height`, a share of the axes."""
    first = 0
    for role, run in groupby(item.role for item in regions):
        stop = first + len(list(run))
        if first:
            ax.axvline(first - 0.5, 0, height + 0.08, color="black", linewidth=1, linestyle="--")
            panel.axvline(first - 0.5, color="black", linewidth=1, linestyle="--")
        is_wide = (stop - first) / len(regions) > 0.16
        ax.text(
            (first + stop - 1) / 2,
            height + 0.025,
            role.capitalize() if is_wide else ROLES[role],
            transform=ax.get_xaxis_transform(),
            ha="center",
            size=rows.POINTS + 1,
        )
        first = stop


def _size(result: BackgroundFit) -> tuple[float, float]:
    return min(max(9.0, 0.3 * len(result.regions)), 100), 7.5


PICTURES = [Picture(BackgroundFit, "regions", draw_regions, _size)]
