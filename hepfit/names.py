"""Names of parameters, channels and samples: their patterns, their order, and new ones."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Literal

from hepfit.errors import unknown

# It is here because `hepfit.minimize` is too slow to import for a signature.
MinimizerName = Literal["newton", "migrad"]


def matches(name: str, pattern: str) -> bool:
    """Compare a name with * and ?. A bracket belongs to the name, as in SR[2]."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def matching(what: str, pattern: str, names: Collection[str]) -> list[str]:
    """Return the name that equals a pattern, or else those that match its * and ?."""
    if pattern in names:
        return [pattern]
    if not (found := [name for name in names if matches(name, pattern)]):
        raise unknown(what, pattern, names)
    return found


def natural_order(name: str) -> list[tuple[int, str]]:
    """Return a key that sorts the numbers in names by their size."""
    pieces = re.findall(r"([0-9]{1,18})|([^0-9]+)", name)
    return [(int(digits or -1), text) for digits, text in pieces]


def unused(name: str, taken: Collection[str]) -> str:
    """Return a name, with _2, _3 and so on after it if it is taken."""
    found, number = name, 1
    while found in taken:
        number += 1
        found = f"{name}_{number}"
    return found
