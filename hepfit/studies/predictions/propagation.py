"""Carry the parameters' covariance over to the yields, without forming the whole matrix.

Given the shared parameters, the local ones of different bins are independent. So a yield is a sum
of independent terms: one for each whitened shared parameter, and one for its own bin.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hepfit.arrays import Bools, Floats, diagonal, padded
from hepfit.inference.best_fit import BestFit, prior_widths
from hepfit.model.arrow import Arrow
from hepfit.model.model import Model
from hepfit.model.modifiers import NEGLIGIBLE
from hepfit.model.rates import Rates

# This share of a standard deviation gives a derivative.
TANGENT = 1e-4
# A fitted bin is known no worse than its own count. Steps of a whole standard deviation that
# exceed this by more than a tenth have spoilt the cancellations between the parameters.
MOST_EXCESS = 1.1


@dataclass(frozen=True)
class Spread:
    """The cells' yields, and their responses to independent variables of unit variance."""

    cells: Floats  # (B, S)
    shared: Floats  # (B, S, P)
    local: Floats  # (B, S, G): these variables differ from bin to bin
    loose: Bools  # (B, S): the cell depends on an undetermined parameter
    linear: bool = False

    @classmethod
    def prefit(cls, model: Model) -> Self:
        """Vary each parameter within its constraint. Free factors stay put."""
        kernel, widths = model.unmasked.kernel, prior_widths(model)
        slots = kernel.local.slots.T
        unit = Arrow(
            np.eye(kernel.shared),
            np.zeros((*slots.shape, kernel.shared)),
            np.tile(np.eye(slots.shape[1]), (len(slots), 1, 1)),
            slots,
        )
        return cls._of(model, model.nominal[:, 0], widths, unit, widths, linear=False)

    @classmethod
    def postfit(cls, best: BestFit) -> Self:
        """Use the differences over ±1σ, unless they spoil the cancellations of a tight fit."""
        model, (hessian, scale, *_) = best.model, best.curvature.determined
        sigma = np.where(best.curvature.held, 0.0, best.sigma)
        secant, tangent = (
            cls._of(model, best.theta, sigma, hessian, scale, linear) for linear in (False, True)
        )
        everything = np.ones((1, secant.cells.shape[1]))
        totals, wide, _ = secant.sums(slice(None), everything)
        narrow = np.maximum(tangent.sums(slice(None), everything)[1], np.sqrt(abs(totals) + 1))
        return secant if (wide < MOST_EXCESS * narrow)[:-1][~model.masked].all() else tangent

    @classmethod
    def _of(
        cls, model: Model, theta: Floats, sigma: Floats, hessian: Arrow, scale: Floats, linear: bool
    ) -> Self:
        """`hessian` is in the coordinates θ/`scale`; `sigma` is NaN where undetermined."""
        flat = np.isnan(sigma)
        steps = np.where(flat, TANGENT * (1 + abs(theta)), sigma * (TANGENT if linear else 1.0))
        shared, local = _slopes(model, theta, steps, hessian)
        flat_shared, flat_local = hessian.split(flat.astype(float))
        loose = (
            abs(shared) @ flat_shared + (abs(local) @ flat_local[..., None])[..., 0] > NEGLIGIBLE
        )
        scale_shared, scale_local = hessian.split(scale)
        local *= scale_local[:, None]
        shared *= scale_shared
        conditional = np.linalg.inv(hessian.local)
        shared -= local @ (conditional @ hessian.mixed)
        cells = Rates(model.unmasked.kernel, theta[:, None]).cells[..., 0]
        whitened = shared.reshape(cells.size, len(scale_shared)) @ _root(hessian.inverse(False))
        return cls(cells, whitened.reshape(shared.shape), local @ _root(conditional), loose, linear)

    def sums(self, bins: slice, weights: Floats) -> tuple[Floats, Floats, Bools]:
        """Add samples up by `weights` (sums, S). Return yields, uncertainties and `loose`.

        Each is (bins + 1, sums), and ends with the sum over the bins.
        """
        shared = _with_total(weights @ self.shared[bins])
        local = _with_total(((weights @ self.local[bins]) ** 2).sum(axis=-1))
        return (
            _with_total(self.cells[bins] @ weights.T),
            np.sqrt((shared**2).sum(axis=-1) + local),
            _with_total(self.loose[bins] @ weights.T) > 0,
        )


def _slopes(model: Model, theta: Floats, steps: Floats, shape: Arrow) -> tuple[Floats, Floats]:
    """Return the cells' central differences by the shared (B, S, P) and local (B, S, G) ones."""
    kernel, count = model.unmasked.kernel, len(shape.shared)
    # A local parameter touches one bin, so those of all the bins can move at once.
    groups = [[index] for index in range(count)] + [own[own >= 0] + count for own in shape.slots.T]
    changes = np.zeros((*kernel.nominal.shape[:2], len(groups)))
    moving = [number for number, group in enumerate(groups) if steps[group].any()]
    for first in range(0, len(moving), kernel.batch_size):
        chunk = moving[first : first + kernel.batch_size]
        moves = np.zeros((len(theta), len(chunk)))
        for row, number in enumerate(chunk):
            moves[groups[number], row] = steps[groups[number]]
        up, down = (Rates(kernel, theta[:, None] + sign * moves).cells for sign in (1, -1))
        changes[..., chunk] = up - down
    spans = 2 * np.where(steps > 0, steps, 1.0)
    local_spans = padded(spans[count:], 1.0)[shape.slots]
    return changes[..., :count] / spans[:count], changes[..., count:] / local_spans[:, None]


def _root(covariances: Floats) -> Floats:
    """Return R with R Rᵀ equal to each matrix. Unlike Cholesky's, it survives rounding."""
    widths = np.sqrt(abs(diagonal(covariances)))[..., None]
    values, vectors = np.linalg.eigh(covariances / widths / widths.swapaxes(-1, -2))
    root: Floats = widths * vectors * np.sqrt(np.maximum(values, 0.0))[..., None, :]
    return root


def _with_total(values: Floats) -> Floats:
    return np.concatenate([values, values.sum(axis=0, keepdims=True)])
