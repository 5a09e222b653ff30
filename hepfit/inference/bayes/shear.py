"""Straighten the curved ridges along which free factors make up for systematics.

A precise control region fixes the product of a free factor k and the systematics on its sample.
So the chains move k × exp(c(α)) in place of k, where c is a sum of one function of each α. The
products then vary little and linearly, and the steps can be several times as long.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.inference.bayes.coordinates import NEAR_BOUND
from hepfit.inference.bayes.laplace import Laplace, Peak
from hepfit.model.likelihood import Data

# A factor takes part if it is this many of its standard deviations above 0.
DETERMINED = 2.0
# The functions go through their values at these many standard deviations of each α.
NODES = np.array([-1.8, -0.8, 0.8, 1.8])
# Beyond its slope, no one α may shift the logarithm of a factor by more than this.
LARGEST_NONLINEAR = 0.5


@dataclass(frozen=True)
class Shear:
    """A map from the products to the factors. Rows count the nuisance parameters."""

    factors: Ints
    alphas: Ints
    centre: Floats  # (alphas, 1)
    width: Floats  # (alphas, 1)
    slopes: Floats  # (factors, alphas): of c at the centre, by α
    nonlinear: Floats  # (factors, basis functions × alphas): the rest of c

    @classmethod
    def about(cls, laplace: Laplace, peak: Peak) -> Self:
        values, widths, is_alpha = peak.theta[laplace.nuisances], peak.widths, laplace.is_alpha
        lower, upper = laplace.bounds
        # A bound at 0 stays where it is, but any other would be curved.
        margin = NEAR_BOUND * widths
        clear = ((lower == 0) | (values - lower > margin)) & (upper - values > margin)
        is_factor = laplace.flat & ~is_alpha & (clear & (values > DETERMINED * widths))[:, 0]
        factors, alphas = np.flatnonzero(is_factor), np.flatnonzero(is_alpha & is_factor.any())
        slopes: Floats = np.zeros((len(factors), len(alphas)))
        nonlinear: Floats = np.zeros((len(factors), len(NODES), len(alphas)))
        if slopes.size:
            slopes = _yield_slopes(laplace, peak, factors, alphas)
            at_nodes = _nonlinear(laplace, peak, factors, alphas, slopes)
            nonlinear = np.linalg.solve(_basis(NODES)[0].T, at_nodes)
        nonlinear = nonlinear.reshape(len(factors), len(NODES) * len(alphas))
        return cls(factors, alphas, values[alphas], widths[alphas], slopes, nonlinear)

    def exponents(self, theta: Floats) -> Floats:
        """Return c, as (factors, points). Only the α of `theta` matter."""
        offsets = theta[self.alphas] - self.centre
        basis = _basis(offsets / self.width)[0]
        result: Floats = self.slopes @ offsets + self.nonlinear @ np.vstack(list(basis))
        return result

    def factored(self, products: Floats) -> tuple[Floats, Floats]:
        """Return the parameters that have these products, and ln of the map's determinant."""
        if not self.slopes.size:
            return products, np.zeros(products.shape[1])
        theta, exponents = products.copy(), self.exponents(products)
        theta[self.factors] *= np.exp(-exponents)
        return theta, -exponents.sum(axis=0)

    def products(self, theta: Floats) -> Floats:
        """Undo `factored`."""
        products = theta.copy()
        products[self.factors] *= np.exp(self.exponents(theta))
        return products

    def pull_back(self, theta: Floats, gradient: Floats) -> Floats:
        """Turn a potential's gradient by θ into that by the products, with the determinant's."""
        if not self.slopes.size:
            return gradient
        by_exponent = 1 - gradient[self.factors] * theta[self.factors]
        basis_slopes = _basis((theta[self.alphas] - self.centre) / self.width)[1]
        by_basis = (self.nonlinear.T @ by_exponent).reshape(basis_slopes.shape)
        result = gradient.copy()
        result[self.factors] *= np.exp(-self.exponents(theta))
        result[self.alphas] += self.slopes.T @ by_exponent
        result[self.alphas] += (by_basis * basis_slopes).sum(axis=0) / self.width
        return result

    def precision(self, precision: Floats, theta: Floats) -> Floats:
        """Carry a precision matrix over to the products, at the centre (nuisances, 1)."""
        response, carried = -theta[self.factors] * self.slopes, precision.copy()
        carried[:, self.alphas] += carried[:, self.factors] @ response
        carried[self.alphas] += response.T @ carried[self.factors]
        return carried


