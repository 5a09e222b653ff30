"""The `nuisance edit` lines of a datacard."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from hepfit.formats.datacard.card import Card
from hepfit.formats.datacard.lines import Line
from hepfit.workspace import formulas
from hepfit.workspace.spec import Formula, NormFactor, Setting


def apply_edit(card: Card, line: Line) -> None:
    """Read `freeze NAME`, `drop PROCESS CHANNEL NAME` or `rename [PROCESS CHANNEL] OLD NEW`."""
    action = line.word(2, "freeze, drop or rename")
    words = [word for word in line.words if word != "ifexists"]
    if (action, len(words)) not in (("freeze", 4), ("drop", 6), ("rename", 5), ("rename", 7)):
        raise line.error(2, f"this `nuisance edit {action}` is not read; edit the lines themselves")
    place = 5 if len(words) > 5 else 3
    known = card.nuisances if action == "drop" else card.nuisances | card.settings.keys()
    names = set(filter(_pattern(line, place), known))
    if not names and "ifexists" not in line.words:
        raise line.error(place, f"no nuisance parameter matches {words[place]!r}")
    if action == "freeze":
        for name in sorted(names):
            card.settings[name] = replace(card.settings.get(name, Setting(name)), fixed=True)
    else:
        _rename(card, line, names, words[-1] if action == "rename" else None, place == 3)


def _rename(card: Card, line: Line, names: set[str], new: str | None, everywhere: bool) -> None:
    if new and names & card.settings.keys():
        raise line.error(2, "only lnN, lnU and shape lines can be renamed")
    for process in card.processes:
        channel, sample = process.column[:2]
        if everywhere or (_pattern(line, 3)(sample) and _pattern(line, 4)(channel)):
            for item in process.modifiers:
                # Without its factor, the rate of a gmN would be that of one event.
                if item.name in names and isinstance(item, NormFactor):
                    raise line.error(5, f"{item.name!r} is no lnN, lnU or shape; edit its own line")
            process.modifiers = [
                replace(item, name=new) if item.name in names else item
                for item in process.modifiers
                if new or item.name not in names
            ]
        texts = (item.data for item in process.modifiers if isinstance(item, Formula))
        if new and any(names.intersection(formulas.parse(text, line.source)) for text in texts):
            raise line.error(2, "a parameter that a formula uses cannot be renamed")
    card.nuisances.update(filter(None, [new]))


def _pattern(line: Line, index: int) -> Callable[[str], object]:
    text = ".*" if line.words[index] == "*" else line.words[index]
    # More repetition than this could take exponential time.
    if len(text) > 500 or re.search(r"\)[*+{]", text) or sum(map(text.count, "*+?{(")) > 4:
        raise line.error(index, "this regular expression is too involved; use several lines")
    try:
        return re.compile(text).fullmatch
    except (re.error, OverflowError, FutureWarning) as error:
        raise line.error(index, f"not a regular expression: {error}") from None
