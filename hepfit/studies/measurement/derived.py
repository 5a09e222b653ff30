"""Quantities that are formulas of a model's parameters."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.errors import InputError, check_choice
from hepfit.model.model import Model
from hepfit.workspace import formulas
from hepfit.workspace.calculus import evaluate, value_of


class Linearised(NamedTuple):
    """Quantities at a point, with their slopes by the parameters `indices`: (indices, values)."""

    values: Floats
    indices: Ints
    slopes: Floats  # NaN where there is none, as for a square root at 0


def written_out(model: Model, derive: Mapping[str, str]) -> list[str]:
    """Check the formulas, and write out those that use each other."""
    texts = []
    for name, text in derive.items():
        where = f"the derived quantity {name!r}"
        if name in model.labels:
            raise InputError(f"{where} has the name of a parameter")
        texts.append(formulas.expanded(text, derive, where))
        if not (used := formulas.names(formulas.parse(texts[-1], where))):
            raise InputError(f"{where} depends on no parameter")
        for label in used:
            try:
                check_choice("parameter", label, model.labels)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
    return texts


def linearised(model: Model, texts: Sequence[str], theta: Floats) -> Linearised:
    """Return the POIs and then the formulas, at a point."""
    values = dict(zip(model.labels, theta.tolist(), strict=True))
    labels = [model.labels[index] for index in model.poi_indices]
    found: list[tuple[float, Mapping[str, float]]] = [(values[x], {x: 1.0}) for x in labels]
    for text in texts:
        jet = evaluate(formulas.parse(text, text), values, order=1)
        found.append((float(jet.value), jet.slopes))
    used = list(dict.fromkeys(label for _, slopes in found for label in slopes))
    places = {label: index for index, label in enumerate(model.labels)}
    slopes = np.array([[float(own.get(label, 0.0)) for _, own in found] for label in used])
    return Linearised(
        np.array([value for value, _ in found]),
        np.array([places[label] for label in used]),
        np.where(np.isinf(slopes), np.nan, slopes),
    )


def values_at(model: Model, text: str, theta: Floats) -> Floats:
    """Return a formula's value at each column of `theta`."""
    program = formulas.parse(text, text)
    rows = {name: theta[model.labels.index(name)] for name in formulas.names(program)}
    return np.asarray(value_of(program, rows))
