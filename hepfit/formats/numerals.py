"""Numbers as people write them: with a decimal point or comma, and thousands set off or not."""

import math
import re
import unicodedata
from collections.abc import Iterable

_READINGS = {
    mark: re.compile(
        rf"[+-]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)({end})?(e[+-]?\d+)?"
    )
    for mark, group, end in ((".", ",", r"\.\d*"), (",", ".", r",\d+"))
}


def readings(cell: str) -> dict[str, float]:
    """Return a cell's value with each decimal mark that fits it, leaving out any ± and %."""
    text = unicodedata.normalize("NFKC", cell).lower().replace("−", "-")
    text = re.sub(r"^±|%$|(?<=\d)['’ ](?=\d{3})", "", text).strip()
    values = {
        mark: float(text.replace(",."[mark == ","], "").replace(",", "."))
        for mark, pattern in _READINGS.items()
        if pattern.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the marks of those numbers that can be read in only one way."""
    return {mark for found in map(readings, cells) if len(found) == 1 for mark in found}
