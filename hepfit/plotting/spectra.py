"""An unfolded spectrum over its prediction, and its response matrix."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hepfit.errors import InputError, check_choice
from hepfit.plotting import rows
from hepfit.plotting.legends import add_legend
from hepfit.plotting.pictures import Picture
from hepfit.plotting.style import BLUE, RED, STEEP, literal, steps
from hepfit.results.measurements import Measurement, UnfoldedSpectrum
from hepfit.results.tables import percent

# In a response matrix with more cells than this, no number would be legible.
MOST_WRITTEN = 600


def _chosen(result: Measurement, name: str | None) -> UnfoldedSpectrum:
    if not (spectra := {item.name: item for item in result.spectra}):
        raise InputError("this picture needs an unfolded spectrum, which `Builder.spectrum` adds")
    check_choice("spectrum", name := name or next(iter(spectra)), spectra)
    return spectra[name]


def draw_spectrum(ax: Axes, result: Measurement, log: bool | None, name: str | None = None) -> None:
    """Draw the spectrum and its prediction, and their ratio in a panel below."""
    spectrum = _chosen(result, name)
    edges, prediction = np.array(spectrum.edges), np.array(spectrum.prediction)
    values, lower, upper, statistical = (
        rows.numbers(getattr(item, field) for item in spectrum.bins)
        for field in ("value", "lower", "upper", "statistical")
    )
    centres, ratio = (edges[:-1] + edges[1:]) / 2, rows.panel_below(ax)
    label = f"{'Expected' if result.origin.blind else 'Data'}, {percent(result.cl)} CL"
    for panel, unit in ((ratio, prediction), (ax, np.ones(len(prediction)))):
        low, high = (values - statistical) / unit, (values + statistical) / unit
        band = steps(panel, edges, low, high, color=BLUE, alpha=0.4, lw=0, label="Statistical, ±1σ")
        heights = (prediction / unit).repeat(2)
        line = panel.plot(edges.repeat(2)[1:-1], heights, color=RED, lw=1.8, label="Prediction")[0]
        panel.vlines(centres, lower / unit, upper / unit, color="black", linewidth=1.6)
        dots = panel.plot(centres, values / unit, "o", color="black", markersize=6, label=label)[0]
        panel.set_xlim(edges[0], edges[-1])
    if log is None:
        log = prediction.max() > STEEP * prediction.min() and values.min() > 0
    if log:
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=np.nanmin([0.0, *lower]))
    reach = 1.2 * np.nanmax(abs(np.array([values, lower, upper]) / prediction - 1)) or 1.0
    ratio.set_ylim(1 - reach, 1 + reach)
    ratio.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.set_ylabel(literal(spectrum.title or "Events per unit"))
    ratio.set_ylabel("Ratio", loc="center")
    ratio.set_xlabel(literal(spectrum.label or spectrum.name))
    add_legend(ax, [dots, band, line], ["upper right", "upper left"])


def draw_response(ax: Axes, result: Measurement, log: bool | None, name: str | None = None) -> None:
    """Draw where each true bin's reconstructed events go, with the channels stacked."""
    spectrum = _chosen(result, name)
    if not spectrum.response:
        raise InputError(f"no sample is scaled by the strengths of the spectrum {spectrum.name!r}")
    events = np.vstack(list(spectrum.response.values()))
    totals = events.sum(axis=0)
    shares = 100 * events / np.where(totals == 0, np.nan, totals)
    down, across = shares.shape
    mesh = ax.pcolormesh(
        np.arange(across + 1), np.arange(down + 1) + 0.5, shares, cmap="Blues", vmin=0
    )
    if shares.size <= MOST_WRITTEN:
        size = min(rows.type_size(ax, down), rows.type_size(ax, 2 * across, vertical=False))
        for row, column in np.argwhere(shares >= 0.5):
            colour = "white" if shares[row, column] > 0.6 * np.nanmax(shares) else "black"
            style = {"ha": "center", "va": "center_baseline", "size": size, "color": colour}
            ax.text(column + 0.5, row + 1, f"{shares[row, column]:.0f}", style)
    if len(spectrum.response) > 1:
        first = 0.5
        for channel, own in spectrum.response.items():
            ax.axhline(first, color="black", linewidth=0.8)
            ax.text(
                0.99 * across, first, literal(channel), ha="right", va="bottom", size=rows.POINTS
            )
            first += len(own)
    ticks = np.arange(0, across + 1, 1 + across // 10)
    ax.set_xticks(ticks, [f"{spectrum.edges[tick]:g}" for tick in ticks])
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.minorticks_off()
    ax.set_xlabel(f"True {literal(spectrum.label or spectrum.name)}")
    ax.set_ylabel("Reconstructed bin")
    assert ax.figure is not None
    bar = ax.figure.colorbar(mesh, ax.inset_axes((1.02, 0, 0.03, 1)))
    bar.ax.tick_params(which="both", labelsize=rows.POINTS, length=3)
    bar.minorticks_off()
    bar.set_label("Share of the true bin's selected events [%]", size=rows.POINTS + 1)


PICTURES = [
    Picture(Measurement, "spectrum", draw_spectrum, lambda *_, **__: (8.0, 7.5), secondary=True),
    Picture(Measurement, "response", draw_response, secondary=True),
]
