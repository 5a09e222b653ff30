"""The chains of the POI and of the parameters most correlated with it: corner and trace."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from hepfit.arrays import Floats
from hepfit.errors import check_count
from hepfit.plotting import rows
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, GREY, ORANGE, RED, poi_axis, shortened
from hepfit.results.chains import Posterior

TOP, MOST = 4, 12
BINS = 40
# The share of its cell that a panel fills, where it has neighbours.
FILLED = 0.94
TRACED = ("black", BLUE, ORANGE, RED)


def _shown(result: Posterior, top: int) -> tuple[list[str], Floats]:
    chosen = result.chains.leading(check_count("the number of parameters", top, 1, MOST))
    return [result.chains.labels[index] for index in chosen], result.chains.array()[chosen]


def _panel(ax: Axes, shape: tuple[int, int], row: int, column: int) -> Axes:
    """Return one cell of a grid that fills the axes."""
    height, width = 1 / shape[0], 1 / shape[1]
    up, across = (FILLED if size > 1 else 1.0 for size in shape)
    panel = ax.inset_axes((column * width, 1 - (row + up) * height, across * width, up * height))
    panel.tick_params(labelsize=rows.POINTS - 1, length=4)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set(
            major_locator=MaxNLocator(5, steps=[1, 2, 5, 10], prune="both"),
            minor_locator=NullLocator(),
        )
    return panel


def _name(panel: Axes, label: str, span: Floats, vertical: bool) -> None:
    poi_axis(panel, shortened(label, 28), span[0], span[1], vertical)
    axis = panel.yaxis if vertical else panel.xaxis
    size = rows.POINTS - 2 if len(label) > 18 else rows.POINTS
    set_label = panel.set_ylabel if vertical else panel.set_xlabel
    set_label(axis.get_label_text(), loc="center", size=size)


def _span(draws: Floats) -> Floats:
    low, high = np.quantile(draws, [0.0005, 0.9995])
    return np.array([low, max(high, low + 1e-6 * abs(low))])


def draw_corner(ax: Axes, result: Posterior, log: bool | None, top: int = TOP) -> None:
    """Draw each parameter's histogram, and the regions that hold 68% and 95% of each pair."""
    labels, chains = _shown(result, top)
    draws, count = chains.reshape(len(labels), -1), len(labels)
    spans = [_span(own) for own in draws]
    ax.set_axis_off()
    for row, column in zip(*(item.tolist() for item in np.tril_indices(count)), strict=True):
        panel = _panel(ax, (count, count), row, column)
        if row == column:
            heights, edges = np.histogram(draws[row], BINS, tuple(spans[row]))
            panel.stairs(heights, edges, color="black", linewidth=1.5)
            panel.set(yscale="log" if log else "linear", yticks=[])
        else:
            _regions(panel, draws[[column, row]], [spans[column], spans[row]])
            _name(panel, labels[row], spans[row], vertical=True)
        _name(panel, labels[column], spans[column], vertical=False)
        panel.tick_params(labelbottom=row == count - 1, labelleft=column == 0)
        panel.xaxis.label.set_visible(row == count - 1)
        panel.yaxis.label.set_visible(column == 0)
    if count > 1:
        ax.text(0.99, 0.99, "68% and 95%\nof the posterior", ha="right", va="top", color=GREY)


def _regions(panel: Axes, pair: Floats, spans: list[Floats]) -> None:
    from scipy.ndimage import gaussian_filter  # every picture would wait for its import

    counts, *edges = np.histogram2d(pair[0], pair[1], BINS, spans)
    density = gaussian_filter(counts, 1.3)
    ordered = np.sort(density.ravel())
    levels = ordered[(ordered.cumsum() / ordered.sum()).searchsorted([0.05, 0.32])]
    # The outer cells reach the frame, as the posterior does at a bound.
    x, y = (np.r_[own[0], (own[1:] + own[:-1]) / 2, own[-1]] for own in edges)
    levels = np.append(levels, ordered[-1]) * [1 - 1e-9, 1, 1 + 1e-9]
    panel.contourf(x, y, np.pad(density, 1, "edge").T, levels, colors=["#bcd8f2", BLUE])


def draw_trace(ax: Axes, result: Posterior, log: bool | None, top: int = TOP) -> None:
    """Draw a few chains against the draw's number, over the range that holds 95% of all chains."""
    labels, chains = _shown(result, top)
    steps = np.linspace(1, result.diagnostics.draws, chains.shape[2])
    ax.set_axis_off()
    for row, (label, own) in enumerate(zip(labels, chains, strict=True)):
        panel = _panel(ax, (len(labels), 1), row, 0)
        low, high = np.quantile(own, [0.025, 0.975], axis=0)
        panel.fill_between(steps, low, high, color=GREY, alpha=0.2, linewidth=0)
        for chain, colour in zip(own, TRACED, strict=False):
            panel.plot(steps, chain, color=colour, linewidth=0.8)
        _name(panel, label, _span(own), vertical=True)
        panel.set_xlim(steps[0], steps[-1])
        panel.tick_params(labelbottom=row == len(labels) - 1)
    panel.set_xlabel("Draw", size=rows.POINTS + 2)
    rows.caption(ax, f"{len(TRACED)} of {result.chains.count} chains, over 95% of all")


def _inches(result: Posterior, top: int) -> float:
    return max(2.7 * min(top, MOST, len(result.chains.labels)), 5.0)


def _corner_size(result: Posterior, top: int = TOP) -> tuple[float, float]:
    return _inches(result, top), _inches(result, top)


def _trace_size(result: Posterior, top: int = TOP) -> tuple[float, float]:
    return 10.0, _inches(result, top)


PICTURES = [
    Picture(Posterior, "corner", draw_corner, _corner_size, secondary=True),
    Picture(Posterior, "trace", draw_trace, _trace_size, secondary=True),
]
