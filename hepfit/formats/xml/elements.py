"""XML elements that know their place, and the files that they name."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from xml.parsers import expat

from hepfit.errors import InputError, unknown
from hepfit.files import first_file

MOST_TAGS = 1_000_000
_HISTOGRAM = "InputFile HistoPath HistoName"
_SIDES = " ".join(
    key + side for key in ("HistoFile", *_HISTOGRAM.split()) for side in ("High", "Low")
)
# The attributes and the children that each element may have.
SCHEMA = {
    "Combination": ("OutputFilePrefix Mode", "Function Input Measurement"),
    "Function": ("Name Expression Dependents", ""),
    "Input": ("", ""),
    "Measurement": (
        "Name Lumi LumiRelErr BinLow BinHigh Mode ExportOnly",
        "POI ParamSetting ConstraintTerm Asimov",
    ),
    "POI": ("", ""),
    "ParamSetting": ("Val Const", ""),
    "ConstraintTerm": ("Type RelativeUncertainty", ""),
    "Asimov": ("Name FixParams", ""),
    "Channel": (f"Name {_HISTOGRAM}", "Data StatErrorConfig Sample"),
    "Data": (f"Name {_HISTOGRAM}", ""),
    "StatErrorConfig": ("RelErrorThreshold ConstraintType", ""),
    "Sample": (
        f"Name NormalizeByTheory {_HISTOGRAM}",
        "StatError HistoSys OverallSys ShapeSys NormFactor ShapeFactor",
    ),
    "StatError": (f"Activate {_HISTOGRAM}", ""),
    "HistoSys": (f"Name InputFile {_SIDES}", ""),
    "OverallSys": ("Name High Low", ""),
    "ShapeSys": (f"Name ConstraintType {_HISTOGRAM}", ""),
    "NormFactor": ("Name Val High Low Const", ""),
    "ShapeFactor": (f"Name Const {_HISTOGRAM}", ""),
}
_COMMENT_OR_ENTITY = re.compile(
    r"<!--.*?(?:-->|\Z)|(&(?!#|(?:amp|lt|gt|quot|apos);)\w+;)", re.DOTALL
)


@dataclass
class Element:
    tag: str
    where: str
    attributes: dict[str, str]  # an empty one is "not given", unless it names a folder
    children: list["Element"] = field(default_factory=list)
    text: str = ""

    def error(self, cause: object) -> InputError:
        return InputError(f"{self.where}: {cause}")

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def get(self, key: str, default: str | None = None) -> str:
        if (value := self.attributes.get(key, default)) is None:
            raise self.error(f"<{self.tag}> needs the attribute {key}")
        return value

    def number(self, key: str, default: str | None = None) -> float:
        text = self.get(key, default)
        try:
            return float(text)
        except ValueError:
            raise self.error(f"{key} must be a number, not {text[:40]!r}") from None

    def choice(self, key: str, default: str | None, *choices: str) -> str:
        """Return which of the choices an attribute is, in any case."""
        text = self.get(key, default)
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise self.error(unknown(key, text, choices))

    def names(self) -> list[str]:
        """Return the names in the text, which ROOT splits at spaces and backslashes alone."""
        words = [word for word in re.split(r"[ \\]", self.text) if word.strip()]
        for word in words:
            if word.split() != [word]:
                raise self.error(
                    f"ROOT would skip {word.split()[0]!r}, since a line break or a tab touches "
                    "it; put a space between them"
                )
        return words

    def flag(self, key: str, default: str | None = None) -> bool:
        return self.choice(key, default, "True", "False") == "True"


def parse(text: str, source: str, top: str) -> Element:
    """Return the top element. Entities are refused, and no DTD is fetched."""
    if text.count("<") > MOST_TAGS:
        raise InputError(f"{source} is longer than an XML file may be, {MOST_TAGS:,} tags")
    parser, stack = expat.ParserCreate(), [Element("", source, {})]

    def start(tag: str, attributes: dict[str, str]) -> None:
        where = f"{source}, line {parser.CurrentLineNumber}"
        stripped = {key: value.strip() for key, value in attributes.items()}
        given = {key: text for key, text in stripped.items() if text or "HistoPath" in key}
        element = Element(tag, where, given)
        allowed = SCHEMA[stack[-1].tag][1].split() if stack[1:] else [top]
        if tag not in allowed:
            expected = ", ".join(f"<{item}>" for item in allowed) or "no element"
            raise element.error(f"expected {expected} here, not <{tag}>")
        known = SCHEMA[tag][0].split()
        if others := given.keys() - known:
            raise element.error(unknown(f"attribute of <{tag}>", min(others), known))
        stack[-1].children.append(element)
        stack.append(element)

    def add_text(content: str) -> None:
        stack[-1].text += content

    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(f"{source}: the XML entity {name[:40]!r} is not expanded; write it out")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: stack.pop()
    parser.CharacterDataHandler, parser.buffer_text = add_text, True
    parser.EntityDeclHandler = refuse_entity
    # Expat would silently drop from an attribute an entity that an unread DTD might define.
    for entity in filter(None, _COMMENT_OR_ENTITY.findall(text)):
        refuse_entity(entity)
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        place = f"{source}, line {error.lineno}, column {error.offset + 1}"
        raise InputError(f"{place} is not valid XML: {expat.ErrorString(error.code)}") from None
    return stack[0].children[0]


class Finder:
    """Finds files from the top file's folder, from its parents, then by name beside it."""

    def __init__(self, top: Path) -> None:
        self.folder = Path(os.path.abspath(top)).parent  # noqa: PTH100 (links are not followed)
        self.found: dict[str, Path] = {}
        self.notes: list[str] = []

    def __call__(self, name: str, element: Element) -> Path:
        if name not in self.found:
            self.found[name] = self._search(name, element)
        return self.found[name]

    def _search(self, name: str, element: Element) -> Path:
        relative = name.replace("\\", "/")
        for folder in (self.folder, *self.folder.parents):
            if path := first_file([folder / relative]):
                if path != self.folder / relative:
                    self.notes.append(f"paths in the XML were found from the folder {folder}")
                return path
        if path := first_file([self.folder / PureWindowsPath(name).name]):
            self.notes.append(f"{path} was read for the missing {name}")
            return path
        raise element.error(
            f"there is no file {name} from {self.folder} or a folder above, nor by its name there"
        )
