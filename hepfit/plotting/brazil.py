"""The Brazil plot: the p-value that a limit inverts, against the POI."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import GREEN, RED, YELLOW, poi_axis, rounded
from hepfit.results.hypotheses import Curve, Limit
from hepfit.results.tables import percent


def draw_limit(ax: Axes, result: Limit, log: bool | None) -> None:
    """Draw the observed and expected curves, and mark where they cross 1 − CL."""
    curve, alpha = result.curve, 1 - result.cl
    # On a linear axis, a line below 1% cannot be told from the frame.
    log = result.cl > 0.99 if log is None else log
    bottom = alpha / 100 if log else 0.0
    bands = _bands(ax, curve)
    lines = []
    for name, values, limit, dashes, face in (
        ("Observed", curve.observed, result.observed, "-", "black"),
        ("Expected", curve.expected[2], result.expected[2], "--", "white"),
    ):
        if values is not None and limit is not None:
            lines += ax.plot(
                curve.mu, values, color="black", linestyle=dashes, label=f"{name}: {rounded(limit)}"
            )
            ax.plot([limit] * 2, [bottom, alpha], color=RED, linestyle=dashes, linewidth=1.3)
            ax.plot(limit, alpha, "o", color="black", markerfacecolor=face, zorder=3)
    level = ax.axhline(alpha, color=RED, linewidth=1.3, label=f"1 − CL = {alpha:.3g}")
    ax.set_yscale("log" if log else "linear")
    ax.set_ylim(bottom, 1.5 if log else 1.05)
    ax.set_ylabel("p-value" if result.method == "wilks" else r"$\mathdefault{CL_s}$")
    poi_axis(ax, result.poi, curve.mu[0], curve.mu[-1])
    add_legend(ax, [*lines, *bands, level], ["upper right"], _title(result))
    _hide_ticks_above_one(ax)


def _bands(ax: Axes, curve: Curve) -> list[Artist]:
    return [
        ax.fill_between(
            curve.mu,
            curve.expected[2 - sigmas],
            curve.expected[2 + sigmas],
            color=colour,
            linewidth=0,
            zorder=0.3 / sigmas,  # below the ticks
            label=f"Expected ±{sigmas}σ",
        )
        for sigmas, colour in ((1, GREEN), (2, YELLOW))
    ]


def _title(result: Limit) -> str:
    lines = [f"{percent(result.cl)} CL limit ({result.method.replace('wilks', 'Wilks')})"]
    if result.asimov == "prefit":
        lines.append("Blind, pre-fit" if result.origin.blind else "Pre-fit expectation")
    if result.inject:
        lines.append(f"Signal of {result.inject:g} injected")
    return "\n".join(lines)


def _hide_ticks_above_one(ax: Axes) -> None:
    """The room made for a legend holds no probabilities."""
    bottom, top = ax.get_ylim()
    for minor in (False, True) if top > 1.5 or ax.get_yscale() == "linear" else ():
        ticks = ax.get_yticks(minor=minor)
        ax.set_yticks(ticks[(bottom <= ticks) & (ticks < 1.001)], minor=minor)


PICTURES = [Picture(Limit, "brazil", draw_limit)]
