"""The lines of a datacard, as words that know their place."""

import math
import re
from itertools import islice
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.workspace.checks import LARGEST

MOST_LINES = 200_000
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


class Line(NamedTuple):
    source: str
    number: int
    text: str
    words: list[str]

    @property
    def place(self) -> str:
        return f"{self.source}, line {self.number}"

    def where(self, index: int = 0) -> str:
        """Name the place of a word, or the end of the line if it is missing."""
        word = next(islice(re.finditer(r"\S+", self.text), index, None), None)
        column = word.start() if word else len(self.text.rstrip())
        return f"{self.place}, column {column + 1}"

    def error(self, index: int, cause: str) -> InputError:
        return InputError(f"{self.where(index)}: {cause}")

    def word(self, index: int, what: str) -> str:
        if index >= len(self.words):
            raise self.error(index, f"the line ends before {what}")
        return self.words[index]

    def value(self, index: int, what: str = "a number", text: str | None = None) -> float:
        """Return the number that a word is, or that `text`, a part of it, is."""
        text = self.word(index, what) if text is None else text
        if not is_number(text) or not abs(float(text)) < LARGEST:
            raise self.error(index, f"expected {what}, not {self.words[index][:40]!r}")
        return float(text)

    def entries(self, first: int, count: int, what: str) -> range:
        """Return the places of `count` entries. Prose may follow them, but no more entries."""
        found = len(self.words) - first
        extra = self.words[first + count :]
        if found < count or (extra and all(map(_is_entry, extra))):
            raise self.error(
                first + min(found, count),
                f"the line has {max(found, 0)} entries, but there are {count} {what}",
            )
        return range(first, first + count)

    def bounds(self, index: int) -> tuple[float, float] | None:
        """Return the range [low,high] that may start at a word."""
        rest = "".join(self.words[index:])
        if not rest.startswith("["):
            return None
        ends = rest[1:].partition("]")[0].split(",")
        if len(ends) != 2 or "]" not in rest:
            raise self.error(index, "expected a range, as in [0,5]")
        lower, upper = (
            math.copysign(math.inf, -end.startswith("-"))
            if end.lower().lstrip("+-") == "inf"
            else self.value(index, "a range, as in [0,5]", end)
            for end in ends
        )
        if lower > upper:
            raise self.error(index, "the ends of the range are in falling order")
        return lower, upper


def is_number(text: str) -> bool:
    return len(text) < 400 and bool(_NUMBER.fullmatch(text))


def is_dash(text: str) -> bool:
    return not text.strip("-")


def _is_entry(text: str) -> bool:
    return text == "-" or all(map(is_number, text.split("/")))


def split(text: str, source: str) -> list[Line]:
    """Return the lines that hold more than a comment or a rule."""
    if max(map(text.count, "\r\n")) > MOST_LINES:
        raise InputError(f"{source} is longer than a datacard may be, {MOST_LINES:,} lines")
    lines = []
    for number, whole in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        # Files that were joined keep their byte-order marks.
        content = whole.partition("#")[0].replace("\ufeff", "")
        words = content.split()
        if any(map(str.isalnum, content)) and not words[0].startswith("--"):
            lines.append(Line(source, number, content, words))
    return lines
