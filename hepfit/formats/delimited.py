"""Tables in text files, as people type them and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.files import PathLike, as_text, read_bytes

MAX_BYTES = 4 * 2**20

_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
# Written like this, a mark may be a decimal one or may set off the thousands.
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Line(NamedTuple):
    number: int
    cells: list[str]


class Delimited(NamedTuple):
    """The header, which may be empty, and the lines that hold a number."""

    path: PathLike
    header: list[str]
    lines: list[Line]
    mark: str | None  # the decimal one, if the file shows which it is

    def value(self, line: Line, column: int) -> float:
        """Return the number in a cell, without any % sign."""
        cell = line.cells[column]
        text, mark = _bare(cell), re.escape(self.mark or ".")
        group = "." if self.mark == "," else ","
        if self.mark is None and "," in text:
            cause = f"{cell!r} may have a decimal comma or thousands; write it without the comma"
        elif re.fullmatch(rf"[+-]?(\d*|\d{{1,3}}([{group}]\d{{3}})+)({mark}\d*)?([eE].*)?", text):
            cause = f"{cell!r} is not a finite number"
            if is_number(cell):
                value = float(text.replace(group, "").replace(",", "."))
                if math.isfinite(value):
                    return value
        else:
            cause = f"{cell!r} is not a number" + " like the others" * is_number(cell)
        raise self.fault(line, column, cause)

    def fault(self, line: Line, column: int, cause: str) -> InputError:
        name = repr(self.header[column]) if self.header else column + 1
        return InputError(f"{self.path}, line {line.number}, column {name}: {cause}")


def read_delimited(path: PathLike) -> Delimited:
    """Read a table, leaving out titles, comments, footnotes, and empty rows and columns."""
    if len(content := read_bytes(path)) > MAX_BYTES:
        raise InputError(f"cannot read {path}: a table may have at most {MAX_BYTES >> 20} MiB")
    text = "\n".join(as_text(content).splitlines())
    # On a tie the first wins: a comma or a space may also lie inside a cell.
    lines = max((_split(text, separator) for separator in "\t;|, "), key=_regularity)
    if not (body := list(filter(_is_data, lines))):
        raise InputError(f"{path} holds no table: no line has two cells of which one is a number")
    above = [line.cells for line in lines if line.number < body[0].number]
    header = next((cells for cells in above[::-1] if sum(map(bool, cells)) > 1), [])
    width = len(header or body[0].cells)
    for line in (line for line in lines if line.number >= body[0].number):
        if _is_data(line) and len(line.cells) > width:
            raise InputError(
                f"{path}, line {line.number}: there are more than {width} cells; name every "
                "column in the header, and put quotes round numbers that have a comma"
            )
        if not _is_data(line) and re.match(r"\d", "".join(line.cells)):
            raise InputError(f"{path}, line {line.number}: it does not split into {width} cells")
    rows = [line.cells + [""] * (width - len(line.cells)) for line in body]
    kept = [index for index in range(width) if any(row[index] for row in rows)]
    body = [Line(x.number, [row[i] for i in kept]) for x, row in zip(body, rows, strict=True)]
    mark = _decimal_mark(cell for line in body for cell in line.cells)
    names = [header[index].lstrip("# ") for index in kept] if header else []
    return Delimited(path, names, body, mark)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(_bare(cell)))


def _bare(cell: str) -> str:
    return re.sub(r"^±|%$|['’\s]", "", cell).replace("−", "-")


def _split(text: str, separator: str) -> list[Line]:
    if separator == " ":  # a unit in brackets belongs to the name before it
        text = re.sub(r"(?m)^[ \t]*(#[ \t]*(?=[^\W\d]))?|[ \t](?=[\[(])", "", text).replace(
            "\t", " "
        )
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        lines = [Line(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:
        return []
    for line in lines:
        while line.cells and not line.cells[-1]:
            line.cells.pop()
    return lines


def _is_data(line: Line) -> bool:
    """Whether a line has several cells, and one of the first two is a number."""
    cells = [cell for cell in line.cells if cell]
    return len(cells) > 1 and not cells[0].startswith("#") and any(map(is_number, cells[:2]))


def _regularity(lines: list[Line]) -> int:
    """Count the lines of data, and a header that is as wide as the first."""
    widths = [len(line.cells) for line in lines if _is_data(line)]
    above = takewhile(lambda line: not _is_data(line), lines)
    return len(widths) + any([len(line.cells)] == widths[:1] for line in above)


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark of the first number that can be read in only one way."""
    for text in (_bare(cell) for cell in cells if is_number(cell)):
        if (marks := re.findall("[.,]", text)) and not _EITHER.fullmatch(text):
            return marks[-1] if marks.count(marks[-1]) == 1 else ",."[marks[-1] == ","]
    return None


def split_unit(title: str) -> tuple[str, str]:
    """Split a column's title such as "mass [GeV]", "σ (fb)" or "xsec_pb" into name and unit."""
    unit = r"%|[kMGT]?eV|[afpnμµum]b"
    found = re.fullmatch(rf"(.+?)\s*(?:\[([^\[\]]*)\]|\(({unit})\)|[\s_/]({unit}))", title, re.I)
    return (found[1], found[2] or found[3] or found[4] or "") if found else (title, "")
