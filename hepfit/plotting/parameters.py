"""Pulls, the correlation matrix and its principal components."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from hepfit.arrays import Floats
from hepfit.plotting import comparisons, rows
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, ORANGE, literal, minus, shortened
from hepfit.results.parameters import Component, Components, CorrelationMatrix, Fitted, Pull, Pulls
from hepfit.results.tables import plus_minus

PULLS = 60
CELL_INCHES = 0.36


def draw_pulls(ax: Axes, result: Pulls, log: bool | None, top: int = PULLS) -> None:
    """Draw the free factors and the `top` parameters that the fit changed most, by name."""
    shown = _shown(result, top)
    rows.name_rows(ax, [item.name for item in shown])
    pull_panel(ax, shown)
    rows.write_rows(ax, [item.state for item in shown])
    if len(shown) < len(result.parameters):
        rows.caption(ax, f"{len(shown)} of {len(result.parameters)}")


def pull_panel(ax: Axes, items: Sequence[Fitted]) -> None:
    """Draw each pull over the bands of its constraint. A free factor has its value written."""
    pulls = rows.numbers(item.pull for item in items)
    widths = np.nan_to_num(rows.numbers(item.constraint for item in items))
    rows.pull_axis(ax, pulls[None], widths[None])
    rows.points(ax, pulls, pulls - widths, pulls + widths)
    size = rows.type_size(ax, len(items))
    for row, item in enumerate(items):
        if item.pull is None:
            text = minus(plus_minus(item.value, item.uncertainty))
            ax.text(0, row, text, ha="center", va="center_baseline", size=size)


def _shown(result: Pulls, top: int = PULLS) -> list[Pull]:
    chosen = sorted(result.parameters, key=lambda x: x.interest, reverse=True)[
        : rows.check_top(top)
    ]
    names = {item.name for item in chosen}
    return [item for item in result.parameters if item.name in names]


def _pulls_size(shown: Pulls | Mapping[str, Pulls], **options: int) -> tuple[float, float]:
    if isinstance(shown, Pulls):
        return rows.chart_size(len(_shown(shown, **options)))
    return comparisons.overlay_size(comparisons.pulled_names(shown, **options), len(shown), 7.0)


def draw_matrix(ax: Axes, result: CorrelationMatrix, log: bool | None) -> None:
    """Draw the matrix, with the value in each cell that is not nearly 0."""
    draw_correlations(ax, result.labels, np.array(result.matrix), least=0.1)


def draw_correlations(ax: Axes, labels: Sequence[str], correlations: Floats, least: float) -> None:
    """Draw correlations, and write those that are at `least` so large."""
    count = len(labels)
    matrix, edges = 100 * correlations.reshape(count, count), np.arange(count + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, matrix, cmap="RdBu_r", vmin=-100, vmax=100)
    names = [literal(shortened(name)) for name in labels]
    ax.set(xlim=(-0.5, max(count, 1) - 0.5), ylim=(max(count, 1) - 0.5, -0.5), xticks=[], yticks=[])
    ax.minorticks_off()
    rows.write_rows(ax, names, right=False)
    rows.write_columns(ax, names)
    size = 0.6 * rows.type_size(ax, count, vertical=False, most=20)
    for row, column in np.argwhere((abs(matrix) >= 100 * least) & ~np.eye(count, dtype=bool)):
        colour = "white" if abs(value := matrix[row, column]) > 60 else "black"
        text = minus(f"{value:z.0f}")
        ax.text(column, row, text, ha="center", va="center_baseline", size=size, color=colour)
    assert ax.figure is not None
    bar = ax.figure.colorbar(mesh, ax.inset_axes((1.02, 0, 0.03, 1)), ticks=[-100, -50, 0, 50, 100])
    bar.minorticks_off()
    bar.ax.tick_params(labelsize=rows.POINTS, length=3)
    bar.set_label("Correlation [%]", size=rows.POINTS + 3)


def matrix_size(count: int) -> tuple[float, float]:
    side = min(max(CELL_INCHES * count, 3.5), 40)
    return side / 0.81, side / 0.78


def draw_components(ax: Axes, result: Components, log: bool | None) -> None:
    """Draw the leading weights of each component."""
    names: list[str] = []
    texts = []
    for title, colour, component in _components(result):
        labels, weights = zip(*component.leading(), strict=True)
        if names:
            ax.axhline(len(names) - 0.5, color="black", linewidth=0.8)
        rows.bars(ax, len(names) + np.arange(len(labels)), np.array(weights), 0.7, color=colour)
        texts += [f"{title}, width {component.width:.3g}", *[""] * (len(labels) - 1)]
        names += labels
    rows.name_rows(ax, names)
    rows.write_rows(ax, texts)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_xlim(-1.05, 1.05)
    ax.xaxis.set_label_text("Weight")


def _components(result: Components) -> list[tuple[str, str, Component]]:
    ends = (("Most", BLUE, result.most_constrained), ("Least", ORANGE, result.least_constrained))
    return [
        (f"{end} constrained {rank}", colour, component)
        for end, colour, components in ends
        for rank, component in enumerate(components, 1)
    ]


def _components_size(result: Components) -> tuple[float, float]:
    return rows.chart_size(sum(len(item.leading()) for *_, item in _components(result)), 5.5)


PICTURES = [
    Picture(Pulls, "pulls", draw_pulls, _pulls_size, comparisons.overlay_pulls),
    Picture(CorrelationMatrix, "matrix", draw_matrix, lambda x: matrix_size(len(x.labels))),
    Picture(Components, "weights", draw_components, _components_size),
]
