"""The typed form of a workspace. It mirrors pyhf's JSON schema."""

from typing import Literal

import msgspec


class _Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """An unknown key is an error: a misspelt setting must not be ignored."""


class Factors(_Record, frozen=True):
    hi: float
    lo: float


class Templates(_Record, frozen=True):
    hi_data: list[float]
    lo_data: list[float]


class _Modifier(_Record, frozen=True, tag_field="type", tag=str.lower):
    name: str

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()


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
    """A free factor per bin."""

    data: None = None


Modifier = NormFactor | Lumi | NormSys | HistoSys | StatError | ShapeSys | ShapeFactor


class Sample(_Record, frozen=True):
    name: str
    data: list[float]
    modifiers: list[Modifier] = []


class Channel(_Record, frozen=True):
    name: str
    samples: list[Sample]
    edges: list[float] | None = None
    label: str | None = None  # of the axis

    @property
    def bins(self) -> int:
        return len(self.samples[0].data)


class Observation(_Record, frozen=True):
    name: str
    data: list[float]


class Setting(_Record, frozen=True):
    """What a measurement says about one parameter."""

    name: str
    inits: list[float] | None = None
    bounds: list[tuple[float, float]] | None = None
    fixed: bool = False
    auxdata: list[float] | None = None
    sigmas: list[float] | None = None
    factors: list[float] | None = None


class Config(_Record, frozen=True):
    poi: str
    parameters: list[Setting] = []


class Measurement(_Record, frozen=True):
    name: str
    config: Config


class Workspace(_Record, frozen=True):
    channels: list[Channel]
    measurements: list[Measurement]
    observations: list[Observation] = []
    version: Literal["1.0.0"] = "1.0.0"


def place(channel: Channel, sample: Sample | None = None, modifier: Modifier | None = None) -> str:
    """Name a part of a workspace for a message."""
    words = f"channel {channel.name!r}"
    if sample is not None:
        words += f", sample {sample.name!r}"
    if modifier is not None:
        words += f", {modifier.kind} {modifier.name!r}"
    return words
