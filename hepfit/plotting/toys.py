"""Pictures of toys: the test statistic's distributions, and the p-values behind an interval."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import (
    BLUE,
    GREEN,
    RED,
    alpha_line,
    poi_axis,
    rounded,
    steps,
    symbol,
)
from hepfit.results.tables import percent
from hepfit.results.toys import ToyCLs, ToyDistribution, ToyInterval, ToySignificance

HISTOGRAM_BINS = 40
_STATISTICS = {"q_mu_tilde": r"$\mathdefault{\tilde{q}_\mu}$", "q_0": r"$\mathdefault{q_0}$"}


def draw_distributions(ax: Axes, result: ToyCLs | ToySignificance, log: bool | None) -> None:
    """Draw each hypothesis's toys, with the asymptotic distribution over them."""
    found, name = result.distributions, symbol(result.poi)
    edges = np.array(found.edges)
    centres = (edges[1:] + edges[:-1]) / 2
    handles: list[Artist] = []
    for mu, toys, formula in zip(found.hypotheses, found.toys, found.asymptotic, strict=True):
        colour, label = RED if mu else BLUE, f"{name} = {mu:g}"
        shares, style = np.array(toys), {"color": colour, "alpha": 0.35}
        handles.append(steps(ax, edges, 0 * shares, shares, label=f"Toys, {label}", **style))
        handles += ax.plot(centres, formula, color=colour, label=f"Asymptotic, {label}")
    least = min(share for toys in found.toys for share in toys if share)
    ax.set_yscale("linear" if log is False else "log")
    ax.set_ylim(0.0 if log is False else min(least / 2, 1e-3), 1.0)
    if found.observed is not None:
        label = f"Observed: {rounded(found.observed)}"
        ends = [ax.get_ylim()[0], np.max(found.toys)]
        handles += ax.plot([found.observed] * 2, ends, color="black", label=label)
    ax.set_xlim(edges[0], edges[-1])
    ax.set_xlabel(_STATISTICS[found.statistic])
    ax.set_ylabel("Probability per bin")
    add_legend(ax, handles, ["upper right"])


def draw_p_values(ax: Axes, result: ToyInterval, log: bool | None) -> None:
    """Draw the p-value against μ, and the interval that it gives."""
    alpha, ends = 1 - result.cl, [result.lower, result.upper]
    values, errors = np.array(result.p_values), np.array(result.p_value_errors)
    (line,) = ax.plot(result.tested, values, color="black", label="Toys")
    error_band(ax, result.tested, values, errors)
    label = f"[{rounded(result.lower)}, {rounded(result.upper)}]"
    band = ax.fill_between(ends, 0.0, alpha, color=GREEN, alpha=0.4, linewidth=0, label=label)
    level = alpha_line(ax, result.cl)
    ax.set_yscale("log" if log else "linear")
    ax.set_ylim(alpha / 30 if log else 0.0, 1.1 * max(*result.p_values, alpha))
    ax.set_ylabel("p-value")
    low, high = min(*result.tested, *ends), max(*result.tested, *ends)
    poi_axis(ax, result.poi, low - 0.02 * (high - low), high + 0.02 * (high - low))
    title = f"{percent(result.cl)} CL, Feldman-Cousins"
    add_legend(ax, [line, band, level], ["upper center", "upper right"], title)


def draw_distribution(ax: Axes, result: ToyDistribution, log: bool | None) -> None:
    """Draw the toys of a user's statistic, and its observed value."""
    counts, edges = np.histogram(result.values, HISTOGRAM_BINS)
    shares = counts / counts.sum()
    style = {"color": BLUE, "alpha": 0.35}
    handles: list[Artist] = [steps(ax, edges, 0 * shares, shares, label="Toys", **style)]
    ax.set_yscale("log" if log else "linear")
    ax.set_ylim(0.5 / counts.sum() if log else 0.0, 1.1 * shares.max())
    if result.observed is not None:
        ends, label = [ax.get_ylim()[0], shares.max()], f"Observed: {rounded(result.observed)}"
        handles += ax.plot([result.observed] * 2, ends, color="black", label=label)
    ax.set_xlabel(result.statistic, parse_math=False)
    ax.set_ylabel("Probability per bin")
    add_legend(ax, handles, ["upper right", "upper left"])


def error_band(ax: Axes, mu: ArrayLike, values: ArrayLike, errors: ArrayLike) -> None:
    """Shade the Monte Carlo uncertainty of a curve."""
    lower, upper = np.subtract(values, errors), np.add(values, errors)
    ax.fill_between(mu, lower, upper, color="black", alpha=0.25, linewidth=0, zorder=1.9)


PICTURES = [
    Picture(ToyDistribution, "distribution", draw_distribution),
    Picture(ToyCLs, "distributions", draw_distributions),
    Picture(ToySignificance, "distributions", draw_distributions),
    Picture(ToyInterval, "p-values", draw_p_values),
]
