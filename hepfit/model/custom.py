"""Users' own factors, which may differ from bin to bin."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.modifiers import SmoothFactorAt, nonzero
from hepfit.workspace.plugins import ModifierPlugin


class Use(NamedTuple):
    plugin: ModifierPlugin
    columns: Ints
    cells: Ints


class CustomFactors:
    """Factors on different samples."""

    def __init__(self, uses: Sequence[Use], cells: int) -> None:
        self.columns: Ints = np.unique(np.concatenate([use.columns for use in uses]))
        # From here on, a use's columns count among this modifier's own.
        self.uses = [use._replace(columns=self.columns.searchsorted(use.columns)) for use in uses]
        self.cells = cells

    def at(self, theta: Floats) -> "CustomFactorsAt":
        return CustomFactorsAt(self, theta)


class CustomFactorsAt(SmoothFactorAt):
    def __init__(self, modifier: CustomFactors, theta: Floats) -> None:
        self.columns, self.uses = modifier.columns, modifier.uses
        self.theta = theta[self.columns]
        self.value: Floats = np.ones((modifier.cells, theta.shape[1]))
        for plugin, own, cells in self.uses:
            factor = plugin.factor(self.theta[own]).T
            self.value[cells] = np.where(np.isfinite(factor), nonzero(factor), np.nan)

    @cached_property
    def log_slopes(self) -> Floats:
        slopes = np.zeros((len(self.columns), *self.value.shape))
        for plugin, own, cells in self.uses:
            gradient = plugin.gradient(self.theta[own]).transpose(0, 2, 1)
            slopes[np.ix_(own, cells)] = gradient / self.value[cells]
        return np.ascontiguousarray(slopes.T)

    def curvature(self, weight: Floats) -> Floats:
        return np.asarray(np.einsum("ppr->pr", self._hessians(weight)))

    def hessian(self, weight: Floats) -> Floats:
        return self._hessians(weight)[..., 0]

    def _hessians(self, weight: Floats) -> Floats:
        result = np.zeros((len(self.columns), *self.theta.shape))
        for plugin, own, cells in self.uses:
            shares = (weight[cells] / self.value[cells]).T
            result[np.ix_(own, own)] += (plugin.hessian(self.theta[own]) * shares).sum(axis=-1)
        return result
