"""Named groups of parameters, channels or samples, given by patterns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from hepfit.arrays import Bools
from hepfit.errors import InputError, as_list
from hepfit.inference.records import MC_STATISTICS, OTHER_SYSTEMATICS
from hepfit.model.model import Model
from hepfit.names import matching

Groups = Mapping[str, str | Sequence[str]]
Member = TypeVar("Member")


def as_lists(groups: Groups | None) -> dict[str, list[str]]:
    return {name: as_list(patterns) for name, patterns in (groups or {}).items()}


def assign(
    groups: Groups | None, select: Callable[[str], Iterable[Member]]
) -> dict[str, list[Member]]:
    """Return each group's members. What several groups match goes to the first."""
    taken: set[Member] = set()
    members = {}
    for name, patterns in as_lists(groups).items():
        found = dict.fromkeys(member for pattern in patterns for member in select(pattern))
        members[name] = [member for member in found if member not in taken]
        if not members[name]:
            raise InputError(
                f"the group {name!r} is empty: it needs a match that no earlier one has"
            )
        taken.update(found)
    return members


def parameter_groups(model: Model, groups: Groups | None) -> dict[str, list[int]]:
    """Return the members of the given groups, or else of the layout's or the workspace's."""
    if groups := groups or model.options.layout.systematics:
        return assign(groups, model.select)
    own = {name: set(names) for name, names in model.workspace.groups.items()}
    members = {
        name: [index for index, item in enumerate(model.parameters) if item.name in names]
        for name, names in own.items()
    }
    return {name: indices for name, indices in members.items() if indices}


def with_default_groups(model: Model, named: dict[str, Bools], every: Bools) -> dict[str, Bools]:
    """Add groups for those of `every` parameter that are in none: per-bin ones, and the others."""
    rest = every & ~np.any([np.zeros_like(every), *named.values()], axis=0)
    per_bin = np.array([parameter.channel is not None for parameter in model.parameters])
    groups = dict(named)
    for name, members in ((MC_STATISTICS, rest & per_bin), (OTHER_SYSTEMATICS, rest & ~per_bin)):
        if members.any():
            groups[f"{name} (the rest)" if name in groups else name] = members
    return groups


def partition(what: str, names: Sequence[str], groups: Groups | None) -> dict[str, list[str]]:
    """Divide names into the groups, and one group for each of the rest, in the names' order."""
    members = assign(groups, lambda pattern: matching(what, pattern, names))
    owners = {name: group for group, own in members.items() for name in own}
    if clash := [name for name in names if name in members and name not in owners]:
        raise InputError(f"the group {clash[0]!r} has the name of a {what} that is not in it")
    result: dict[str, list[str]] = {}
    for name in names:
        result.setdefault(owners.get(name, name), []).append(name)
    return result
