"""The ROC curves of the likelihood-ratio tests."""

import numpy as np
from matplotlib.axes import Axes

from hepfit.plotting import rows
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, GREY, RED, symbol
from hepfit.results.power import Power

# A size of 5σ is 2.9e-7.
SMALLEST_SIZE = 1e-7


def draw_roc(ax: Axes, result: Power, log: bool | None) -> None:
    """Draw the power against the size, which is on a logarithmic axis if the test is strong."""
    log = result.size < 0.01 or result.profiled.best_gain > 0.9 if log is None else log
    least = min(SMALLEST_SIZE, result.size / 10)
    sizes = np.geomspace(least, 1, 200) if log else np.linspace(0, 1, 200)
    handles = []
    for name, test, colour, dashes in (
        ("Neyman-Pearson", result.neyman_pearson, "black", "-"),
        ("Profiled", result.profiled, BLUE, "--"),
    ):
        label = f"{name}: power {test.cut.power:.3f}"
        handles += ax.plot(test.sizes, test.powers, color=colour, linestyle=dashes, label=label)
        ax.plot(test.cut.size, test.cut.power, "o", color=colour, zorder=3)
    if result.pinsker_bound < 1:
        bound = np.minimum(sizes + result.pinsker_bound, 1)
        handles += ax.plot(sizes, bound, color=RED, linewidth=1.3, label="Pinsker's bound")
    handles += ax.plot(sizes, sizes, color=GREY, linestyle=":", linewidth=1.3, label="Guessing")
    ax.set(xscale="log" if log else "linear", xlim=(sizes[0], 1), ylim=(0, 1.03))
    ax.set(xlabel="Size", ylabel="Power")
    rows.caption(ax, f"Background against {symbol(result.poi)} = {result.mu:g}")
    ax.legend(handles=handles, loc="best" if log else "lower right", frameon=False)


PICTURES = [Picture(Power, "roc", draw_roc)]
