"""Tables in text files, as people type them and spreadsheets save them.

`csv` splits the lines. What it cannot know is found here: the separator, which line is the header,
and whether a comma or a point marks the decimals.
"""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from statistics import mode
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.files import PathLike, as_text, describe, read_bytes

# A table of masses may have this size.
MAX_BYTES = 2 * 2**20
# So many lines decide the separator and the header.
FIRST_LINES = 200
# On a tie the first wins: a comma or a space may also lie inside a cell.
SEPARATORS = "\t;|, "

_UNIT = r"%|[kMGT]?eV|[afpnμµum]b"
_UNIT_CELL = re.compile(rf"[\[(]?({_UNIT}|[-: ]*)[\])]?")
# A number with each decimal mark. The other mark, a space or an apostrophe may set off thousands.
_NUMBERS = {
    mark: re.compile(
        rf"±? ?([+−-]?((?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{other}'’\s]\d{{3}})+)([{mark}]\d*)?"
        r"(e[+−-]?\d+)?|nan|inf))\s?%?",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}


class Line(NamedTuple):
    number: int
    cells: list[str]  # up to the last that is filled

    @property
    def is_comment(self) -> bool:
        """Whether the line begins with #, other than in a spreadsheet's error such as #DIV/0!"""
        return bool(re.match(r"#(?![A-Z/0]+[!?]$|N/A$)", self.cells[0]))

    @property
    def is_data(self) -> bool:
        return not self.is_comment and any(map(is_number, self.cells))

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table:
    """A file's lines of data, and the `header` above them, which is empty if there is none.

    Titles, comments, footnotes and empty rows are left out. A row of units joins the header.
    """

    def __init__(self, path: PathLike, limit: int = MAX_BYTES, *, gaps: bool = False) -> None:
        """With `gaps`, numbers may be missing or not finite."""
        self.gaps = gaps
        self.name, self.content = describe(path), as_text(read_bytes(path, limit)).encode()
        self.separator = max(SEPARATORS, key=self._regularity)
        lines = list(islice(self._split(self.separator), FIRST_LINES))
        if not (data := _data(lines)):
            raise InputError(f"{self.name} holds no table: none of its first lines has a number")
        self.header, self.start = _header(lines, data)
        self.width, self._first = len(self.header or data[0].cells), data[0]

    def _regularity(self, separator: str) -> int:
        """Count the lines of data that a separator splits, and a header that fits them."""
        try:
            lines = list(islice(self._split(separator), FIRST_LINES))
        except InputError:
            return -1
        if not (data := _data(lines)):
            return -1
        count = sum(len(line.cells) > 1 for line in lines if line.is_data)
        return count + 1 if len(_header(lines, data)[0]) == len(data[0].cells) else count

    def lines(self) -> Iterator[Line]:
        """Yield every line that is not empty."""
        return self._split(self.separator)

    def _split(self, separator: str) -> Iterator[Line]:
        texts: Iterator[str] = io.TextIOWrapper(io.BytesIO(self.content), "utf-8")
        if separator == " ":  # a unit in brackets belongs to the name before it
            texts = (re.sub(r"(?<=^#) | (?=[\[(])", "", " ".join(x.split())) for x in texts)
        reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield Line(reader.line_num, cells)
        except csv.Error as error:
            raise InputError(f"{self.name}, line {reader.line_num}: {error}") from None

    def rows(self) -> Iterator[Line]:
        """Yield the lines of data."""
        for line in self.lines():
            if line.number < self.start or line.is_comment:
                continue
            first = line.cells[0]
            is_unsplit = len(line.cells) == 1 and first[0].isdigit() and not is_number(first)
            if is_unsplit or (len(line.cells) > self.width and line.is_data):
                raise InputError(
                    f"{self.name}, line {line.number}: it does not split into {self.width} cells; "
                    "name every column, and put quotes round numbers that have a comma"
                )
            # A line of text is a footnote, unless it begins like data or is a row of gaps.
            if line.is_data or first[:1].isdigit() or (self.gaps and self._is_row_of_text(line)):
                yield line

    def _is_row_of_text(self, line: Line) -> bool:
        """Whether a line without numbers fills every column, or begins in one that holds labels."""
        if len(line.cells) == self.width:
            return line.cells != self.header
        column = next(index for index, cell in enumerate(line.cells) if cell)
        return not is_number(self._first.cell(column))

    def filled_columns(self) -> list[int]:
        return sorted({i for line in self.rows() for i, cell in enumerate(line.cells) if cell})

    def numbers(self, columns: Sequence[int]) -> Floats:
        """Return some columns as (rows, columns), with NaN for any gaps."""

        def cells() -> Iterator[tuple[Line, int, str]]:
            return ((line, index, line.cell(index)) for line in self.rows() for index in columns)

        # Semicolons are the sign of a country in which a point may set off thousands.
        if self.separator != ";" and self.gaps:
            with suppress(ValueError):  # this is many times quicker, and does for most files
                values = np.fromiter((float(cell or "nan") for *_, cell in cells()), float)
                return values.reshape(-1, len(columns))
        found = (_readings(cell) for *_, cell in cells())
        marks = {mark for readings in found if len(readings) == 1 for mark in readings}
        values = np.fromiter((self._number(*item, marks) for item in cells()), float)
        return values.reshape(-1, len(columns))

    def _number(self, line: Line, column: int, cell: str, marks: set[str]) -> float:
        """`marks` are the decimal ones of the numbers that can be read in only one way."""
        readings = _readings(cell or "nan")
        if not readings or not (self.gaps or all(map(math.isfinite, readings.values()))):
            raise self.fault(line, column, f"{cell!r} is not a number")
        if len(readings) == 1 or not re.search("[.,]", cell):
            return next(iter(readings.values()))
        if len(marks) == 1:
            return readings[next(iter(marks))]
        if not marks and "." in cell and self.separator != ";":
            return readings["."]
        cause = "may have decimals or thousands; write it without the mark, or with more digits"
        raise self.fault(line, column, f"{cell!r} {cause}")

    def fault(self, line: Line, column: int, cause: str) -> InputError:
        name = repr(self.header[column]) if self.header else column + 1
        return InputError(f"{self.name}, line {line.number}, column {name}: {cause}")


def split_unit(title: str) -> tuple[str, str]:
    """Split a column's title such as "mass [GeV]", "σ (fb)" or "xsec_pb" into name and unit."""
    found = re.fullmatch(rf"(.+?) ?(?:\[([^\[\]]*)\]|\(({_UNIT})\)|[ _/]({_UNIT}))", title, re.I)
    return (found[1], found[2] or found[3] or found[4] or "") if found else (title, "")


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def _readings(cell: str) -> dict[str, float]:
    """Return a cell's value with each decimal mark that fits it, leaving out any ± and %."""
    readings = {}
    for mark, pattern in _NUMBERS.items():
        if found := pattern.fullmatch(cell):
            digits = re.sub(rf"[^\w{mark}+−-]", "", found[1])
            readings[mark] = float(digits.replace(",", ".").replace("−", "-"))
    return readings


def _data(lines: Sequence[Line]) -> list[Line]:
    """Return the lines of data, from the first with the usual count of numbers.

    A title may hold a number too.
    """
    data = [line for line in lines if line.is_data]
    counts = [sum(map(is_number, line.cells)) for line in data]
    return data[counts.index(mode(reversed(counts))) :] if data else []


def _header(lines: Sequence[Line], data: Sequence[Line]) -> tuple[list[str], int]:
    """Return the columns' titles with their units, and the number of the line after them."""
    fewest, widest = min(len(data[0].cells), 2), max(len(line.cells) for line in data)
    above = [x for x in lines[: lines.index(data[0])] if not x.is_data and len(x.cells) >= fewest]
    units = [line for line in above[1:] if all(map(_UNIT_CELL.fullmatch, line.cells))]
    if not (texts := [line for line in above if line not in units]):
        return [], 0
    # It is the last text above the data, unless an earlier one fits better or is no comment.
    header = max(texts, key=lambda x: (len(x.cells) == widest, not x.is_comment, x.number))
    titles = [cell.lstrip("# ") for cell in header.cells]
    for line in units:
        for index, title in enumerate(titles):
            if unit := line.cell(index).strip("[]()-: "):
                titles[index] = f"{title} [{unit}]"
    return titles, max(line.number for line in (header, *units)) + 1
