"""Turn the strengths of a spectrum's bins into the spectrum."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hepfit.model.model import Model
from hepfit.results.measurements import Matrix, Quantity, UnfoldedSpectrum
from hepfit.workspace.formulas import quoted
from hepfit.workspace.spec import Channel, NormFactor, Spectrum


def shape_formulas(model: Model) -> dict[str, str]:
    """Return the strengths of each normalised spectrum: rᵢ / Σ fⱼ rⱼ, for predicted fractions f."""
    formulas = {}
    for spectrum in model.measurement.spectra:
        if spectrum.normalised and set(spectrum.parameters) <= set(model.pois):
            shape, strengths = _shape(spectrum), list(map(quoted, spectrum.parameters))
            fractions = (shape.prediction * np.diff(shape.edges)).tolist()
            total = " + ".join(f"{f!r}*{r}" for f, r in zip(fractions, strengths, strict=True))
            for name, strength in zip(shape.parameters, strengths, strict=True):
                formulas[name] = f"{strength} / ({total})"
    return formulas


def _shape(spectrum: Spectrum) -> Spectrum:
    """Return a spectrum divided by its integral."""
    prediction, title = np.array(spectrum.prediction), spectrum.normalised
    return replace(
        spectrum,
        name=f"{spectrum.name}_normalised",
        parameters=[f"{name}_normalised" for name in spectrum.parameters],
        prediction=(prediction / (prediction @ np.diff(spectrum.edges))).tolist(),
        title=title if isinstance(title, str) else "Fraction per unit",
    )


def spectra(
    model: Model, quantities: Sequence[Quantity], total: Matrix, statistical: Matrix
) -> list[UnfoldedSpectrum]:
    """Return each spectrum whose strengths are all among the quantities of these covariances."""
    rows = {item.name: row for row, item in enumerate(quantities)}
    found, declared = [], model.measurement.spectra
    for spectrum in [*declared, *(_shape(item) for item in declared if item.normalised)]:
        if not rows.keys() >= set(spectrum.parameters):
            continue
        bins = list(
            zip(map(rows.__getitem__, spectrum.parameters), spectrum.prediction, strict=True)
        )
        responses = {item.name: _response(item, spectrum) for item in model.workspace.channels}
        found.append(
            UnfoldedSpectrum(
                name=spectrum.name,
                label=spectrum.label,
                title=spectrum.title,
                edges=spectrum.edges,
                prediction=spectrum.prediction,
                bins=[quantities[row].times(factor) for row, factor in bins],
                covariance=_scaled(total, bins),
                statistical_covariance=_scaled(statistical, bins),
                response={name: own for name, own in responses.items() if np.any(own)},
            )
        )
    return found


def _scaled(matrix: Matrix, bins: Sequence[tuple[int, float]]) -> Matrix:
    return [
        [None if (x := matrix[row][column]) is None else x * one * other for column, other in bins]
        for row, one in bins
    ]


def _response(channel: Channel, spectrum: Spectrum) -> list[list[float]]:
    """Return the predicted events, as (reconstructed, true)."""
    events = np.zeros((channel.bins, len(spectrum.parameters)))
    for sample in channel.samples:
        for item in sample.modifiers:
            if isinstance(item, NormFactor) and item.name in spectrum.parameters:
                events[:, spectrum.parameters.index(item.name)] += sample.data
    return list(events.tolist())
