"""The goodness of fit: the distribution of the toys, and the p-values by channel."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from hepfit.errors import InputError
from hepfit.plotting import rows
from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, GREY, ORANGE, PLAIN, RED, rounded, steps
from hepfit.results.goodness import Goodness


def draw_distribution(ax: Axes, result: Goodness, log: bool | None) -> None:
    """Draw the saturated statistic of the data over that of the toys, and χ²."""
    toys, observed, dof = np.array(result.saturated_toys), result.saturated, result.dof
    reach = 4 * math.sqrt(2 * max(dof, 1))
    low, high = toys.min(initial=max(dof - reach, 0)), toys.max(initial=dof + reach)
    edges = np.linspace(low, high, 36)
    handles: list[Artist] = []
    peak = 1e-3
    if len(toys):
        density = np.histogram(toys, edges, density=True)[0]
        peak, label = density.max(), f"{len(toys)} toys"
        handles.append(
            steps(ax, edges, 0 * density, density, color=BLUE, alpha=0.6, lw=0, label=label)
        )
    if dof > 0:
        x, half = np.linspace((edges[0] * 4 + edges[1]) / 5, high, 200), dof / 2
        density = np.exp((half - 1) * np.log(x / 2) - x / 2 - math.lgamma(half)) / 2
        peak = max(peak, density.max())
        label = f"χ² with {dof} d.o.f." + ("" if result.chi2_holds else " (does not hold)")
        handles += ax.plot(x, density, color="black", linestyle="--", label=label)
    p_value = result.p_value
    label = "Observed" + ("" if p_value is None else f": p = {rounded(p_value, 2)}")
    handles += ax.plot([observed.value] * 2, [0, peak], color=RED, label=label)
    ax.set_yscale("log" if log else "linear")
    ax.set_xlim(min(low, 0.9 * observed.value), max(high, 1.05 * observed.value))
    ax.set_ylim(peak / 1000 if log else 0.0, 1.1 * peak)
    ax.set(xlabel="−2 ln λ against the saturated model", ylabel="Probability density")
    ax.yaxis.set_major_formatter(PLAIN)
    add_legend(ax, handles, ["upper right", "upper left"])


def draw_channels(ax: Axes, result: Goodness, log: bool | None) -> None:
    """Draw the three p-values of each channel."""
    if not result.saturated_toys:
        raise InputError("the p-values by channel come from toys, and this result has none")
    rows.name_rows(ax, [item.name for item in result.channels])
    handles: list[Artist] = []
    for field, label, marker, colour, shift in (
        ("saturated", "Saturated", "o", "black", -0.22),
        ("pearson", "Pearson", "s", BLUE, 0.0),
        ("kolmogorov", "Kolmogorov-Smirnov", "D", ORANGE, 0.22),
    ):
        statistics = (getattr(item, field) for item in result.channels)
        p_values = rows.numbers(item and item.p_value for item in statistics)
        if np.isfinite(p_values).any():
            places = np.arange(len(p_values)) + shift
            handles += ax.plot(p_values, places, marker, color=colour, markersize=5.5, label=label)
    handles.append(ax.axvline(0.05, color=GREY, linestyle=":", linewidth=1.3, label="5%"))
    ax.set(xscale="log", xlim=(min(0.7 / (len(result.saturated_toys) + 1), 0.007), 1.3))
    ax.xaxis.set(major_locator=LogLocator(), minor_locator=NullLocator(), label_text="p-value")
    ax.xaxis.set_major_formatter(PLAIN)
    rows.legend_below(ax, handles, columns=4)


PICTURES = [
    Picture(Goodness, "distribution", draw_distribution),
    Picture(Goodness, "channels", draw_channels, lambda r: rows.chart_size(len(r.channels))),
]
