"""The local p-value against one mass, or the local significance in two."""

import math

import numpy as np
from matplotlib.axes import Axes

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.plotting.masses import MOST_MARKED, mass_axis
from hepfit.plotting.pictures import Picture
from hepfit.plotting.rows import caption, legend_below
from hepfit.plotting.style import BLUE, RED, sigma_line
from hepfit.results.elsewhere import Elsewhere

# A global p-value from fewer toys beyond the data than this is mostly noise.
FEWEST_TOYS = 5


def draw_p_values(ax: Axes, result: Elsewhere, log: bool | None, expected: bool = False) -> None:
    """`expected` adds the median p-value of each point's own signal."""
    if len(result.axes) not in (1, 2):
        raise InputError("a picture needs points that differ in one or two numbers")
    masses = [np.array(result.key(axis).values) for axis in result.axes]
    z = np.array([point.significance for point in result.points])
    for number in range(len(masses)):
        mass_axis(ax, result, number)
    if len(masses) == 2:
        dots = ax.scatter(
            masses[0], masses[1], 110, z, vmin=0, cmap="cividis_r", edgecolor="black", lw=0.5
        )
        ax.figure.colorbar(dots, cax=ax.inset_axes((1.02, 0, 0.04, 1)), label="Local Z")
    else:
        _against_mass(ax, result, masses[0], log is not False, expected)
    name = next(name for name in ("toys", "upcrossings", "sidak") if _is_value(result, name))
    bound = "" if name == "toys" else "≥ "
    overall = f"{bound}{result.methods[name].significance:.1f}σ"
    caption(ax, f"Local {result.largest.significance:.1f}σ, global {overall}")


def _is_value(result: Elsewhere, name: str) -> bool:
    """Whether a method can give the headline."""
    if name not in result.methods or result.methods[name].bound:
        return False
    return name != "toys" or result.methods[name].p_value * result.toys > FEWEST_TOYS - 0.5


def _against_mass(ax: Axes, result: Elsewhere, x: Floats, log: bool, expected: bool) -> None:
    from scipy.special import ndtr

    z = np.fmin(np.array([(x.significance, x.expected) for x in result.points], dtype=float).T, 30)
    marker = "o" if len(x) <= MOST_MARKED else ""
    lines = ax.plot(x, ndtr(-z[0]), color="black", marker=marker, markersize=5, label="Observed")
    if expected:
        lines += ax.plot(x, ndtr(-z[1]), "--", color=BLUE, label="Expected with that signal")
        legend_below(ax, lines)
    top = math.ceil(max((z if expected else z[0]).max() + 0.2, 3))
    for sigmas in range(1, top + 1, math.ceil(top / 8)) if log else (1, 2):
        sigma_line(ax, float(ndtr(-sigmas)), sigmas, RED)
    ax.set(yscale="log" if log else "linear", xlim=(x.min(), x.max()), ylabel="Local p-value")
    ax.set_ylim((float(ndtr(-top)) / 2, 1) if log else (0, 0.55))


PICTURES = [Picture(Elsewhere, "local", draw_p_values)]
