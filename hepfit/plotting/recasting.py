"""The signals of a reinterpretation, by the labels that are numbers."""

from contextlib import suppress
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from hepfit.arrays import Floats
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, GREY, RED, alpha_line, literal
from hepfit.results.hypotheses import MEDIAN
from hepfit.results.recasting import BestSearch, Reinterpretation
from hepfit.results.tables import percent

# A smaller CLs is drawn at this value.
SMALLEST_CLS = 1e-6
# Beyond so many points the markers are small, and a PDF holds them as an image.
MANY = 1000


def draw_points(ax: Axes, result: Reinterpretation | BestSearch, log: bool | None) -> None:
    """Draw which points are excluded in the first two labels, or else CLs against one."""
    observed = np.array(result.CLs_obs, dtype=float)
    expected = np.array(result.CLs_exp, dtype=float)[:, MEDIAN]
    (name, x), *others = _axes(result)
    is_crowded, is_blind = len(result) > MANY, np.isnan(observed).all()
    mark = partial(
        ax.plot, linestyle="none", markersize=2 if is_crowded else 6, rasterized=is_crowded
    )
    if others:
        (other, y), cls = others[0], expected if is_blind else observed
        verdict = "Expected to be excluded" if is_blind else "Excluded"
        for chosen, marker, colour, label in (
            (cls >= 1 - result.cl, "o", BLUE, "Allowed"),
            (cls < 1 - result.cl, "s", RED, f"{verdict} at {percent(result.cl)} CL"),
            (np.isnan(cls), "x", GREY, "Failed"),
        ):
            if chosen.any():
                mark(x[chosen], y[chosen], marker=marker, color=colour, label=label)
        ax.set(ylabel=literal(other), yscale="log" if log else "linear")
    else:
        mark(x, expected.clip(SMALLEST_CLS), marker="s", color=BLUE, label="Expected")
        if not is_blind:
            mark(x, observed.clip(SMALLEST_CLS), "ko", label="Observed")
        alpha_line(ax, result.cl)
        ax.set(ylabel="CLs", yscale="linear" if log is False else "log")
    ax.set_xlabel(literal(name))
    # Points may lie anywhere, so the legend goes below the axes.
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False)


def _axes(result: Reinterpretation | BestSearch) -> list[tuple[str, Floats]]:
    """Return the labels that are numbers and that vary, or else the points' own numbers."""
    axes = []
    for name, texts in result.labels.items():
        with suppress(ValueError):
            if len(set(texts) - {""}) > 1:
                axes.append((name, np.array([text or "nan" for text in texts], dtype=float)))
    return axes or [("Point", np.arange(len(result), dtype=float))]


PICTURES = [Picture(kind, "points", draw_points) for kind in (Reinterpretation, BestSearch)]
