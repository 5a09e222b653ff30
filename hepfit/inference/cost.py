"""The likelihood as a cost function for the user's own `iminuit.Minuit`."""

import numpy as np
from numpy.typing import ArrayLike

from hepfit.arrays import Floats
from hepfit.errors import check_loaded
from hepfit.model.likelihood import Point
from hepfit.model.model import Model


class Cost:
    """−2 ln L of a model's floating parameters, with exact derivatives.

    `Minuit(cost, cost.start)` takes the names, the bounds and the gradient from it.
    The value includes pyhf's constants, and is ∞ where a rate is negative.
    """

    errordef = 1.0

    def __init__(self, model: Model) -> None:
        check_loaded(model, Model)
        lower, upper = model.bounds[..., 0]
        self._model = model
        self._floating = np.array([i for i in model.listing if lower[i] < upper[i]], dtype=np.intp)
        self._constant = model.likelihood.constant(model.data)
        self.names = [model.labels[index] for index in self._floating]
        self.start: Floats = model.start[self._floating, 0]
        # iminuit reads the names and limits from this attribute.
        self._parameters = {model.labels[i]: (lower[i], upper[i]) for i in self._floating}

    def _at(self, values: ArrayLike) -> Point:
        theta = self._model.start.copy()
        theta[self._floating, 0] = values
        return self._model.likelihood.at(theta, self._model.data)

    def __call__(self, values: ArrayLike) -> float:
        return 2 * (float(self._at(values).value[0]) + self._constant)

    def grad(self, values: ArrayLike) -> Floats:
        """Return the gradient."""
        gradient: Floats = 2 * self._at(values).gradient[self._floating, 0]
        return gradient

    def hessian_matrix(self, values: ArrayLike) -> Floats:
        """Return the matrix of second derivatives."""
        return 2 * self._at(values).hessian().columns(self._floating)[self._floating]

    def rates(self, values: ArrayLike) -> Floats:
        """Return the expected count of every bin, in the order of the workspace's channels."""
        return self._at(values).rates.total[:, 0]
