"""The `shapes` lines of a datacard, and the histograms and densities that they point to."""

import filecmp
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hepfit.files import first_file
from hepfit.formats.datacard.lines import Line
from hepfit.formats.datacard.pdfs import Address, Objects, Pdf, is_in_workspace
from hepfit.formats.datacard.table import Column
from hepfit.formats.datacard.workspaces import Workspaces
from hepfit.formats.histograms import Histogram, RootFiles


class Shapes:
    def __init__(
        self, lines: list[Line], files: RootFiles, folder: Path, mass: float | None
    ) -> None:
        self.files, self.folder, self.mass = files, folder, mass
        self.workspaces = Workspaces(files, mass)
        self.objects = Objects(self.workspaces)
        self.rules: dict[tuple[str, str], tuple[Line, str]] = {}
        self.paths: dict[str, Path] = {}
        for line in lines:
            if line.word(3, "a file, or FAKE") != "FAKE":
                line.word(4, "the name of a histogram")
            key = line.words[2], line.words[1]
            if key in self.rules:
                raise line.error(1, f"line {self.rules[key][0].number} has these shapes already")
            self.rules[key] = line, line.where(4)

    def rule(self, channel: str, process: str) -> tuple[Line, str] | None:
        """Return the line that names a process's histograms, or None if it is only counted."""
        for key in ((channel, process), (channel, "*"), ("*", process), ("*", "*")):
            if key in self.rules:
                return None if self.rules[key][0].words[3] == "FAKE" else self.rules[key]
        return None

    def nominal(self, column: Column) -> Histogram | Pdf | None:
        if not (address := self._address(column.channel, column.process)):
            return None
        if is_in_workspace(address[1]):
            data = partial(self._address, column.channel, "data_obs")
            return self.objects.shape(column, address, data)
        return self.files.get(*address)

    def data(self, channel: str) -> Histogram | None:
        if not (address := self._address(channel, "data_obs")):
            return None
        if is_in_workspace(address[1]):
            return self.objects.data(channel, *address)
        return self.files.get(*address)

    def _address(self, channel: str, process: str) -> Address | None:
        if not (rule := self.rule(channel, process)):
            return None
        line, where = rule
        file, key = self._filled(line, 4, channel, process)
        return (
            self.path(file.replace("$SYSTEMATIC", ""), line),
            key.replace("$SYSTEMATIC", ""),
            where,
        )

    def variations(self, column: Column) -> "Variations | None":
        """Return where a process's variations are, if the card gives them a pattern."""
        rule = self.rule(column.channel, column.process)
        if not rule or len(rule[0].words) < 6:
            return None
        return Variations(self, rule[0], *self._filled(rule[0], 5, column.channel, column.process))

    def _filled(self, line: Line, index: int, channel: str, process: str) -> tuple[str, str]:
        """Return the file and a key of a line, with every keyword put in but $SYSTEMATIC."""
        mass = repr(float(self.mass or 0)).removesuffix(".0")

        def filled(place: int) -> str:
            text = line.words[place]
            if "$MASS" in text and self.mass is None:
                raise line.error(place, "$MASS needs a value; give it with --mass")
            text = text.replace("$PROCESS", process).replace("$CHANNEL", channel)
            return text.replace("$MASS", mass)

        return filled(3), filled(index)

    def path(self, name: str, line: Line, index: int = 3) -> Path:
        if name not in self.paths:
            if not (found := first_file([self.folder / name, Path(name)])):
                raise line.error(index, f"there is no file {self.folder / name}")
            here = first_file([Path(name)]) or found
            if not here.samefile(found) and not filecmp.cmp(here, found, shallow=False):
                cause = "which Combine would take, differs from the one beside the card"
                raise line.error(
                    index, f"{name} in the current folder, {cause}; run from elsewhere"
                )
            self.paths[name] = found
        return self.paths[name]


class Variations(NamedTuple):
    """The file and the key of a process's variations, with $SYSTEMATIC for their names."""

    shapes: Shapes
    line: Line
    file: str
    key: str

    def address(self, name: str) -> tuple[Path, str]:
        path = self.shapes.path(self.file.replace("$SYSTEMATIC", name), self.line)
        return path, self.key.replace("$SYSTEMATIC", name)
