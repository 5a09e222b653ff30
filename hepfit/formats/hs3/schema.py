"""The parts of HS3 that describe a HistFactory model, or a sum of densities.

An unknown key is an error, since it might change the likelihood. Distributions, functions and
data are checked only when an analysis uses them.
"""

import math
import re
from typing import Any, Literal, TypeVar

from msgspec import Struct, field

from hepfit.errors import InputError, check_choice
from hepfit.formats.pyhf_json import converted
from hepfit.workspace.checks import check_unique

Value = float | str  # a number, or the name of a parameter
Interpolation = int | str | dict[str, str | None]
Typed = TypeVar("Typed")


class _Record(Struct, forbid_unknown_fields=True, kw_only=True):
    """Any record may carry these annotations."""

    title: Any = None
    label: Any = None
    description: Any = None
    tags: Any = None
    annotations: Any = field(default=None, name="dict")


class Axis(_Record):
    name: str
    min: float | None = None
    max: float | None = None
    nbins: int | None = None
    edges: list[float] | None = None
    categories: Any = None
    value: float | None = None
    const: bool = False

    @property
    def range(self) -> tuple[float, float]:
        return (
            -math.inf if self.min is None else self.min,
            math.inf if self.max is None else self.max,
        )

    @property
    def bins(self) -> int:
        return len(self.edges) - 1 if self.edges else self.nbins or 0


class Contents(_Record):
    contents: list[float]
    errors: list[float | None] | None = None  # ROOT writes null for those of an empty bin


class Variations(_Record):
    hi: float | Contents | None = None
    lo: float | Contents | None = None
    vals: list[float] | None = None


class Constrained(_Record, kw_only=True):
    # Versions differ in which of these they use, for the name of a distribution or of a type.
    constraint: str | None = None
    constraint_name: str | None = None
    constraint_type: str | None = None
    constraints: list[str | None] | None = None  # a distribution, or none, for each parameter

    @property
    def constrained_by(self) -> str | None:
        return self.constraint_name or self.constraint or self.constraint_type


class Modifier(Constrained):
    type: str
    name: str = ""
    parameter: str | None = None
    parameters: list[str] = []
    interpolation: Interpolation | None = None
    data: Variations | None = None


class Sample(_Record):
    data: Contents
    name: str = ""
    modifiers: list[Modifier] = []


class StatErrorConfig(Constrained):
    threshold: float = field(default=0.0, name="relThreshold")


class Node(_Record):
    name: str
    type: str


class HistFactory(Node):
    samples: list[Sample]
    axes: list[Axis] = []
    staterror: StatErrorConfig = field(default_factory=StatErrorConfig)
    default_interpolation: Interpolation | None = None

    @property
    def channel(self) -> str:
        return self.name.removeprefix("model_")


class Gaussian(Node):
    x: Value
    mean: Value
    sigma: Value


class Bifurcated(Node):
    x: Value
    mean: Value
    below: Value = field(name="sigmaL")
    above: Value = field(name="sigmaR")


class Lognormal(Node):
    x: Value
    mu: Value
    sigma: Value


class MedianLognormal(Node):
    """RooFit's usual one, for which HS3 has no word."""

    x: Value
    median: Value
    factor: Value


class Multivariate(Node):
    x: list[Value]
    mean: list[Value]
    covariances: list[list[float]]


class Poisson(Node):
    x: Value
    mean: Value
    integer: bool | int = False  # whether x is rounded down


class Product(Node):
    factors: list[Value]


class Sum(Node):
    summands: list[Value]


class Mixture(Node):
    summands: list[str]
    coefficients: list[Value] = []
    extended: bool | None = None


class Extended(Node):
    distribution: str
    rate: Value


class RootExtended(Node):
    """The same, as ROOT writes it."""

    distribution: str = field(name="pdf")
    rate: Value = field(name="norm")


class WithEfficiency(Node):
    pdf: str
    eff: Value


class WeightedSum(Node):
    samples: list[Value]
    coefficients: list[Value]
    extended: bool | None = None


class Interpolated(Node):
    """A FlexibleInterpVar."""

    vars: list[Value]
    nom: float
    high: list[float]
    low: list[float]
    codes: list[int] = field(name="interpolationCodes")


class Bins(Contents):
    axes: list[Axis] = []


class Histogram(Node):
    data: Bins


class Polynomial(Node):
    x: Value
    coefficients: list[Value]


class Generic(Node):
    expression: str


class Data(Node):
    axes: list[Axis] = []
    contents: list[float] = []
    errors: Any = None  # of weighted counts, for which the Poisson terms have no use
    entries: list[list[float]] = []
    weights: list[float] | None = None
    value: float | None = None


class Likelihood(_Record):
    name: str
    distributions: list[str]
    data: list[Value]
    aux_distributions: list[str] = []


class Analysis(_Record):
    name: str
    likelihood: str
    # The specification has both spellings.
    parameters_of_interest: list[str] = []
    parameter_of_interest: list[str] | str = []
    domain: str | None = None
    domains: list[str] = []
    aux_likelihood_terms: list[str] = []
    init: str | None = None
    prior: str | None = None


class Domain(_Record):
    name: str
    type: Literal["product_domain"] = "product_domain"
    axes: list[Axis] = []


class Assignment(_Record):
    name: str
    value: float | str  # text is the state of a category
    const: bool | int = False
    # ROOT repeats the domain here.
    min: float | None = None
    max: float | None = None
    # ROOT's hints for a minimiser and for plots.
    err: Any = None
    error: Any = None
    relative_error: Any = field(default=None, name="relErr")
    nbins: Any = None


class Point(_Record):
    name: str
    parameters: list[Assignment] = []


class Package(Struct):
    name: str = ""


class Metadata(Struct):
    hs3_version: str | float = ""
    packages: list[Package] = []


class Document(_Record):
    distributions: list[dict[str, Any]]
    likelihoods: list[Likelihood]
    data: list[dict[str, Any]] = []
    functions: list[dict[str, Any]] = []
    analyses: list[Analysis] = []
    domains: list[Domain] = []
    parameter_points: list[Point] = []
    metadata: Metadata = field(default_factory=Metadata)
    misc: Any = None

    @property
    def is_by_root(self) -> bool:
        return any(item.name == "ROOT" for item in self.metadata.packages)

    @property
    def implies_constraints(self) -> bool:
        """Before version 0.3, a modifier that names no constraint has its usual one."""
        version = re.findall(r"\d{1,9}", str(self.metadata.hs3_version))
        return tuple(map(int, version)) < (0, 3)


class Nodes:
    """The distributions, the functions or the data sets of a document, by name."""

    def __init__(self, what: str, items: list[dict[str, Any]]) -> None:
        check_unique("the HS3 file", what, (str(item.get("name")) for item in items))
        self.what, self.items = what, {str(item.get("name")): item for item in items}

    def __contains__(self, name: object) -> bool:
        return name in self.items

    def type_of(self, name: str) -> str:
        check_choice(self.what, name, self.items)
        if "type" not in self.items[name]:
            raise InputError(
                f"{self.what} {name!r} has no type, as when ROOT cannot export its class"
            )
        return str(self.items[name]["type"])

    def get(self, name: str, kind: type[Typed]) -> Typed:
        check_choice(self.what, name, self.items)
        try:
            return converted(self.items[name], kind, "")
        except InputError as error:
            joint = "" if str(error).startswith(":") else ", "
            raise InputError(f"{self.what} {name!r}{joint}{error}") from None
