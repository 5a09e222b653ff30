"""The objects inside one key of a ROOT file, each member read only when it is asked for.

ROOT writes an object where something first points to it, so a RooWorkspace is nested as deeply as
it has nodes. But a pointer is a position, and nearly everything begins with its length. So any
member is reached by stepping over what lies before it: nothing recurses, and what a model does not
use, such as embedded code and classes that are unknown here, is never looked into.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepfit.formats.root.streams import HEADER, LENGTH_FLAG, SHORT, WORD, after_tobject, read_text

# Flags in a word that names a class, and in a version.
_CLASS, _NEW_CLASS, _MEMBERWISE = 0x80000000, 0xFFFFFFFF, 0x4000
_POINTER_OFFSET = 2  # a pointer is this much above its position, which leaves 0 and 1 free
_KEY_LENGTH = 14  # bytes into a key
# The end of a basket's key: its number of entries, and a flag that says what follows.
_BASKET, _WITH_BUFFER = struct.Struct(">i4xB"), 12
_DEEPEST_BASES = 40
_LONGEST_NAME = 1000  # of a class
# No object is read more than a few times, unless a damaged file makes them overlap.
_ITEMS_PER_BYTE = 4

# The codes of TStreamerInfo::EReadWrite for numbers. Pointers to arrays of them add 40.
_NUMBERS = {1: "b", 2: "h", 3: "i", 4: "q", 5: "f", 6: "i", 8: "d", 9: "f", 11: "B", 12: "H"}
_NUMBERS |= {13: "I", 14: "Q", 15: "I", 16: "q", 17: "Q", 18: "?"}
_STRUCTS = {code: struct.Struct(f">{letter}") for code, letter in _NUMBERS.items()}
_ARRAY_POINTER = 40
INT, _COUNTER, _DOUBLE, _EMBEDDED, POINTER, TSTRING, _ANY_POINTER = 3, 6, 8, 61, 64, 65, 69
_ITEMS = {"int": ">i4", "unsigned int": ">u4", "double": ">f8", "float": ">f4", "bool": "?"}
_ITEMS |= {"Int_t": ">i4", "UInt_t": ">u4", "Double_t": ">f8", "Float_t": ">f4", "Bool_t": "?"}


class Member(NamedTuple):
    """A data member or a base class, as the file's streamer information describes it."""

    name: str
    typename: str
    code: int = _EMBEDDED
    is_base: bool = False
    length: int = 0  # of an array
    counter: str = ""  # the member that holds the length, for a pointer to an array


def base(name: str) -> Member:
    return Member(name, name, is_base=True)


# These have streamers of their own, so a file need not describe them. Only their start is listed.
_FIXED_LAYOUTS = {
    "TNamed": (base("TObject"), Member("fName", "", TSTRING), Member("fTitle", "", TSTRING)),
    "RooAbsBinning": (),
    "RooCategory": (base("RooAbsCategoryLValue"),),
    "RooRealVar": (
        base("RooAbsRealLValue"),
        *(Member(name, "", _DOUBLE) for name in ("_error", "_asymErrLo", "_asymErrHi")),
        Member("_binning", "RooAbsBinning", POINTER),
    ),
}
# The layouts of a file, by class and by version or checksum.
Layouts = Mapping[tuple[str, int], Sequence[Member]]
_ABSENT = object()


class Object:
    """`item["member"]` is a number, a text, an array, an object, or a list or dict of those."""

    __slots__ = ("buffer", "classname", "members", "start")

    def __init__(self, buffer: "Buffer", classname: str, start: int) -> None:
        self.buffer, self.classname, self.start = buffer, classname, start
        self.members: dict[str, Any] = {}

    def __getitem__(self, member: str) -> Any:
        if (value := self.get(member, _ABSENT)) is _ABSENT:
            raise ValueError(f"a {self.classname} has no {member}")
        return value

    def get(self, member: str, default: Any = None) -> Any:
        """Return a member that not every version of the class has."""
        if member not in self.members:
            self.members[member] = self.buffer.member(self.classname, self.start, member)
        return default if self.members[member] is _ABSENT else self.members[member]

    @property
    def name(self) -> str:
        return str(self["fName"])

    def items(self) -> list["Object"]:
        """Return what a TList or a TObjArray holds."""
        return list(filter(None, self.buffer.collection(self.classname, self.start)))

    def basket(self, dtype: str) -> Any:
        """Return the numbers of a TBasket that was written inside its tree."""
        return self.buffer.basket(self.start, dtype)


