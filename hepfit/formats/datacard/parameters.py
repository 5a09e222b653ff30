"""The lines of a datacard that define parameters: rateParam, extArg, param and group."""

import math

from msgspec.structs import replace

from hepfit.errors import unknown
from hepfit.formats.datacard.card import Card, matching
from hepfit.formats.datacard.lines import Line, is_number
from hepfit.workspace import formulas
from hepfit.workspace.spec import Formula, NormFactor, Setting


def add_param(card: Card, line: Line) -> None:
    """Read `param MEAN WIDTH [RANGE]`, where the width may be -BELOW/+ABOVE."""
    name, mean = line.words[0], line.value(2, "the mean")
    if name in card.nuisances:
        raise line.error(0, f"{name!r} has a constraint already")
    parts = line.word(3, "the width").split("/", 1)
    widths = [line.value(3, "a width, as in 0.1 or -0.1/+0.2", part) for part in parts]
    below, above = (-widths[0], widths[1]) if len(widths) == 2 else widths * 2
    if min(below, above) <= 0:
        raise line.error(3, "expected a positive width, or two as in -0.1/+0.2")
    card.nuisances.add(name)
    card.settings[name] = Setting(
        name,
        inits=[mean],
        bounds=[line.bounds(4) or (mean - 4 * below, mean + 4 * above)],
        auxdata=[mean],
        sigmas=[above],
        constraint="gaussian",
        sigmas_below=None if below == above else [below],
    )


def add_factors(card: Card, lines: list[Line], known: set[str]) -> None:
    """Read the rateParam and extArg lines, whose formulas may also use the `known` names."""
    definitions: dict[str, str] = {}
    first: dict[str, Line] = {}
    for line in lines:
        name, start = line.words[0], 4 if line.words[1] == "rateParam" else 2
        if ".root:" in line.word(start, "a value or a formula"):
            raise line.error(start, f"{name!r} is in a RooWorkspace, which is not read")
        earlier = first.setdefault(name, line)
        if earlier is not line:
            if earlier.words[start:] != line.words[start:]:
                card.notes.append(
                    f"{line.where(start)}: {name!r} keeps its definition of line {earlier.number}"
                )
        elif start == 2 or is_number(line.words[start]) or line.bounds(start + 1):
            _define(card, line, start)
        else:
            arguments = line.word(start + 1, "the formula's arguments, as in a,b").split(",")
            text = formulas.with_arguments(line.words[start], arguments, line.where(start))
            definitions[name] = text
    names = {*known, *first, *card.nuisances}
    for name, text in definitions.items():
        for argument in formulas.names(formulas.parse(text, name)):
            if argument not in names:
                raise first[name].error(5, str(unknown("parameter", argument, sorted(names))))
    for line in lines:
        if line.words[1] == "rateParam":
            _attach(card, line, definitions)


def _define(card: Card, line: Line, index: int) -> None:
    name, value, bounds = line.words[0], line.value(index), line.bounds(index + 1)
    if name in card.settings:  # its constraint came first
        ends = [*(card.settings[name].bounds or ()), bounds or (-math.inf, math.inf)]
        overlap = max(lower for lower, _ in ends), min(upper for _, upper in ends)
        card.settings[name] = replace(card.settings[name], bounds=[overlap])
        return
    if name in card.nuisances:
        raise line.error(0, f"{name!r} is a nuisance parameter already")
    fixed = line.words[1] == "extArg" and not bounds
    if not bounds and value < 0:
        bounds = -math.inf, math.inf
    card.settings[name] = Setting(name, [value], [bounds] if bounds else None, fixed)


def _attach(card: Card, line: Line, definitions: dict[str, str]) -> None:
    name = line.words[0]
    channels = matching(line, 2, "channel", card.table.channels)
    processes = matching(line, 3, "process", card.table.processes)
    factor: Formula | NormFactor = NormFactor(name)
    if name in definitions:
        factor = Formula(name, formulas.expanded(definitions[name], definitions, line.where(4)))
    for process in card.processes:
        if process.column.channel in channels and process.column.process in processes:
            process.modifiers += [factor] * (factor not in process.modifiers)


def add_group(card: Card, line: Line) -> None:
    """Read `NAME group = A B`, or the same with +=."""
    name, sign = line.words[0], line.word(2, "= or +=")
    if sign != ("+=" if name in card.groups else "="):
        state = "exists: write +=" if name in card.groups else "is new: write ="
        raise line.error(2, f"the group {name!r} {state}")
    known = card.nuisances | card.settings.keys()
    for index, member in enumerate(line.words[3:], 3):
        if member not in known:
            raise line.error(index, str(unknown("parameter", member, sorted(known))))
    card.groups[name] = list(dict.fromkeys([*card.groups.get(name, ()), *line.words[3:]]))
