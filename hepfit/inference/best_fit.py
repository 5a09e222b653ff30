"""The fit to a model's data, as the starting point of everything that examines it."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.errors import ComputationError, listed
from hepfit.inference.fitter import Fitter
from hepfit.inference.poi_bounds import poi_range
from hepfit.inference.profile import Profile
from hepfit.inference.records import ON_BOUND, fit_notes, record
from hepfit.minimize import DISTINCT, TIGHT, Curvature, Nearby
from hepfit.model.auxiliary import constrained
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.notes import Note

# A barrier keeps a rate just above 0, so one below this many events counts as empty.
EMPTY_RATE = 1e-6


class BestFit:
    """A minimum with its curvature. `theta` and `sigma` have one entry for each parameter."""

    def __init__(self, fitter: Fitter, *starts: Floats, known: bool = False) -> None:
        """Fit from any further `starts`. If the one start is `known` to be lowest, stay there."""
        self.fitter, self.model = fitter, fitter.model
        if known:
            minimum = fitter.checked(fitter.nearest(fitter.fits(self.model.data, starts[0]), TIGHT))
        else:
            minimum = fitter.free(self.model.data, *starts)
        self.minimum, self.curvature = fitter.finish(minimum)
        fitter.check_possible(self.minimum.theta, self.model.data)
        self.theta: Floats = self.minimum.theta[:, 0]
        self.sigma = self.curvature.uncertainties()
        self._near = Nearby.of(self.curvature) if self.emptied is None else None
        # The profiles that uncertainties were read from. A bound may hold in them alone.
        self.profiles: list[Profile] = []

    @classmethod
    def of(cls, model: Model, minimizer: MinimizerName, *, leftover: bool = False) -> Self:
        """Fit within the workspace's bounds, but for a free POI's upper one.

        In real files that is a leftover, which holds only if `leftover` asks for it.
        """
        if not model.parameters:
            raise ComputationError("the workspace has no modifiers, so there is nothing to fit")
        return cls(Fitter.for_fits(model, minimizer, leftover=leftover))

    @classmethod
    def unpinned(cls, model: Model, minimizer: MinimizerName) -> Self:
        """Fit with a free POI that may be negative, unless a lower bound was written for it.

        A POI that a bound pins moves with nothing, so no study of what moves it would see a thing.
        """
        index = Fitter.for_tests(model, minimizer).index
        best = cls(Fitter(model, minimizer, index, poi_range(model, index, signed=True)))
        if math.isnan(best.sigma[index]):
            raise ComputationError(
                f"the data do not determine {model.poi}; unmask the bins that hold its signal, fix "
                "the factor that can stand in for it, or choose another parameter with --poi"
            )
        return best

    def holding(self, held: Bools) -> Self:
        """Return the same fit, had some parameters been fixed at their fitted values."""
        frozen, theta = copy.copy(self), self.minimum.theta
        frozen.fitter = self.fitter.about(self.fitter.index)
        lower, upper = frozen.fitter.bounds = np.where(held[:, None], theta, self.fitter.bounds)
        frozen.minimum = replace(self.minimum, lower=lower, upper=upper)
        frozen.curvature = Curvature(self.model.likelihood, frozen.minimum)
        frozen.sigma = frozen.curvature.uncertainties()
        frozen._near = Nearby.of(frozen.curvature) if self.emptied is None else None
        return frozen

    def lowered(self) -> Self | None:
        """Fit again if any of the `profiles` has led to a lower minimum."""
        level = 2 * (self.minimum.value[0] - DISTINCT)
        starts = [item.best.theta[:, None] for item in self.profiles if item.best.value < level]
        return type(self)(self.fitter, *starts) if starts else None

    def nearby(self, index: int | None = None) -> Fitter:
        """Return a fitter that is quick near this minimum, by default with the same μ."""
        return self.fitter.about(self.fitter.index if index is None else index).near(self._near)

    def bounds_holding(self, indices: Ints) -> Floats:
        """Return the bounds for fits that hold the parameters `indices`, as (held, rows).

        Holding a function's own parameter keeps that function: no other would feel it.
        """
        bounds = self.fitter.bounds.repeat(indices.shape[1], axis=2)
        if choices := self.model.likelihood.choices:
            for index in choices.indices:
                own = choices.optional & index.acting.any(axis=1) & ~index.acting.all(axis=1)
                own[self.model.poi_indices] = False
                bounds[:, index.column, own[indices].any(axis=0)] = self.theta[index.column]
        return bounds

    @property
    def determined(self) -> Bools:
        """The parameters that the covariance describes: floating, off their bounds, not flat."""
        determined: Bools = ~self.curvature.held & (self.sigma > 0)
        return determined

    def covariances(self, indices: Ints | Sequence[int]) -> Floats:
        """Return some columns of the covariance matrix."""
        hessian, scale, *_ = self.curvature.determined
        units = np.zeros((len(scale), len(indices)))
        units[indices, np.arange(len(indices))] = scale[indices]
        columns: Floats = hessian.solve(units) * scale[:, None]
        return columns

    @property
    def free_directions(self) -> int:
        """The number of ways in which the unconstrained parameters can change the rates."""
        return self._rank(~self.curvature.fixed & ~constrained(self.model))

    def free_directions_of(self, indices: Sequence[int]) -> int:
        """Return the number of degrees of freedom that a fit loses if it holds some parameters."""
        free = ~self.curvature.fixed & ~constrained(self.model)
        held = np.isin(np.arange(len(free)), indices) & ~self.curvature.fixed
        return self.free_directions - self._rank(free & ~held) + int((held & ~free).sum())

    def _rank(self, chosen: Bools) -> int:
        point = self.curvature.point
        weight = point.row_weights(1 / (point.rates.total + 1))
        # A constraint on a formula takes a direction away again.
        return point.jacobian.rank(chosen, weight) - (len(weight) - len(point.counts))

    @cached_property
    def emptied(self) -> int | None:
        """A bin whose rate the fit presses against 0, if there is one."""
        walled = self.minimum.barrier > self.minimum.counts
        rates = np.where(walled, self.curvature.point.rates.total, np.inf)
        return int(rates.argmin()) if rates.min() < EMPTY_RATE else None

    def reported_fits(self) -> Floats:
        """Return this fit and those at the ends of its intervals, as (parameters, fits)."""
        return np.hstack([self.minimum.theta, *(item.reported_fits() for item in self.profiles)])

    def pinned_notes(self) -> list[Note]:
        """Say so if the POI rests on its lower bound, where it can move only upwards."""
        name, index = self.fitter.name, self.fitter.index
        if not self.curvature.at_bound[index] or self.theta[index] > self.fitter.lowest + ON_BOUND:
            return []
        text = (
            f"a bound holds {name} at {self.fitter.lowest:g}, which hides what would move it; "
            f"--bounds '{name}=-inf,inf' lifts that"
        )
        return [Note(text, "bound")]

    def notes(self, refits: Sequence[Floats] = ()) -> list[Note]:
        """Return the cautions that go with anything read from this fit, and from some `refits`."""
        model = self.model
        notes = fit_notes(
            self.fitter, np.hstack([self.reported_fits(), *refits]), self.minimum.theta
        )
        lower, upper = model.bounds[..., 0]
        margin = ON_BOUND * np.nan_to_num(self.sigma)
        beyond = (lower < upper) & ((self.theta < lower - margin) | (self.theta > upper + margin))
        if names := [model.labels[index] for index in beyond.nonzero()[0]]:
            text = (
                f"{listed(names)} lies beyond the workspace's bound, which is lifted here "
                "because it would pin the fit; --bounds sets one"
            )
            notes.append(Note(text, "bound"))
        if self.emptied is not None:
            text = (
                f"the rate of {model.bin_name(self.emptied)} is driven to 0; "
                "the uncertainties hold along that edge"
            )
            notes.append(Note(text, "profile"))
        return notes

    def record(self, notes: Sequence[Note] = (), refits: Sequence[Floats] = ()) -> dict[str, Any]:
        """Return the fields that every result of this fit has."""
        return record(self.fitter, [*self.notes(refits), *notes])
