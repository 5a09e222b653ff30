"""Factors on whole samples that are formulas of parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.modifiers import SmoothFactorAt, nonzero
from hepfit.workspace.calculus import Program, evaluate


@dataclass(frozen=True)
class Formulas:
    columns: Ints
    positions: dict[str, int]  # of each name in `columns`
    programs: dict[Program, list[int]]  # the samples that have each product of formulas
    samples: int

    def at(self, theta: Floats) -> "FormulasAt":
        return FormulasAt(self, theta)


class FormulasAt(SmoothFactorAt):
    def __init__(self, modifier: Formulas, theta: Floats) -> None:
        self.columns, self.positions = modifier.columns, modifier.positions
        self.theta = theta[self.columns]
        # Just above 0, a square root has finite derivatives.
        values = dict(zip(self.positions, nonzero(self.theta), strict=True))
        self.jets = [(evaluate(item, values), own) for item, own in modifier.programs.items()]
        self.value: Floats = np.ones((modifier.samples, theta.shape[1]))
        for jet, own in self.jets:
            self.value[own] = np.where(np.isfinite(jet.value), nonzero(jet.value), np.nan)

    @cached_property
    def log_slopes(self) -> Floats:
        slopes = np.zeros((*self.value.shape[::-1], len(self.columns)))
        for jet, own in self.jets:
            for name, slope in jet.slopes.items():
                slopes[:, own, self.positions[name]] = (slope / self.value[own]).T
        return slopes

    def _second_derivatives(self, weight: Floats) -> list[tuple[int, int, Floats]]:
        shares = [(weight[own] / self.value[own]).sum(axis=0) for _, own in self.jets]
        return [
            (self.positions[first], self.positions[second], share * curvature)
            for (jet, _), share in zip(self.jets, shares, strict=True)
            for (first, second), curvature in jet.curvatures.items()
        ]

    def curvature(self, weight: Floats) -> Floats:
        result = np.zeros((len(self.columns), weight.shape[1]))
        for first, second, curvature in self._second_derivatives(weight):
            if first == second:
                result[first] += curvature
        return result

    def hessian(self, weight: Floats) -> Floats:
        result = np.zeros((len(self.columns), len(self.columns)))
        for first, second, curvature in self._second_derivatives(weight):
            result[first, second] += curvature[0]
        return result
