"""The positions of parameters: by name, group or pattern, and in the order for people."""

from collections.abc import Mapping, Sequence

from hepfit.errors import unknown
from hepfit.names import matches
from hepfit.workspace.parameters import Parameter


def named(name: str, parameters: Sequence[Parameter], labels: Sequence[str]) -> list[int]:
    """Return the parameters of this name or label."""
    pairs = enumerate(zip(parameters, labels, strict=True))
    return [index for index, (item, label) in pairs if name in (item.name, label)]


def selected(
    pattern: str,
    parameters: Sequence[Parameter],
    labels: Sequence[str],
    groups: Mapping[str, Sequence[str]],
) -> list[int]:
    """Return the parameters of this name or label, or else of this group, or else that match."""
    if found := named(pattern, parameters, labels):
        return found
    group = set(groups.get(pattern, ()))
    if pattern == "autoMCStats":  # Combine's group
        group |= {item.name for item in parameters if item.kind == "mcstat"}
    if found := [index for index, item in enumerate(parameters) if item.name in group]:
        return found
    found = [
        index
        for index, (item, label) in enumerate(zip(parameters, labels, strict=True))
        if matches(item.name, pattern) or matches(label, pattern)
    ]
    if not found:
        raise unknown("parameter", pattern, sorted({item.name for item in parameters}))
    return found


def listing_order(parameters: Sequence[Parameter], pois: Sequence[int]) -> list[int]:
    """Return the POIs first, then the free factors, then the rest by name."""
    places = {index: place for place, index in enumerate(pois)}

    def rank(index: int) -> tuple[int, bool, bool, str]:
        item = parameters[index]
        per_bin = item.index is not None or item.channel is not None
        return places.get(index, len(places)), per_bin, bool(item.constraint), item.name

    return sorted(range(len(parameters)), key=rank)
