"""Factors on samples, or on their bins, that are formulas of parameters."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints, ragged
from hepfit.model.factors import gathered_sum
from hepfit.model.formulas.forms import bound
from hepfit.model.formulas.table import FormulaTable, TableAt, Use
from hepfit.model.modifiers import SmoothFactorAt, nonzero
from hepfit.model.segments import Segments
from hepfit.workspace.spec import Formula


class FormulaFactors:
    """The product of the formulas on each sample, over `size` segments or bins of `width`."""

    def __init__(
        self,
        samples: Mapping[range, Sequence[Formula]],
        columns: Mapping[str, int],
        size: int,
        width: int,
    ) -> None:
        alike: dict[str, tuple[Sequence[Formula], list[int]]] = {}
        for targets, formulas in samples.items():
            key = repr([(item.data, item.constants, item.parameters) for item in formulas])
            alike.setdefault(key, (formulas, []))[1].extend(targets)
        uses = [Use(bound(own, columns), np.array(targets)) for own, targets in alike.values()]
        self.table = FormulaTable(uses, size * width)
        self.columns: Ints = self.table.columns
        own = self.columns.tolist()
        contiguous = own and own[-1] - own[0] == len(own) - 1
        self.places = slice(own[0], own[-1] + 1) if contiguous else self.columns
        # Where each target is one cell, most of the Jacobian is 0. These entries are not.
        cells, parameters = self.table.entries()
        pairs, owners = np.unique(cells // width * len(own) + parameters, return_inverse=True)
        self.filled = np.divmod(pairs, max(len(own), 1))  # their bins and parameters
        self.terms = ragged(owners, np.arange(len(owners)), len(pairs))

    def at(self, theta: Floats) -> "FormulaFactorsAt":
        return FormulaFactorsAt(self, self.table.at(theta))


class FormulaFactorsAt(SmoothFactorAt):
    def __init__(self, modifier: FormulaFactors, formulas: TableAt) -> None:
        self.modifier, self.formulas = modifier, formulas
        self.columns, self.theta = modifier.places, formulas.theta
        self.value: Floats = nonzero(formulas.value)
        self.value[np.isinf(self.value)] = np.nan

    @cached_property
    def log_slopes(self) -> Floats:
        return self.formulas.slopes(1 / self.value)

    def jacobian(self, cells: Floats, segments: Segments) -> Floats:
        result = np.zeros((len(cells), cells.shape[-1], len(self.theta)))
        if not len(self.theta):  # the formulas are constants
            return result
        if len(segments) < len(cells) or self.modifier.table.quadratics:
            return segments.contract(cells, self.log_slopes, result)
        entries = self.formulas.entries(cells.reshape(self.value.shape) / self.value)
        bins, parameters = self.modifier.filled
        result[bins, :, parameters] = gathered_sum(entries, self.modifier.terms)
        return result

    def curvature(self, weight: Floats) -> Floats:
        return self.formulas.curvature(weight / self.value)

    def hessian(self, weight: Floats) -> Floats:
        return self.formulas.hessian(weight / self.value)
