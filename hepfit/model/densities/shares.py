"""The share of a curve's integral that lies in each bin, with its derivatives.

As in `sampled`, `rows` is (G, R): the densities of a stack, and the rows of a batch.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.densities.sampled import VARIABLE, Sampled, Stacked, Values, in_rows, mapped
from hepfit.workspace.calculus import Jet, Order, chain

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
# Where only a total is wanted, it starts from at least so many bins, if there are as many.
BINS_OF_TOTAL = 100


def summed(jets: Sequence[Jet], order: Order) -> Jet:
    return reduce(lambda total, jet: chain("+", [total, jet], order), jets)


class Quadrature:
    """A formula's integrals over bins. Each row has as many panels in a bin as its curves need."""

    def __init__(self, curve: Stacked, edges: Floats) -> None:
        self.curve, self.edges, self.widths = curve, edges, np.diff(edges)
        self.most = max(MOST_PANELS // len(self.widths), MOST_IN_FINE_BINS)
        self._rules: dict[int, Sampled] = {}

    def _rule(self, panels: int) -> Sampled:
        """Return the formula at points (nodes, panels, bins)."""
        if panels not in self._rules:
            offsets = (NODES[:, None] + np.arange(panels)) / panels
            points = self.edges[:-1] + offsets[..., None] * self.widths
            self._rules[panels] = Sampled([self.curve], points.ravel())
        return self._rules[panels]

    def at(self, values: Values, rows: tuple[int, int], order: Order, panels: int = 1) -> Jet:
        (curve,) = self._rule(panels).at(values, rows, order)
        weights = WEIGHTS.repeat(panels) / panels
        result = mapped(curve, lambda x: weights @ x.reshape(*rows, 3 * panels, -1) * self.widths)
        needed = self._needed(curve.value.reshape(-1, 3, panels, len(self.widths)))
        needed = needed.reshape(rows).max(axis=0)
        for more in sorted(set(needed.tolist()) - {panels}):
            own = (needed == more).nonzero()[0]
            _put(result, own, self.at(in_rows(values, own), (rows[0], len(own)), order, more))
        return result

    def _needed(self, curve: Floats) -> Ints:
        """Return the panels that each curve needs, given as (G × R, nodes, panels, bins)."""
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
    whole.value[:, rows] = part.value
    for name, slope in part.slopes.items():
        whole.slopes[name][:, rows] = slope
    for pair, curvature in part.curvatures.items():
        whole.curvatures[pair][:, rows] = curvature


class ClosedForm:
    """Integrals over bins, as the differences of the terms of an antiderivative."""

    def __init__(self, terms: Sequence[Stacked], edges: Floats) -> None:
        self.terms = Sampled(terms, edges)

    def at(self, values: Values, rows: tuple[int, int], order: Order) -> Jet:
        terms = self.terms.at(values, rows, order)
        return summed([mapped(term, lambda x: x[..., 1:] - x[..., :-1]) for term in terms], order)


class Shares:
    """A curve's share of each bin. At `centres`, that is its density there times the width."""

    def __init__(
        self, curve: Stacked, integral: Sequence[Stacked], edges: Floats, centres: bool
    ) -> None:
        self.names = sorted({step for step in curve if isinstance(step, str)} - {VARIABLE})
        self.widths = np.diff(edges)
        self.centres = Sampled([curve], edges[:-1] + self.widths / 2) if centres else None
        self.integrals: ClosedForm | Quadrature
        if integral:
            self.integrals = ClosedForm(integral, edges[[0, -1]] if centres else edges)
        else:
            self.integrals = Quadrature(curve, _coarse(edges) if centres else edges)
        self._last: dict[Order, tuple[object, Jet]] = {}

    def at(self, values: Values, rows: tuple[int, int], order: Order) -> Jet:
        """Return the shares as (G, R, B), or as (G, 1, B) if the rows do not differ.

        That is so for a shape whose parameters are fixed, which is then worked out only once.
        """
        own = {name: values[name] for name in self.names}
        if rows[1] > 1 and any((x.value != x.value[:, :1]).any() for x in own.values()):
            return self._at(own, rows, order)
        first = in_rows(own, np.array([0]))
        point = [(x.value.tobytes(), bool(x.slopes)) for x in first.values()]
        last = self._last.get(order)
        if last is None or last[0] != point:
            last = self._last[order] = point, self._at(first, (rows[0], 1), order)
        return last[1]

    def _at(self, values: Values, rows: tuple[int, int], order: Order) -> Jet:
        parts = self.integrals.at(values, rows, order)
        total = mapped(parts, lambda x: x.sum(axis=-1, keepdims=True))
        if self.centres:
            parts = mapped(self.centres.at(values, rows, order)[0], lambda x: x * self.widths)
        return chain("/", [parts, total], order)


def _coarse(edges: Floats) -> Floats:
    """Return some of the edges, for an integral of which only the total is wanted."""
    return np.append(edges[:-1][:: max(len(edges) // BINS_OF_TOTAL, 1)], edges[-1])
