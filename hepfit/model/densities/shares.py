"""The share of a curve's integral that lies in each bin, with its derivatives.

Here a batch's rows come first: a parameter is (R, 1), and a curve (R, points).
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.formulas.forms import Variable, bound, reduced
from hepfit.workspace import formulas
from hepfit.workspace.calculus import Jet, Order, chain, evaluate
from hepfit.workspace.families import Curve
from hepfit.workspace.spec import Formula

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

Values = Mapping[str, Floats]


def mapped(jet: Jet, change: Callable[[Floats], Floats]) -> Jet:
    """Apply a linear map to a value and its derivatives."""
    return Jet(
        change(jet.value),
        {name: change(slope) for name, slope in jet.slopes.items()},
        {pair: change(curvature) for pair, curvature in jet.curvatures.items()},
    )


def summed(jets: Sequence[Jet], order: Order) -> Jet:
    return reduce(lambda total, jet: chain("+", [total, jet], order), jets)


class Sampled:
    """A formula at fixed points. What depends on them alone is worked out once."""

    def __init__(self, text: str, variable: str, points: Floats) -> None:
        names = [name for name in formulas.names_in(text) if name != variable]
        formula = Formula(text[:30], text, {variable: points.tolist()})
        columns = {name: column for column, name in enumerate(names)}
        form, self.constants, variables = reduced(bound([formula], columns), quadratics=False)
        self.names = {
            own: names[item.columns[0]] for own, item in variables.items() if type(item) is Variable
        }
        self.form, self.size = form, len(points)

    def at(self, values: Values, rows: int, order: Order) -> Jet:
        names = self.names
        own = {key: values[name] for key, name in names.items()}
        jet = evaluate(self.form, own, self.constants, order=order)
        named = Jet(
            jet.value,
            {names[key]: slope for key, slope in jet.slopes.items()},
            {(names[one], names[two]): x for (one, two), x in jet.curvatures.items()},
        )
        return mapped(named, lambda x: np.broadcast_to(x, (rows, self.size)))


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
            self._rules[panels] = Sampled(self.text, self.variable, points.ravel())
        return self._rules[panels]

    def at(self, values: Values, rows: int, order: Order, panels: int = 1) -> Jet:
        curve, weights = self._rule(panels).at(values, rows, order), WEIGHTS.repeat(panels) / panels
        result = mapped(curve, lambda x: weights @ x.reshape(rows, 3 * panels, -1) * self.widths)
        needed = self._needed(curve.value.reshape(rows, 3, panels, -1))
        for more in sorted(set(needed[needed > panels].tolist())):
            own = (needed == more).nonzero()[0]
            finer = self.at({name: x[own] for name, x in values.items()}, len(own), order, more)
            _put(result, own, finer)
        return result

    def _needed(self, curve: Floats) -> Ints:
        """Return the panels that each row needs, given its curve (R, nodes, panels, bins)."""
        left, middle, right = curve.swapaxes(0, 1)
        panels, sides = curve.shape[2], left + right
        error = WEIGHTS[0] * abs(sides - 2 * middle).sum(axis=1)
        size = (WEIGHTS[0] * (abs(left) + abs(right)) + WEIGHTS[1] * abs(middle)).sum(axis=1)
        total = size.sum(axis=1, keepdims=True)
        worst = (error / (size + FAINT * total)).max(axis=1)
        # A peak may hide between the points. A curve that has no value gains nothing from more.
        worst = np.where(total[:, 0] == 0, 1.0, np.nan_to_num(worst))
        doublings = np.ceil(np.log2(np.maximum(worst / MIDPOINT_ERROR, 1.0)) / 2)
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
        self.terms = [Sampled(text, variable, edges) for text in terms]

    def at(self, values: Values, rows: int, order: Order) -> Jet:
        return summed([mapped(term.at(values, rows, order), np.diff) for term in self.terms], order)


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
        self.centres = Sampled(curve.formula, variable, middles) if centres else None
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
            parts = mapped(self.centres.at(values, rows, order), lambda x: x * self.widths)
        return chain("/", [parts, total], order)
