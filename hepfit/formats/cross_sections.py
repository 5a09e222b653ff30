"""Tables of theory cross sections."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.files import PathLike
from hepfit.formats.delimited import Delimited, Line, read_delimited, split_unit

# The first pattern that a column's name contains decides what it holds.
_ROLES = {
    "up": r"\b(up|upper|plus|hi|high|max)\b|\+(?![-/])",
    "down": r"\b(down|dn|lower|minus|lo|low|min)\b|(^|\s)[-−]",
    "error": r"\b(unc|err)|±|\+/?-|(δ|delta) ?(σ|sigma|xs|cross)",
    "value": r"cross|\bx ?s(ec\w*)?\b|sigma|σ|\btheory\b",
}


class CrossSections(NamedTuple):
    keys: list[int]  # the positions of the labels that the cross section depends on
    rows: dict[tuple[float | str, ...], tuple[float, float, float]]  # nominal, down, up
    unit: str
    notes: list[str]


def read_cross_sections(path: PathLike, labels: Sequence[str]) -> CrossSections:
    """Read a table whose columns are one or more of the labels, σ, and its uncertainties."""
    table = read_delimited(path)
    if not table.header and len(table.lines[0].cells) != 2:
        raise InputError(f"{path} needs a header, such as: {labels[0]},cross section,uncertainty")
    header = table.header or ["mass", "cross section"]
    roles = [_role(name, labels) for name in header]
    if roles.count("value") != 1:
        raise InputError(
            f"{path} needs one column named 'cross section', 'xsec' or 'sigma'; "
            f"its header is {', '.join(map(repr, header))}"
        )
    masses, notes = _masses(table, header, roles, labels)
    column = roles.index("value")
    rows: dict[tuple[float | str, ...], tuple[float, float, float]] = {}
    sides = {index: role for index, role in enumerate(roles) if role in ("up", "down", "error")}
    if ("up" in roles) != ("down" in roles):
        raise InputError(f"{path} has an uncertainty in one direction; name both 'up' and 'down'")
    unit = split_unit(header[column])[1]
    for index in sides:
        if split_unit(header[index])[1] not in ("", "%", unit):
            raise InputError(f"{path}: the column {header[index]!r} needs the unit of σ, or %")
    moved = _holds_moved_values(table, column, sides)
    for line in table.lines:
        key = tuple(table.value(line, index) for index in masses.values())
        sizes = _sizes(table, line, column, sides, moved)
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
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, words)), None)


def _masses(
    table: Delimited, header: list[str], roles: list[int | str | None], labels: Sequence[str]
) -> tuple[dict[int, int], list[str]]:
    """Return the column of each label that the table has."""
    masses = {role: index for index, role in enumerate(roles) if isinstance(role, int)}
    unnamed = [
        index
        for index, role in enumerate(roles)
        if role is None and any(line.numeric[index] for line in table.lines)
    ]
    if not masses and unnamed == [0]:
        guess = f"the column {header[0]!r} is taken for {labels[0]}, the first of the labels"
        return {0: 0}, [guess] * (len(labels) > 1)
    if unnamed or not masses or len(masses) < sum(isinstance(role, int) for role in roles):
        names = ", ".join(repr(header[index]) for index in unnamed)
        raise InputError(
            f"{table.path} needs one column for each of {', '.join(map(repr, labels))} that the "
            f"cross section depends on{f'; rename or remove {names}' if names else ''}"
        )
    return masses, []


def _holds_moved_values(table: Delimited, column: int, sides: dict[int, str]) -> bool:
    """Whether "up" and "down" enclose σ in every line, and so are not its uncertainties."""
    return sorted(sides.values()) == ["down", "up"] and all(
        not _unit_of_shift(table, line, index)
        and (table.value(line, index) - table.value(line, column)) * (1 if side == "up" else -1)
        >= 0
        for line in table.lines
        for index, side in sides.items()
    )


def _unit_of_shift(table: Delimited, line: Line, column: int) -> float | None:
    """Return the share of σ that 1 stands for in a relative uncertainty."""
    name = _words(table.header[column])
    if "%" in name + line.cells[column] or "percent" in name:
        return 0.01
    return 1.0 if re.search(r"\b(rel|frac)", name) else None


def _sizes(
    table: Delimited, line: Line, column: int, sides: dict[int, str], moved: bool
) -> tuple[float, float, float]:
    """Return σ, and σ moved down and up by its uncertainties, added in quadrature."""
    if (value := table.value(line, column)) <= 0:
        raise table.fault(line, column, "a cross section must be positive")
    down = up = 0.0
    for index, side in sides.items():
        share = _unit_of_shift(table, line, index)
        shift = (table.value(line, index) - value * moved) * (share * value if share else 1.0)
        down = math.hypot(down, shift * (side != "up"))
        up = math.hypot(up, shift * (side != "down"))
        if down >= value:
            cause = "the uncertainty is as large as the cross section; if it is in %, say so"
            raise table.fault(line, index, f"{cause} in the header")
    return value, value - down, value + up
