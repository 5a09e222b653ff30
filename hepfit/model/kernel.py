"""What the layers above may ask of a compiled model. How it is stored is this package's own.

Letters in shapes: R rows of a batch, B bins, S samples of the widest channel. The parameters come
in two groups. The *shared* ones, first, may touch any bin; each *local* one touches a single bin.
"""

from collections.abc import Collection
from typing import Protocol, Self

from hepfit.arrays import Bools, Floats, Ints

# Add this to a curvature that may be 0. It keeps a parameter with no effect, such as a factor on a
# signal at μ = 0, in place.
LEAST_CURVATURE = 1e-30
# This share of a parameter's own curvature is added, so that degenerate models can be solved.
RIDGE = 1e-10
# A model with more shared parameters than this is large. Work that takes a pass over the model for
# each parameter is then kept for those that need it.
MANY_PARAMETERS = 500


class Kernel(Protocol):
    """The map from the parameters θ to the expected rates ν."""

    @property
    def bins(self) -> int: ...

    @property
    def size(self) -> int:
        """The number of parameters."""

    @property
    def shared(self) -> int:
        """The number of shared parameters."""

    @property
    def scales(self) -> slice:
        """The shared parameters that have a scale of their own, such as free factors."""

    @property
    def alphas(self) -> slice:
        """The shared parameters that count standard deviations of a systematic."""

    @property
    def is_multilinear(self) -> bool:
        """Whether the rates are only sums of products of the parameters."""

    @property
    def has_functions(self) -> bool:
        """Whether some factors are functions of the parameters, which may have no finite value."""

    @property
    def luminosity(self) -> float:
        """A factor on every rate."""

    @property
    def batch_size(self) -> int:
        """The number of rows that are best evaluated together."""

    def at(self, theta: Floats) -> "Rates":
        """Return the rates at a batch of points (parameters, R)."""

    def masking(self, bins: Bools) -> Self:
        """Return the kernel in which these bins have a rate of 0, whatever the parameters."""

    def holding(self, names: Collection[str]) -> Self:
        """Return the kernel that may leave out its derivatives by these fixed parameters."""

    def with_luminosity(self, luminosity: float) -> Self: ...


class Rates(Protocol):
    """The rates at a batch of points. Derivatives come on request. A `weight` is (B, R)."""

    @property
    def total(self) -> Floats:
        """The rate of each bin, as (B, R)."""

    @property
    def by_sample(self) -> Floats:
        """The rates (B, S, R), with the samples in the order of their channel, and 0 after them."""

    @property
    def jacobian(self) -> "Jacobian": ...

    def pull_back(self, weight: Floats) -> Floats:
        """Return Jᵀ weight, as (parameters, R). It is quicker where J is not needed otherwise."""

    def curvature(self, weight: Floats) -> Floats:
        """Estimate Σ_b weight_b ∂²ν_b/∂θ² for each parameter, taking one modifier at a time."""

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        """Estimate the change in Σ_b weight_b ν_b as each α alone takes each of `alphas`.

        It is (α, len(alphas), R), and exact where each α acts on a sample through one modifier.
        """

    def hessian(self, slope: Floats, curvature: Floats) -> "Hessian":
        """Return the Hessian of Σ_b F_b(ν_b) in a batch of one row, given F′ and F″ as (B, 1)."""


class Jacobian(Protocol):
    """J = ∂ν/∂θ in each row of a batch. W is the diagonal matrix of a `weight` (B, R)."""

    def pull_back(self, weight: Floats) -> Floats:
        """Return Jᵀ weight, as (parameters, R)."""

    def push_forward(self, step: Floats) -> Floats:
        """Return J step, the change of the rates to first order, as (B, R)."""

    def information_diagonal(self, weight: Floats) -> Floats:
        """Return the diagonal of JᵀWJ, as (parameters, R). With W = 1/ν it is Fisher's."""

    def rank(self, chosen: Bools, weight: Floats) -> int:
        """Return the rank of JᵀWJ over the `chosen` parameters, in a batch of one row."""

    def with_rows(self, columns: Ints, slopes: Floats) -> "Jacobian":
        """Return J with n more rows after the bins, whose slopes (R, n, columns) are shared."""

    def solve_normal(self, weight: Floats, curvature: Floats, vector: Floats) -> Floats:
        """Solve the normal equations (diag(curvature) + JᵀWJ) d = vector in every row.

        The curvatures must be positive, and one of ∞ holds its parameter. A singular row is NaN.
        """


class Hessian(Protocol):
    """A symmetric matrix over all the parameters. Add to it before it is first solved."""

    @property
    def positive_definite(self) -> bool: ...

    def diagonal(self) -> Floats: ...

    def add_to_diagonal(self, values: Floats) -> None: ...

    def plus(self, columns: Ints, matrix: Floats) -> "Hessian":
        """Return the sum with a matrix over some shared parameters, to use in place of this."""

    def scaled(self, scale: Floats) -> "Hessian":
        """Return a new matrix, in the coordinates θ/scale."""

    def columns(self, indices: Ints) -> Floats:
        """Return some columns of the matrix."""

    def solve(self, vectors: Floats) -> Floats:
        """Return the inverse times each column of `vectors`, or NaN if there is no inverse."""

    def inverse_diagonal(self) -> Floats:
        """Return the diagonal of the inverse, without forming the rest."""

    def lowest_direction(self) -> Floats:
        """Return a direction of negative curvature, if there is one."""
