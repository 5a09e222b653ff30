"""The share of a curve's integral that lies in each bin, with its derivatives.

Here a batch's rows come first: a parameter is (R, 1), and a curve (R, points).
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.densities.sampled import Sampled, Values, mapped
from hepfit.workspace import formulas
from hepfit.workspace.calculus import Jet, Order, chain
from hepfit.workspace.families import Curve

# Gauss's rule of three points, on a panel from 0 to 1.
NODES = 0.5 + np.array([-1, 0, 1]) * 0.15**0.5
WEIGHTS = np.array([5, 8, 5]) / 18
# A bin's panels are narrow enough if their midpoints alone give its integral to this share. The
# rule's own error, which is of the sixth order in their width, is then below 1e-7.
MIDPOINT_ERROR = 0.015
# Bins with less than this share of the whole integral are held to that error of this share.
FAINT = 1e-9
# The panels end at about this many in all, or so many in each bin. Only a step or a pole gets here.
MOST_PANELS, MOST_IN_FINE_BINS = 8192, 8


def summed(jets: Sequence[Jet], order: Order) -> Jet:
    return reduce(lambda total, jet: chain("+", [total, jet], order), jets)


class Quadrature:
    """A formula's integrals over bins. Each row has as many panels in a bin as its curve needs."""

    def __init__(self, text: str, variable: str, edges: Floats) -> None:
        self.text, self.variable, self.edges = text, variable, edges
        self.widths = np.diff(edges)
        self.most = max(MOST_PANELS // len(self.widths), MOST_IN_FINE_BINS)
        self._rules: dict[int, Sampled] = {}

    def _rule(self, panels: int) -> Sampled:
        """Return the formula at points (nodes, panels, bins)."""
        if panels not in self._rules:
            offsets = (NODES[:, None] + np.arange(panels)) / panels
            points = self.edges[:-1] + offsets[..., None] * self.widths
            self._rules[panels] = Sampled([self.text], self.variable, points.ravel())
        return self._rules[panels]

    def at(self, values: Values, rows: int, order: Order, panels: int = 1) -> Jet:
        (curve,) = self._rule(panels).at(values, rows, order)
        weights = WEIGHTS.repeat(panels) / panels
        result = mapped(curve, lambda x: weights @ x.reshape(rows, 3 * panels, -1) * self.widths)
        needed = self._needed(curve.value.reshape(rows, 3, panels, -1))
        for more in sorted(set(needed.tolist()) - {panels}):
            own = (needed == more).nonzero()[0]
            finer = self.at({name: x[own] for name, x in values.items()}, len(own), order, more)
            _put(result, own, finer)
        return result

    def _needed(self, curve: Floats) -> Ints:
        """Return the panels that each row needs, given its curve (R, nodes, panels, bins)."""
        left, middle, right = curve.swapaxes(0, 1)
        panels = curve.shape[2]
        error = WEIGHTS[0] * abs(left + right - 2 * middle).sum(axis=1)
        size = WEIGHTS.repeat(panels) @ abs(curve).reshape(len(curve), 3 * panels, -1)
        total = size.sum(axis=1, keepdims=True)
        worst = (error / (size + FAINT * total)).max(axis=1)
        # A peak may hide between the points. A curve that has no value gains nothing from more.
        worst = np.where(total[:, 0] == 0, 1.0, worst)
        doublings = np.ceil(np.log2(np.fmax(worst / MIDPOINT_ERROR, 1.0)) / 2)
        needed: Ints = np.minimum(panels << doublings.astype(np.intp), self.most)
        return needed


def _put(whole: Jet, rows: Ints, part: Jet) -> None:
    whole.value[rows] = part.value
    for name, slope in part.slopes.items():
        whole.slopes[name][rows] = slope
    for pair, curvature in part.curvatures.items():
        whole.curvatures[pair][rows] = curvature


class ClosedForm:
    """Integrals over bins, as the differences of the terms of an antiderivative."""

    def __init__(self, terms: Sequence[str], variable: str, edges: Floats) -> None:
        self.terms = Sampled(terms, variable, edges)

    def at(self, values: Values, rows: int, order: Order) -> Jet:
        terms = self.terms.at(values, rows, order)
        return summed([mapped(term, lambda x: x[:, 1:] - x[:, :-1]) for term in terms], order)


class Shares:
    """A curve's share of each bin. At `centres`, that is its density there times the width."""

    def __init__(self, curve: Curve, variable: str, edges: Floats, centres: bool) -> None:
        self.names = [name for name in formulas.names_in(curve.formula) if name != variable]
        self.widths = np.diff(edges)
        self.integrals: ClosedForm | Quadrature = Quadrature(curve.formula, variable, edges)
        if curve.integral:
            self.integrals = ClosedForm(
                curve.integral, variable, edges[[0, -1]] if centres else edges
            )
        middles = edges[:-1] + self.widths / 2
        self.centres = Sampled([curve.formula], variable, middles) if centres else None
        self._last: dict[Order, tuple[list[float], Jet]] = {}

    def at(self, values: Values, rows: int, order: Order) -> Jet:
        """Return the shares as (R, B), or as (1, B) if the rows do not differ.

        That is so for a shape whose parameters are fixed, which is then worked out only once.
        """
        own = {name: values[name] for name in self.names}
        if rows > 1 and any((x != x[0]).any() for x in own.values()):
            return self._at(own, rows, order)
        point = [x.item(0) for x in own.values()]
        last = self._last.get(order)
        if last is None or last[0] != point:
            first = {name: x[:1] for name, x in own.items()}
            last = self._last[order] = point, self._at(first, 1, order)
        return last[1]

    def _at(self, values: Values, rows: int, order: Order) -> Jet:
        parts = self.integrals.at(values, rows, order)
        total = mapped(parts, lambda x: x.sum(axis=1, keepdims=True))
        if self.centres:
            parts = mapped(self.centres.at(values, rows, order)[0], lambda x: x * self.widths)
        return chain("/", [parts, total], order)
