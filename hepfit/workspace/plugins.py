"""Modifiers and constraints that users write themselves, and the checks that they must pass."""

from __future__ import annotations  # naming np.random would import it

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from hepfit.arrays import Floats
from hepfit.errors import InputError

# Derivatives are checked this far from the start, in units of the parameter's size: not at the
# start itself, where a wrong one often vanishes too, and a kink may lie.
CHECKED_AT = np.array([-0.23, 0.011, 0.37])
# The function's own scale is unknown, so a difference over any of these steps may bear them out.
STEPS = (1e-4, 1e-6, 1e-8)
AGREEMENT = 1e-3
# A digest holds the function's values at these distances from the start, in the same units.
PROBES = np.outer([-1, 1], np.geomspace(1e-3, 1e2, 32)).ravel()


class Modifier(Protocol):
    """A factor on a sample, which `hepfit.extend` adds to a workspace.

    Each method takes one argument for each of `parameters`, in their order. An argument is a column
    with one row for each point, so that it combines with an array over the bins. Results may be
    anything that broadcasts to (points, bins).

    Attributes
    ----------
    parameters
        Maps each name to (start, lower bound, upper bound). A name that the workspace has already
        is that parameter, and keeps its own start, bounds and constraint.
    """

    @property
    def parameters(self) -> Mapping[str, tuple[float, float, float]]: ...

    @property
    def factor(self) -> Callable[..., ArrayLike]:
        """The method that returns the factor in each bin."""

    @property
    def gradient(self) -> Callable[..., Sequence[ArrayLike]]:
        """The method that returns a list of its derivatives by the parameters."""

    @property
    def hessian(self) -> Callable[..., Sequence[Sequence[ArrayLike]]]:
        """The method that returns a list of lists of its second derivatives."""


class Constraint(Protocol):
    """The density p(a | θ) of an auxiliary measurement, which `hepfit.extend` gives a parameter.

    The datum a is the measured value of θ, so the density must be largest at θ = a. The methods
    act on arrays, element by element.
    """

    def nll(self, theta: Floats, auxiliary: Floats, /) -> Floats:
        """Return −ln p(a | θ)."""

    def derivatives(self, theta: Floats, auxiliary: Floats, /) -> tuple[Floats, Floats]:
        """Return its first and second derivatives by θ."""

    def draw_auxiliary(self, theta: Floats, generator: np.random.Generator, /) -> Floats:
        """Draw a from p(a | θ), for toys."""

    def draw_parameter(self, auxiliary: Floats, generator: np.random.Generator, /) -> Floats:
        """Draw θ from p(a | θ) read as a density of θ, for hybrid toys and Bayesian bands."""


class Plugin(ABC):
    """A copy of a user's object, as a workspace holds it."""

    def __init__(self, code: Any, members: Sequence[str], where: str) -> None:
        self.name = type(code).__name__
        for member in members:
            if not hasattr(code, member):
                raise InputError(f"{where}: {self.name} has no `{member}`")
        self.code = copy.deepcopy(code)

    @abstractmethod
    def fingerprint(self) -> list[object]:
        """Return what changes if the function does."""


