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

# A title that is this like a bin's is taken for a slip of the pen, and not for a label.
ALIKE = 0.85
_BIN = re.compile(r"(.*)\[(\d+)\]")


class SignalTable(NamedTuple):
    signals: dict[str, Floats]  # by channel, as (points, bins)
    labels: dict[str, list[str]]  # the other columns


def read_signals(path: PathLike, bins: Mapping[str, int]) -> SignalTable:
    """Read the columns CHANNEL[0], CHANNEL[1] … of channels that have so many `bins`."""
    table = Table(path, MAX_BYTES, gaps=True)
    columns = _columns(table.header, bins, table.name)
    order = [index for own in columns.values() for index in own]
    others = [index for index, title in enumerate(table.header) if title and index not in order]
    labels: dict[str, list[str]] = {table.header[index]: [] for index in others}
    for line in table.rows():
        for index, own in zip(others, labels.values(), strict=True):
            own.append(line.cell(index))
    ends = np.cumsum([len(own) for own in columns.values()])
    parts = np.split(table.numbers(order), ends[:-1], axis=1)
    return SignalTable(dict(zip(columns, parts, strict=True)), labels)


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
