"""Factors on samples, or on their bins, that are formulas of parameters."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.formulas.forms import bound
from hepfit.model.formulas.table import FormulaTable, TableAt, Use
from hepfit.model.modifiers import SmoothFactorAt, nonzero
from hepfit.model.segments import Segments
from hepfit.workspace.spec import Formula


class FormulaFactors:
    """The product of the formulas on each sample, which has some of the `size` places."""

    def __init__(
        self, samples: Mapping[range, Sequence[Formula]], columns: Mapping[str, int], size: int
    ) -> None:
        alike: dict[str, tuple[Sequence[Formula], list[int]]] = {}
        for targets, formulas in samples.items():
            key = repr([(item.data, item.constants, item.parameters) for item in formulas])
            alike.setdefault(key, (formulas, []))[1].extend(targets)
        uses = [Use(bound(own, columns), np.array(targets)) for own, targets in alike.values()]
        self.table = FormulaTable(uses, size)
        self.columns: Ints = self.table.columns
        # The kernel adds to these columns of its Jacobian, which is far quicker through a slice.
        own = self.columns.tolist()
        contiguous = own and own[-1] - own[0] == len(own) - 1
        self.places = slice(own[0], own[-1] + 1) if contiguous else self.columns

    def at(self, theta: Floats) -> "FormulaFactorsAt":
        return FormulaFactorsAt(self.table.at(theta), self.places)


class FormulaFactorsAt(SmoothFactorAt):
    def __init__(self, formulas: TableAt, columns: slice | Ints) -> None:
        self.formulas, self.columns, self.theta = formulas, columns, formulas.theta
        self.value: Floats = nonzero(formulas.value)
        self.value[np.isinf(self.value)] = np.nan

    @cached_property
    def log_slopes(self) -> Floats:
        return self.formulas.slopes(1 / self.value)

    def jacobian(self, cells: Floats, segments: Segments) -> Floats:
        if not len(self.theta):  # the formulas are constants
            return np.zeros((len(cells), cells.shape[-1], 0))
        return super().jacobian(cells, segments)

    def curvature(self, weight: Floats) -> Floats:
        return self.formulas.curvature(weight / self.value)

    def hessian(self, weight: Floats) -> Floats:
        return self.formulas.hessian(weight / self.value)
