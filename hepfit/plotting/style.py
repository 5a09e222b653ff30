"""What every picture shares: mplhep's styles, the labels and the axis of the POI."""

import math
import re
from collections.abc import Sequence
from typing import Any

import mplhep
from matplotlib import rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import (
    AutoLocator,
    FuncFormatter,
    LogFormatter,
    LogFormatterSciNotation,
    MaxNLocator,
    ScalarFormatter,
)
from matplotlib.transforms import Bbox

from hepfit.arrays import Floats
from hepfit.results.labels import Label, typeset
from hepfit.results.layout import Layout

GREEN, YELLOW, RED, GREY = "#4daf4a", "#ffdf55", "#bd1f01", "#666666"
BLUE, ORANGE = "#3f90da", "#ffa90e"
# Petroff's ten colours for colour-blind readers (arXiv:2107.02270).
PALETTE = (
    *(BLUE, RED, ORANGE, "#832db6", "#94a4a2"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
# The colour of the band within each number of standard deviations.
BAND_COLOURS = {1: GREEN, 2: YELLOW}

# Yields that span more than this factor get a logarithmic axis.
STEEP = 30

# Ticks in full: a common factor would be written where the experiment's name goes.
PLAIN = "{x:.8g}"

# The mark of a text at the upper right of the axes.
CAPTION = "caption"
# The width of a digit, in units of the type's size.
DIGIT = 0.6

# TeX would read a name such as mu_SIG as a formula.
NO_TEX: dict[Any, Any] = {"text.usetex": False, "text.parse_math": True}

_STYLES = {"alice": "ALICE", "atlas": "ATLAS", "cms": "CMS", "dune": "DUNE", "lhcb": "LHCb2"}

# Each of mplhep's styles assumes its own size of figure. These stay legible in one column.
_SIZES = {
    "font.size": 17,
    "axes.labelsize": 20,
    "axes.labelpad": 6,
    "axes.linewidth": 1.3,
    "axes.unicode_minus": True,
    "legend.fontsize": 16,
    "legend.title_fontsize": 16,
    "lines.linewidth": 2.2,
    "lines.markersize": 8,
    "xtick.major.pad": 8,  # clear of the lowest number on the vertical axis
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {"labelsize": 17, "major.size": 9, "minor.size": 4.5}.items()
    },
}


def settings(experiment: str | None) -> dict[Any, Any]:
    """Return the rcParams of an experiment's style, or of a neutral one."""
    style = dict(getattr(mplhep.style, _STYLES.get((experiment or "").lower(), "ROOT")))
    # A family such as "serif" is looked up on drawing, when these settings no longer hold.
    fonts = [style[f"font.{style['font.family']}"][0], "DejaVu Sans"]
    # So are the fonts of mplhep's custom set for formulas, which would then warn in a notebook.
    formulas = "stix" if style["font.family"] == "serif" else "stixsans"
    own = {"font.family": fonts, "mathtext.fontset": formulas, "svg.hashsalt": "hepfit"}
    # mplhep's choices would set digits and brackets in italics, or variables upright.
    own["mathtext.default"] = rcParamsDefault["mathtext.default"]
    return style | _SIZES | NO_TEX | own


def new_axes(figure: Figure, size: tuple[float, float]) -> Axes:
    """Fill a figure with axes. The margins are fixed, so a legend stays where it was measured."""
    figure.set_size_inches(size)
    figure.set_layout_engine("none")
    return figure.add_axes((0.13, 0.14, 0.81, 0.78))


def enclose(figure: Figure) -> None:
    """Enlarge a figure around its axes until it holds every text, however it is then saved."""
    old = figure.bbox_inches.frozen()
    new = Bbox.union([old, figure.get_tightbbox().padded(0.15)])
    for panel in figure.axes:
        corners = panel.get_position(original=True).get_points() * old.size
        panel.set_position(Bbox((corners - new.min) / new.size))
        panel.set_in_layout(True)
    figure.set_size_inches(new.width, new.height)


def literal(text: str) -> str:
    """Keep matplotlib from reading a formula anywhere but in those of a label."""
    return typeset(text, lambda plain: plain.replace("$", r"\$"))


def sign(ax: Axes, experiment: str | None, label: str | None) -> None:
    """Write the experiment's name and the label above the axes."""
    name = (experiment or "").lower()
    slanted = {"atlas": (True, False), "cms": (False, True)}.get(name, (False, False))
    weights = "normal" if name in ("alice", "lhcb") else "bold", "normal"
    # Each text hangs on the one before it, so they stay together if the figure is resized.
    anchor: Any = "axes fraction"
    corner, offset = (0, 1), (0, 4)
    for text, italic, weight in zip((experiment, label), slanted, weights, strict=True):
        if text:
            anchor = ax.annotate(
                literal(text),
                corner,
                offset,
                xycoords=anchor,
                textcoords="offset points",
                va="bottom",
                fontsize="large",
                fontstyle="italic" if italic else "normal",
                fontweight=weight,
                annotation_clip=False,
            )
            corner, offset = (1, 0), (6, 0)


def write_collisions(panels: Sequence[Axes], layout: Layout) -> None:
    """Write the energy and the luminosity at the upper right, above any caption."""
    texts = [
        literal(Label.of(value)) if isinstance(value, str) else form.format(value)
        for value, form in (
            (layout.energy, r"$\sqrt{{s}}$ = {:g} TeV"),
            (layout.luminosity, r"{:g} $\mathdefault{{fb^{{-1}}}}$"),
        )
        if value
    ]
    if texts:
        corner = max(panels, key=lambda ax: (round(ax.bbox.y1), ax.bbox.x1))
        captions = [text for text in corner.texts if text.get_gid() == CAPTION]
        corner.annotate(
            ", ".join(texts),
            (1, 1),
            (0, 4),
            xycoords=captions[0] if captions else "axes fraction",
            textcoords="offset points",
            ha="right",
            va="bottom",
            fontsize="small",
            annotation_clip=False,
        )


def symbol(name: str) -> str:
    """Return a parameter's name for a picture."""
    return "μ" if name == "mu" and not isinstance(name, Label) else literal(shortened(name))


def shortened(name: str, most: int = 64) -> str:
    """Take the middle out of a name that would crowd the picture out. A label stays whole."""
    if isinstance(name, Label):
        return name
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def poi_axis(ax: Axes, poi: str, low: float, high: float, vertical: bool = False) -> None:
    """Set a parameter's axis."""
    scaled_axis(ax, symbol(poi), low, high, vertical)


def scaled_axis(ax: Axes, label: str, low: float, high: float, vertical: bool = False) -> None:
    """Set a linear axis. A power of ten goes in the label, on which it would else lie."""
    axis, set_limits = (ax.yaxis, ax.set_ylim) if vertical else (ax.xaxis, ax.set_xlim)
    set_label = ax.set_ylabel if vertical else ax.set_xlabel
    if low < high:
        set_limits(low, high)
    power = _common_power(low, high)
    if not vertical and ax.get_xscale() == "linear":
        axis.set_major_locator(_RoomyTicks(10.0**power))
    if not power:
        formatter = ScalarFormatter(useOffset=False)
        formatter.set_scientific(False)
        axis.set_major_formatter(formatter)
        set_label(label)
    else:
        ticks = FuncFormatter(lambda x, _: minus(f"{x / 10**power:.10g}"))
        axis.set_major_formatter(ticks)
        set_label(f"{label}  [{power_of_ten(power)}]")


def _common_power(*values: float) -> int:
    """Return the power of ten to take out of some numbers, or 0 if they are short enough."""
    power = math.floor(math.log10(max(map(abs, values)) or 1))
    return 0 if -3 < power < 4 else power


class _RoomyTicks(AutoLocator):
    """As many horizontal ticks as have room for their numbers, which are written in `unit`."""

    def __init__(self, unit: float) -> None:
        super().__init__()
        self.unit = unit

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        ax = self.axis.axes
        size = float(self.axis.majorTicks[0].label1.get_fontsize())
        ems = 72 * ax.bbox.width / ax.figure.dpi / size
        for count in range(8, 0, -1):
            ticks = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
            step = ticks[1] - ticks[0]
            decimals = max(0, -math.floor(math.log10(1.01 * step / self.unit)))
            digits = max(len(f"{tick / self.unit:.{decimals}f}") for tick in ticks)
            if DIGIT * (digits + 1) < ems * step / (abs(vmax - vmin) or step):
                break
        return ticks


class _BetweenDecades(LogFormatterSciNotation):
    """Where a short axis numbers its minor ticks too, write 0.3 and 20 in full."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        text = super().__call__(x, pos)
        return f"{x:g}" if text and abs(math.log10(x)) < 2 else text


def write_decades(ax: Axes) -> None:
    """Number a logarithmic axis as papers do: 0.1, 1 and 10 in full, and the rest as powers."""

    def written(value: float, _: float) -> str:
        power = round(math.log10(value))
        return f"{value:g}" if abs(power) < 2 else rf"$\mathdefault{{10^{{{power}}}}}$"

    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log" and isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter(written)
            if isinstance(axis.get_minor_formatter(), LogFormatter):
                axis.set_minor_formatter(_BetweenDecades())


def relabel(axis: Axis, text: str) -> None:
    """Replace an axis's label, but for the power of ten without which its ticks would be wrong."""
    power = re.search(r"  \[\$\\mathdefault.*\]$", axis.get_label_text())
    axis.set_label_text(literal(text) + (power[0] if power else ""))


def sigma_line(ax: Axes, height: float, sigmas: int, colour: str, label: str = "") -> None:
    """Mark a level, and name it outside the frame, where no curve can run through the text."""
    ax.axhline(height, color=colour, linestyle=":", linewidth=1.3, label=label)
    place = ax.get_yaxis_transform()
    ax.text(1.01, height, f"{sigmas}σ", color=colour, va="center", transform=place)


def alpha_line(ax: Axes, cl: float) -> Artist:
    """Mark the p-value at which a limit or an interval ends."""
    return ax.axhline(1 - cl, color=RED, linewidth=1.3, label=f"1 − CL = {1 - cl:.3g}")


def steps(ax: Axes, edges: Floats, low: Floats, high: Floats, **style: Any) -> Artist:
    """Fill each bin between two heights."""
    return ax.fill_between(edges.repeat(2)[1:-1], low.repeat(2), high.repeat(2), **style)


def rounded(value: float, digits: int = 3) -> str:
    """Format a number for a legend."""
    mantissa, _, power = f"{value + 0:#.{digits}g}".partition("e")
    mantissa = minus(mantissa.removesuffix("."))
    return mantissa + (power_of_ten(int(power)) if power else "")


def with_sides(value: float, down: float | None, up: float | None) -> str:
    """Write a value with the sizes of its errors below and above, of which one may be missing."""
    sizes = [error for error in (down, up) if error]
    power = _common_power(value, *sizes)
    decimals = max(1 - math.floor(math.log10(min(sizes))) + power, 0)

    def written(number: float | None, sign: str = "") -> str:
        if number is None:
            return r"\,"
        return f"{sign}{number / 10**power:z.{decimals}f}".replace("-", "{-}")

    text = f"{written(value)}^{{{written(up, '{+}')}}}_{{{written(down, '-')}}}"
    return rf"$\mathdefault{{{text}}}$" + (power_of_ten(power) if power else "")


def minus(text: str) -> str:
    """Give numbers a minus sign in place of a hyphen."""
    return text.replace("-", "−")


def power_of_ten(power: int) -> str:
    return rf"$\mathdefault{{\times 10^{{{power}}}}}$"
