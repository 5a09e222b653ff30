"""The ranking of the nuisance parameters, and the breakdown of the uncertainty."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from hepfit.arrays import Floats
from hepfit.plotting import rows
from hepfit.plotting.comparisons import RANKED, overlay_rankings, overlay_size, ranked_names
from hepfit.plotting.parameters import pull_panel
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, ORANGE, minus, poi_axis, symbol, with_sides
from hepfit.results.impacts import Impact, Impacts
from hepfit.results.tables import plus_minus

TOP = 20


def draw_ranking(ax: Axes, result: Impacts, log: bool | None, top: int = TOP) -> None:
    """Draw the pulls beside the impacts from refits, or from the covariance without refits."""
    shown = result.ranking[: rows.check_top(top)]
    panel, places = _panels(ax, result, shown), range(len(shown))
    handles, drawn = [], []
    for side, sign, colour in (("up", "+", BLUE), ("down", "−", ORANGE)):
        before, after = (
            rows.numbers(getattr(item, f"{stage}_{side}") for item in shown)
            for stage in ("prefit", "postfit")
        )
        if not result.refit:
            after = rows.numbers(item.linear if side == "up" else -item.linear for item in shown)
        # Each direction has half of the row, so that neither hides the other.
        half = np.add(places, -0.2 if side == "up" else 0.2)
        handles.append(
            rows.bars(panel, half, after, 0.38, color=colour, lw=0, label=f"Post-fit {sign}1σ")
        )
        if np.isfinite(before).any():
            outline = {"facecolor": "none", "edgecolor": colour, "lw": 1.1}
            handles.append(
                rows.bars(panel, half, before, 0.38, label=f"Pre-fit {sign}1σ", **outline)
            )
        drawn += [before, after]
    _impact_axis(
        panel, result, np.concatenate(drawn), "Impact" if result.refit else "Linear impact"
    )
    rows.legend_below(panel, handles)


def draw_global(ax: Axes, result: Impacts, log: bool | None, top: int = TOP) -> None:
    """Draw the pulls beside the global impacts, in their own order."""
    shown = _by_global_impact(result)[: rows.check_top(top)]
    panel, moves = _panels(ax, result, shown), rows.numbers(item.global_impact for item in shown)
    rows.bars(panel, range(len(shown)), moves, 0.7, color=BLUE, lw=0)
    _impact_axis(panel, result, moves, "Global impact")


def _by_global_impact(result: Impacts) -> list[Impact]:
    items = [item for item in result.ranking if item.global_impact is not None]
    return sorted(items, key=lambda item: -abs(item.global_impact or 0.0))


def _panels(ax: Axes, result: Impacts, shown: list[Impact]) -> Axes:
    panel = rows.split(ax, 0.55, 0.3)
    rows.name_rows(ax, [item.name for item in shown], panel)
    pull_panel(ax, shown)
    if errors := result.profile_errors:
        value = with_sides(result.best_fit, -errors[0], errors[1])
    else:
        value = minus(plus_minus(result.best_fit, result.uncertainty))
    rows.caption(panel, f"{symbol(result.poi)} = {value}")
    return panel


def _impact_axis(ax: Axes, result: Impacts, moves: Floats, title: str) -> None:
    reach = 1.1 * np.nanmax([result.uncertainty / 1000, *abs(moves)])
    poi_axis(ax, result.poi, -reach, reach)
    ax.xaxis.set_label_text(f"{title} on {ax.get_xlabel()}")
    ax.axvline(0, color="black", linewidth=0.8)


def draw_breakdown(ax: Axes, result: Impacts, log: bool | None) -> None:
    """Draw each part of the uncertainty by both definitions."""
    parts = [result.statistical, result.systematic, *result.breakdown]
    rows.name_rows(ax, ["total", *(part.name for part in parts)])
    handles = []
    for field, label, shift, colour in (
        ("global_impact", "Global impacts", -0.2, BLUE),
        ("frozen", "Freezing", 0.2, ORANGE),
    ):
        sizes = rows.numbers([result.uncertainty, *(getattr(part, field) for part in parts)])
        places = np.arange(len(sizes)) + shift
        handles.append(rows.bars(ax, places, sizes, 0.38, color=colour, lw=0, label=label))
    ax.axhline(2.5, color="black", linewidth=0.8)
    poi_axis(ax, result.poi, 0.0, 1.05 * result.uncertainty)
    ax.xaxis.set_label_text(f"Uncertainty of {ax.get_xlabel()}")
    rows.legend_below(ax, handles)


def _size(count: int, top: int = TOP) -> tuple[float, float]:
    width, height = rows.chart_size(min(count, rows.check_top(top)), 9.5)
    return width, height * (1.2 if top < 500 else 1.0)


def _ranking_size(
    shown: Impacts | Mapping[str, Impacts], top: int | None = None
) -> tuple[float, float]:
    if isinstance(shown, Impacts):
        return _size(len(shown.ranking), TOP if top is None else top)
    return overlay_size(ranked_names(shown, RANKED if top is None else top), len(shown), 9.5)


PICTURES = [
    Picture(Impacts, "ranking", draw_ranking, _ranking_size, overlay_rankings),
    Picture(Impacts, "global", draw_global, lambda r, **k: _size(len(_by_global_impact(r)), **k)),
    Picture(Impacts, "breakdown", draw_breakdown, lambda r: rows.chart_size(5 + len(r.breakdown))),
]
