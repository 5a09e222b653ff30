"""Give processes their own signal strengths, by the maps of Combine's multiSignalModel."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from hepfit.errors import InputError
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


def parse_maps(texts: Sequence[str]) -> list[Map]:
    """Read the maps, in which each pattern is a regular expression."""
    return [_parsed(text.removeprefix("map=")) for text in texts]


def strength_names(maps: Sequence[Map]) -> list[str]:
    """Return the POIs that the maps name, in order."""
    return list(dict.fromkeys(item.name for item in maps if item.name not in CONSTANTS))


def mapped_strengths(workspace: Workspace, maps: Sequence[Map]) -> Workspace:
    """Replace the POIs by the maps' strengths. The last map that matches a sample decides."""
    names = strength_names(maps)
    replaced = {name for item in workspace.measurements for name in item.config.pois}
    old_factors = [NormFactor(name) for name in replaced]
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
    for name in set(names) - set(owners.values()):
        raise InputError(f"later maps take every process from {name!r}; the last match wins")

    def scaled(channel: Channel) -> Iterator[Sample]:
        for sample in channel.samples:
            owner = owners.get(f"{channel.name}/{sample.name}", "1")
            modifiers = [item for item in sample.modifiers if item not in old_factors]
            if owner not in CONSTANTS:
                modifiers.append(NormFactor(owner))
            if owner != "0":
                yield replace(sample, modifiers=modifiers)

    settings = {name: Setting(name, [1.0], [DEFAULT_RANGE]) for name in names}
    # As in Combine, a strength keeps the first range that it is given.
    settings |= {item.name: item.setting for item in reversed(maps) if item.setting}

    def configured(old: Config) -> Config:
        others = [item for item in old.parameters if item.name not in {*replaced, *names}]
        return Config.of(names, [*others, *settings.values()])

    measurements = [replace(m, config=configured(m.config)) for m in workspace.measurements]
    channels = [replace(item, samples=list(scaled(item))) for item in workspace.channels]
    return replace(workspace, channels=channels, measurements=measurements)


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
