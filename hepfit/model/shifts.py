"""Sums of shifts between an up and a down variation: histosys, and the core of lnN and shape."""

import numpy as np

from hepfit.arrays import Floats, Ints


class Shifts:
    """pyhf's code4p: a cell moves by odd × α + even × w h(α/w), where w is 1 for a histosys.

    h is |α| beyond ±1, and α²(15 − 10α² + 3α⁴)/8 between. A parameter may have several widths w,
    each with its own layer of even parts.
    """

    def __init__(
        self,
        columns: slice | Ints,
        parameter: Ints,
        cell: Ints,
        up_down: Floats,
        shape: tuple[int, int, int],
        widths: Floats | None = None,
    ) -> None:
        self.columns = columns
        self.widths = np.ones((1, 1, 1))  # (layers, P, 1)
        layer: Ints | int = 0
        if widths is not None:
            pairs, position = np.unique(parameter + 1j * widths, return_inverse=True)
            owners = pairs.real.astype(np.intp)
            layers = np.arange(len(owners)) - owners.searchsorted(owners)
            self.widths, layer = np.ones((layers.max() + 1, shape[2], 1)), layers[position]
            self.widths[layers, owners, 0] = pairs.imag
        up, down = up_down
        self.flat = np.zeros((1 + len(self.widths), shape[0] * shape[1], shape[2]))
        self.flat[0, cell, parameter] = (up - down) / 2
        self.flat[1 + layer, cell, parameter] = (up + down) / 2

        self.shape = shape  # (B, S, P)

    @property
    def parts(self) -> Floats:
        """The odd part, then the even ones, each as (B, S, P)."""
        return self.flat.reshape(-1, *self.shape)

    def at(self, theta: Floats) -> "ShiftsAt":
        return ShiftsAt(self, theta[self.columns])

    def basis(self, alpha: Floats) -> tuple[Floats, Floats, Floats]:
        """Return w h(α/w) and its two derivatives, each as (layers, P, R)."""
        x = (alpha / self.widths).clip(-1.0, 1.0)
        square = x * x
        value = alpha * x * (1.875 + square * (0.375 * square - 1.25))
        slope = x * (3.75 + square * (2.25 * square - 5.0))
        curvature = (3.75 + square * (11.25 * square - 15.0)) / self.widths
        return value, slope, curvature


class ShiftsAt:
    """The shifts at a batch of α. A weight has the shape of the cells, (B, S, R)."""

    def __init__(self, modifier: Shifts, alpha: Floats) -> None:
        self.modifier, self.columns, self.alpha = modifier, modifier.columns, alpha
        self.h, self.h_slope, self.h_curvature = modifier.basis(alpha)
        value = modifier.flat[0] @ alpha
        for layer, h in enumerate(self.h, 1):
            value += modifier.flat[layer] @ h
        self.value: Floats = value.reshape(*modifier.shape[:2], -1)

    def jacobian(self, factors: Floats) -> Floats:
        """Return the derivatives of the bins' rates (B, R, P), given the cells' factors."""
        factors, parts = factors.transpose(0, 2, 1), self.modifier.parts
        result: Floats = factors @ parts[0]
        for layer, h_slope in enumerate(self.h_slope, 1):
            slopes = factors @ parts[layer]
            slopes *= h_slope.T.copy()
            result += slopes
        return result

    def slopes(self) -> Floats:
        """Return the derivatives of the shifts in a batch of one row, as (B, S, P)."""
        parts = self.modifier.parts
        result: Floats = parts[0]
        for layer, h_slope in enumerate(self.h_slope, 1):
            result = result + parts[layer] * h_slope[:, 0]
        return result

    def changes(self, alpha: Floats) -> Floats:
        """Return the shifts' changes (B, S, P) in one row, as each α alone takes its new value."""
        parts = self.modifier.parts
        result: Floats = parts[0] * (alpha - self.alpha)[:, 0]
        for layer, change in enumerate(self.modifier.basis(alpha)[0] - self.h, 1):
            result += parts[layer] * change[:, 0]
        return result

    def pull_back(self, weight: Floats) -> Floats:
        """Return Σ weight × the shift's derivative for each parameter, as (P, R)."""
        sums = self.modifier.flat.transpose(0, 2, 1) @ weight.reshape(-1, weight.shape[-1])
        result: Floats = sums[0] + (sums[1:] * self.h_slope).sum(axis=0)
        return result

    def curvature(self, weight: Floats) -> Floats:
        """Return Σ weight × the shift's second derivative for each parameter, as (P, R)."""
        even = self.modifier.flat[1:].transpose(0, 2, 1) @ weight.reshape(-1, weight.shape[-1])
        result: Floats = (even * self.h_curvature).sum(axis=0)
        return result

    def hessian(self, weight: Floats) -> Floats:
        """Return Σ weight × the shifts' Hessian in a batch of one row."""
        return np.diag(self.curvature(weight)[:, 0])

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        """Return Σ weight × the shift's change for each t in `alphas`, as (P, points, R)."""
        sums = self.modifier.flat.transpose(0, 2, 1) @ weight.reshape(-1, weight.shape[-1])
        now = sums[0] * self.alpha + (sums[1:] * self.h).sum(axis=0)
        h = self.modifier.basis(alphas[None])[0]
        moves = np.stack(np.broadcast_arrays(alphas, *h, -1.0), axis=-1)
        result: Floats = moves @ np.stack([*sums, now], axis=1)
        return result
