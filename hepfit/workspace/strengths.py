"""Give processes their own signal strengths, by the maps of Combine's multiSignalModel."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from msgspec.structs import replace

from hepfit.errors import InputError
from hepfit.workspace.editing import map_modifiers
from hepfit.workspace.spec import Channel, Config, NormFactor, Sample, Setting, Workspace

# Combine stops a strength without a range at 10, which nobody wrote.
DEFAULT_RANGE = (0.0, math.inf)
CONSTANTS = ("0", "1")

_TARGET = re.compile(r"(?P<name>[A-Za-z_][\w.]*|0|1)(?:\[(?P<numbers>[^\[\]]*)\])?")


class Map(NamedTuple):
    """One `BIN/PROCESS:NAME[START,LO,HI]`."""

    text: str
    patterns: list[re.Pattern[str]]
    name: str
    setting: Setting | None


class MultiSignalModel(NamedTuple):
    """Strengths by maps, in place of a workspace's own. The last map that matches decides."""

    maps: list[Map]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Read the maps, in which each pattern is a regular expression."""
        return cls([_parsed(text.removeprefix("map=")) for text in texts])

    @property
    def pois(self) -> list[str]:
        return list(dict.fromkeys(item.name for item in self.maps if item.name not in CONSTANTS))

    def applied(self, workspace: Workspace) -> Workspace:
        owners = _owners(workspace, self.maps)
        for name in set(self.pois) - set(owners.values()):
            raise InputError(f"later maps take every process from {name!r}; the last match wins")

        def scaled(channel: Channel) -> Iterator[Sample]:
            for sample in channel.samples:
                owner = owners.get(f"{channel.name}/{sample.name}", "1")
                if owner == "1":
                    yield sample
                elif owner != "0":
                    yield replace(sample, modifiers=[*sample.modifiers, NormFactor(owner)])

        settings = {name: Setting(name, [1.0], [DEFAULT_RANGE]) for name in self.pois}
        # As in Combine, a strength keeps the first range that it is given.
        settings |= {item.name: item.setting for item in reversed(self.maps) if item.setting}
        workspace = with_pois(workspace, self.pois, settings)
        channels = [replace(item, samples=list(scaled(item))) for item in workspace.channels]
        return replace(workspace, channels=channels)


def with_pois(workspace: Workspace, pois: list[str], settings: Mapping[str, Setting]) -> Workspace:
    """Take the factors of the POIs off the samples, and declare other POIs and parameters."""
    replaced = {name for item in workspace.measurements for name in item.config.pois}
    factors = [NormFactor(name) for name in replaced]
    workspace = map_modifiers(workspace, lambda _, item: None if item in factors else item)

    def configured(old: Config) -> Config:
        others = [item for item in old.parameters if item.name not in {*replaced, *settings}]
        return Config.of(pois, [*others, *settings.values()])

    measurements = [replace(m, config=configured(m.config)) for m in workspace.measurements]
    return replace(workspace, measurements=measurements)


def _owners(workspace: Workspace, maps: Sequence[Map]) -> dict[str, str]:
    """Return the name that each CHANNEL/SAMPLE is mapped to."""
    places = [
        f"{channel.name}/{sample.name}"
        for channel in workspace.channels
        for sample in channel.samples
    ]
    owners: dict[str, str] = {}
    for item in maps:
        if not (found := [x for x in places if any(own.match(x) for own in item.patterns)]):
            raise InputError(f"the map {item.text!r} matches nothing, such as {places[0]!r}")
        owners |= dict.fromkeys(found, item.name)
    return owners


def _parsed(text: str) -> Map:
    left, colon, right = text.rpartition(":")
    if not (colon and (target := _TARGET.fullmatch(right.replace(" ", "")))):
        raise InputError(f"the map {text!r} must look like '.*/ggH:r_ggH[1,-5,5]'")
    try:
        patterns = [re.compile(pattern) for pattern in left.split(",")]
    except re.error as error:
        raise InputError(f"the map {text!r} has no valid regular expression: {error}") from None
    name, numbers = target["name"], target["numbers"]
    return Map(text, patterns, name, None if numbers is None else _setting(name, numbers, text))


def _setting(name: str, numbers: str, text: str) -> Setting:
    try:
        start, lower, upper = map(float, numbers.split(","))
    except ValueError:
        raise InputError(f"the map {text!r} needs three numbers: [START,LO,HI]") from None
    if name in CONSTANTS or not (
        lower <= start <= upper and lower < upper and math.isfinite(start)
    ):
        raise InputError(f"the map {text!r} needs a name, with a start inside a rising range")
    return Setting(name, [start], [(lower, upper)])
