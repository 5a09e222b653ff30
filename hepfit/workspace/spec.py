"""The typed form of a workspace: pyhf's JSON schema, and what the other formats add to it."""

from array import array
from collections.abc import Sequence
from typing import Final, Literal, Self

import msgspec
from msgspec.structs import replace

from hepfit.errors import InputError, unknown
from hepfit.workspace.plugins import ConstraintPlugin, ModifierPlugin, Plugin

# The version of a file that uses more than pyhf's schema has.
NATIVE: Final = "hepfit-1"
# Between α = ±1 the factor of a normsys stays positive, unless hi or lo is above this.
STEEPEST_NORMSYS: Final = 15.0

Role = Literal["control", "validation", "signal"]


class _Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """An unknown key is an error: a misspelt setting must not be ignored."""


class Factors(_Record, frozen=True):
    hi: float
    lo: float


class _UpAndDown(_Record, frozen=True):
    hi_data: list[float]
    lo_data: list[float]


class Templates(_UpAndDown, frozen=True):
    # If given, the yields are those of these bins, and the others keep their nominal ones. A
    # `Builder` then holds all three as arrays. Read them through `workspace/templates.py`.
    bins: list[int] | msgspec.UnsetType = msgspec.UNSET


class Morph(_UpAndDown, frozen=True):
    scale: float = 1.0  # the templates lie 1/scale standard deviations from the nominal one
    # With autoMCStats, floored templates are not renormalised. In mode 2, their areas are not
    # interpolated separately either.
    hist_mode: Literal[1, 2] | msgspec.UnsetType = msgspec.UNSET


class Errors(_Record, frozen=True):
    errors: list[float]
    threshold: float  # bins with more effective events than this get one parameter
    weight: float = 1.0  # the sample's factor in that count: 0 leaves it out


class _Modifier(_Record, frozen=True, tag_field="type", tag=str.lower):
    name: str

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class NormFactor(_Modifier, frozen=True):
    """A free factor on a sample."""

    data: None = None


class Lumi(_Modifier, frozen=True):
    """A factor on a sample, with a Gaussian constraint that the measurement defines."""

    data: None = None


class NormSys(_Modifier, frozen=True):
    """A sample's normalisation at α = ±1."""

    data: Factors


class HistoSys(_Modifier, frozen=True):
    """A sample's yields at α = ±1."""

    data: Templates


class StatError(_Modifier, frozen=True):
    """A factor per bin, shared by a channel's samples, from their absolute uncertainties."""

    data: list[float]


class ShapeSys(_Modifier, frozen=True):
    """A factor per bin of one sample, from its absolute uncertainties."""

    data: list[float]


class ShapeFactor(_Modifier, frozen=True):
    """A factor per bin, which is free unless a measurement constrains it."""

    data: None = None


class LogNormal(_Modifier, frozen=True, tag="lnN"):
    """A sample's normalisation at θ = ±1, interpolated in its logarithm."""

    data: Factors


class LogUniform(_Modifier, frozen=True, tag="lnU"):
    """The same, for a θ that is free between −1 and 1."""

    data: Factors


class Shape(_Modifier, frozen=True):
    """A sample's yields at θ = ±1. Their shape and their area are interpolated separately."""

    data: Morph


class ShapeU(Shape, frozen=True, tag="shapeU"):
    """The same, for a θ that is free between −1 and 1."""


class ShapeN(_Modifier, frozen=True, tag="shapeN"):
    """A `Shape` that is interpolated in its logarithm."""

    data: Morph


class MCStat(_Modifier, frozen=True):
    """A sample's statistical errors, for Combine's autoMCStats."""

    data: Errors


class Formula(_Modifier, frozen=True, omit_defaults=True):
    """A factor on a sample that is a formula of parameters. It may differ from bin to bin."""

    data: str
    constants: dict[str, list[float]] = {}  # names that stand for a number in each bin
    parameters: dict[str, list[str]] = {}  # names that stand for a parameter in each bin

    @property
    def per_bin(self) -> dict[str, list[float] | list[str]]:
        return {**self.constants, **self.parameters}


class Term(_Record, frozen=True, omit_defaults=True):
    """A part of a density, which is normalised alone."""

    shape: str  # a formula of the variable, or one call of `workspace/families.py`
    # One term may go without, and takes the rest. If all have one, each is divided by their sum.
    fraction: str | None = None


class Density(_Modifier, frozen=True, omit_defaults=True):
    """A factor on each bin: its share of a density, normalised between the channel's ends."""

    data: list[Term]
    variable: str = "x"
    centres: bool = False  # the density at a bin's centre times its width, in place of its integral


class Envelope(_Modifier, frozen=True, omit_defaults=True):
    """Alternative densities. Its parameter is the number of the one that a fit chooses."""

    data: list[Density]
    penalties: list[float] | None = None  # on −2 ln L; by default the number of their parameters


class Custom(_Modifier, frozen=True):
    """A user's own factor on a sample. No file can hold it."""

    data: ModifierPlugin
    parameters: list[str]


PyhfModifier = NormFactor | Lumi | NormSys | HistoSys | StatError | ShapeSys | ShapeFactor
CombineModifier = LogNormal | LogUniform | Shape | ShapeU | ShapeN | MCStat
Modifier = PyhfModifier | CombineModifier | Formula | Density | Envelope | Custom
# The modifiers whose data are Factors, and those with an up and a down template.
Normalising = NormSys | LogNormal | LogUniform
Templated = HistoSys | Shape | ShapeN


