"""The nuisance lines of a datacard as Combine holds them: a type, and an entry for each column."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.formats.datacard.lines import Line, is_dash

# N interpolates logarithms, U has no constraint, and ? may be an lnN. The rest are old spellings.
SHAPE = re.compile(r"shapeN?(2a?)?\*?U?\??")
LOGARITHMIC = ("lnN", "lnU")
LINEAR = ("trG", "unif")
# The other types with an entry in each column, and the numbers that come before the entries.
ARGUMENTS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("lnN", "lnU", "gmM", "trG"), ()),
    "gmN": ("the number of events in the control sample",),
    "unif": ("the lower end of the range", "the upper end of the range"),
}
SMALLEST_FACTOR = 1e-30


class Entry(NamedTuple):
    """A column's number, or its pair down/up, and the word that it comes from."""

    value: float
    down: float | None
    line: Line
    place: int

    def error(self, cause: str) -> InputError:
        return self.line.error(self.place, cause)

    @property
    def is_one(self) -> bool:
        return self.value == 1 and self.down is None

    @property
    def pair(self) -> tuple[float, float]:
        """The factors at θ = −1 and +1."""
        return 1 / self.value if self.down is None else self.down, self.value


@dataclass
class Row:
    """One line. Several may have one name, and then share their parameter."""

    name: str
    kind: str
    line: Line
    arguments: tuple[float, ...] = ()
    entries: dict[int, Entry] = field(default_factory=dict)  # by column, without the empty ones
    renamable: bool = True  # Combine's `rename` does not see the rows that `add` makes

    @property
    def is_shape(self) -> bool:
        return self.kind.startswith("shape")


def has_entries(kind: str) -> bool:
    return kind in ARGUMENTS or bool(SHAPE.fullmatch(kind))


def read_row(line: Line, columns: int) -> Row:
    """Read a line of a type that has entries."""
    name, kind = line.words[:2]
    arguments = tuple(line.value(i, what) for i, what in enumerate(ARGUMENTS.get(kind, ()), 2))
    row = Row(name, kind, line, arguments)
    places = line.entries(2 + len(arguments), columns, "columns")
    known: dict[str, Entry | None] = {"-": None}  # a long line has few different words
    for column, index in enumerate(places):
        if (word := line.words[index]) not in known:
            known[word] = read_entry(line, index, kind)
        if entry := known[word]:
            row.entries[column] = Entry(entry.value, entry.down, line, index)
    return row


def read_entry(line: Line, index: int, kind: str) -> Entry | None:
    """Return None for a dash or 0."""
    word = line.word(index, "a value")
    if is_dash(word):
        return None
    if "/" not in word:
        value, down = line.value(index, "a number or -"), None
        if value == 0:
            return None
    elif kind in LOGARITHMIC or kind.endswith("?"):
        what = "a factor, as in 1.1 or 0.9/1.2"
        down, value = (line.value(index, what, part) for part in word.split("/", 1))
    else:
        raise line.error(index, f"a {kind} takes one number; only lnN and lnU take down/up")
    if kind not in LINEAR and min(value, 1.0 if down is None else down) <= SMALLEST_FACTOR:
        what = "the scale of a shape" if kind.startswith("shape") else "a factor"
        raise line.error(index, f"{what} must be positive")
    return Entry(value, down, line, index)
