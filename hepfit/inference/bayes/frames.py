"""The linear part of the chains' coordinates, and its adaptation to their draws."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from hepfit.arrays import Floats

# The old frame counts as this many draws, and this many more for each coordinate that is adapted
# with the others. That keeps the matrices invertible, and their noise small.
PRIOR_DRAWS, PRIOR_DRAWS_PER_COORDINATE = 10, 0.25
# A regression is shrunk as if this share of further draws had shown no trend.
SHRINKAGE = 0.1
# A slope's error is taken to be at most this many times that of independent draws.
NOISE_SIGMAS = 4.0
# Keeps u moving where all the draws of a warm-up had one value.
LEAST_SPREAD = 1e-3


@dataclass(frozen=True)
class Root:
    """A square root of a covariance matrix: dense in its first columns, and sparse in the rest.

    Given the shared parameters, those of different bins are independent. A product with the root of
    a model with many bins then takes a time in proportion to them, and not to their square.
    """

    dense: Floats  # (n, k)
    sparse: sparse.csr_array  # (n − k, n − k), lower triangular; the block above it is 0

    @classmethod
    def of(cls, triangular: Floats, dense: int) -> Self:
        """Keep the first `dense` columns of a lower triangular root dense."""
        return cls(triangular[:, :dense].copy(), sparse.csr_array(triangular[dense:, dense:]))

    @property
    def split(self) -> int:
        return int(self.dense.shape[1])

    def times(self, z: Floats) -> Floats:
        x = self.dense @ z[: self.split]
        if self.split < len(z):
            x[self.split :] += self.sparse @ z[self.split :]
        return x

    def transposed_times(self, gradient: Floats) -> Floats:
        if self.split == len(gradient):
            return self.dense.T @ gradient
        return np.vstack([self.dense.T @ gradient, self.sparse.T @ gradient[self.split :]])

    def solve(self, x: Floats) -> Floats:
        z = np.empty(x.shape)
        z[: self.split] = np.linalg.solve(self.dense[: self.split], x[: self.split])
        if self.split < len(x) and x.size:
            rest = x[self.split :] - self.dense[self.split :] @ z[: self.split]
            z[self.split :] = spsolve_triangular(self.sparse, rest)
        return z

    def after(self, first: "Root") -> "Root":
        """Return the product of this root and another."""
        dense = self.times(first.dense)
        return Root(dense, sparse.csr_array(self.sparse @ first.sparse))


@dataclass(frozen=True)
class Frame:
    """Coordinates (v, z) with u = middle + spread × v and x = centre + slopes · trends + root · z.

    The trends are the few functions of u along which the nuisance parameters follow μ.
    """

    centre: Floats  # (nuisances, chains)
    slopes: Floats  # (nuisances, trends)
    root: Root
    middle: Floats  # (chains,)
    spread: float

    def score(self, position: Floats) -> Floats:
        """Return u."""
        u: Floats = self.middle + self.spread * position[0]
        return u

    def detrended(self, position: Floats) -> Floats:
        """Return x without the part that follows u."""
        return self.centre + self.root.times(position[1:])

    def adapted(self, positions: Floats, gradients: Floats, trends: Floats, sets: int) -> Self:
        """Return the frame that suits some draws (coordinates, steps, chains) better."""
        u_mean, u = centred(self.score(positions)[None], sets)
        trend_mean, trends = centred(trends, sets)
        z_mean, z = centred(positions[1:], sets)
        gradients = centred(gradients[1:], sets)[1]
        slopes = _regression(z, trends)
        root = _balancing_root(z - slopes @ trends, gradients, self.root.split)
        # A Newton step from each draw has the same mean as the draw, and far less scatter.
        # That fails against a wall, so it may only take out what can be noise.
        noise = NOISE_SIGMAS / np.sqrt(trends.shape[1])
        newton = _regression(root.transposed_times(gradients), trends)
        slopes -= root.times(newton.clip(-noise, noise))
        return replace(
            self,
            centre=self.centre + self.root.times(z_mean - slopes @ trend_mean),
            slopes=self.slopes + self.root.times(slopes),
            root=self.root.after(root),
            middle=u_mean[0],
            spread=float(u.std()) + LEAST_SPREAD,
        )


def _balancing_root(z: Floats, gradients: Floats, dense: int) -> Root:
    """Return a root of the Σ that solves Σ cov(gradients) Σ = cov(z).

    The covariance of the draws and the inverse of that of the gradients both estimate the best
    metric. Σ, their geometric mean, needs far fewer draws than either.
    The coordinates after the first `dense` only get a scale each.
    """
    prior = (PRIOR_DRAWS + PRIOR_DRAWS_PER_COORDINATE * dense) * np.eye(dense)
    factor = np.linalg.cholesky(z[:dense] @ z[:dense].T + prior)
    steepness = gradients[:dense] @ gradients[:dense].T + prior
    values, vectors = np.linalg.eigh(factor.T @ steepness @ factor)
    columns = np.zeros((len(z), dense))
    columns[:dense] = factor @ (vectors * values**-0.25)
    spread, slope = ((array[dense:] ** 2).sum(axis=1) + PRIOR_DRAWS for array in (z, gradients))
    return Root(columns, sparse.diags_array((spread / slope) ** 0.25, format="csr"))


def _regression(values: Floats, trends: Floats) -> Floats:
    """Return least-squares slopes. The ridge holds back a trend that few draws have felt."""
    ridge = SHRINKAGE * trends.shape[1] * np.eye(len(trends))
    return np.linalg.solve(trends @ trends.T + ridge, trends @ values.T).T


def centred(draws: Floats, sets: int) -> tuple[Floats, Floats]:
    """Return each chain's data set's mean (n, chains), and the draws about it (n, all draws)."""
    size, steps, chains = draws.shape
    mean = draws.reshape(size, steps, sets, chains // sets).mean(axis=(1, 3))
    mean = mean.repeat(chains // sets, axis=1)
    return mean, (draws - mean[:, None]).reshape(size, steps * chains)
