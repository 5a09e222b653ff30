"""The list of keys of a folder in a ROOT file. uproot takes longer over it than over the bins."""

import struct
from collections.abc import Callable
from typing import NamedTuple

from hepfit.formats.root.streams import WORD, read_text

# Gives the bytes of a file at a position, up to a length.
Read = Callable[[int, int], bytes]

_MAGIC = b"root"
# A file's version, where its first record begins, the length of its name there, and the position
# and length of the key that describes its classes. A version above _WIDE_FILE has wider positions.
_FILE = struct.Struct(">4xii16xi5xii"), struct.Struct(">4xii24xi5xqi")
_WIDE_FILE = 1_000_000
# Records of a version above this give their positions in 8 bytes, and the others in 4.
_WIDE = 1000
_VERSION = struct.Struct(">h")
# The length of a folder's list of keys, and its position.
_FOLDER = struct.Struct(">10xi12xi"), struct.Struct(">10xi20xq")
# The length of a key with its object, that of the unpacked object, that of the key alone, its
# cycle and its position. Its class, name and title follow.
_KEY = struct.Struct(">i2xi4xhhi4x"), struct.Struct(">i2xi4xhhq8x")
_KEY_VERSION = 4  # bytes into a key


class Key(NamedTuple):
    classname: bytes
    cycle: int
    start: int  # of the object's bytes in the file
    stop: int
    unpacked: int  # their number
    length: int  # of the key that precedes them, which positions within the object count
    record: tuple[int, int]  # where the key begins and ends in its folder's list


def top_folder(read: Read) -> int:
    """Return the position of the record of a file's top folder."""
    first_record, name_length, _, _ = _header(read)
    return first_record + name_length


def key_of_layouts(read: Read) -> Key:
    """Return the key that describes a file's classes, which no folder lists."""
    _, _, position, length = _header(read)
    return _read_key(read(position, length), 0, position)[1]


def _header(read: Read) -> tuple[int, ...]:
    header = read(0, _FILE[1].size)
    if not header.startswith(_MAGIC):
        raise ValueError("it is not a ROOT file")
    is_wide = _FILE[0].unpack_from(header)[0] >= _WIDE_FILE
    return _FILE[is_wide].unpack_from(header)[1:]


def read_keys(read: Read, folder: int) -> dict[bytes, list[Key]]:
    """Return by name, in the file's order, the keys of the folder whose record is at a position."""
    record = read(folder, _FOLDER[1].size)
    length, first = _FOLDER[_VERSION.unpack_from(record)[0] > _WIDE].unpack_from(record)
    if not first:
        return {}
    # Some versions of ROOT understate the length by up to 8 bytes.
    content = read(first, length + 8)
    _, _, position = _read_key(content, 0, first)  # the list has a key of its own
    (count,) = WORD.unpack_from(content, position)
    position += WORD.size
    keys: dict[bytes, list[Key]] = {}
    for _ in range(count):
        name, key, position = _read_key(content, position, first)
        keys.setdefault(name, []).append(key)
    return keys


def _read_key(content: bytes, position: int, origin: int) -> tuple[bytes, Key, int]:
    """Return the name, the key, and the position after it."""
    layout = _KEY[_VERSION.unpack_from(content, position + _KEY_VERSION)[0] > _WIDE]
    total, unpacked, own, cycle, start = layout.unpack_from(content, position)
    classname, end = read_text(content, position + layout.size)
    name, end = read_text(content, end)
    _, end = read_text(content, end)
    record = origin + position, origin + end
    return name, Key(classname, cycle, start + own, start + total, unpacked, own, record), end
