"""Tables in text files, as people type them and spreadsheets save them."""

import csv
import io
import re
from itertools import zip_longest
from statistics import mode
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.files import PathLike, as_text, read_bytes
from hepfit.formats.numerals import decimal_marks, readings

MAX_BYTES = 2 * 2**20

_UNIT = r"%|[kMGT]?eV|[afpnμµum]b"


class Line(NamedTuple):
    number: int
    cells: list[str]
    numeric: list[bool]

    @property
    def is_comment(self) -> bool:
        """Whether the line begins with #, other than in a spreadsheet's error such as #DIV/0!"""
        return bool(re.match(r"#(?![A-Z/0]+[!?]$|N/A$)", self.cells[0]))

    @property
    def is_data(self) -> bool:
        """Whether the line has several cells, and one of the first two is a number."""
        filled = [flag for cell, flag in zip(self.cells, self.numeric, strict=True) if cell]
        return len(filled) > 1 and any(filled[:2]) and not self.is_comment


class Delimited(NamedTuple):
    """The header, which may be empty, and the lines of data."""

    path: PathLike
    header: list[str]
    lines: list[Line]
    mark: str | None  # the decimal one, if the file shows which it is
    other: list[Line]  # the header, titles, comments and footnotes

    def value(self, line: Line, column: int) -> float:
        """Return the number in a cell."""
        found = readings(cell := line.cells[column])
        if len(values := set(found.values())) == 1:
            return values.pop()
        if self.mark and found:
            return found[self.mark]
        unclear = "may have decimals or thousands; write it without the mark, or with more digits"
        raise self.fault(line, column, f"{cell!r} {unclear if found else 'is not a number'}")

    def fault(self, line: Line, column: int, cause: str) -> InputError:
        name = repr(self.header[column]) if self.header else column + 1
        return InputError(f"{self.path}, line {line.number}, column {name}: {cause}")


def read_delimited(path: PathLike) -> Delimited:
    """Read a table, leaving out titles, comments, footnotes, and empty rows and columns."""
    text = "\n".join(as_text(read_bytes(path, MAX_BYTES)).splitlines())
    # On a tie the first wins: a comma or a space may also lie inside a cell.
    splits = {separator: _split(text, separator) for separator in "\t;|, "}
    choices = {separator: _parts(split) for separator, split in splits.items()}
    separator = max(choices, key=lambda key: _regularity(*choices[key]))
    header, lines = choices[separator]
    if not (body := [line for line in lines if line.is_data]):
        raise InputError(f"{path} holds no table: no line has two cells of which one is a number")
    width = len(header or body[0].cells)
    for line in lines:
        # A line of text is a footnote, unless it begins like data.
        if len(line.cells) > width if line.is_data else "".join(line.cells)[:1].isdigit():
            raise InputError(
                f"{path}, line {line.number}: it does not split into {width} cells; name every "
                "column in the header, and put quotes round numbers that have a comma"
            )
    rows = {line.number: line.cells + [""] * (width - len(line.cells)) for line in body}
    kept = [index for index in range(width) if any(row[index] for row in rows.values())]
    body = [_line(number, [row[index] for index in kept]) for number, row in rows.items()]
    # Semicolons are the sign of a country in which a point may set off thousands.
    usual = set() if separator == ";" else {"."}
    marks = decimal_marks(cell for line in body for cell in line.cells) or usual
    names = [header[index].lstrip("# ") for index in kept] if header else []
    other = [line for line in splits[separator] if line.number not in rows]
    return Delimited(path, names, body, marks.pop() if len(marks) == 1 else None, other)


def split_unit(title: str) -> tuple[str, str]:
    """Split a column's title such as "mass [GeV]", "σ (fb)" or "xsec_pb" into name and unit."""
    found = re.fullmatch(rf"(.+?) ?(?:\[([^\[\]]*)\]|\(({_UNIT})\)|[ _/]({_UNIT}))", title, re.I)
    return (found[1], found[2] or found[3] or found[4] or "") if found else (title, "")


def _line(number: int, cells: list[str]) -> Line:
    return Line(number, cells, [bool(readings(cell)) for cell in cells])


def _split(text: str, separator: str) -> list[Line]:
    if separator == " ":  # a unit in brackets belongs to the name before it
        text = re.sub(r"(?m)^ *(# *(?=[^\W\d]))?| (?=[\[(])", "", text.replace("\t", " "))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:
        return []
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [_line(number, cells) for number, cells in rows if cells]


def _parts(lines: list[Line]) -> tuple[list[str], list[Line]]:
    """Return the header, with any row of units joined to it, and the lines after it."""
    if not (counts := [sum(line.numeric) for line in lines if line.is_data]):
        return [], []
    usual = mode(counts[::-1])  # a title may hold a number too
    first = next(line for line in lines if line.is_data and sum(line.numeric) == usual)
    above = [x for x in lines if x.number < first.number and not x.is_data and len(x.cells) > 1]
    if not above:
        return [], [line for line in lines if line.is_data or line.number > first.number]
    header = above[-1].cells
    if above[1:] and all(re.fullmatch(rf"[\[(]?({_UNIT}|[-: ]*)[\])]?", x) for x in header):
        pairs = zip_longest(above[-2].cells, (x.strip("[]()-: ") for x in header), fillvalue="")
        header = [f"{name} [{unit}]" if unit else name for name, unit in pairs]
    return header, [line for line in lines if line.number > above[-1].number]


def _regularity(header: list[str], lines: list[Line]) -> int:
    """Count the lines of data, and a header that is as wide as the first."""
    widths = [len(line.cells) for line in lines if line.is_data]
    return len(widths) + (widths[:1] == [len(header)])