class Buffer:
    """The unpacked bytes of a key. Positions count from the start of the key's own record."""

    def __init__(self, content: bytes, key_length: int, layouts: Layouts) -> None:
        self.content, self.layouts = bytes(key_length) + content, layouts
        self.objects: dict[int, Object] = {}
        self.items_left = _ITEMS_PER_BYTE * len(content)

    def member(self, classname: str, position: int, name: str, depth: int = 0) -> Any:
        """Read a member of the object at a position, or of one of its base classes."""
        if depth > _DEEPEST_BASES:
            raise ValueError(f"the class {classname} derives from itself")
        layout, position = self._layout(classname, position)
        is_own = any(member.name == name for member in layout)
        counts: dict[str, int] = {}
        for member in layout:
            if member.name == name:
                return self._value(member, position, counts)
            if not is_own and not member.is_base:
                break
            if not is_own and member.name != "TObject":
                value = self.member(member.name, position, name, depth + 1)
                if value is not _ABSENT:
                    return value
            if member.code in (INT, _COUNTER):
                counts[member.name] = self._value(member, position, counts)
            position = self._after(member, position, counts)
        return _ABSENT

    def basket(self, position: int, dtype: str) -> Any:
        """A basket is a key, its counts, and a buffer that begins with room for the key again."""
        (key_length,) = SHORT.unpack_from(self.content, position + _KEY_LENGTH)
        entries, flag = _BASKET.unpack_from(self.content, position + key_length - _BASKET.size)
        if flag != _WITH_BUFFER:
            return self._array(dtype, 0, position)
        return self._array(dtype, entries, position + 2 * key_length)

    def _layout(self, classname: str, position: int) -> tuple[Sequence[Member], int]:
        """Return a class's members, and the position of the first."""
        length, version = HEADER.unpack_from(self.content, position)
        position += HEADER.size
        if not length & LENGTH_FLAG:
            raise ValueError(f"a {classname} does not begin with its length")
        if classname in _FIXED_LAYOUTS:
            return _FIXED_LAYOUTS[classname], position
        if length - LENGTH_FLAG == SHORT.size:  # it has no data
            return (), position
        if version == 0:
            version, position = self._word(position), position + WORD.size
        return self.layouts[classname, version], position

    def _after(self, member: Member, position: int, counts: Mapping[str, int]) -> int:
        code = member.code
        if member.typename == "TObject":
            return after_tobject(self.content, position)
        if member.typename == "TRef":  # a TObject and the number of its process
            return after_tobject(self.content, position) + SHORT.size
        if member.typename == "RooLinkedList":  # which is written without its length
            position = self._linked_list(position)[1]
            return read_text(self.content, position)[1]
        if member.typename == "TArrayD":  # and so is this
            return position + WORD.size + self._word(position) * _STRUCTS[_DOUBLE].size
        if code in _STRUCTS:
            return position + max(member.length, 1) * _STRUCTS[code].size
        if code - _ARRAY_POINTER in _STRUCTS:
            count = counts[member.counter] if self.content[position] else 0
            return position + 1 + max(count, 0) * _STRUCTS[code - _ARRAY_POINTER].size
        if code == TSTRING:
            return read_text(self.content, position)[1]
        return self._after_object(position)

    def _after_object(self, position: int) -> int:
        """Step over an object or a container, or over a pointer with any object that it brings."""
        word = self._word(position)
        return position + WORD.size + (word - LENGTH_FLAG if word & LENGTH_FLAG else 0)

    def _value(self, member: Member, position: int, counts: Mapping[str, int]) -> Any:
        code, typename = member.code, member.typename
        if code in _STRUCTS and member.length:
            return self._array(_STRUCTS[code].format, member.length, position)
        if code in _STRUCTS:
            return _STRUCTS[code].unpack_from(self.content, position)[0]
        if code - _ARRAY_POINTER in _STRUCTS:
            if not self.content[position]:
                return None
            dtype = _STRUCTS[code - _ARRAY_POINTER].format
            return self._array(dtype, counts[member.counter], position + 1)
        if code == TSTRING:
            return self._text(position)[0]
        if code in (POINTER, _ANY_POINTER):
            return self._pointed_to(position)
        if typename == "string":
            return self._text(position + HEADER.size)[0]
        if typename == "RooLinkedList":
            return self._linked_list(position)[0]
        if typename == "TArrayD":
            return self._array(">d", *self._count(position))
        if typename == "TMatrixTSym<double>":
            return self._symmetric(position)
        if typename in ("TList", "TObjArray"):
            return list(self.collection(typename, position))
        if typename.startswith(("vector<", "set<", "map<")):
            return self._container(typename, position)
        return Object(self, typename.removesuffix("*"), position)

    def _word(self, position: int) -> int:
        word: int = WORD.unpack_from(self.content, position)[0]
        return word

    def _count(self, position: int) -> tuple[int, int]:
        count = self._word(position)
        self._spend(count)
        return count, position + WORD.size

    def _spend(self, count: int) -> None:
        self.items_left -= count
        if not 0 <= count <= len(self.content) or self.items_left < 0:
            raise ValueError("a list is longer than the file")

    def _text(self, position: int) -> tuple[str, int]:
        text, position = read_text(self.content, position)
        return text.decode(errors="replace"), position

    def _array(self, dtype: str, count: int, position: int) -> Any:
        self._spend(count)
        return np.frombuffer(self.content, dtype, count, position)

    def _symmetric(self, position: int) -> Any:
        """A symmetric matrix is its base class, and then its upper triangle."""
        size = self.member("TMatrixTBase<double>", position, "fNrows")
        upper = self._array(">d", size * (size + 1) // 2, self._after_object(position))
        matrix, (rows, columns) = np.empty((size, size)), np.triu_indices(size)
        matrix[rows, columns] = matrix[columns, rows] = upper
        return matrix

    def _pointed_to(self, position: int) -> Object | None:
        word = self._word(position)
        if word < _POINTER_OFFSET:  # null, or the key's own object
            return None
        if not word & LENGTH_FLAG:
            position = word - _POINTER_OFFSET
        if position not in self.objects:
            tag, start = self._word(position + WORD.size), position + 2 * WORD.size
            if not (self._word(position) & LENGTH_FLAG and tag & _CLASS):
                raise ValueError("a pointer leads to no object")
            name = start if tag == _NEW_CLASS else tag - _CLASS - _POINTER_OFFSET + WORD.size
            end = self.content.index(b"\0", name, name + _LONGEST_NAME)
            classname = self.content[name:end].decode()
            self.objects[position] = Object(self, classname, end + 1 if name == start else start)
        return self.objects[position]

    def _pointers(self, count: int, position: int) -> tuple[list[Object | None], int]:
        items = []
        for _ in range(count):
            items.append(self._pointed_to(position))
            position = self._after_object(position)
        return items, position

    def _linked_list(self, position: int) -> tuple[list[Object | None], int]:
        return self._pointers(*self._count(after_tobject(self.content, position + SHORT.size)))

    def collection(self, typename: str, position: int) -> Iterator[Object | None]:
        position = after_tobject(self.content, position + HEADER.size)
        count, position = self._count(self._text(position)[1])
        if typename == "TObjArray":
            yield from self._pointers(count, position + WORD.size)[0]  # after its lower bound
            return
        for _ in range(count):
            yield self._pointed_to(position)
            position = self._text(self._after_object(position))[1]  # each has a drawing option

    def _container(self, typename: str, position: int) -> Any:
        """Read a vector, a set or a map. A memberwise one holds a column for each member."""
        kind, _, inner = typename.removesuffix(">").strip().partition("<")
        memberwise = HEADER.unpack_from(self.content, position)[1] & _MEMBERWISE
        position += HEADER.size
        version = 0
        if memberwise:
            (version,) = SHORT.unpack_from(self.content, position)
            position += SHORT.size + (0 if version else WORD.size)  # or else a checksum follows
        count, position = self._count(position)
        if kind == "map":
            return self._map(inner.split(",", 1), count, position, bool(memberwise))
        if memberwise:
            return self._columns(self.layouts[inner, version], count, position)
        return self._items(inner, count, position)[0]

    def _map(self, types: list[str], count: int, position: int, memberwise: bool) -> dict[Any, Any]:
        columns: list[list[Any]] = [[], []]
        for _ in range(min(count, 1) if memberwise else count):
            for column, typename in zip(columns, types, strict=True):
                position += HEADER.size if memberwise and typename == "string" else 0
                items, position = self._items(typename, count if memberwise else 1, position)
                column.extend(items)
        return dict(zip(*columns, strict=True))

    def _items(self, typename: str, count: int, position: int) -> tuple[Any, int]:
        if typename in _ITEMS:
            array = self._array(_ITEMS[typename], count, position)
            return array, position + array.nbytes
        if typename.endswith("*"):
            return self._pointers(count, position)
        items: list[str | Object] = []
        for _ in range(count):
            if typename in ("string", "TString"):
                text, position = self._text(position)
                items.append(text)
            else:
                items.append(Object(self, typename, position))
                position = self._after_object(position)
        return items, position

    def _columns(self, layout: Sequence[Member], count: int, position: int) -> dict[str, Any]:
        """Return the first numbers of a memberwise vector, whose other bases hold no data."""
        columns = {}
        for member in layout:
            if member.name == "TObject":
                for _ in range(count):
                    position = after_tobject(self.content, position)
            elif member.code in _STRUCTS and not member.is_base:
                columns[member.name] = self._array(_STRUCTS[member.code].format, count, position)
                position += columns[member.name].nbytes
            elif not member.is_base:
                break
        return columns
