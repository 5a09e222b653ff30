"""A table with a row for each signal, and a column for its yield in each bin."""

import difflib
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, listed, unknown
from hepfit.files import MAX_BYTES, PathLike
from hepfit.formats.delimited import Table
from hepfit.names import unused

# A title that is this like a bin's is taken for a slip of the pen, and not for a label.
ALIKE = 0.85
_BIN = re.compile(r"(.*)\[(\d+)\]")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(e[+-]?\d+)?", re.IGNORECASE)


class SignalTable(NamedTuple):
    signals: dict[str, Floats]  # by channel, as (points, bins)
    labels: dict[str, list[str]]  # the other columns


def read_signals(path: PathLike, bins: Mapping[str, int]) -> SignalTable:
    """Read the columns CHANNEL[0], CHANNEL[1] … of channels that have so many `bins`."""
    table = Table(path, MAX_BYTES, gaps=True)
    columns = _columns(table.header, bins, table.name)
    order = [index for own in columns.values() for index in own]
    labels = _labels(table, [index for index in range(table.width) if index not in order])
    has_commas = any(_DECIMAL_COMMA.fullmatch(cell) for own in labels.values() for cell in own)
    if has_commas and _has_decimal_commas(table, order):
        labels = {title: list(map(_with_point, own)) for title, own in labels.items()}
    ends = np.cumsum([len(own) for own in columns.values()])
    parts = np.split(table.numbers(order), ends[:-1], axis=1)
    return SignalTable(dict(zip(columns, parts, strict=True)), labels)


def _labels(table: Table, columns: list[int]) -> dict[str, list[str]]:
    """Return some columns by title. Those without one come last, unless they say nothing."""
    cells: dict[int, list[str]] = {index: [] for index in columns}
    for line in table.rows():
        for index, own in cells.items():
            own.append(line.cell(index))
    labels = {table.header[index]: own for index, own in cells.items() if table.header[index]}
    for index, own in cells.items():
        is_counter = own == list(map(str, range(len(own))))  # as pandas writes it
        if not table.header[index] and any(own) and not is_counter:
            labels[unused(f"column {index + 1}", labels)] = own
    return labels


def _has_decimal_commas(table: Table, columns: list[int]) -> bool:
    """Whether the yields say so. In another table, a label such as 500,100 may be two masses."""
    marks = {mark for line in table.rows() for index in columns for mark in line.cell(index)}
    return "." not in marks and ("," in marks or table.separator == ";")


def _with_point(label: str) -> str:
    return label.replace(",", ".") if _DECIMAL_COMMA.fullmatch(label) else label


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
        raise InputError(f"{where}: its header must name bins, such as {listed(list(places))}")
    names = dict.fromkeys(name for name, _ in found)
    if missing := [x for x, place in places.items() if place[0] in names and place not in found]:
        raise InputError(f"{where} has no column for {listed(missing)}; write 0 for no signal")
    return {name: [found[name, index] for index in range(bins[name])] for name in names}
