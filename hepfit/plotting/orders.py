"""The F-test: how often each function's toys favour the next by at least some F."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import GREY, PALETTE, PLAIN
from hepfit.results.orders import FTest

# The axis of F reaches at least this far, where p is 0.003 for one more parameter.
LEAST_REACH = 9.0
LOWEST_P = 1e-3


def draw_ftest(ax: Axes, result: FTest, log: bool | None) -> None:
    """Draw the tail of F for each pair of functions, with the observed value on it."""
    from scipy.special import fdtrc

    pairs = list(zip(result.orders, result.orders[1:], strict=False))
    reach = max(LEAST_REACH, *(1.1 * (item.f or 0.0) for item in result.orders))
    f = np.linspace(0, 1, 400) ** 2 * reach
    handles: list[Artist] = []
    for number, (simple, rich) in enumerate(pairs):
        colour = PALETTE[number % len(PALETTE)]
        fisher = fdtrc(rich.parameters - simple.parameters, rich.dof, f)
        ax.plot(f, fisher, color=colour, linestyle="--", linewidth=1.3)
        if simple.f_toys:
            toys = np.sort(simple.f_toys)
            ax.step(toys, np.arange(len(toys), 0, -1) / len(toys), color=colour)
        p_value = max(simple.p_value or simple.p_fisher or 0.0, LOWEST_P)
        label = f"{simple.name} against {rich.name}"
        marker = "o" if p_value > LOWEST_P else "v"
        handles += ax.plot(
            simple.f or 0.0, p_value, marker, color=colour, label=label, clip_on=False
        )
    if result.toys:
        handles += ax.plot([], [], color="black", label=f"{result.toys} toys")
    handles += ax.plot([], [], color="black", linestyle="--", linewidth=1.3, label="F distribution")
    handles.append(ax.axhline(result.alpha, color=GREY, ls=":", label=f"α = {result.alpha:g}"))
    ax.set_yscale("linear" if log is False else "log")
    ax.set(xlim=(0, reach), ylim=(LOWEST_P, 1.0), xlabel="F", ylabel="p-value")
    ax.yaxis.set_major_formatter(PLAIN)
    add_legend(ax, handles, ["upper right"])


PICTURES = [Picture(FTest, "distribution", draw_ftest)]
