"""The regular expressions of `nuisance edit` lines, matched as Combine matches them."""

import re
from collections.abc import Iterable

from hepfit.formats.datacard.card import Card
from hepfit.formats.datacard.lines import Line
from hepfit.formats.datacard.rows import Row

# More than this could take exponential time to match.
LONGEST, MOST_REPEATS, MOST_GROUPS = 500, 4, 6


def select(card: Card, line: Line, index: int, text: str, names: Iterable[str]) -> set[str]:
    """Return the names that `text`, the pattern in a word, matches.

    Combine takes the first match at the start of a name, and asks whether it reaches the end.
    """
    pattern = _compiled(line, index, text)
    found = set()
    for name in dict.fromkeys(names):
        if (match := pattern.match(name)) and match.end() == len(name):
            found.add(name)
        elif match and pattern.fullmatch(name):
            cause = f"{line.words[index]!r} misses {name!r}, as in Combine"
            card.note(line, f"{cause}; put the longer alternative first")
    return found


def columns(card: Card, line: Line) -> list[int]:
    """Return the columns that the PROCESS and CHANNEL of an edit match."""
    table = card.table
    process, channel = line.word(3, "the process"), line.word(4, "the channel")
    processes = select(card, line, 3, process, table.processes)
    channels = select(card, line, 4, channel.replace("+", r"\+"), table.channels)
    return [
        position
        for position, column in enumerate(table.columns)
        if column.process in processes and column.channel in channels
    ]


def rows(card: Card, line: Line, index: int) -> list[Row]:
    """Return the rows whose names a word matches."""
    text = line.word(index, "the name of a nuisance parameter")
    names = select(card, line, index, text, (row.name for row in card.rows))
    found = [row for row in card.rows if row.name in names]
    for row in found:
        if row.kind == "param":
            raise line.error(index, f"{row.name!r} is a param, and has no columns to edit")
    return found


def _compiled(line: Line, index: int, text: str) -> re.Pattern[str]:
    if (
        len(text) > LONGEST
        or re.search(r"\)[*+{]", text)
        or sum(map(text.count, "*+{")) - text.count(r"\+") > MOST_REPEATS
        or sum(map(text.count, "(?")) > MOST_GROUPS
    ):
        raise line.error(index, "this regular expression is too involved; use several lines")
    try:
        return re.compile(".*" if text == "*" else text)
    except (re.error, OverflowError, FutureWarning) as error:
        raise line.error(index, f"not a regular expression: {error}") from None