def _basis(sigmas: Floats) -> tuple[Floats, Floats]:
    """Return two odd and two even functions that grow at most linearly, and their slopes."""
    root = np.sqrt(1 + sigmas**2)
    values = np.array([sigmas, sigmas / root, root - 1, 1 - 1 / root])
    return values, np.array([np.ones(sigmas.shape), root**-3, sigmas / root, sigmas / root**3])


def _yield_slopes(laplace: Laplace, peak: Peak, factors: Ints, alphas: Ints) -> Floats:
    """Return the derivatives by α of the logarithm of the yield that each factor scales."""
    # With no events, −ln L is the total rate and the constraints, which have no mixed terms.
    empty = Data(np.zeros(laplace.data.counts.shape), laplace.data.auxiliary)
    point = laplace.fitter.model.likelihood.at(peak.theta, empty)
    mixed = point.hessian().columns(laplace.nuisances[factors])[laplace.nuisances[alphas]].T
    yields = point.gradient[laplace.nuisances[factors]]
    result: Floats = np.divide(mixed, yields, out=np.zeros(mixed.shape), where=yields > 0)
    return result


def _nonlinear(laplace: Laplace, peak: Peak, factors: Ints, alphas: Ints, slopes: Floats) -> Floats:
    """Return what c must add to its slopes at the nodes, as (factors, nodes, alphas).

    Each α moves alone. A Newton step in the other parameters then takes out the part of the
    gradient that is not linear in that move.
    """
    likelihood, nuisances = laplace.fitter.model.likelihood, laplace.nuisances
    asimov = likelihood.asimov(peak.theta)
    point = likelihood.at(peak.theta, asimov)
    weight = np.where(asimov.counts > 0, 1 / point.positive_rates, 0.0)
    others = np.setdiff1d(np.arange(len(nuisances)), alphas)
    moved = np.concatenate([nuisances[factors], nuisances[alphas]])
    information = point.information(weight).columns(moved)[nuisances[others]]
    units = np.eye(len(others))[:, others.searchsorted(factors)]
    newton = np.linalg.solve(peak.precision[others][:, others], units).T
    size, nonlinear = peak.theta[nuisances[factors]], []
    for node in NODES:
        steps = node * peak.widths[alphas, 0]
        theta = peak.theta.repeat(len(alphas), axis=1)
        theta[nuisances[alphas], np.arange(len(alphas))] += steps
        theta[nuisances[factors]] *= np.exp(-slopes * steps)
        chunks = np.array_split(
            theta, math.ceil(len(alphas) / likelihood.kernel.batch_size), axis=1
        )
        gradient = np.hstack([_gradient(laplace, chunk, asimov) for chunk in chunks])
        linear = information @ np.vstack([-size * slopes * steps, np.diag(steps)])
        excess = (gradient - point.gradient)[nuisances[others]] - linear
        nonlinear.append(
            np.nan_to_num(newton @ excess / size).clip(-LARGEST_NONLINEAR, LARGEST_NONLINEAR)
        )
    return np.stack(nonlinear, axis=1)


def _gradient(laplace: Laplace, theta: Floats, data: Data) -> Floats:
    """Return the gradient of −ln L, or NaN where a rate is negative."""
    point = laplace.fitter.model.likelihood.at(theta, data.take([0] * theta.shape[1]))
    return np.where(np.isfinite(point.value), point.gradient_alone(), np.nan)
