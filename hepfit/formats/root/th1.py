"""The bins of a TH1F or TH1D, straight from the bytes that ROOT streams.

uproot builds an object for every part of a histogram, which takes many times longer than reading
its bins. Each part begins with its length, so all but the arrays can be stepped over:

    TH1F: header, TH1, contents
    TH1:  header, TNamed, 3 styles, number of cells, 3 axes, statistics, contours, Σw², ...
    TAxis: header, TNamed, style, bins and range, edges, settings, time format, labels, ...
"""

import struct
from typing import Any, NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.formats.root.streams import HEADER, LENGTH_FLAG, WORD, after_tobject, read_text

TYPES: dict[bytes, np.dtype[Any]] = {b"TH1F": np.dtype(">f4"), b"TH1D": np.dtype(">f8")}
_VERSIONS = (6, 7, 8)  # of TH1, in ROOT 5 and 6
_STATISTICS = 2 * 2 + 8 * 8  # bytes, from fBarOffset to fNormFactor
_RANGE = struct.Struct(">iddI")  # an axis's bins, its two ends, and the number of its listed edges
_AXIS_SETTINGS = 4 + 4 + 2 + 1  # bytes, from fFirst to fTimeDisplay


class Axis(NamedTuple):
    edges: Floats
    title: str


class Streamed(NamedTuple):
    """The bytes of a histogram, and where its arrays are. These have underflow and overflow."""

    content: bytes
    dtype: np.dtype[Any]
    cells: int
    start: int  # of the contents

    def values(self) -> Floats:
        offset = self.start + self.dtype.itemsize
        return np.frombuffer(self.content, self.dtype, self.cells - 2, offset).astype(float)

    def variances(self) -> Floats | None:
        """Return Σw², if the histogram keeps it."""
        contours = _after(self.content, self._x_axis, parts=3) + _STATISTICS
        squares = contours + WORD.size + 8 * WORD.unpack_from(self.content, contours)[0]
        if WORD.unpack_from(self.content, squares)[0] != self.cells:
            return None
        own = np.frombuffer(self.content, ">f8", self.cells, squares + WORD.size)
        variances: Floats = np.fmax(own[1:-1], 0.0)
        return variances

    def axis(self) -> Axis | None:
        """Return the x axis, or None if its bins have labels."""
        content, named = self.content, self._x_axis + HEADER.size
        name = after_tobject(content, named + HEADER.size)
        title, _ = read_text(content, read_text(content, name)[1])
        position = _after(content, named, parts=2)
        bins, low, high, listed = _RANGE.unpack_from(content, position)
        position += _RANGE.size
        _, labels = read_text(content, position + 8 * listed + _AXIS_SETTINGS)
        if bins != self.cells - 2 or WORD.unpack_from(content, labels)[0]:
            return None
        if listed == bins + 1:
            edges = np.frombuffer(content, ">f8", listed, position).astype(float)
        else:
            edges = np.linspace(low, high, bins + 1)
        return Axis(edges, title.decode(errors="replace"))

    @property
    def _x_axis(self) -> int:
        return _after(self.content, 2 * HEADER.size, parts=4) + WORD.size


def streamed(content: bytes, dtype: np.dtype[Any]) -> Streamed | None:
    """Find the arrays of a histogram of one of the `TYPES`, or return None for another layout."""
    length, version = HEADER.unpack_from(content, HEADER.size)
    if version not in _VERSIONS or not length & LENGTH_FLAG:
        return None
    end = HEADER.size + WORD.size + length - LENGTH_FLAG
    (cells,), start = WORD.unpack_from(content, end), end + WORD.size
    if cells < 2 or start + cells * dtype.itemsize != len(content):
        return None
    return Streamed(content, dtype, cells, start)


def _after(content: bytes, position: int, parts: int) -> int:
    for _ in range(parts):
        position += WORD.size + WORD.unpack_from(content, position)[0] - LENGTH_FLAG
    return position
