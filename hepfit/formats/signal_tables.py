"""A table with a row for each signal, and a column for its yield in each bin."""

import csv
import difflib
import io
import math
import re
from array import array
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, listed, unknown
from hepfit.files import PathLike, as_text, describe, read_bytes

# A title that is this like a bin's is taken for a slip of the pen, and not for a label.
ALIKE = 0.85
_BIN = re.compile(r"(.*)\[(\d+)\]")


class SignalTable(NamedTuple):
    signals: dict[str, Floats]  # by channel, as (points, bins)
    labels: dict[str, list[str]]  # the other columns


def read_signals(path: PathLike, bins: Mapping[str, int]) -> SignalTable:
    """Read the columns CHANNEL[0], CHANNEL[1] … of channels that have so many `bins`."""
    where = describe(path)
    rows = _rows(as_text(read_bytes(path)), where)
    _, header = next(rows, (0, []))
    columns = _columns(header, bins, where)
    order = [index for own in columns.values() for index in own]
    labels: dict[int, list[str]] = {i: [] for i, x in enumerate(header) if x and i not in order}
    values = array("d")
    marks: set[str] = set()
    for line, cells in rows:
        if len(cells) < len(header) - header.count("") or any(cells[len(header) :]):
            raise InputError(f"{where}, line {line}: it has {len(cells)} cells, not {len(header)}")
        cells += [""] * (len(header) - len(cells))
        for index in order:
            cell = cells[index]
            marks.update(mark for mark in ".," if mark in cell)
            try:
                values.append(float(cell.replace(",", ".")) if cell else math.nan)
            except ValueError:
                cause = f"{cell!r} is not a number"
                raise InputError(
                    f"{where}, line {line}, column {header[index]!r}: {cause}"
                ) from None
        if len(marks) > 1:
            raise InputError(
                f"{where}, line {line}: the yields have both points and commas; write them with "
                "one decimal mark, and nothing between the thousands"
            )
        for index, own in labels.items():
            own.append(cells[index])
    if not values:
        raise InputError(f"{where} has a header, but no signal")
    table = np.frombuffer(values).reshape(-1, len(order))
    parts = np.split(table, np.cumsum([len(own) for own in columns.values()])[:-1], axis=1)
    named = {header[index]: own for index, own in labels.items()}
    return SignalTable(dict(zip(columns, parts, strict=True)), named)


def _rows(text: str, where: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the lines that are neither empty nor comments, split as the first one is."""
    first = re.search(r"(?m)^[ \t]*[^#\s].*", text)
    separator = next((mark for mark in "\t;," if first and mark in first[0]), " ")
    lines = (line.strip(" \n") for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("#"):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{where}, line {reader.line_num}: {error}") from None


def _columns(header: list[str], bins: Mapping[str, int], where: str) -> dict[str, list[int]]:
    """Return the column of each bin, for the channels that the header has."""
    places = {f"{name}[{i}]": (name, i) for name, count in bins.items() for i in range(count)}
    places |= {name: (name, 0) for name, count in bins.items() if count == 1}
    known = [name.casefold() for name in (*places, *bins)]
    found: dict[tuple[str, int], int] = {}
    for index, title in enumerate(header):
        if title and (title in header[:index] or places.get(title) in found):
            raise InputError(f"{where}: the column {title!r} is there twice")
        if title in places:
            found[places[title]] = index
        elif _BIN.fullmatch(title) or difflib.get_close_matches(title.casefold(), known, 1, ALIKE):
            raise InputError(f"{where}: {unknown('bin', title, places)}")
    if not found:
        raise InputError(f"{where}: its first line must name bins, such as {listed(list(places))}")
    names = dict.fromkeys(name for name, _ in found)
    if missing := [x for x, place in places.items() if place[0] in names and place not in found]:
        raise InputError(f"{where} has no column for {listed(missing)}; write 0 for no signal")
    return {name: [found[name, index] for index in range(bins[name])] for name in names}
