"""Fits of a model in which one parameter is singled out, to be held or left free."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, listed
from hepfit.minimize import Curvature, Fits, Minima, Minimizer, MinimizerName, Policy
from hepfit.minimize.steps import FLOOR, solve_normal
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.model.modifiers import NEGLIGIBLE
from hepfit.model.rates import Rates
from hepfit.results.base import Origin, optional

# A fit that fails with a free factor this many times its start has lost it to infinity.
RUNAWAY = 100.0


class Fitter:
    """Sets up and checks the fits of one inference. The singled-out parameter is called μ."""

    def __init__(
        self, model: Model, minimizer: MinimizerName, index: int, span: Sequence[float] = ()
    ) -> None:
        self.model, self.index, self.name = model, index, model.labels[index]
        self.minimizer = Minimizer(model.likelihood, minimizer, index)
        self.bounds = model.bounds.copy()
        if span:
            self.bounds[:, index, 0] = span
        self.lowest, self.highest = self.bounds[:, index, 0].tolist()

    @classmethod
    def for_tests(cls, model: Model, minimizer: MinimizerName, lowest: float = 0.0) -> Self:
        """Let the POI range from `lowest` to ∞, whatever the workspace says."""
        return cls(model, minimizer, _floating_poi(model), (lowest, math.inf))

    @classmethod
    def for_intervals(cls, model: Model, minimizer: MinimizerName) -> Self:
        """Keep to the user's bounds on the POI; of a free factor's own, only to one below 0."""
        index = _floating_poi(model)
        bounds = model.parameters[index].bounds
        span = bounds if keeps_bounds(model, index) else (min(bounds[0], 0.0), math.inf)
        return cls(model, minimizer, index, span)

    @property
    def turning(self) -> bool:
        """Whether μ acts through a formula, so that the rates need not rise with it."""
        return self.index in self.model.likelihood.kernel.turning

    def with_data(self, data: Data) -> Self:
        """Return the same fitter, had these data been observed."""
        fitter = copy.copy(self)
        fitter.model = self.model.derive(data=data)
        return fitter

    def fits(self, data: Data, start: Floats, mu: Floats | float = math.nan) -> Fits:
        """Return fits with μ held at `mu`, or free where that is NaN. Single rows are repeated."""
        rows = max(len(data), start.shape[1], np.size(mu))
        start, lower, upper, counts, auxiliary = (
            array.repeat(rows // array.shape[1], axis=1)
            for array in (start, *self.bounds, data.counts, data.auxiliary)
        )
        held = ~np.isnan(mu)
        for array in (start, lower, upper):
            np.copyto(array[self.index], mu, where=held)
        return Fits(start, lower, upper, counts, auxiliary)

    def nearest(self, fits: Fits, policy: Policy) -> Minima:
        """Minimise each row. A fit that fails begins again from the model's own start."""
        return self.minimizer.minimize(fits, policy, [self.model.start])

    def lowest_of(self, fits: Fits) -> Minima:
        """Return the lowest minimum that any of several starts of one fit leads to."""
        minima = self.minimizer.minimize(fits)
        values = np.where(minima.converged, minima.value, np.inf)
        # Starts that reached the same minimum need only one search.
        distinct = np.unique_all(values.round(5)).indices
        minima = self.minimizer.search(minima.take(distinct))
        return self.checked(
            minima.take([np.where(minima.converged, minima.value, np.inf).argmin()])
        )

    def conditional(self, data: Data, mu: float, *starts: Floats) -> Minima:
        """Fit with μ held, from the model's own start and any others."""
        return self.lowest_of(self.fits(data, np.hstack([self.model.start, *starts]), mu))

    def free(self, data: Data, *starts: Floats) -> Minima:
        """Fit with μ free. One start has no signal, so that the signal's scale cannot matter."""
        start = np.hstack([self.model.start, *(starts or [self.with_mu(self.model.start, 0.0)])])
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
        if minima.converged.all():
            return minima
        failed = minima.take([minima.converged.argmin()])
        held = failed.lower[self.index] == failed.upper[self.index]
        which = f"the fit at {self.name} = {self.mu(failed):.4g}" if held else "the free fit"
        rates = Rates(self.model.likelihood.kernel, failed.theta).total
        if rates.min() < -NEGLIGIBLE:
            raise ComputationError(
                f"{which} finds no parameter values that keep the rate of "
                f"{self.model.bin_name(int(rates.argmin()))} from being negative; merge that "
                "bin with a neighbour, or loosen what is fixed or bounded"
            )
        self.check_finite(failed.theta, which)
        raise ComputationError(
            f"{which} did not converge; look for suspect templates with `hepfit inspect`, and "
            "fix or bound any factor that the data cannot determine"
        )

    def check_finite(self, theta: Floats, failed: str) -> None:
        """Raise if what has `failed` did so because it drove a free factor towards infinity."""
        growth = theta.max(axis=1) / np.maximum(abs(self.model.start[:, 0]), 1.0)
        runaway = np.isinf(self.bounds[1, :, 0]) & (growth > RUNAWAY)
        runaway[self.index] = False
        if names := [self.model.labels[index] for index in runaway.nonzero()[0]]:
            raise ComputationError(
                f"{failed} has no minimum: it drives {listed(names)} towards infinity, to make up "
                "for another factor or for a variation that empties the sample; set a range, as "
                f"with --bounds '{names[0]}=0,10'"
            )

    def impossible_bin(self, theta: Floats, data: Data) -> str | None:
        """Name a bin that makes the likelihood 0: it has events, but a factor of 0 empties it."""
        rates = Rates(self.model.likelihood.kernel, theta).total
        impossible = (rates < NEGLIGIBLE) & (data.counts > 0)
        return self.model.bin_name(int(impossible.argmax())) if impossible.any() else None

    def check_possible(self, theta: Floats, data: Data) -> None:
        own = self.model.parameters[self.index].constraint
        if own == "poisson" and theta[self.index, 0] == 0 < data.auxiliary[self.index, 0]:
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

    def width(self, theta: Floats, data: Data) -> float:
        """Estimate μ's uncertainty from the Fisher information, to set the scale of a search."""
        if self.turning:
            from hepfit.inference.ranges import reach

            return reach(self, theta)
        point = self.model.likelihood.at(theta[:, None], data)
        held = self.bounds[0] == self.bounds[1]
        unit = self.with_mu(np.zeros_like(point.theta), 1.0)
        # A factor that the data cannot tell from μ makes up for it only until it reaches 0.
        room = (1 - unit) * (point.penalty_bend == 0) / (point.theta**2 + 1) / 4
        curvature = np.where(held, np.inf, point.penalty_bend + room + FLOOR)
        rates = point.positive_rates
        # One more event, shared between the bins, gives a model with no background a scale too.
        weight = 1 / (rates + 1 / len(rates))
        variance = solve_normal(point.rates.jacobian, weight, curvature, unit)[self.index, 0]
        if not 0 < variance < 0.01 / FLOOR:  # rounding may be to blame, so hold the others
            slopes = point.rates.jacobian.push_forward(unit)
            variance = 1 / ((weight * slopes**2).sum() + FLOOR)
        if not variance < 0.01 / FLOOR:
            raise ComputationError(
                f"no rate depends on {self.name}, so the data say nothing about it; "
                "check the signal's yields, or choose another parameter with --poi"
            )
        return math.sqrt(variance)

    def bound_notes(self, theta: Floats) -> list[str]:
        """Name the nuisance parameters that a bound holds, other than factors at 0."""
        lower, upper = self.bounds
        held = (
            (lower < upper)
            & (np.minimum(theta - lower, upper - theta) < 1e-6)
            & (abs(theta) > 1e-5)
        )
        held[self.index] = False
        if not (names := [self.model.labels[index] for index in held.nonzero()[0]]):
            return []
        return [f"a bound holds {listed(names)}, and so shapes this result; --bounds moves it"]

    def fit_notes(self, theta: Floats) -> list[str]:
        """Return the notes on a result that describes the fit to the model's data."""
        blind = ["the model is blind, so this describes its pre-fit Asimov data"]
        return blind * self.model.options.blind + self.bound_notes(theta)

    def record(self, notes: Sequence[str] = ()) -> dict[str, Any]:
        """Return the fields that every result of an inference has."""
        notes = [*self.model.workspace.reading.notes, *notes]
        fields = {"origin": origin(self.model), "poi": self.model.poi, "notes": notes}
        return fields | {"minimizer": self.minimizer.name}


def bounded_by_user(model: Model, index: int) -> bool:
    return any(index in model.select(pattern) for pattern in model.options.bounds)


def keeps_bounds(model: Model, index: int) -> bool:
    """Whether a POI's bounds mean something. Those of a plain free factor are leftovers."""
    parameter = model.parameters[index]
    needed = (
        parameter.constraint or parameter.kind == "lnU" or index in model.likelihood.kernel.turning
    )
    return bool(needed) or bounded_by_user(model, index)


def origin(model: Model) -> Origin:
    """Return what a result records of its model."""
    options = model.options
    return Origin(
        digest=model.digest,
        measurement=model.measurement.name,
        fix={key: value if value is None else float(value) for key, value in options.fix.items()},
        bounds={key: (optional(lo), optional(hi)) for key, (lo, hi) in options.bounds.items()},
        stat_only=options.stat_only,
        blind=options.blind,
        mask=list(options.mask),
        mass=None if options.mass is None else float(options.mass),
        per_signal=options.per_signal,
    )


def _floating_poi(model: Model) -> int:
    if model.poi_held:
        raise InputError(f"{model.poi!r} is the parameter of interest here, so it cannot be fixed")
    return model.poi_index
