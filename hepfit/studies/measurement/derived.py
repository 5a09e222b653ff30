"""Quantities that are formulas of a model's parameters."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats, Ints
from hepfit.errors import ComputationError, InputError, check_choice
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.model.model import Model
from hepfit.studies.counterparts import counterpart
from hepfit.workspace import formulas
from hepfit.workspace.calculus import evaluate
from hepfit.workspace.spec import FormulaConstraint, Setting

# A quantity's parameter may stray from its formula by this share of its uncertainty. That adds in
# quadrature, and so lengthens its interval by 5e-5.
TIE = 0.01


class Linearised(NamedTuple):
    """Quantities at a point, with their slopes by the parameters `indices`: (indices, values)."""

    values: Floats
    indices: Ints
    slopes: Floats


def written_out(model: Model, derive: Mapping[str, str]) -> dict[str, str]:
    """Check the formulas, and write out those that use each other."""
    for name in derive.keys() & set(model.labels):
        raise InputError(f"the derived quantity {name!r} has the name of a parameter")
    texts = {name: formulas.expanded(text, derive, _where(name)) for name, text in derive.items()}
    for name, text in texts.items():
        if not (used := formulas.names(formulas.parse(text, _where(name)))):
            raise InputError(f"{_where(name)} depends on no parameter")
        for label in used:
            try:
                check_choice("parameter", label, model.labels)
            except InputError as error:
                raise InputError(f"{_where(name)}: {error}") from None
    return texts


def linearised(model: Model, texts: Mapping[str, str], theta: Floats) -> Linearised:
    """Return the POIs and then the formulas, at a point."""
    values = dict(zip(model.labels, theta.tolist(), strict=True))
    labels = [model.labels[index] for index in model.poi_indices]
    found: list[tuple[float, Mapping[str, float]]] = [(values[x], {x: 1.0}) for x in labels]
    for name, text in texts.items():
        jet = evaluate(formulas.parse(text, _where(name)), values)
        if not np.isfinite([jet.value, *jet.slopes.values()]).all():
            raise ComputationError(f"{_where(name)} has no finite value and slope at the fit")
        found.append((float(jet.value), jet.slopes))
    used = list(dict.fromkeys(label for _, slopes in found for label in slopes))
    places = {label: index for index, label in enumerate(model.labels)}
    return Linearised(
        np.array([value for value, _ in found]),
        np.array([places[label] for label in used]),
        np.array([[float(slopes.get(label, 0.0)) for _, slopes in found] for label in used]),
    )


def as_parameters(
    best: BestFit, texts: Mapping[str, str], values: Floats, sigmas: Floats
) -> tuple[BestFit, list[int], Ints]:
    """Return the fit of a model in which each quantity is a parameter, and where those lie.

    The last array has each parameter's place in the original model, or −1.

    A tight constraint ties the parameter to its formula, so its profile is the quantity's own.
    """
    model, measurement = best.model, best.model.measurement
    names = [f"derived {number}" for number in range(len(texts))]
    settings = [
        Setting(name, [value], [(-math.inf, math.inf)])
        for name, value in zip(names, values.tolist(), strict=True)
    ]
    ties = [
        FormulaConstraint(name, f"({text}) - {formulas.quoted(name)}", TIE * sigma)
        for name, text, sigma in zip(names, texts.values(), sigmas.tolist(), strict=True)
    ]
    config = replace(measurement.config, parameters=[*measurement.config.parameters, *settings])
    measurement = replace(measurement, config=config, constraints=[*measurement.constraints, *ties])
    workspace = replace(model.workspace, measurements=[measurement])
    tied = counterpart(best.fitter, workspace, best.fitter.name)
    fitter = Fitter(tied.model, best.fitter.minimizer.name, tied.model.poi_index)
    indices = [tied.model.labels.index(name) for name in names]
    return BestFit(fitter, tied.theta(best.minimum.theta), known=True), indices, tied.source


def _where(name: str) -> str:
    return f"the derived quantity {name!r}"
