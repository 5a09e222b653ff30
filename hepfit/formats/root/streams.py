"""What keys, objects and histograms are all made of, as ROOT streams it."""

import struct

SHORT, WORD = struct.Struct(">H"), struct.Struct(">I")
# Nearly every object begins with its length, which carries a flag, and its version.
HEADER, LENGTH_FLAG = struct.Struct(">IH"), 0x40000000
_TOBJECT = struct.Struct(">6xI")  # its version and its number, and then its bits
_REFERENCED = 1 << 4  # a TObject with this bit has two more bytes
_LONG_TEXT = 255  # in place of a length, this announces one of 4 bytes


def after_tobject(content: bytes, position: int) -> int:
    """Step over a TObject, which is written without its length."""
    (bits,) = _TOBJECT.unpack_from(content, position)
    return position + _TOBJECT.size + (SHORT.size if bits & _REFERENCED else 0)


def read_text(content: bytes, position: int) -> tuple[bytes, int]:
    """Return a string as ROOT streams it, and the position after it."""
    length, start = content[position], position + 1
    if length == _LONG_TEXT:
        (length,), start = WORD.unpack_from(content, start), start + WORD.size
    return content[start : start + length], start + length
