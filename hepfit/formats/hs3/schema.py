"""The parts of HS3 that describe a HistFactory model. Its other keys are metadata."""

import math
from typing import Any

from msgspec import Struct, field

Value = float | str  # a number, or the name of a parameter


class Axis(Struct):
    name: str
    min: float = -math.inf
    max: float = math.inf
    nbins: int | None = None
    edges: list[float] | None = None


class Contents(Struct):
    contents: list[float]
    errors: list[float] | None = None


class Variations(Struct):
    hi: float | Contents | None = None
    lo: float | Contents | None = None
    vals: list[float] | None = None


class Modifier(Struct):
    type: str
    name: str = ""
    parameter: str | None = None
    parameters: list[str] = []
    # Versions differ in which of these they use, for the name of a distribution or of a type.
    constraint: str | None = None
    constraint_name: str | None = None
    constraint_type: str | None = None
    constraints: list[str | None] = []
    interpolation: int | None = None
    data: Variations = field(default_factory=Variations)

    @property
    def constrained_by(self) -> str | None:
        names = self.constraint_name, self.constraint, self.constraint_type, *self.constraints
        return next(filter(None, names), None)


class Sample(Struct):
    name: str
    data: Contents
    modifiers: list[Modifier] = []


class StatErrorConfig(Struct):
    threshold: float = field(default=0.0, name="relThreshold")
    constraint_type: str | None = None


class Node(Struct):
    """A distribution or a function."""

    name: str
    type: str
    axes: list[Axis] = []
    samples: list[Sample] = []
    staterror: StatErrorConfig = field(default_factory=StatErrorConfig)
    x: Any = None
    mean: Any = None
    sigma: Any = None
    expression: str = ""
    factors: list[Value] = []
    summands: list[Value] = []


class Data(Struct):
    name: str
    type: str
    contents: list[float] = []
    entries: list[list[float]] = []
    weights: list[float] | None = None


class Likelihood(Struct):
    name: str
    distributions: list[str]
    data: list[str]
    aux_distributions: list[str] = []


class Analysis(Struct):
    name: str
    likelihood: str
    parameters_of_interest: list[str] = []
    domains: list[str] = []
    init: str = "default_values"


class Domain(Struct):
    name: str
    axes: list[Axis] = []


class Assignment(Struct):
    name: str
    value: float
    const: bool | int = False


class Point(Struct):
    name: str
    parameters: list[Assignment] = []


class Package(Struct):
    name: str = ""


class Metadata(Struct):
    packages: list[Package] = []


class Document(Struct):
    distributions: list[Node]
    likelihoods: list[Likelihood]
    data: list[Data] = []
    functions: list[Node] = []
    analyses: list[Analysis] = []
    domains: list[Domain] = []
    parameter_points: list[Point] = []
    metadata: Metadata = field(default_factory=Metadata)
