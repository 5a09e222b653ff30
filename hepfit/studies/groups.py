"""Named groups of parameters, channels or samples, given by patterns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from hepfit.errors import InputError, unknown

Groups = Mapping[str, str | Sequence[str]]
Member = TypeVar("Member")


def as_lists(groups: Groups | None) -> dict[str, list[str]]:
    return {
        name: [patterns] if isinstance(patterns, str) else list(patterns)
        for name, patterns in (groups or {}).items()
    }


def matching(what: str, names: Sequence[str], pattern: str) -> list[str]:
    """Return the name that equals the pattern, or else those that match its * and ?."""
    wildcard = pattern.replace("[", "[[]")
    found = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, wildcard)]
    if not found:
        raise unknown(what, pattern, names)
    return found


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


def partition(what: str, names: Sequence[str], groups: Groups | None) -> dict[str, list[str]]:
    """Divide names into the groups, and one group for each of the rest, in the names' order."""
    members = assign(groups, lambda pattern: matching(what, names, pattern))
    owners = {name: group for group, own in members.items() for name in own}
    if clash := [name for name in names if name in members and name not in owners]:
        raise InputError(f"the group {clash[0]!r} has the name of a {what} that is not in it")
    result: dict[str, list[str]] = {}
    for name in names:
        result.setdefault(owners.get(name, name), []).append(name)
    return result
