"""A measurement's POIs: their summary, their correlations, and their regularisation."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hepfit.errors import InputError
from hepfit.plotting import rows
from hepfit.plotting.legends import add_legend
from hepfit.plotting.parameters import draw_correlations, matrix_size
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, GREY, ORANGE, RED, minus
from hepfit.results.labels import joined
from hepfit.results.measurements import Alone, Measurement, Quantity, written
from hepfit.results.tables import percent, with_errors

# A coupling has two bars, which lie this far above and below the middle of its row.
BAR_OFFSET = 0.2
# Its row is then as tall as so many plain ones.
COUPLING_ROWS = 2
# A POI that is predicted to be larger than this has a unit.
LARGEST_STRENGTH = 2.0
# Up to this many strengths of a regularisation are each marked on the axis.
MOST_TICKS = 9


def draw_summary(ax: Axes, result: Measurement, log: bool | None) -> None:
    """Draw each POI with its interval: couplings in two ways, and others with their parts."""
    if any(item.alone for item in result.parameters):
        _draw_couplings(ax, result)
        return
    items = result.parameters
    values, lower, upper, statistical = (
        rows.numbers(getattr(item, name) for item in items)
        for name in ("determined_value", "lower", "upper", "statistical")
    )
    predicted = rows.numbers(item.expected.value if item.expected else None for item in items)
    rows.name_rows(ax, [item.name for item in items])
    ax.xaxis.set_label_text("Value")
    # A mass and a strength share no axis, so each is then shown in units of its uncertainty.
    if np.nanmax(abs(predicted), initial=0.0) > LARGEST_STRENGTH and len(set(predicted)) > 1:
        units = rows.numbers(item.total or None for item in items)
        values, lower, upper = ((own - predicted) / units for own in (values, lower, upper))
        statistical, predicted = statistical / units, np.zeros(len(items))
        ax.xaxis.set_label_text("(Value − prediction) / uncertainty")
    _span(ax, [*values, *lower, *upper, *predicted])
    places, (left, right) = np.arange(len(items)), ax.get_xlim()
    box = ax.barh(places, 2 * statistical, 0.5, values - statistical, color=BLUE, alpha=0.6, lw=0)
    box.patches[0].set_label("Statistical, ±1σ")
    line = ax.vlines(predicted, places - 0.5, places + 0.5, color=RED, label="Prediction")
    ends = np.nan_to_num(lower, nan=left), np.nan_to_num(upper, nan=right)
    dots = rows.points(ax, values, *ends, f"Best fit, {percent(result.cl)} CL")
    rows.write_rows(ax, [minus(_value(item)) for item in items])
    rows.legend_below(ax, [dots, box.patches[0], line], columns=3)


def _value(item: Quantity) -> str:
    if item.total is None or item.lower is None or item.upper is None:
        return "undetermined" if item.total is None else " in ".join(written(item))
    return with_errors(item.value, item.total, (item.lower - item.value, item.upper - item.value))


def _span(ax: Axes, values: Sequence[float]) -> None:
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.08 * (high - low) or 1.0
    ax.set_xlim(low - margin, high + margin)


def _draw_couplings(ax: Axes, result: Measurement) -> None:
    """Draw every allowed range. Each coupling is scaled by a power of ten, to share the axis."""
    items = result.parameters
    reaches = [np.nanmax(np.abs(_numbers(item))) or 1.0 for item in items]
    scales = [10.0 ** math.floor(math.log10(max(reaches) / reach)) for reach in reaches]
    pairs = list(zip(items, scales, strict=True))
    rows.name_rows(
        ax, [x.name if scale == 1 else joined(x.name, f" × {scale:g}") for x, scale in pairs]
    )
    _span(ax, [scale * value for item, scale in pairs for value in _numbers(item)])
    left, right = ax.get_xlim()
    handles: dict[str, Artist] = {}
    place = ax.get_yaxis_transform()
    for row, (item, scale) in enumerate(pairs):
        ways = (
            ("All profiled", item, BLUE, -BAR_OFFSET),
            ("One at a time", item.alone, ORANGE, BAR_OFFSET),
        )
        for label, fit, colour, offset in ways:
            if fit is None:
                continue
            lows, highs = scale * np.array(fit.ranges, dtype=float).reshape(-1, 2).T
            ends = np.nan_to_num(lows, nan=left), np.nan_to_num(highs, nan=right)
            heights = np.full(len(lows), row + offset)
            handles[label] = ax.hlines(heights, *ends, color=colour, linewidth=7, label=label)
            ax.plot(scale * fit.value, row + offset, "o", color="black", markersize=4.5)
            text = minus(written(fit)[1])
            size = rows.type_size(ax, COUPLING_ROWS * len(items), most=rows.POINTS - 1)
            ax.text(1.015, row + offset, text, transform=place, va="center_baseline", size=size)
        if item.expected:
            ax.vlines(scale * item.expected.value, row - 0.5, row + 0.5, color=GREY, linewidth=1)
    ax.xaxis.set_label_text("Value")
    rows.caption(ax, f"{percent(result.cl)} CL")
    rows.legend_below(ax, list(handles.values()))


def _numbers(item: Quantity) -> list[float]:
    """Return all that a coupling's row shows, with NaN for what does not exist."""
    fits: list[Quantity | Alone] = [item, *filter(None, [item.alone])]
    ends = [end for fit in fits for pair in fit.ranges for end in pair]
    predicted = item.expected.value if item.expected else None
    return list(rows.numbers([*(fit.value for fit in fits), *ends, predicted]))


def _summary_size(result: Measurement) -> tuple[float, float]:
    each = COUPLING_ROWS if any(item.alone for item in result.parameters) else 1.4
    return rows.chart_size(math.ceil(each * len(result.parameters)) + 1)


def draw_poi_correlations(ax: Axes, result: Measurement, log: bool | None) -> None:
    """Draw the POIs' correlations, with the value in every cell."""
    names = [item.name for item in result.parameters]
    draw_correlations(ax, names, np.array(result.correlations, dtype=float), least=0.0)


def draw_regularisation(ax: Axes, result: Measurement, log: bool | None) -> None:
    """Draw the mean global correlation and the bias against the strength."""
    if not (points := sorted(result.regularisation, key=lambda point: point.factor)):
        raise InputError("this picture needs a scan, which `measure --regularisation` makes")
    factors = [point.factor for point in points]
    correlation = rows.numbers(point.global_correlation for point in points)
    bias = rows.numbers(point.relative_bias for point in points)
    handles = [
        *ax.plot(factors, correlation, "o-", color="black", label="Mean global correlation"),
        *ax.plot(factors, bias, "s--", color=RED, label="Bias / spread"),
    ]
    ax.set_xscale("symlog", linthresh=min(filter(None, factors), default=1.0), linscale=0.4)
    if len(factors) <= MOST_TICKS:
        ax.set_xticks(factors)
        ax.set_xticks([], minor=True)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel("Factor on τ")
    ax.set_ylim(0.0, 1.05 * np.nanmax([1.0, *bias]))
    add_legend(ax, handles, ["upper left", "upper right"])


PICTURES = [
    Picture(Measurement, "summary", draw_summary, _summary_size),
    Picture(
        Measurement, "correlations", draw_poi_correlations, lambda x: matrix_size(len(x.parameters))
    ),
    Picture(Measurement, "regularisation", draw_regularisation),
]
