"""Unfolding as a fit: each bin of the true spectrum is a sample with a strength of its own."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice
from hepfit.formats.builder.samples import SampleBuilder
from hepfit.formats.histograms import as_histogram
from hepfit.workspace import spec
from hepfit.workspace.formulas import quoted

Regularisation = Literal["tikhonov", "curvature"]

MATRICES = ("events", "response", "migration")
INPUTS = (*MATRICES, "efficiency", "acceptance", "truth")
# Weights may lift a probability a little above 1. Beyond this it is a count, or in percent.
MOST_PROBABILITY = 1.5


class Spectrum(NamedTuple):
    """What `Builder.spectrum` returns: the predicted true events, and what a workspace keeps."""

    truth: Floats
    record: spec.Spectrum

    @property
    def parameters(self) -> list[str]:
        """The names of the bins' strengths."""
        return self.record.parameters


def new_spectrum(
    name: str,
    truth: Any,
    edges: Any,
    luminosity: float,
    label: str | None,
    title: str | None,
    normalised: bool | str,
) -> Spectrum:
    where = f"spectrum {name!r}"
    histogram = as_histogram(truth, where)
    events = histogram.values
    if not (len(events) and (events > 0).all() and np.isfinite(events).all()):
        raise InputError(f"{where}: each true bin needs a positive number of events")
    if not 0 < luminosity < math.inf:
        raise InputError(f"{where}: the luminosity must be positive")
    if normalised and len(events) < 2:
        raise InputError(f"{where} needs two bins to be normalised")
    if edges is None:
        edges = histogram.edges or np.arange(len(events) + 1)
    edges = np.asarray(edges, dtype=float)
    if edges.shape != (len(events) + 1,) or not (np.diff(edges) > 0).all() or np.isinf(edges).any():
        raise InputError(f"{where} needs {len(events) + 1} finite, rising edges")
    names = [f"{name}_{number}" for number in range(1, len(events) + 1)]
    prediction = (events / luminosity / np.diff(edges)).tolist()
    label = label or histogram.label
    record = spec.Spectrum(name, names, prediction, edges.tolist(), label, title, normalised)
    return Spectrum(events, record)


def penalties(spectrum: Spectrum, tau: float, kind: Regularisation) -> list[spec.FormulaConstraint]:
    """Return the terms that add τ² Σ (rᵢ − 1)², or τ² Σ (rᵢ₋₁ − 2rᵢ + rᵢ₊₁)², to −2 ln L."""
    check_choice("regularisation", kind, get_args(Regularisation))
    name, r = spectrum.record.name, list(map(quoted, spectrum.parameters))
    if not 0 <= tau < math.inf:
        raise InputError(f"spectrum {name!r}: tau must be finite, and not negative")
    if kind == "tikhonov":
        texts = [f"{own} - 1" for own in r]
    else:
        texts = [f"{r[i - 1]} - 2*{r[i]} + {r[i + 1]}" for i in range(1, len(r) - 1)]
    if not texts:
        raise InputError(f"spectrum {name!r} needs three bins to have a curvature")
    if tau == 0:
        return []
    return [
        spec.FormulaConstraint(f"{name}_{kind}_{number}", text, 1 / float(tau))
        for number, text in enumerate(texts, 1)
    ]