def _no_modifiers() -> list[Modifier]:
    """pyhf needs the key even if it is empty, and msgspec would omit a default of plain `[]`."""
    return []


class Sample(_Record, frozen=True, omit_defaults=True):
    name: str
    data: list[float]
    modifiers: list[Modifier] = msgspec.field(default_factory=_no_modifiers)
    signal: bool = False  # marks it as signal, whether or not it depends on a POI
    floored: bool = False  # as in ROOT, neither its histosys nor its normsys take it below 0


class Channel(_Record, frozen=True, omit_defaults=True):
    name: str
    samples: list[Sample]
    edges: list[float] | None = None
    label: str | None = None  # of the axis
    role: Role | None = None

    @property
    def bins(self) -> int:
        return len(self.samples[0].data)


class Observation(_Record, frozen=True):
    name: str
    data: list[float]


class Setting(_Record, frozen=True, omit_defaults=True):
    """What a measurement says about one parameter."""

    name: str
    inits: list[float] | None = None
    bounds: list[tuple[float, float]] | None = None
    fixed: bool = False
    auxdata: list[float] | None = None
    sigmas: list[float] | None = None
    factors: list[float] | None = None
    constraint: str | None = None
    sigmas_below: list[float] | None = None  # makes a Gaussian asymmetric
    spread: float | None = None  # the relative uncertainty of a gamma or lognormal constraint
    plugin: ConstraintPlugin | None = None  # a user's own constraint, in place of any other


def _no_settings() -> list[Setting]:
    """pyhf needs this key too, even if it is empty."""
    return []


class Config(_Record, frozen=True, omit_defaults=True):
    poi: str
    parameters: list[Setting] = msgspec.field(default_factory=_no_settings)
    other_pois: list[str] = []

    @classmethod
    def of(cls, pois: Sequence[str], parameters: list[Setting]) -> Self:
        """Return the config of any number of POIs."""
        first, *others = list(dict.fromkeys(pois)) or [""]
        return cls(first, parameters, others)

    @property
    def pois(self) -> list[str]:
        """The parameters of interest. A command that tests one takes the first."""
        return [self.poi, *self.other_pois] if self.poi else []


class FormulaConstraint(_Record, frozen=True, omit_defaults=True):
    """A Gaussian term of the likelihood, which holds a formula of parameters near `value`."""

    name: str
    formula: str
    sigma: float
    value: float = 0.0
    measured: bool = False  # whether `value` is data, which toys and Asimov data replace


class Spectrum(_Record, frozen=True, omit_defaults=True):
    """A true spectrum, which `measure` gives as its `prediction` times a strength in each bin."""

    name: str
    parameters: list[str]
    prediction: list[float]  # per unit of the axis
    edges: list[float]
    label: str | None = None  # of the axis
    title: str | None = None  # of what is measured
    normalised: bool | str = False  # whether to measure its shape too, or the title of that

    def __post_init__(self) -> None:
        if not len(self.parameters) == len(self.prediction) == len(self.edges) - 1 > 0:
            raise ValueError("a spectrum needs a parameter, a prediction and edges for each bin")


class Measurement(_Record, frozen=True, omit_defaults=True):
    name: str
    config: Config
    constraints: list[FormulaConstraint] = []
    spectra: list[Spectrum] = []


class Reading(_Record, frozen=True):
    """How a workspace was read. It is no part of its content, and is never saved."""

    files: list[str] = []
    notes: list[str] = []
    other_measurements: list[str] = []  # in the file, but with other channels or data


class Workspace(_Record, frozen=True):
    """A model's description, from any format."""

    channels: list[Channel]
    measurements: list[Measurement]
    observations: list[Observation] = []
    version: Literal["1.0.0", "hepfit-1"] = "1.0.0"
    groups: dict[str, list[str]] = {}  # of parameters, by name
    reading: Reading = Reading()

    def __repr__(self) -> str:
        bins = sum(len(item.data) for channel in self.channels for item in channel.samples[:1])
        return f"<hepfit.Workspace: {len(self.channels)} channels, {bins} bins>"

    def measurement(self, name: str | None = None) -> Measurement:
        """Return the measurement of this name, or the first."""
        for measurement in self.measurements:
            if name in (None, measurement.name):
                return measurement
        raise unknown("measurement", name, [item.name for item in self.measurements])

    def noting(self, *notes: str) -> "Workspace":
        """Return the workspace with more notes for its reader."""
        reading = replace(self.reading, notes=list(dict.fromkeys([*self.reading.notes, *notes])))
        return replace(self, reading=reading)


def savable(item: object) -> object:
    """Make lists of a workspace's arrays, and refuse users' code: an `enc_hook` for msgspec."""
    if isinstance(item, array):
        return item.tolist()
    if isinstance(item, Plugin):
        raise InputError(
            f"the workspace holds your own code ({item.name}), so it cannot be saved, converted "
            "or patched; do that before `hepfit.extend`, or write the factor as a formula"
        )
    raise TypeError(f"{type(item).__name__} has no JSON form")


def place(channel: Channel, sample: Sample | None = None, modifier: Modifier | None = None) -> str:
    """Name a part of a workspace for a message."""
    words = f"channel {channel.name!r}"
    if sample is not None:
        words += f", sample {sample.name!r}"
    if modifier is not None:
        words += f", {modifier.kind} {modifier.name!r}"
    return words
