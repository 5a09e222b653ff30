"""The Brazil plot: the p-value that a limit inverts, against the POI."""

from collections.abc import Mapping, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hepfit.plotting.legends import add_legend
from hepfit.plotting.limits import bands, coloured, conditions, dashes
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import RED, alpha_line, poi_axis, rounded
from hepfit.plotting.toys import error_band
from hepfit.results.hypotheses import Curve, Limit
from hepfit.results.limits import CURVE_NAMES, Row
from hepfit.results.tables import estimated

_CLS, _CLSB = r"$\mathdefault{CL_s}$", r"$\mathdefault{CL_{s+b}}$"


def draw_limit(ax: Axes, result: Limit, log: bool | None) -> None:
    """Draw the observed and expected curves, and mark where they cross 1 − CL."""
    curve, alpha, row = _from_zero(result), 1 - result.cl, Row.of("", result)
    bottom = _scale(ax, [result], log)
    lines = []
    for index, style, face in ((0, "-", "black"), (3, "--", "white")):
        if (values := _values(curve, index)) and (limit := row.limits[index]) is not None:
            lines += ax.plot(curve.mu, values, color="black", ls=style, label=_entry(row, index))
            ax.plot([limit] * 2, [bottom, alpha], color=RED, linestyle=style, linewidth=1.3)
            ax.plot(limit, alpha, "o", color="black", markerfacecolor=face, zorder=3)
            if errors := getattr(result, "curve_error", None):
                tested, bars = (_values(item, index) or [] for item in (result.curve, errors))
                error_band(ax, result.curve.mu, tested, bars)
    shaded = bands(ax, curve.mu, curve.expected) if curve.expected else []
    _finish(ax, [result], [*lines, *shaded], conditions(result))


def overlay_limits(ax: Axes, results: Mapping[str, Limit], log: bool | None) -> None:
    """Draw each result's observed and median curves in a colour of its own."""
    limits = list(results.values())
    _scale(ax, limits, log)
    entries = coloured(list(results), ["black"], skip=RED)
    for name, result in results.items():
        curve = _from_zero(result)
        for index, style in ((0, "-"), (3, "--")):
            if values := _values(curve, index):
                ax.plot(curve.mu, values, color=entries[name].get_color(), linestyle=style)
    observed = any(item.observed is not None for item in limits)
    _finish(ax, limits, [*entries.values(), *dashes(observed)], None)


def _values(curve: Curve, index: int) -> list[float] | None:
    """Return the observed curve, or for 1 to 5 an expected one."""
    return curve.observed if not index else curve.expected[index - 1] if curve.expected else None


def _quantity(result: Limit) -> str:
    if getattr(result, "criterion", None) == "clsb":
        return _CLSB
    return {"wilks": "p-value", "bayes": "Posterior probability above"}.get(result.method, _CLS)


def _from_zero(result: Limit) -> Curve:
    """Join the curves of CLs to 1 at μ = 0, which toys do not test."""
    curve = result.curve
    if _quantity(result) != _CLS or curve.mu[0] <= 0:
        return curve
    return Curve(
        mu=[0.0, *curve.mu],
        observed=curve.observed and [1.0, *curve.observed],
        expected=[[1.0, *band] for band in curve.expected],
    )


def _entry(row: Row, index: int) -> str:
    name, error = CURVE_NAMES[index], row.errors[index] if row.errors else None
    limit = row.limits[index] or 0.0
    text = " ".join(estimated(limit, error)) if error else rounded(limit)
    return f"{name.title()}: < {text}" if name in row.bounds else f"{name.title()}: {text}"


def _scale(ax: Axes, results: Sequence[Limit], log: bool | None) -> float:
    """Set the vertical axis, and return its lower end."""
    alpha = 1 - max(item.cl for item in results)
    # On a linear axis, a line below 1% cannot be told from the frame.
    log = alpha < 0.0099 if log is None else log
    ax.set_yscale("log" if log else "linear")
    ax.set_ylabel(" or ".join(dict.fromkeys(map(_quantity, results))))
    return ax.set_ylim((alpha / 100, 1.5) if log else (0.0, 1.05))[0]


def _finish(ax: Axes, results: Sequence[Limit], handles: list[Artist], title: str | None) -> None:
    handles += [alpha_line(ax, cl) for cl in dict.fromkeys(item.cl for item in results)]
    poi_axis(ax, results[0].poi, 0.0, max(item.curve.mu[-1] for item in results))
    add_legend(ax, handles, ["upper right"], title)
    _hide_ticks_above_one(ax)


def _hide_ticks_above_one(ax: Axes) -> None:
    """The room made for a legend holds no probabilities."""
    bottom, top = ax.get_ylim()
    for minor in (False, True) if top > 1.5 or ax.get_yscale() == "linear" else ():
        ticks = ax.get_yticks(minor=minor)
        ax.set_yticks(ticks[(bottom <= ticks) & (ticks < 1.001)], minor=minor)


PICTURES = [Picture(Limit, "brazil", draw_limit, overlay=overlay_limits)]
