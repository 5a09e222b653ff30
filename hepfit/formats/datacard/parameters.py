"""The lines of a datacard that define free parameters and formulas: rateParam and extArg."""

import math
from collections.abc import Collection
from itertools import product
from pathlib import Path

from hepfit.errors import unknown
from hepfit.files import first_file
from hepfit.formats.datacard.card import Card, matching
from hepfit.formats.datacard.lines import Line, is_number
from hepfit.formats.datacard.rows import Row
from hepfit.formats.root.files import refusing_damage
from hepfit.workspace import formulas
from hepfit.workspace.spec import Formula, NormFactor, Setting

# The parameters of the other types start at 0, so that they cannot be meant as factors.
_FACTORS = ("param", "gmN", "gmM")


class FreeParameters:
    """A name keeps its first definition: as a POI or a nuisance, an extArg, a value, a formula."""

    def __init__(self, card: Card, rows: dict[str, list[Row]], given: Collection[str]) -> None:
        """`given` holds the names of the signal strengths, the mass and the variables of norms."""
        self.card, self.rows, self.given = card, rows, given
        self.known = {*rows, *given, *(self._name(line) for line in self._lines())}
        self.known.update(card.shapes.workspaces.variables)
        self.targets = {line.number: self._targets(line) for line in card.table.lines("rateParam")}
        self.first: dict[str, Line] = {}
        self.formulas: dict[str, str] = {}
        self.arguments: set[str] = set()  # of the formulas
        for line in self._in_order():
            self._define(line)

    def attach(self) -> None:
        """Multiply each process by the rateParam lines that match it."""
        card = self.card
        processes = {process.column[:2]: process for process in card.processes}
        for line in card.table.lines("rateParam"):
            name = self._name(line)
            for row in self.rows.get(name, ()):
                if row.kind not in _FACTORS:
                    raise line.error(0, f"{name!r} is a {row.kind} already")
            factor: Formula | NormFactor = NormFactor(name)
            if name in self.formulas:
                text = formulas.expanded(self.formulas[name], self.formulas, line.where(4))
                factor = Formula(name, text)
            for process in filter(None, map(processes.get, self.targets[line.number])):
                if (name, "factor") in process.modifiers:
                    card.note(line, f"{name!r} multiplies a process twice, as in Combine")
                process.multiply(factor)

    def _lines(self) -> list[Line]:
        return self.card.table.lines("rateParam", "extArg")

    def _name(self, line: Line) -> str:
        return self.card.renamed.get(line.words[0], line.words[0])

    def _targets(self, line: Line) -> list[tuple[str, str]]:
        channels = matching(line, 2, "channel", self.card.table.channels)
        processes = matching(line, 3, "process", self.card.table.processes)
        return [(channel, process) for process, channel in product(processes, channels)]

    def _in_order(self) -> list[Line]:
        """Combine takes the last extArg of a name, and goes through rateParams column by column."""
        ranks: dict[tuple[str, str], int] = {}
        for targets in self.targets.values():
            for target in targets:
                ranks.setdefault(target, len(ranks))

        def rank(line: Line) -> tuple[bool, int]:
            return self._is_formula(line), min(ranks[x] for x in self.targets[line.number])

        table = self.card.table
        return [*reversed(table.lines("extArg")), *sorted(table.lines("rateParam"), key=rank)]

    def _is_formula(self, line: Line) -> bool:
        value, following = line.word(4, "a value or a formula"), "".join(line.words[5:6])
        if following.startswith("[") or _is_imported(line):
            return False
        is_prose = following.isalpha() and following not in self.known
        return not is_number(value) or not (is_prose or not following)

    def _define(self, line: Line) -> None:
        name, start = self._name(line), _start(line)
        is_formula = line.words[1] == "rateParam" and self._is_formula(line)
        if name in self.rows or name in self.given:
            if is_formula or "".join(line.words[start + 1 :]).startswith("["):
                what = "formula" if is_formula else "range"
                cause = f"{name!r} is defined elsewhere"
                self.card.note(line, f"{cause}, so this {what} is ignored, as in Combine")
        elif (first := self.first.setdefault(name, line)) is not line:
            if first.words[_start(first) :] != line.words[start:]:
                self.card.note(line, f"{name!r} keeps its definition of line {first.number}")
        elif _is_imported(line):
            self._import(name, line)
        elif is_formula:
            self.formulas[name] = self._formula(line)
        else:
            self.card.settings[name] = _free(name, line)

    def _import(self, name: str, line: Line) -> None:
        """Take the variable or the function of a line's name from `FILE:WORKSPACE`."""
        shapes, index = self.card.shapes, _start(line)
        file, workspace = line.words[index].split(":")[:2]
        # Combine seeks this file from the current folder alone, so its path is often stale.
        is_stale = not first_file([shapes.folder / file, Path(file)])
        if is_stale and first_file([shapes.folder / Path(file).name]):
            self.card.notes.append(f"there is no {file}, so the one beside the card was read")
            file = Path(file).name
        path, where = shapes.path(file, line, index), line.where(index)
        with refusing_damage(f"{where}: cannot read {workspace!r} in {path}"):
            source = shapes.workspaces.source(path, workspace)
            if (node := source.workspace.nodes.get(line.words[0])) is None:
                raise line.error(0, str(unknown("object", line.words[0], source.workspace.nodes)))
            text = shapes.workspaces.formula(source, node, where)
        self.known.update(formulas.names_in(text))
        if node.classname != "RooRealVar":
            self.formulas[name] = formulas.renamed(text, self.card.renamed)

    def _formula(self, line: Line) -> str:
        arguments = line.word(5, "the formula's arguments, as in a,b").split(",")
        text = formulas.with_arguments(line.words[4], arguments, line.where(4))
        self.use(arguments, line, 5)
        return text

    def use(self, arguments: list[str], line: Line, index: int) -> None:
        """Check the arguments of a formula, which are the word `index` of a line."""
        self.arguments.update(arguments)
        for argument in arguments:
            if argument in self.card.renamed:
                raise line.error(index, f"{argument!r} cannot be renamed, since a formula uses it")
            if argument not in self.known:
                raise line.error(index, str(unknown("parameter", argument, sorted(self.known))))

    def is_constant(self, name: str) -> bool:
        return self.card.settings[name].fixed or name in self.card.frozen


def _start(line: Line) -> int:
    return 4 if line.words[1] == "rateParam" else 2


def _is_imported(line: Line) -> bool:
    return ".root:" in line.word(_start(line), "a value or a formula")


def _free(name: str, line: Line) -> Setting:
    """Read `VALUE`, which is unbounded, `VALUE [LOW,HIGH]` or `VALUE [const]`."""
    index = _start(line)
    value, following = line.value(index), "".join(line.words[index + 1 : index + 2])
    if following == "[const]":
        return Setting(name, [value], [(-math.inf, math.inf)], fixed=True)
    bounds = line.bounds(index + 1)
    if not bounds and following and not following.isalpha():
        raise line.error(index + 1, "expected a range, as in [0,5], or [const]")
    if bounds and not bounds[0] <= value <= bounds[1]:
        raise line.error(index, "the value lies outside the range")
    return Setting(name, [value], [bounds or (-math.inf, math.inf)])
