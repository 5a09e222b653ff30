"""How a file describes its classes: its list of TStreamerInfo."""

from collections.abc import Sequence

from hepfit.formats.root.objects import INT, POINTER, TSTRING, Buffer, Member, Object, base

_UNSIGNED = 13
_ARRAY = range(20, 40)  # the code of an array of numbers is that of one, plus 20
_DIMENSIONS = 5  # the most that an array can have
_VERSIONS = range(1, 20)  # of the classes below, whose first members have not changed
_ELEMENT = base("TStreamerElement")
_PLAIN_ELEMENTS = (
    *("Base", "BasicType", "Loop", "Object", "ObjectAny", "ObjectAnyPointer", "ObjectPointer"),
    *("STL", "String"),
)
_OWN_CLASSES = {
    "TStreamerInfo": (
        base("TNamed"),
        Member("fCheckSum", "", _UNSIGNED),
        Member("fClassVersion", "", INT),
        Member("fElements", "TObjArray", POINTER),
    ),
    "TStreamerElement": (
        base("TNamed"),
        *(Member(name, "", INT) for name in ("fType", "fSize", "fArrayLength", "fArrayDim")),
        Member("fMaxIndex", "", INT, length=_DIMENSIONS),
        Member("fTypeName", "", TSTRING),
    ),
    "TStreamerBasicPointer": (
        _ELEMENT,
        Member("fCountVersion", "", INT),
        Member("fCountName", "", TSTRING),
    ),
    "TStreamerSTLstring": (base("TStreamerSTL"),),
    **{f"TStreamer{name}": (_ELEMENT,) for name in _PLAIN_ELEMENTS},
}


class FileLayouts(dict[tuple[str, int], Sequence[Member]]):
    """The members of each class, by its name and its version or checksum, read on first use."""

    def __init__(self, content: bytes, key_length: int) -> None:
        known = {(name, x): own for name, own in _OWN_CLASSES.items() for x in _VERSIONS}
        self.infos = {
            (info.name, info[number]): info
            for info in Object(Buffer(content, key_length, known), "TList", key_length).items()
            if info.classname == "TStreamerInfo"
            for number in ("fClassVersion", "fCheckSum")
        }

    def __missing__(self, key: tuple[str, int]) -> Sequence[Member]:
        if key not in self.infos:
            raise ValueError(f"the file does not describe version {key[1]} of {key[0]}")
        self[key] = [_member(element) for element in self.infos[key]["fElements"].items()]
        return self[key]


def _member(element: Object) -> Member:
    if (typename := element["fTypeName"]) == "BASE":
        return base(element.name)
    code = element["fType"]
    return Member(
        element.name,
        typename.removeprefix("const "),
        code - _ARRAY.start if code in _ARRAY else code,
        length=element["fArrayLength"],
        counter=element.get("fCountName", ""),
    )