class ModifierPlugin(Plugin):
    """A `Modifier`, whose methods here take the parameters as one array (P, R)."""

    def __init__(self, code: Modifier, where: str) -> None:
        super().__init__(code, ("parameters", "factor", "gradient", "hessian"), where)
        where = f"{where}, {self.name}"
        self.ranges = [_range(item, f"{where}, {name!r}") for name, item in code.parameters.items()]
        if not self.ranges:
            raise InputError(f"{where} has no parameters")
        theta, units = self._around_start(CHECKED_AT)
        self.bins = np.atleast_2d(self.code.factor(*theta[..., None])).shape[-1]
        try:
            for index, name in enumerate(code.parameters):
                move = np.where(np.arange(len(theta)) == index, units[index], 0.0)[:, None]
                for what, function, derivative in (
                    ("gradient", self.factor, self.gradient(theta)[index]),
                    ("hessian", self.gradient, self.hessian(theta)[index]),
                ):
                    if not _is_slope(derivative * units[index], function, theta, move):
                        raise InputError(
                            f"{where}: `{what}` disagrees with finite differences in {name!r}"
                        )
        except (ValueError, TypeError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{where}: a result has the wrong form: {error}") from error

    def factor(self, theta: Floats) -> Floats:
        """Return the factor, as (R, bins)."""
        return self._filled(self.code.factor(*theta[..., None]), theta)

    def gradient(self, theta: Floats) -> Floats:
        """Return its derivatives, as (P, R, bins)."""
        return self._stacked(self.code.gradient(*theta[..., None]), theta)

    def hessian(self, theta: Floats) -> Floats:
        """Return its second derivatives, as (P, P, R, bins)."""
        rows = zip(self.code.hessian(*theta[..., None]), theta, strict=True)
        return np.array([self._stacked(row, theta) for row, _ in rows])

    def fingerprint(self) -> list[object]:
        with np.errstate(all="ignore"):
            values = self.factor(self._around_start(PROBES)[0])
        return [self.name, self.ranges, _digits(values)]

    def _filled(self, values: ArrayLike, theta: Floats) -> Floats:
        return np.broadcast_to(np.asarray(values, dtype=float), (theta.shape[1], self.bins))

    def _stacked(self, items: Sequence[ArrayLike], theta: Floats) -> Floats:
        return np.array([self._filled(item, theta) for item, _ in zip(items, theta, strict=True)])

    def _around_start(self, distances: Floats) -> tuple[Floats, Floats]:
        """Return points (P, R) within the bounds, and the size of each parameter."""
        start, lower, upper = np.array(self.ranges).T[..., None]
        units = np.minimum(np.maximum(abs(start), 1.0), upper - lower)
        # Each parameter takes the distances in another order, so that no two move alike.
        moves = np.array([np.roll(distances, index) for index in range(len(start))]) * units
        margin = 10 * max(STEPS) * units
        return (start + moves).clip(lower + margin, upper - margin), units[:, 0]


class ConstraintPlugin(Plugin):
    """A `Constraint`, on parameters whose first is measured to be `centre`."""

    def __init__(self, code: Constraint, centre: float, where: str) -> None:
        super().__init__(code, ("nll", "derivatives", "draw_auxiliary", "draw_parameter"), where)
        self.centre, self.unit = centre, self.width(centre, where)
        auxiliary, move = np.full(len(CHECKED_AT), centre), np.array(self.unit)
        theta = auxiliary + CHECKED_AT * self.unit
        functions = lambda x: code.nll(x, auxiliary), lambda x: code.derivatives(x, auxiliary)[0]
        for function, slope in zip(functions, code.derivatives(theta, auxiliary), strict=True):
            if not _is_slope(slope * self.unit, function, theta, move):
                raise InputError(
                    f"{where}, {self.name}: `derivatives` disagrees with finite differences"
                )

    def width(self, centre: float, where: str) -> float:
        """Return the uncertainty that the curvature at the maximum gives."""
        at = np.array([centre])
        slope, curvature = (float(np.ravel(x)[0]) for x in self.code.derivatives(at, at))
        if not (0 < curvature < math.inf and abs(slope) < 1e-6 * math.sqrt(curvature)):
            raise InputError(
                f"{where}, {self.name}: `nll` must have a smooth minimum where θ equals the "
                f"datum, but at {centre:g} its derivatives are {slope:g} and {curvature:g}"
            )
        return 1 / math.sqrt(curvature)

    def fingerprint(self) -> list[object]:
        theta = self.centre + self.unit * PROBES
        with np.errstate(all="ignore"):
            return [self.name, _digits(self.code.nll(theta, np.full_like(theta, self.centre)))]


def _range(item: Any, where: str) -> tuple[float, float, float]:
    try:
        start, lower, upper = map(float, item)
    except (TypeError, ValueError):
        raise InputError(f"{where} needs (start, lower bound, upper bound), not {item!r}") from None
    if not (lower <= start <= upper and lower < upper and math.isfinite(start)):
        raise InputError(f"{where}: the start {start:g} must lie within rising bounds")
    return start, lower, upper


def _is_slope(
    slope: Floats, function: Callable[[Floats], Floats], theta: Floats, move: Floats
) -> bool:
    """Say whether `slope` is the derivative of `function` along `move`."""
    for step in STEPS:
        above, below = function(theta + step * move), function(theta - step * move)
        difference = (above - below) / (2 * step)
        rounding = 10 * np.finfo(float).eps * abs(above) / step
        if (abs(difference - slope) <= AGREEMENT * abs(difference).max() + rounding).all():
            return True
    return False


def _digits(values: Floats) -> str:
    """Leave out the last digits, in which machines differ."""
    return " ".join(f"{value:.9e}" for value in np.ravel(values))
