"""The `nuisance edit` lines of a datacard: one function for each verb.

An edit acts on the lines above it. Where Combine only warns that one did nothing, a note says so.
"""

import math
import re
from collections.abc import Callable

from hepfit.errors import unknown
from hepfit.formats.datacard import patterns
from hepfit.formats.datacard.card import Card
from hepfit.formats.datacard.constraints import gaussian
from hepfit.formats.datacard.lines import Line
from hepfit.formats.datacard.rows import (
    ARGUMENTS,
    LINEAR,
    LOGARITHMIC,
    SHAPE,
    Entry,
    Row,
    has_entries,
    read_entry,
)

LARGEST_EXPONENT = 69.0  # of a factor below 1e30


def apply_edit(card: Card, line: Line) -> None:
    verb = line.word(2, "a verb, such as rename")
    if verb not in _VERBS:
        raise line.error(2, str(unknown("edit", verb[:40], _VERBS)))
    _VERBS[verb](card, line)


def _add(card: Card, line: Line) -> None:
    """`add PROCESS CHANNEL NAME TYPE VALUE [addq|overwrite]`"""
    columns = patterns.columns(card, line)
    name, kind = line.word(5, "a name"), line.word(6, "a type")
    if not has_entries(kind):
        raise line.error(6, f"a {kind} has no columns to add to")
    row, entry = _target(card, line, name, kind), read_entry(line, 7, kind)
    if not columns:
        card.note(line, "this edit matches no column")
    for column in columns:
        _put(card, line, row, column, entry, line.words[8:])


def _drop(card: Card, line: Line) -> None:
    """`drop PROCESS CHANNEL NAME [ifexists]`"""
    for row, column in _filled(card, line, 5):
        del row.entries[column]


def _merge(card: Card, line: Line) -> None:
    """`merge PROCESS CHANNEL NAME OTHERS [ifexists]` adds the others to NAME in quadrature."""
    filled = _filled(card, line, 6)
    _check_apart(card, line, 6, line.words[5])
    for row, column in filled:
        _check_plain(card, line, column)
        target = _target(card, line, line.words[5], row.kind)
        _put(card, line, target, column, row.entries.pop(column), ["addq"])


def _split(card: Card, line: Line) -> None:
    """`split PROCESS CHANNEL OLD FIRST SECOND VALUE VALUE [ifexists]`"""
    line.word(9, "two new names and their values")
    _check_apart(card, line, 5, *line.words[6:8])
    for row, column in _filled(card, line, 5):
        _check_plain(card, line, column)
        if not row.entries.pop(column).is_one:
            for index in (6, 7):
                target = _target(card, line, line.words[index], row.kind)
                entry = read_entry(line, index + 2, row.kind)
                _put(card, line, target, column, entry, ["overwrite"])
        elif row.is_shape:
            card.note(line, f"Combine drops the shape {row.name!r}, and does not split it")


def _flip(card: Card, line: Line) -> None:
    """`flip PROCESS CHANNEL NAME p2n|n2p [ifexists]` inverts the rising or the falling factors."""
    options = line.words[6:]
    if "p2n" not in options and "n2p" not in options:
        raise line.error(6, "expected p2n, n2p or both")
    for row, column in _filled(card, line, 5):
        entry = row.entries[column]
        if row.kind != "lnN":
            raise line.error(5, f"{row.name!r} is a {row.kind}, and only an lnN can be flipped")
        if entry.down is not None and entry.line.words[1] == "edit":
            cause = "Combine would flip it in all the columns of that edit; write it as a line"
            raise line.error(5, f"this pair comes from line {entry.line.number}, and {cause}")
        down, up = entry.pair
        if (down < 1 and "p2n" in options) or (down > 1 and "n2p" in options):
            inverse = None if entry.down is None else 1 / down
            row.entries[column] = entry._replace(value=1 / up, down=inverse)


