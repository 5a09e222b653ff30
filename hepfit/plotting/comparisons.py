"""The pulls and the rankings of several fits, in one picture."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.plotting import rows
from hepfit.plotting.style import GREY, PALETTE, literal, minus, poi_axis, shortened
from hepfit.results.impacts import Impact, Impacts
from hepfit.results.parameters import Fitted, Pulls
from hepfit.results.tables import plus_minus

PULLS, RANKED = 40, 15
COLOURS, MARKERS = ("black", *PALETTE), "os^Dv"
# The share of a row that the fits divide.
FILLED = 0.8


def overlay_pulls(
    ax: Axes, results: Mapping[str, Pulls], log: bool | None, top: int = PULLS
) -> None:
    """Draw the free factors, and the parameters that any of the fits changed most."""
    names = pulled_names(results, top)
    rows.name_rows(ax, names)
    handles = _pulls(ax, names, {name: own.parameters for name, own in results.items()})
    rows.legend_below(ax, handles)


def overlay_rankings(
    ax: Axes, results: Mapping[str, Impacts], log: bool | None, top: int = RANKED
) -> None:
    """Draw the post-fit impacts, in the order of each parameter's largest."""
    first, *others = results.values()
    if different := [other.poi for other in others if other.poi != first.poi]:
        raise InputError(f"one ranking is for {first.poi} and another for {different[0]}")
    names = ranked_names(results, top)
    panel = rows.split(ax, 0.55, 0.3)
    rows.name_rows(ax, names, panel)
    handles = _pulls(ax, names, {name: own.ranking for name, own in results.items()})
    reach, height = first.uncertainty / 1000, FILLED / len(results) / 2
    for result, (places, colour, _) in zip(
        results.values(), _lanes(names, len(results)), strict=True
    ):
        found = {item.name: item for item in result.ranking}
        up, down = np.array([_moves(found.get(name)) for name in names]).reshape(-1, 2).T
        # Each direction has half of the lane, so that neither hides the other.
        rows.bars(panel, places - height / 2, up, height, color=colour, lw=0)
        rows.bars(panel, places + height / 2, down, height, color=colour, alpha=0.35, lw=0)
        reach = np.nanmax([reach, *abs(up), *abs(down)])
    for sign, alpha in (("+", 1.0), ("−", 0.35)):
        handles.append(Line2D([], [], color=GREY, alpha=alpha, lw=7, label=f"Post-fit {sign}1σ"))
    poi_axis(panel, first.poi, -1.1 * reach, 1.1 * reach)
    panel.xaxis.set_label_text(f"Impact on {panel.get_xlabel()}")
    panel.axvline(0, color="black", linewidth=0.8)
    rows.legend_below(panel, handles)


def pulled_names(results: Mapping[str, Pulls], top: int = PULLS) -> list[str]:
    items = [item for result in results.values() for item in result.parameters]
    ranked = dict.fromkeys(x.name for x in sorted(items, key=lambda x: x.interest, reverse=True))
    chosen = set(list(ranked)[: rows.check_top(top)])
    return [name for name in dict.fromkeys(item.name for item in items) if name in chosen]


def ranked_names(results: Mapping[str, Impacts], top: int = RANKED) -> list[str]:
    items = [item for result in results.values() for item in result.ranking]
    ranked = dict.fromkeys(item.name for item in sorted(items, key=lambda item: -item.size))
    return list(ranked)[: rows.check_top(top)]


def overlay_size(names: Sequence[str], fits: int, width: float) -> tuple[float, float]:
    return rows.chart_size(round(len(names) * max(1.0, 0.7 * fits)), width)


def _moves(item: Impact | None) -> Floats:
    """Return the impacts of +1σ and −1σ: from refits, or else from the covariance."""
    if item is None:
        return rows.numbers([None, None])
    if item.postfit_up is None and item.postfit_down is None:
        return rows.numbers([item.linear, -item.linear])
    return rows.numbers([item.postfit_up, item.postfit_down])


def _lanes(names: Sequence[str], fits: int) -> Iterator[tuple[Floats, str, str]]:
    """Yield each fit's places in the rows, its colour and its marker."""
    for lane, colour, marker in zip(range(fits), cycle(COLOURS), cycle(MARKERS)):
        yield np.arange(len(names)) + FILLED * ((lane + 0.5) / fits - 0.5), colour, marker


def _pulls(ax: Axes, names: Sequence[str], fits: Mapping[str, Sequence[Fitted]]) -> list[Artist]:
    """Draw each fit's pulls, and write the values of its free factors."""
    handles: list[Artist] = []
    size = rows.type_size(ax, round(len(names) * len(fits) / FILLED), most=rows.POINTS - 2)
    found = [{item.name: item for item in items} for items in fits.values()]
    table = [[own.get(name) for name in names] for own in found]
    pulls = np.array([[item and item.pull for item in own] for own in table], dtype=float)
    widths = np.array([[(item and item.constraint) or 0.0 for item in own] for own in table])
    rows.pull_axis(ax, pulls, widths)
    lanes = zip(fits, table, pulls, widths, _lanes(names, len(fits)), strict=True)
    for title, items, pull, width, (places, colour, marker) in lanes:
        for item, place in zip(items, places, strict=True):
            if item and item.pull is None:
                text = minus(plus_minus(item.value, item.uncertainty))
                ax.text(0, place, text, ha="center", va="center_baseline", size=size, c=colour)
        ax.hlines(places, pull - width, pull + width, color=colour, linewidth=1.6)
        style: dict[str, Any] = {"color": colour, "markersize": 5}
        handles += ax.plot(pull, places, marker, label=literal(shortened(title, 40)), **style)
        for side, arrow in ((-1, "<"), (1, ">")):
            beyond = places[side * pull > rows.MOST_PULL]
            ax.plot(np.full(len(beyond), 0.96 * side * rows.MOST_PULL), beyond, arrow, **style)
    return handles