def folded(
    inputs: Mapping[str, Any], spectrum: Spectrum, where: str
) -> tuple[Floats, Floats | None]:
    """Return the predicted events as (reconstructed, true), and their variances or None."""
    for key in inputs:
        check_choice("input of an unfolding", key, INPUTS)
    if len(kinds := [key for key in MATRICES if key in inputs]) != 1:
        raise InputError(f"{where} needs just one of the matrices {', '.join(MATRICES)}")
    kind, bins = kinds[0], len(spectrum.truth)
    if (kind == "migration") != ("efficiency" in inputs):
        raise InputError(f"{where}: a migration matrix needs an efficiency, and no other takes one")
    matrix, variances = _matrix(inputs[kind], bins, f"{where}, {kind}")
    if kind == "events":
        scale = 1 / _vector(inputs.get("truth", spectrum.truth), bins, f"{where}, truth", math.inf)
    elif "truth" in inputs:
        raise InputError(f"{where}: only a matrix of events takes a truth")
    elif kind == "response":
        scale = np.ones(bins)
        if matrix.sum(axis=0).max() > MOST_PROBABILITY:
            raise InputError(f"{where}: a response holds probabilities; give counts as `events`")
    else:
        totals = _vector(matrix.sum(axis=0), bins, f"{where}, the migration's sum", math.inf)
        scale = _vector(inputs["efficiency"], bins, f"{where}, efficiency") / totals
    acceptance = _vector(inputs.get("acceptance", 1.0), len(matrix), f"{where}, acceptance")
    factors = scale * spectrum.truth / acceptance[:, None]
    return matrix * factors, None if variances is None else variances * factors**2


def _matrix(item: Any, true_bins: int, where: str) -> tuple[Floats, Floats | None]:
    if isinstance(item, tuple) and len(item) == 3 and np.ndim(item[0]) == 2:  # np.histogram2d
        item = item[0]
    # A tuple of two rows is not the result of np.histogram.
    histogram = as_histogram(list(item) if isinstance(item, tuple) else item, where)
    shape = histogram.shape if hasattr(item, "variances") else np.shape(item)
    if len(shape) != 2 or shape[1] != true_bins:
        raise InputError(
            f"{where} has the shape {shape}, but needs a row for each reconstructed bin and "
            f"{true_bins} columns, one for each true bin"
        )
    variances = histogram.variances
    return histogram.values.reshape(shape), None if variances is None else variances.reshape(shape)


def _vector(item: Any, bins: int, where: str, most: float = MOST_PROBABILITY) -> Floats:
    """Read a positive number for each bin, or one for all."""
    values = as_histogram(item, where).values
    if len(values) not in (1, bins):
        raise InputError(f"{where} has {len(values)} bins, but needs {bins}")
    for index in np.flatnonzero(~((values > 0) & (values < most))):
        wanted = "positive" if math.isinf(most) else "a fraction above 0"
        raise InputError(f"{where}, bin {index}: {values[index]:g} is not {wanted}")
    return np.broadcast_to(values, bins)


class Unfolded:
    """The samples of a spectrum's true bins in one channel. Each method varies them all."""

    def __init__(
        self,
        samples: Sequence[SampleBuilder],
        inputs: Mapping[str, Any],
        spectrum: Spectrum,
        where: str,
    ) -> None:
        self.samples = list(samples)  # one for each true bin
        self._inputs, self._spectrum, self._where = inputs, spectrum, where

    def normsys(self, name: str, up: float, down: float | None = None) -> Self:
        """Vary the normalisation by the factors `up` and `down`, by default 1/up."""
        for sample in self.samples:
            sample.normsys(name, up, down)
        return self

    def histosys(self, name: str, up: Any, down: Any = None) -> Self:
        """Vary the response. `down` is by default the mirror image of `up`.

        Each is a matrix of the nominal one's kind, or a mapping with the inputs that differ, as
        {"efficiency": ...}. A generator with a spectrum of its own gives "events" and "truth".
        """
        where = f"{self._where}, {name!r}"
        nominal = folded(self._inputs, self._spectrum, where)[0]
        sides = [self._varied(side, where) for side in (up, down) if side is not None]
        if any(side.shape != nominal.shape for side in sides):
            raise InputError(f"{where} needs the shape {nominal.shape} of the nominal matrix")
        for column, sample in enumerate(self.samples):
            if any((side[:, column] != nominal[:, column]).any() for side in sides):
                sample.histosys(name, *(side[:, column] for side in sides))
        return self

    def _varied(self, changes: Any, where: str) -> Floats:
        if not isinstance(changes, Mapping):
            changes = {key: changes for key in MATRICES if key in self._inputs}
        return folded({**self._inputs, **changes}, self._spectrum, where)[0]
