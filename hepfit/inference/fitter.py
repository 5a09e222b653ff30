"""Fits of a model in which one parameter is singled out, to be held or left free."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np

from hepfit.arrays import NEGLIGIBLE, Floats, Ints
from hepfit.errors import ComputationError, InputError, listed
from hepfit.inference.poi_bounds import keeps_bounds, poi_range
from hepfit.minimize import (
    DISTINCT,
    REPORTED,
    TIGHT,
    Curvature,
    EnvelopeMinimizer,
    Fits,
    Minima,
    Minimizer,
    Nearby,
    Policy,
)
from hepfit.model.kernel import MANY_PARAMETERS
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.names import MinimizerName

# A fit that fails with a free factor this many times its start has lost it to infinity.
RUNAWAY = 100.0
# A batch of fits holds about this many numbers, which fit in a cache, within a range of rows.
BATCH_NUMBERS, FEWEST_ROWS, MOST_ROWS = 2**19, 16, 512


class Fitter:
    """Sets up and checks the fits of one inference. The singled-out parameter is called μ.

    `span` replaces the model's bounds on μ, and lifts the leftover upper ones of the other POIs.
    """

    def __init__(
        self, model: Model, minimizer: MinimizerName, index: int, span: Sequence[float] = ()
    ) -> None:
        self.model, self.index = model, index
        kind = EnvelopeMinimizer if model.likelihood.choices else Minimizer
        self.minimizer = kind(model.likelihood, minimizer, index)
        self.bounds = model.bounds.copy()
        if span:
            self._lift_leftovers()
            self.bounds[:, index, 0] = span

    def _lift_leftovers(self) -> None:
        for index in self.model.poi_indices:
            lower, upper = self.bounds[:, index, 0]
            if lower < upper and not keeps_bounds(self.model, index):
                self.bounds[1, index] = math.inf

    @classmethod
    def for_fits(cls, model: Model, minimizer: MinimizerName, *, leftover: bool = False) -> Self:
        """Keep to the model's bounds, but for the POIs' `leftover` upper ones. It needs no POI."""
        fitter = cls(model, minimizer, model.poi_indices[0] if model.poi else 0)
        if not leftover:
            fitter._lift_leftovers()
        return fitter

    @classmethod
    def for_tests(cls, model: Model, minimizer: MinimizerName, lowest: float = 0.0) -> Self:
        """Let the POI range from `lowest` to ∞, whatever the workspace says."""
        return cls(model, minimizer, _floating_poi(model), (lowest, math.inf))

    @classmethod
    def for_intervals(cls, model: Model, minimizer: MinimizerName) -> Self:
        """Keep to the POI's bounds, but for a leftover upper one."""
        index = _floating_poi(model)
        return cls(model, minimizer, index, poi_range(model, index))

    @property
    def name(self) -> str:
        return self.model.labels[self.index]

    @property
    def is_large(self) -> bool:
        """Whether fits are so dear that each precaution needs a cause."""
        return self.model.likelihood.kernel.shared > MANY_PARAMETERS

    @property
    def batch_rows(self) -> int:
        """How many fits to make at once. No result may depend on the number of workers."""
        kernel = self.model.likelihood.kernel
        return min(max(BATCH_NUMBERS // (kernel.size + kernel.bins), FEWEST_ROWS), MOST_ROWS)

    @property
    def lowest(self) -> float:
        return float(self.bounds[0, self.index, 0])

    @property
    def highest(self) -> float:
        return float(self.bounds[1, self.index, 0])

    @property
    def in_formula(self) -> bool:
        """Whether μ acts through a formula, so that the rates need not rise with it."""
        return self.index in self.model.likelihood.turns

    def about(self, index: int) -> Self:
        """Return the same fitter with another parameter singled out."""
        fitter = copy.copy(self)
        fitter.index = index
        return fitter

    def within(self, bounds: Floats) -> Self:
        """Return the same fitter with other bounds: (2, parameters, 1), or a set for each row."""
        fitter = copy.copy(self)
        fitter.bounds = bounds
        return fitter

    def near(self, minimum: Nearby | None) -> Self:
        """Return the same fitter, made quick for fits that lie near a known minimum."""
        fitter = copy.copy(self)
        fitter.minimizer = replace(self.minimizer, near=minimum)
        return fitter

    def for_toys(self, truth: Floats) -> Self:
        """Return a fitter for toys. In a large model, all their steps share one Hessian."""
        if not self.is_large:
            return self
        held = (self.bounds[0] == self.bounds[1]).all(axis=1)
        return self.near(Nearby.for_toys(self.model.likelihood, truth, held))

    def with_data(self, data: Data) -> Self:
        """Return the same fitter, had these data been observed."""
        fitter = copy.copy(self)
        fitter.model = self.model.derive(data=data)
        return fitter

    def holding(self, data: Data, start: Floats, indices: Ints, values: Floats) -> Fits:
        """Return fits that each hold some parameters, with `indices` and `values` as (held, rows).

        A value of NaN leaves its parameter free. Whatever has a single row is repeated.
        """
        rows = max(len(data), start.shape[1], values.shape[1])
        start, lower, upper, counts, auxiliary = (
            array.repeat(rows // array.shape[1], axis=1)
            for array in (start, *self.bounds, data.counts, data.auxiliary)
        )
        places = indices, np.arange(rows)
        for array in (start, lower, upper):
            array[places] = np.where(np.isnan(values), array[places], values)
        return Fits(start, lower, upper, counts, auxiliary)

    def fits(self, data: Data, start: Floats, mu: Floats | float = math.nan) -> Fits:
        """Return fits with μ held at `mu`, or free where that is NaN."""
        return self.holding(data, start, np.array([[self.index]]), np.reshape(mu, (1, -1)))

    def nearest(self, fits: Fits, policy: Policy) -> Minima:
        """Minimise each row. A fit that fails begins again from the model's own start."""
        return self.minimizer.minimize(fits, policy, [self.model.start])

    def lowest_of(self, fits: Fits) -> Minima:
        """Return the lowest minimum that any of several starts of one fit leads to."""
        minima = self.minimizer.minimize(fits, TIGHT)
        # Starts that reached the same minimum need only one search.
        distinct = np.unique_all((minima.converged_value / DISTINCT).round()).indices
        minima = self.minimizer.search(minima.take(distinct), REPORTED)
        return self.checked(minima.take([minima.converged_value.argmin()]))

    def conditional(self, data: Data, mu: float, *starts: Floats) -> Minima:
        """Fit with μ held, from the model's own start and any others."""
        return self.lowest_of(self.fits(data, np.hstack([self.model.start, *starts]), mu))

    def free(self, data: Data, *starts: Floats) -> Minima:
        """Fit with μ free. One start has no signal, so that the signal's scale cannot matter.

        In a large model only the likelier of the two is followed, unless it leads nowhere.
        """
        start = np.hstack([self.model.start, *(starts or [self.with_mu(self.model.start, 0.0)])])
        if self.is_large and not starts:
            start = start.clip(*self.bounds)
            with np.errstate(all="ignore"):
                values = self.model.likelihood.at(start, data.take([0, 0])).value
            with suppress(ComputationError):
                likelier = 1 if values[1] < values[0] else 0
                return self.lowest_of(self.fits(data, start[:, [likelier]]))
        return self.lowest_of(self.fits(data, start))

    def finish(self, minimum: Minima) -> tuple[Minima, Curvature]:
        """Give a fit that stands behind a reported number its last checks, and MIGRAD."""
        minimum, curvature = self.minimizer.finish(minimum)
        return self.checked(minimum), curvature

    def with_mu(self, theta: Floats, mu: float) -> Floats:
        theta = theta.copy()
        theta[self.index] = mu
        return theta

    def mu(self, minimum: Minima) -> float:
        return float(minimum.theta[self.index, 0])

    def checked(self, minima: Minima) -> Minima:
        """Return the fits if all converged, and raise if not."""
        if not minima.converged.all():
            raise self.failure(minima.take([minima.converged.argmin()]))
        return minima

    def failure(self, failed: Minima) -> ComputationError:
        """Return the error that says why a fit did not converge."""
        held = failed.lower[self.index] == failed.upper[self.index]
        which = f"the fit at {self.name} = {self.mu(failed):.4g}" if held else "the free fit"
        rates = self.model.likelihood.rates(failed.theta).total
        if rates.min() < -NEGLIGIBLE:
            return ComputationError(
                f"{which} finds no parameter values that keep the rate of "
                f"{self.model.bin_name(int(rates.argmin()))} from being negative; merge that "
                "bin with a neighbour, or loosen what is fixed or bounded"
            )
        return self.runaway(failed.theta, which) or ComputationError(
            f"{which} did not converge; look for suspect templates with `hepfit inspect`, and "
            "fix or bound any factor that the data cannot determine"
        )

    def runaway(self, theta: Floats, failed: str) -> ComputationError | None:
        """Return the error for what has `failed`, if it drove a free factor towards infinity."""
        growth = theta.max(axis=1) / np.maximum(abs(self.model.start[:, 0]), 1.0)
        lost = np.isinf(self.bounds[1, :, 0]) & (growth > RUNAWAY)
        lost[self.index] = False
        if not (names := [self.model.labels[index] for index in lost.nonzero()[0]]):
            return None
        return ComputationError(
            f"{failed} has no minimum: it drives {listed(names)} towards infinity, to make up "
            "for another factor or for a variation that empties the sample; set a range, as "
            f"with --bounds '{names[0]}=0,10'"
        )

    def impossible_bin(self, theta: Floats, data: Data) -> str | None:
        """Name a bin that makes the likelihood 0: it has events, but a factor of 0 empties it."""
        rates = self.model.likelihood.rates(theta).total
        impossible = (rates < NEGLIGIBLE) & (data.counts > 0)
        return self.model.bin_name(int(impossible.argmax())) if impossible.any() else None

    def check_possible(self, theta: Floats, data: Data) -> None:
        own = self.model.parameters[self.index].constraint
        if own == "poisson" and theta[self.index, 0] == 0 and data.auxiliary[self.index, 0] > 0:
            raise ComputationError(
                f"at {self.name} = 0 the likelihood is 0, because its Poisson constraint has "
                "events; choose another parameter with --poi"
            )
        if place := self.impossible_bin(theta, data):
            raise ComputationError(
                f"at {self.name} = {theta[self.index, 0]:.4g} the likelihood is 0, because "
                f"{place} has events and no expected rate; give that bin a background, or merge "
                "it with a neighbour"
            )


def _floating_poi(model: Model) -> int:
    if model.poi_held:
        raise InputError(f"{model.poi!r} is the parameter of interest here, so it cannot be fixed")
    return model.poi_index