def _change_pdf(card: Card, line: Line) -> None:
    """`changepdf NAME TYPE`"""
    rows, kind = patterns.rows(card, line, 3), line.word(4, "the new type")
    if not rows:
        card.note(line, "this edit matches no nuisance parameter")
    for row in rows:
        if row.kind in LOGARITHMIC and kind == "trG":
            _convert(row, math.log)
        elif row.kind in LINEAR and kind in LOGARITHMIC:
            _convert(row, math.exp)
        elif not (
            kind == row.kind
            or {row.kind, kind} == set(LOGARITHMIC)
            or (row.kind, kind) == ("unif", "trG")
            or (row.is_shape and SHAPE.fullmatch(kind))
        ):
            raise line.error(4, f"{row.name!r} is a {row.kind}, and cannot become a {kind}")
        row.kind = kind


def _convert(row: Row, function: Callable[[float], float]) -> None:
    for column, entry in list(row.entries.items()):
        if entry.down is not None or abs(entry.value) > LARGEST_EXPONENT:
            raise entry.error(f"this entry of {row.name!r} has no form in the type of `changepdf`")
        if entry.is_one:
            del row.entries[column]
        else:
            row.entries[column] = entry._replace(value=function(entry.value))


def _freeze(card: Card, line: Line) -> None:
    """`freeze NAME [ifexists]`"""
    text = line.word(3, "the name of a parameter")
    text = text if text == "*" else f"^{text}$"
    free = patterns.select(card, line, 3, text, card.free)
    constrained = patterns.select(card, line, 3, text, (row.name for row in card.rows))
    if free and (spared := constrained - free):
        cause = "Combine looks no further once it matches a rateParam, extArg or flatParam"
        card.note(line, f"{min(spared)!r} is not frozen: {cause}")
    if not free and not constrained and "ifexists" not in line.words[4:]:
        raise line.error(3, f"no parameter above this line matches {line.words[3]!r}")
    card.frozen |= dict.fromkeys(sorted(free or constrained), line)


def _rename(card: Card, line: Line) -> None:
    """`rename [PROCESS CHANNEL] OLD NEW [ifexists]`, where OLD is a name and no pattern."""
    index = 3 if len([word for word in line.words if word != "ifexists"]) <= 5 else 5
    old, new = line.word(index, "the old name"), line.word(index + 1, "the new name")
    rows, others = (
        [row for row in card.rows if row.name == name and row.renamable] for name in (old, new)
    )
    if not rows and "ifexists" not in line.words:
        names = [row.name for row in card.rows if row.renamable]
        raise line.error(index, f"{unknown('nuisance line', old, names)}, above this line")
    if any(row.kind in ("gmN", "trG") for row in rows):
        raise line.error(index, "Combine cannot rename a gmN or a trG; edit its own line")
    if rows and others and len({gaussian(row) for row in rows + others}) > 1:
        raise line.error(index + 1, f"{new!r} exists, with another constraint than {old!r}")
    for row in rows:
        if index == 3:
            _rename_row(card, line, row, new)
        elif row.kind == "param":
            card.note(line, "a param is not renamed in single columns, as in Combine")
        else:
            _rename_columns(card, line, row, new)


def _rename_row(card: Card, line: Line, row: Row, new: str) -> None:
    if row.name in card.frozen:
        raise line.error(3, f"{row.name!r} is frozen; freeze it after this, by its new name")
    if row.kind == "param":
        card.renamed[row.name] = new
    elif row.is_shape or row.kind == "lnN":
        card.template_names |= {(new, column): row.name for column in row.entries}
    row.name = new


