"""The bins of a TH1F or TH1D, straight from the bytes that ROOT streams.

uproot builds an object for every part of a histogram, which takes many times longer than reading
its bins. Each part begins with its length, so all but the arrays can be stepped over:

    TH1F: header, TH1, contents
    TH1:  header, TNamed, 3 styles, number of cells, 3 axes, statistics, contours, Σw², ...
"""

import struct
import zlib
from typing import Any, NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.formats.root.keys import Key, uproot_key

_TYPES: dict[bytes, np.dtype[Any]] = {b"TH1F": np.dtype(">f4"), b"TH1D": np.dtype(">f8")}
_VERSIONS = (7, 8)  # of TH1, in ROOT 5.34 and 6
_HEADER = struct.Struct(">IH")  # a length with a flag, and a version
_INTEGER = struct.Struct(">I")
_LENGTH_FLAG = 0x40000000
_STATISTICS = 2 * 2 + 8 * 8  # bytes, from fBarOffset to fNormFactor
_BLOCK_HEADER = 9  # bytes before a compressed block: its algorithm and its two lengths
_LARGEST_BLOCK = 0xFFFFFF


class Streamed(NamedTuple):
    """The bytes of a histogram, and where its arrays are. These have underflow and overflow."""

    content: bytes
    dtype: np.dtype[Any]
    cells: int
    start: int  # of the contents

    def values(self) -> Floats:
        offset = self.start + self.dtype.itemsize
        return np.frombuffer(self.content, self.dtype, self.cells - 2, offset).astype(float)

    def axis_and_variances(self) -> tuple[bytes, Floats | None]:
        """Return the bytes of the x axis, and Σw² if the histogram keeps it."""
        axis = _after(self.content, 2 * _HEADER.size, parts=4) + _INTEGER.size
        contours = _after(self.content, axis, parts=3) + _STATISTICS
        squares = contours + _INTEGER.size + 8 * _INTEGER.unpack_from(self.content, contours)[0]
        variances = None
        if _INTEGER.unpack_from(self.content, squares)[0] == self.cells:
            own = np.frombuffer(self.content, ">f8", self.cells, squares + _INTEGER.size)
            variances = np.fmax(own[1:-1], 0.0)
        return self.content[axis : _after(self.content, axis, parts=1)], variances


def streamed(file: Any, mapped: bytes, key: Key) -> Streamed | None:
    """Unpack a key of uproot's file, or return None if its object has another class or layout."""
    if (dtype := _TYPES.get(key.classname)) is None:
        return None
    block = mapped[key.start : key.stop]
    if len(block) == key.unpacked:
        content = block
    elif block.startswith(b"ZL") and key.unpacked < _LARGEST_BLOCK:
        content = zlib.decompress(block[_BLOCK_HEADER:])
    else:
        content = bytes(uproot_key(file, key).get_uncompressed_chunk_cursor()[0].raw_data)
    length, version = _HEADER.unpack_from(content, _HEADER.size)
    if version not in _VERSIONS or not length & _LENGTH_FLAG:
        return None
    end = _HEADER.size + _INTEGER.size + length - _LENGTH_FLAG
    (cells,), start = _INTEGER.unpack_from(content, end), end + _INTEGER.size
    if cells < 2 or start + cells * dtype.itemsize != len(content):
        return None
    return Streamed(content, dtype, cells, start)


def _after(content: bytes, position: int, parts: int) -> int:
    for _ in range(parts):
        position += _INTEGER.size + _INTEGER.unpack_from(content, position)[0] - _LENGTH_FLAG
    return position
