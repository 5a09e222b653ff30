"""Pulls, correlations and principal components of the fit to the data."""

from typing import Any

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_count, check_loaded, listed
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitting import MOST_LOCAL, correlation_matrix
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model
from hepfit.results.base import optional
from hepfit.results.parameters import Component, Components, CorrelationMatrix, Pull, Pulls


def pulls(model: Model, *, minimizer: MinimizerName = "newton") -> Pulls:
    """Compare each floating parameter with its constraint."""
    check_loaded(model, Model)
    best = BestFit.of(model, minimizer)
    fields = fitted(best)
    parameters = [
        Pull(
            **fields[index],
            at_bound=bool(best.curvature.at_bound[index]),
            per_bin=model.parameters[index].channel is not None,
        )
        for index in model.listing
        if not best.curvature.fixed[index]
    ]
    return Pulls(parameters=parameters, **best.record())


def fitted(best: BestFit) -> list[dict[str, Any]]:
    """Return the fields of `Fitted` for each parameter."""
    keys = ("value", "uncertainty", "pull", "constraint")
    rows = np.transpose([best.theta, best.sigma, *best.pulls()]).tolist()
    return [
        {"name": name, **dict(zip(keys, map(optional, row), strict=True))}
        for name, row in zip(best.model.labels, rows, strict=True)
    ]


def correlations(
    model: Model, threshold: float = 0.2, *, size: int = 25, minimizer: MinimizerName = "newton"
) -> CorrelationMatrix:
    """Return the correlation matrix, thinned to what matters.

    It keeps the POI and each parameter with a correlation of at least `threshold`: of those, the
    pairs with the strongest, up to `size` parameters.
    """
    check_loaded(model, Model)
    if not 0 <= threshold <= 1:
        raise InputError(
            f"the threshold of a correlation lies from 0 to 1, as 0.2; not {threshold}"
        )
    size = check_count("the size of the matrix", size, 2, 10**6)
    best = BestFit.of(model, minimizer)
    labels, matrix = _matrix(best)
    strength = np.triu(abs(matrix) + 1, 1).ravel() - 1
    strong = np.flatnonzero(strength >= threshold)
    kept = {labels.index(model.poi)} if model.poi in labels else set()
    for place in strong[(-strength[strong]).argsort(kind="stable")].tolist():
        if len(larger := kept.union(divmod(place, len(labels)))) <= size:
            kept = larger
    rows = sorted(kept)
    return CorrelationMatrix(
        labels=[labels[row] for row in rows],
        matrix=matrix.take(rows, 0).take(rows, 1).tolist(),
        threshold=float(threshold),
        size=size,
        floating=len(labels),
        **best.record(_left_out(best, labels)),
    )


def components(model: Model, count: int = 3, *, minimizer: MinimizerName = "newton") -> Components:
    """Return the `count` combinations of parameters that the data constrain most, and least.

    They are the eigenvectors of the correlation matrix.
    """
    check_loaded(model, Model)
    count = check_count("the number of components", count, 1, 10**6)
    best = BestFit.of(model, minimizer)
    labels, matrix = _matrix(best)
    variances, vectors = np.linalg.eigh(matrix)
    widths = np.sqrt(np.maximum(variances, 0.0)).tolist()

    def component(index: int) -> Component:
        vector = vectors[:, index]
        order = (-abs(vector).round(9)).argsort(kind="stable")
        weights = (vector * np.sign(vector[order[0]])).tolist()
        return Component(width=widths[index], weights={labels[i]: weights[i] for i in order})

    middle = (len(labels) + 1) // 2
    return Components(
        most_constrained=[component(index) for index in range(middle)[:count]],
        least_constrained=[component(index) for index in range(middle, len(labels))[::-1][:count]],
        widths=widths,
        **best.record(_left_out(best, labels)),
    )


def _matrix(best: BestFit) -> tuple[list[str], Floats]:
    labels, matrix = correlation_matrix(best)
    if not labels:
        raise ComputationError(
            "there are no correlations: every parameter is fixed, on a bound or undetermined; "
            "`hepfit fit` shows which"
        )
    return labels, matrix


def _left_out(best: BestFit, labels: list[str]) -> list[str]:
    notes = []
    lost = ~best.curvature.fixed & ~best.determined
    if names := [best.model.labels[index] for index in best.model.listing if lost[index]]:
        notes.append(f"left out, as on a bound or undetermined: {listed(names)}")
    if len(labels) < best.determined.sum():
        notes.append(f"the per-bin parameters are left out, as there are more than {MOST_LOCAL}")
    return notes
