"""The linear part of the sampler's coordinates: its first guess, and its adaptation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepfit.arrays import Floats


@dataclass(frozen=True)
class Frame:
    """u = middle + spread × the first coordinate; x = centre + slopes · trends(u) + root · z."""

    centre: Floats  # (nuisances, chains)
    slopes: Floats  # (nuisances, trends)
    root: Floats
    middle: Floats  # (chains,)
    spread: float

    def score(self, position: Floats) -> Floats:
        u: Floats = self.middle + self.spread * position[0]
        return u

    def place(self, position: Floats, trends: Floats) -> Floats:
        return self.centre + self.slopes @ trends + self.root @ position[1:]

    def adapted(self, positions: Floats, gradients: Floats, trends: Floats, sets: int) -> Self:
        """Return the frame that suits some draws (coordinates, steps, chains) better.

        The covariance of the positions and the inverse of that of the gradients both estimate the
        best metric. Their geometric mean needs far fewer draws than either.
        """
        arrays = (self.score(positions)[None], trends, positions[1:], gradients[1:])
        (u_mean, u), (f_mean, f), (z_mean, z), (_, g) = (centred(array, sets) for array in arrays)
        slopes = _regression(z, f)
        scatter = z - slopes @ f
        # A few draws' worth of the old frame keeps both matrices invertible.
        old = (10 + len(z) / 4) * np.eye(len(z))
        factor = np.linalg.cholesky(scatter @ scatter.T + old)
        values, vectors = np.linalg.eigh(factor.T @ (g @ g.T + old) @ factor)
        root = factor @ (vectors * values**-0.25)
        # A Newton step from each draw has the same mean as the draw, and far less scatter.
        # That fails against a wall, so it may only take out what can be noise.
        noise = 4 / np.sqrt(f.shape[1])
        slopes -= root @ _regression(root.T @ g, f).clip(-noise, noise)
        return replace(
            self,
            centre=self.centre + self.root @ (z_mean - slopes @ f_mean),
            slopes=self.slopes + self.root @ slopes,
            root=self.root @ root,
            middle=u_mean[0],
            spread=float(u.std()) + 1e-3,
        )


def _regression(values: Floats, trends: Floats) -> Floats:
    """Return least-squares slopes. The ridge holds back a trend that few draws have felt."""
    ridge = 0.1 * trends.shape[1] * np.eye(len(trends))
    return np.linalg.solve(trends @ trends.T + ridge, trends @ values.T).T


def centred(draws: Floats, sets: int) -> tuple[Floats, Floats]:
    """Return each chain's data set's mean (n, chains), and the draws about it (n, all draws)."""
    size, steps, chains = draws.shape
    mean = draws.reshape(size, steps, sets, chains // sets).mean(axis=(1, 3))
    mean = mean.repeat(chains // sets, axis=1)
    return mean, (draws - mean[:, None]).reshape(size, steps * chains)
