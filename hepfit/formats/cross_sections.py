"""Tables of theory cross sections."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.files import PathLike
from hepfit.formats.delimited import Table, is_number, split_unit

# The first pattern that a column's name contains decides what it holds.
_ROLES = {
    "up": r"\b(up|upper|plus|hi|high|max)\b|\+(?![-/])",
    "down": r"\b(down|dn|lower|minus|lo|low|min)\b|(^|\s)[-−]",
    "error": r"\b(unc|err)|±|\+/?-|(δ|delta) ?(σ|sigma|xs|cross)",
    "value": r"cross|\bx ?s(ec\w*)?\b|sigma|σ|\btheory\b",
}


class CrossSections(NamedTuple):
    keys: list[int]  # the positions of the labels that the cross section depends on
    rows: dict[tuple[float | str, ...], tuple[float, ...]]  # nominal, down, up
    unit: str
    notes: list[str]


def read_cross_sections(path: PathLike, labels: Sequence[str]) -> CrossSections:
    """Read a table whose columns are one or more of the labels, σ, and its uncertainties."""
    table = Table(path)
    lines, filled = list(table.rows()), table.filled_columns()
    if not table.header and len(filled) != 2:
        raise InputError(f"{path} needs a header, such as: {labels[0]},cross section,uncertainty")
    names = [table.header[index] for index in filled] if table.header else ["mass", "sigma"]
    header = dict(zip(filled, names, strict=True))
    roles = {index: _role(name, labels) for index, name in header.items()}
    if len(found := [index for index, role in roles.items() if role == "value"]) != 1:
        raise InputError(
            f"{path} needs one column named 'cross section', 'xsec' or 'sigma'; "
            f"its header is {', '.join(map(repr, names))}"
        )
    column, unit = found[0], split_unit(header[found[0]])[1]
    masses, notes = _masses(table, header, roles, labels)
    sides = {index: role for index, role in roles.items() if role in ("up", "down", "error")}
    if ("up" in sides.values()) != ("down" in sides.values()):
        raise InputError(f"{path} has an uncertainty in one direction; name both 'up' and 'down'")
    for index in sides:
        if split_unit(header[index])[1] not in ("", "%", unit):
            raise InputError(f"{path}: the column {header[index]!r} needs the unit of σ, or %")
    used = [*masses.values(), column, *sides]
    numbers = dict(zip(used, table.numbers(used).T, strict=True))
    keys = zip(*(numbers[index].tolist() for index in masses.values()), strict=True)
    rows: dict[tuple[float | str, ...], tuple[float, ...]] = {}
    for line, key, sizes in zip(lines, keys, _sizes(table, numbers, column, sides), strict=True):
        if rows.setdefault(key, sizes) != sizes:
            raise table.fault(line, column, "an earlier line gives this point other values")
    return CrossSections(list(masses), rows, unit, notes)


def _words(name: str) -> str:
    return re.sub(r"[_\s]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def _role(name: str, labels: Sequence[str]) -> int | str | None:
    """Return the position of the label that a column is named after, or else what it holds."""
    for index, label in enumerate(labels):
        if re.sub(r"[\W_]", "", label.lower()) == re.sub(r"[\W_]", "", split_unit(name)[0].lower()):
            return index
    # Orders of perturbation theory, and the charge in a mass's name, are no directions.
    words = re.sub(r"\(n*lo\b[^)]*\)|\bn+lo(\+n+ll)?|^m(ass)?\b.*", "", _words(name))
    # Nor is the + that joins two sources, as in PDF+αs.
    words = re.sub(r"(?<=[^\W\d])\+(?=[^\W\d])| \+ (?=α|alpha)", " ", words)
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, words)), None)


def _masses(
    table: Table, header: dict[int, str], roles: dict[int, int | str | None], labels: Sequence[str]
) -> tuple[dict[int, int], list[str]]:
    """Return the column of each label that the table has."""
    named = [(role, index) for index, role in roles.items() if isinstance(role, int)]
    unnamed = [
        index
        for index, role in roles.items()
        if role is None and any(is_number(line.cell(index)) for line in table.rows())
    ]
    if not named and unnamed == [min(header)]:
        first = unnamed[0]
        guess = f"the column {header[first]!r} is taken for {labels[0]}, the first of the labels"
        return {0: first}, [guess] if len(labels) > 1 else []
    if unnamed or not named or len(dict(named)) < len(named):
        names = ", ".join(repr(header[index]) for index in unnamed)
        raise InputError(
            f"{table.name} needs one column for each of {', '.join(map(repr, labels))} that the "
            f"cross section depends on{f'; rename or remove {names}' if names else ''}"
        )
    return dict(named), []


def _sizes(
    table: Table, numbers: dict[int, Floats], column: int, sides: dict[int, str]
) -> list[tuple[float, ...]]:
    """Return σ, and σ moved down and up by its uncertainties, added in quadrature."""
    lines, value = list(table.rows()), numbers[column]
    if (wrong := value <= 0).any():
        raise table.fault(lines[wrong.argmax()], column, "a cross section must be positive")
    shares = {i: np.array([_share(table.header[i], x.cell(i)) for x in lines]) for i in sides}
    # "up" and "down" are σ itself, moved, if they enclose it in every line.
    are_moved = sorted(sides.values()) == ["down", "up"] and all(
        not shares[index].any()
        and (numbers[index] >= value if side == "up" else numbers[index] <= value).all()
        for index, side in sides.items()
    )
    down = up = np.zeros(len(value))
    for index, side in sides.items():
        shift = numbers[index] - value if are_moved else numbers[index]
        shift = np.where(shares[index], shift * shares[index] * value, shift)
        if side != "up":
            down = np.hypot(down, shift)
        if side != "down":
            up = np.hypot(up, shift)
        if (wrong := down >= value).any():
            cause = "the uncertainty is as large as the cross section; if it is in %, say so"
            raise table.fault(lines[wrong.argmax()], index, f"{cause} in the header")
    return list(zip(value.tolist(), (value - down).tolist(), (value + up).tolist(), strict=True))


def _share(title: str, cell: str) -> float:
    """Return the share of σ that 1 stands for in a relative uncertainty, and 0 for another."""
    name = _words(title)
    if "%" in name + cell or "percent" in name:
        return 0.01
    return 1.0 if re.search(r"\b(rel|frac)", name) else 0.0
