"""The likelihood as a cost function for the user's own `iminuit.Minuit`."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from hepfit.arrays import Floats
from hepfit.errors import check_loaded
from hepfit.model.likelihood import Data, Point
from hepfit.model.model import Model


class Cost:
    """−2 ln L of a model's floating parameters, with exact derivatives.

    `Minuit(cost, cost.start, name=cost.names)` takes the bounds and the gradient from it.
    The value includes pyhf's constants, and is ∞ where a rate is negative.

    Parameters
    ----------
    model
        What `load` returns.
    data
        Other observations than the model's: one `Data` set, or counts by the names of channels.

    Raises
    ------
    InputError
        If the data do not fit the model.

    Examples
    --------
    >>> from iminuit import Minuit
    >>> cost = hepfit.Cost(hepfit.counting([10], [100]), data={"counts": [125]})
    >>> round(Minuit(cost, cost.start, name=cost.names).migrad().values["mu"], 1)
    2.5
    """

    errordef = 1.0

    def __init__(self, model: Model, data: Data | Mapping[str, ArrayLike] | None = None) -> None:
        check_loaded(model, Model)
        model.check_without_envelope("a cost function has continuous parameters alone")
        if data is not None:
            model = model.derive(data=data)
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