def _rename_columns(card: Card, line: Line, row: Row, new: str) -> None:
    columns = patterns.columns(card, line)
    if not columns and "ifexists" not in line.words[7:]:
        raise line.error(3, "no column has such a process and channel")
    alike = [
        other
        for other in card.rows
        if (other.name, other.kind) == (new, row.kind) and other.renamable and other is not row
    ]
    target = alike[-1] if alike else Row(new, row.kind, line, row.arguments)
    if not alike:
        card.rows.append(target)
    for column in columns:
        if target.entries.pop(column, None):
            card.note(line, f"{new!r} loses its own entries in these columns, as in Combine")
        if column in row.entries:
            target.entries[column] = row.entries.pop(column)
        if row.is_shape:
            card.template_names[new, column] = row.name
    row.renamable = bool(row.entries)


def _filled(card: Card, line: Line, index: int) -> list[tuple[Row, int]]:
    """Return the entries that an edit matches, by its process, its channel and a name."""
    columns, rows = patterns.columns(card, line), patterns.rows(card, line, index)
    if not (columns and rows) and "ifexists" not in line.words[index + 1 :]:
        cause = "no column has such a process and channel"
        if columns:
            cause = f"no nuisance parameter above this line matches {line.words[index]!r}"
        if line.words[4] != "*":
            raise line.error(index if columns else 3, cause)
        card.note(line, f"this edit does nothing: {cause}")
    return [(row, column) for row in rows for column in columns if column in row.entries]


def _check_apart(card: Card, line: Line, index: int, *names: str) -> None:
    if own := patterns.select(card, line, index, line.words[index], names):
        raise line.error(index, f"this also matches {min(own)!r}, which Combine would then empty")


def _check_plain(card: Card, line: Line, column: int) -> None:
    process = card.table.columns[column].process
    if re.search(r"[+*?()[\]{}|^$\\]", process):
        raise line.error(3, f"Combine would take {process!r} for a pattern, and lose its entry")


def _target(card: Card, line: Line, name: str, kind: str) -> Row:
    """Return the row to which an edit adds entries, which may be new."""
    rows = [row for row in card.rows if row.name == name]
    if other := next((row for row in rows if row.kind != kind), None):
        raise line.error(2, f"{name!r} is a {other.kind} already, and takes no {kind} entries")
    if rows:
        return rows[-1]
    if ARGUMENTS.get(kind):
        raise line.error(2, f"an edit cannot make a new {kind}; write it as a line")
    card.rows.append(Row(name, kind, line, renamable=False))
    return card.rows[-1]


def _put(
    card: Card, line: Line, row: Row, column: int, entry: Entry | None, options: list[str]
) -> None:
    if entry is None or entry.is_one:
        if entry and row.kind not in LOGARITHMIC:
            card.note(line, f"Combine adds no entry of 1, so {row.name!r} does not gain this one")
        return
    earlier = row.entries.get(column)
    if earlier is None or earlier.is_one or ("overwrite" in options and "addq" not in options):
        row.entries[column] = entry
    elif "addq" not in options:
        raise line.error(8, f"{row.name!r} has an entry there already; add addq or overwrite")
    elif row.kind not in LOGARITHMIC:
        raise line.error(2, f"entries of a {row.kind} cannot be added in quadrature")
    else:
        down, up = (
            _in_quadrature(line, *pair) for pair in zip(earlier.pair, entry.pair, strict=True)
        )
        symmetric = earlier.down is None and entry.down is None
        # Unlike a pair that is added whole, this one belongs to a single column.
        row.entries[column] = earlier._replace(value=up, down=None if symmetric else down)


def _in_quadrature(line: Line, first: float, second: float) -> float:
    if math.log(first) * math.log(second) < 0:
        raise line.error(2, f"{first:g} and {second:g} go opposite ways, so they cannot be added")
    size = math.exp(math.hypot(math.log(first), math.log(second)))
    return size if first > 1 else 1 / size


_VERBS: dict[str, Callable[[Card, Line], None]] = {
    "add": _add,
    "drop": _drop,
    "merge": _merge,
    "split": _split,
    "flip": _flip,
    "changepdf": _change_pdf,
    "freeze": _freeze,
    "rename": _rename,
}
