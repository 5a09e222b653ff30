"""normsys as a list of its E factors, for combinations in which each acts on few of the samples.

It gives what the table in `normsys` gives. Its own arrays have the batch axis first.
"""

from functools import cached_property, partial

import numpy as np

from hepfit.arrays import Floats, Ints, places_in_runs
from hepfit.model.modifiers import Tabulated
from hepfit.model.normsys import code4, code4_factors
from hepfit.model.segments import Segments


class _Groups:
    """Entries sorted by a key, so that those which share one can be summed or multiplied."""

    def __init__(self, keys: Ints) -> None:
        self.order = keys.argsort(kind="stable")
        self.keys, self.starts, *_ = np.unique_all(keys[self.order])


class SparseNormSys:
    """Factor e is that of `parameter[e]` on `sample[e]`, and is `hi_lo[:, e]` at α = ±1."""

    def __init__(
        self,
        columns: slice,
        parameter: Ints,
        sample: Ints,
        hi_lo: Floats,
        segments: Segments,
        width: int,
    ) -> None:
        self.columns, self.samples = columns, len(segments) * width
        self.count = count = columns.stop - columns.start
        self.by_parameter = _Groups(parameter)
        order = self.by_parameter.order
        self.parameter, self.sample = parameter[order], sample[order]
        self.coefficients, self.logs = code4(hi_lo[:, order])
        self.by_sample = _Groups(self.sample)
        # Each factor has a term in the derivative of every bin of its segment.
        segment, place = np.divmod(self.sample, width)
        lengths = segments.lengths[segment]
        factor = np.arange(len(order)).repeat(lengths)
        bins = segments.starts[segment][factor] + places_in_runs(lengths)
        self.terms = _Groups(bins * count + self.parameter[factor])
        self.term_factor = factor[self.terms.order]
        self.term_cell = (bins * width + place[factor])[self.terms.order]
        self.term_bin, self.term_parameter = np.divmod(self.terms.keys, count)
        self.numbers = 6 * len(order) + 2 * len(factor)  # in the working arrays of one row

    def at(self, theta: Floats) -> "SparseNormSysAt":
        return SparseNormSysAt(self, theta[self.columns].T)

    @cached_property
    def factors_at(self) -> Tabulated:
        return Tabulated(partial(code4_factors, self.coefficients, self.logs))

    def total(self, values: Floats) -> Floats:
        """Sum values (…, E) over the factors of each parameter, with the axes reversed."""
        sums = np.zeros((self.count, *values.shape[-2::-1]))
        sums[self.by_parameter.keys] = np.add.reduceat(values, self.by_parameter.starts, axis=-1).T
        return sums


class SparseNormSysAt:
    """The factors at a batch of points. `slopes` and `curvatures` are f′/f and f″/f."""

    def __init__(self, modifier: SparseNormSys, alpha: Floats) -> None:
        self.modifier, self.columns = modifier, modifier.columns
        alpha = alpha.take(modifier.parameter, axis=1)
        inside = alpha.clip(-1.0, 1.0)
        each, slope, half_curvature = np.zeros((3, *alpha.shape))
        for coefficient in modifier.coefficients[::-1]:  # Horner's rule, with two derivatives
            for this, lower in ((half_curvature, slope), (slope, each), (each, coefficient)):
                this *= inside
                this += lower
        self.slopes, self.curvatures = slope / each, 2 * half_curvature / each
        self.each = each * np.exp(abs(alpha - inside) * np.where(alpha > 0, *modifier.logs))
        groups = modifier.by_sample
        self.value: Floats = np.ones((modifier.samples, len(alpha)))
        grouped = self.each.take(groups.order, axis=1)
        self.value[groups.keys] = np.multiply.reduceat(grouped, groups.starts, axis=1).T

    @property
    def log_slopes(self) -> Floats:
        modifier = self.modifier
        slopes = np.zeros((len(self.each), modifier.samples, modifier.count))
        slopes[:, modifier.sample, modifier.parameter] = self.slopes
        return slopes

    def jacobian(self, cells: Floats, segments: Segments, out: Floats) -> None:
        modifier = self.modifier
        terms = cells.reshape(-1, cells.shape[-1]).T.take(modifier.term_cell, axis=1)
        terms *= self.slopes.take(modifier.term_factor, axis=1)
        sums = np.add.reduceat(terms, modifier.terms.starts, axis=1)
        out[modifier.term_bin, :, modifier.term_parameter] = sums.T

    def pull_back(self, weight: Floats) -> Floats:
        return self.modifier.total(weight.T.take(self.modifier.sample, axis=1) * self.slopes)

    def curvature(self, weight: Floats) -> Floats:
        return self.modifier.total(weight.T.take(self.modifier.sample, axis=1) * self.curvatures)

    hessian_diagonal = curvature

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        own = weight.T.take(self.modifier.sample, axis=1)[:, None]
        return self.modifier.total(
            own * (self.modifier.factors_at(alphas) / self.each[:, None] - 1)
        )
