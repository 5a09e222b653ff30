"""Coverage, bias and pull against the true μ."""

from collections.abc import Mapping

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.rows import write_columns
from hepfit.plotting.style import GREY, literal, poi_axis
from hepfit.results.coverage import Coverage


def draw_coverage(ax: Axes, result: Coverage, log: bool | None) -> None:
    _draw(ax, result, "Coverage", {"coverage": (literal(result.subject), result.cl)})


def draw_bias(ax: Axes, result: Coverage, log: bool | None) -> None:
    _draw(ax, result, "Bias", {"bias": ("Mean of fitted − true", 0.0)})


def draw_pull(ax: Axes, result: Coverage, log: bool | None) -> None:
    _draw(ax, result, "Pull", {"pull_width": ("Width", 1.0), "pull_mean": ("Mean", 0.0)})


def _draw(ax: Axes, result: Coverage, axis: str, series: Mapping[str, tuple[str, float]]) -> None:
    """Draw some fields of the points, each with its label and a line at its ideal value."""
    names = [literal(point.poi) for point in result.points if point.poi]
    mu = [float(place) for place in range(len(names))] or [point.mu for point in result.points]
    handles: list[Artist] = []
    for (field, (label, ideal)), style in zip(series.items(), ("ko-", "C0s-"), strict=False):
        values, errors = (
            [getattr(point, name) for point in result.points] for name in (field, f"{field}_error")
        )
        handles.append(ax.errorbar(mu, values, errors, fmt=style, linewidth=1.3, markersize=5)[0])
        handles[-1].set_label(label)
        level = ax.axhline(ideal, color=GREY, linestyle="--", linewidth=1.3, label="Nominal")
    if names:
        ax.set(xlim=(-0.5, len(names) - 0.5), xticks=[])
        ax.set_xticks([], minor=True)
        write_columns(ax, names)
    else:
        margin = 0.03 * (mu[-1] - mu[0])
        poi_axis(ax, result.poi, mu[0] - margin, mu[-1] + margin)
        ax.set_xlabel(f"True {ax.get_xlabel()}")
    ax.set_ylabel(axis)
    add_legend(ax, [*handles, level], ["upper right", "upper left"])


PICTURES = [
    Picture(Coverage, "coverage", draw_coverage),
    Picture(Coverage, "bias", draw_bias),
    Picture(Coverage, "pull", draw_pull),
]
