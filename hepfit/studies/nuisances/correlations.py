"""The correlations of the fitted parameters, and their principal components."""

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_count, check_loaded, listed
from hepfit.inference.best_fit import BestFit
from hepfit.inference.correlations import MOST_LOCAL, correlation_matrix
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.notes import Note
from hepfit.results.parameters import Component, Components, CorrelationMatrix

# No matrix is this large, so it limits nothing.
MOST_PARAMETERS = 10**6
# Weights that agree to so many decimals keep the parameters' order, whatever their rounding.
DECIMALS = 9


def correlations(
    model: Model, threshold: float = 0.2, *, size: int = 25, minimizer: MinimizerName = "newton"
) -> CorrelationMatrix:
    """Return the correlation matrix, thinned to what matters.

    It keeps the POI and each parameter with a correlation of at least `threshold`: of those, the
    pairs with the strongest, up to `size` parameters. The matrix is that of the Hessian.

    Parameters
    ----------
    model
        What `load` returns.
    threshold
        The least size of a correlation that is kept, from 0 to 1.
    size
        The most parameters to keep.
    minimizer
        As for `fit`.

    Returns
    -------
    CorrelationMatrix
        `labels` and `matrix`. Index it with two labels.

    Raises
    ------
    InputError
        If an option is out of its range.
    ComputationError
        If the fit fails, or determines no parameter.

    Examples
    --------
    >>> result = hepfit.correlations(hepfit.load("workspaces/search.json"), threshold=0.3)
    >>> round(result["ttbar_norm", "b_tagging"], 2)
    -0.71
    """
    check_loaded(model, Model)
    if not 0 <= threshold <= 1:
        raise InputError(
            f"the threshold of a correlation lies from 0 to 1, as 0.2; not {threshold}"
        )
    size = check_count("the size of the matrix", size, 2, MOST_PARAMETERS)
    best = BestFit.of(model, minimizer)
    labels, matrix = _matrix(best)
    pairs = np.argwhere(np.triu(abs(matrix) >= threshold, 1))
    strongest_first = (-abs(matrix[pairs[:, 0], pairs[:, 1]])).argsort(kind="stable")
    kept = {labels.index(model.poi)} if model.poi in labels else set()
    for pair in pairs[strongest_first].tolist():
        if len(larger := kept.union(pair)) <= size:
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

    They are the eigenvectors of the correlation matrix, and their widths are the roots of its
    eigenvalues.

    Parameters
    ----------
    model
        What `load` returns.
    count
        How many to give from each end.
    minimizer
        As for `fit`.

    Returns
    -------
    Components
        `most_constrained` and `least_constrained`, each with a `width` and `weights` by name.

    Raises
    ------
    InputError
        If `count` is not a positive integer.
    ComputationError
        If the fit fails, or determines no parameter.

    Examples
    --------
    >>> result = hepfit.components(hepfit.load("workspaces/search.json"), count=1)
    >>> list(result.most_constrained[0].weights)[:2]
    ['ttbar_norm', 'b_tagging']
    """
    check_loaded(model, Model)
    count = check_count("the number of components", count, 1, MOST_PARAMETERS)
    best = BestFit.of(model, minimizer)
    labels, matrix = _matrix(best)
    variances, vectors = np.linalg.eigh(matrix)
    widths = np.sqrt(np.maximum(variances, 0.0)).tolist()

    def component(index: int) -> Component:
        vector = vectors[:, index]
        order = (-abs(vector).round(DECIMALS)).argsort(kind="stable")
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


def _left_out(best: BestFit, labels: list[str]) -> list[Note]:
    notes = []
    lost = ~best.curvature.fixed & ~best.determined
    if names := [best.model.labels[index] for index in best.model.listing if lost[index]]:
        notes.append(Note(f"left out, as on a bound or undetermined: {listed(names)}", "missing"))
    if len(labels) < best.determined.sum():
        text = f"the per-bin parameters are left out, as there are more than {MOST_LOCAL}"
        if len(labels) < best.determined[: best.model.likelihood.kernel.shared].sum():
            text = f"the model is large, so the matrix has only {len(labels)} of its parameters"
        notes.append(Note(text, "missing"))
    return notes
