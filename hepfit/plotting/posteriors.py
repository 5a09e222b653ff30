"""The posterior of the POI, the counts that it predicts, and limits under several priors."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from hepfit.arrays import Floats
from hepfit.errors import check_choice
from hepfit.plotting import rows
from hepfit.plotting.brazil import draw_limit, overlay_limits
from hepfit.plotting.legends import add_legend
from hepfit.plotting.limits import draw_rows, level
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import (
    BAND_COLOURS,
    BLUE,
    GREY,
    PLAIN,
    RED,
    STEEP,
    literal,
    poi_axis,
    rounded,
    shortened,
    steps,
    symbol,
)
from hepfit.results.chains import Posterior, Predictive
from hepfit.results.posteriors import BayesLimit


def draw_posterior(ax: Axes, result: Posterior, log: bool | None) -> None:
    """Draw the density with its central interval and upper limit, and the shape of the prior."""
    mu, density = np.array(result.shape.mu), np.array(result.shape.posterior)
    low, high = result.quantiles[1], result.quantiles[3]
    inside = np.linspace(low, high, 100)
    handles: list[Artist] = [*ax.plot(mu, density, color="black", label="Posterior")]
    label = f"Central 68%, median {rounded(result.median)}"
    heights = np.interp(inside, mu, density)
    handles.append(ax.fill_between(inside, heights, color=BLUE, alpha=0.5, lw=0, label=label))
    limit, label = result.upper_limit, f"95% limit: {rounded(result.upper_limit)}"
    handles += ax.plot([limit] * 2, [0, np.interp(limit, mu, density)], color=RED, label=label)
    prior = np.array(result.shape.prior)
    prior *= density.max() / 2 / max(np.interp(result.median, mu, prior), prior.max() / 2)
    label = f"Prior: {literal(shortened(result.prior, 30))} (scaled)"
    handles += ax.plot(mu, prior, color=GREY, linestyle="--", linewidth=1.5, label=label)
    ax.set(yscale="log" if log else "linear", ylabel="Probability density")
    ax.set_ylim(density.max() * 1e-3 if log else 0, density.max() * (1.5 if log else 1.05))
    if not log:
        ax.yaxis.set_major_formatter(PLAIN)
    half = (mu[1] - mu[0]) / 2
    poi_axis(ax, result.poi, mu[0] - half, mu[-1] + half)
    add_legend(ax, handles, ["upper right", "upper left"])


def draw_predictive(
    ax: Axes, result: Posterior, log: bool | None, channel: str | None = None
) -> None:
    """Draw the data over the predicted spread of counts, in one channel or in all side by side."""
    channels = _chosen(result, channel)
    mean, data = (
        rows.numbers(value for item in channels for value in getattr(item, key))
        for key in ("mean", "observed")
    )
    bands = np.hstack([item.quantiles for item in channels])
    ratio = rows.split(ax, 0.27, 0.12, vertical=True)
    handles = _counts(ax, mean, bands, data)
    ratios = [array / np.where(mean > 0, mean, np.nan) for array in (mean, bands, data)]
    _counts(ratio, *ratios)
    reach = min(1.15 * np.nanmax(abs(np.vstack(ratios) - 1), initial=1e-4), 2.9)
    ratio.set_ylim(max(1 - reach, 0), 1 + reach)
    ratio.yaxis.set(major_locator=MaxNLocator(4, prune="upper"), minor_locator=NullLocator())
    ratio.ticklabel_format(axis="y", useOffset=False)
    ratio.set_ylabel("Ratio", loc="center")
    top = np.nanmax([bands[4], data], initial=1.0)
    least = max(mean.min(), 0.1)
    if top > STEEP * least if log is None else log:
        ax.set(yscale="log", ylim=(least / 5, 2 * top))
    else:
        ax.set_ylim(0, 1.1 * top)
        ax.yaxis.set_major_formatter(PLAIN)
    ax.set_ylabel("Events / bin")
    _name_channels(ax, ratio, channels)
    title = "Posterior predictive"
    ax.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        title=title,
        frameon=False,
        alignment="left",
    )


def _chosen(result: Posterior, channel: str | None) -> list[Predictive]:
    if channel is not None:
        check_choice("channel", channel, [item.channel for item in result.predictive])
    return [item for item in result.predictive if channel in (None, item.channel)]


def _counts(ax: Axes, mean: Floats, bands: Floats, data: Floats) -> list[Artist]:
    edges = np.arange(len(mean) + 1) - 0.5
    handles: list[Artist] = []
    if np.isfinite(data).any():
        size = max(rows.type_size(ax, len(mean), vertical=False) / 2, 1.5)
        handles += ax.plot(data, "o", color="black", markersize=size, zorder=3, label="Data")
    handles.append(ax.stairs(mean, edges, baseline=None, color="black", lw=1.3, label="Mean"))
    for (sigmas, colour), label in zip(BAND_COLOURS.items(), ("68%", "95%"), strict=True):
        style = {"color": colour, "lw": 0, "zorder": 0.3 / sigmas, "label": label}
        handles.append(steps(ax, edges, bands[2 - sigmas], bands[2 + sigmas], **style))
    ax.set_xlim(edges[0], edges[-1])
    return handles


def _name_channels(ax: Axes, ratio: Axes, channels: list[Predictive]) -> None:
    ends = np.cumsum([len(item.mean) for item in channels]) - 0.5
    names = [literal(shortened(item.channel, 40)) for item in channels]
    for panel in (ax, ratio):
        bins = MaxNLocator(8, integer=True, min_n_ticks=1) if len(ends) == 1 else NullLocator()
        panel.xaxis.set(major_locator=bins, minor_locator=NullLocator())
        for end in ends[:-1]:
            panel.axvline(end, color=GREY, linewidth=0.7)
    ax.tick_params(labelbottom=False)
    if len(ends) == 1:
        ratio.set_xlabel(f"Bin of {names[0]}")
        return
    size = rows.type_size(ax, int((ends[-1] + 0.5) / np.diff(ends, prepend=-0.5).min()), False)
    middles = ends - np.diff(ends, prepend=-0.5) / 2
    ratio.set_xticks(middles, names, rotation=90, size=max(size, 6))
    ratio.tick_params(axis="x", length=0)


def _predictive_size(result: Posterior, channel: str | None = None) -> tuple[float, float]:
    return min(max(8.0, 0.25 * len(_chosen(result, channel))), 100), 7.0


def draw_priors(ax: Axes, result: BayesLimit, log: bool | None) -> None:
    """Draw one row for each prior: its expected bands, and its observed limit."""
    limits = {item.prior: item for item in (result, *result.other_priors)}
    draw_rows(ax, limits, f"{level([result])} upper limit on {symbol(result.poi)}", log)


PICTURES = [
    Picture(Posterior, "posterior", draw_posterior),
    Picture(Posterior, "predictive", draw_predictive, _predictive_size),
    Picture(BayesLimit, "brazil", draw_limit, overlay=overlay_limits),
    Picture(
        BayesLimit,
        "priors",
        draw_priors,
        lambda result: (7.0, 2.5 + 0.5 * len(result.other_priors)),
    ),
]
