"""The Neyman belt: the outcomes that each μ accepts, cut by the observation."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import RED, literal, minus
from hepfit.results.belts import Belt
from hepfit.results.tables import percent

PALE_BLUE = "#92bfe8"


def draw_belt(ax: Axes, result: Belt, log: bool | None) -> None:
    """Draw each acceptance region as a bar, and the interval along the observation."""
    left, right = _span(result)
    bottom, top = result.acceptance[0].mu, result.acceptance[-1].mu
    half = 0.5 if result.discrete else 0.0
    bars = [
        (row.mu, left if start is None else start - half, right if stop is None else stop + half)
        for row in result.acceptance
        for start, stop in row.ranges
    ]
    mu, starts, stops = zip(*bars, strict=True)
    ax.set_xlim(left, right)
    name = "n" if result.discrete else "x"
    observed = minus(f"Observed: {name} = {result.observed:.12g}")
    handles: list[Artist] = [
        ax.hlines(mu, starts, stops, color=PALE_BLUE, linewidth=2, zorder=0.3, label="Accepted"),
        ax.vlines(result.observed, bottom, top, "black", "--", label=observed, linewidth=1.3),
        _interval(ax, result, bottom, top),
    ]
    ax.set_yscale("log" if log else "linear")
    ax.set(xlabel=f"{name} ~ {literal(result.family)}", ylabel="μ")
    ax.set_ylim(None if log else bottom, top)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=result.discrete, steps=[1, 2, 5, 10]))
    title = f"{percent(result.cl)} CL, {result.describe()}"
    add_legend(ax, handles, ["upper left", "upper right"], title)


def _interval(ax: Axes, result: Belt, bottom: float, top: float) -> Artist:
    if result.empty:
        return ax.plot([], [], " ", label="The interval is empty")[0]
    ends = [end for end in (result.lower, result.upper) if end is not None]
    ax.hlines(ends, ax.get_xlim()[0], result.observed, color=RED, linestyle=":", linewidth=1.3)
    lower, upper = (minus(result.written(end)) for end in (result.lower, result.upper))
    label = "μ" if result.lower is None else f"{lower} ≤ μ"
    if result.upper is not None:
        label += f" ≤ {upper}"
    span = (
        bottom if result.lower is None else result.lower,
        top if result.upper is None else result.upper,
    )
    return ax.vlines(
        result.observed, *span, color=RED, linewidth=4, label=label if ends else "Any μ"
    )


def _span(result: Belt) -> tuple[float, float]:
    """Return the outcomes to show. Near a bound of μ, a few regions reach without end."""
    pairs = (pair for row in result.acceptance for pair in row.ranges)
    edges = [edge for pair in pairs for edge in pair if edge is not None] or [result.observed]
    low, high = np.quantile(edges, [0.03, 0.97])
    low, high = min(low, result.observed), max(high, result.observed)
    margin = max((high - low) / 6, 1.0 if result.discrete else 0.0) or 1.0
    return max(low - margin, -0.5 if result.discrete and low >= 0 else -np.inf), high + margin


PICTURES = [Picture(Belt, "belt", draw_belt)]
