"""The `shapes` lines of a datacard, and the histograms that they point to."""

import filecmp
from pathlib import Path

from hepfit.files import first_file
from hepfit.formats.datacard.lines import Line
from hepfit.formats.datacard.table import Column
from hepfit.formats.histograms import Histogram, RootFiles


class Shapes:
    def __init__(
        self, lines: list[Line], files: RootFiles, folder: Path, mass: float | None
    ) -> None:
        self.files, self.folder, self.mass = files, folder, mass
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

    def nominal(self, channel: str, process: str) -> Histogram | None:
        if not (rule := self.rule(channel, process)):
            return None
        return self.files.get(*self._address(rule[0], 4, channel, process, ""), rule[1])

    def varied(self, column: Column, name: str) -> tuple[Path, str] | None:
        """Return the file and the key of a variation, if the card gives them a pattern."""
        channel, process = column[:2]
        rule = self.rule(channel, process)
        if not rule or len(rule[0].words) < 6:
            return None
        return self._address(rule[0], 5, channel, process, name)

    def _address(
        self, line: Line, index: int, channel: str, process: str, name: str
    ) -> tuple[Path, str]:
        if ":" in line.words[index]:
            raise line.error(
                index,
                f"{line.words[index]!r} is in a RooWorkspace or a tree, and only TH1 shapes "
                "make a binned model",
            )
        filled = []
        for place in (3, index):
            text = line.words[place]
            if "$MASS" in text and self.mass is None:
                raise line.error(place, "$MASS needs a value; give it with --mass")
            mass = repr(float(self.mass or 0)).removesuffix(".0")
            values = {"$CHANNEL": channel, "$PROCESS": process, "$SYSTEMATIC": name, "$MASS": mass}
            for keyword, value in values.items():
                text = text.replace(keyword, value)
            filled.append(text)
        return self._path(filled[0], line), filled[1]

    def _path(self, name: str, line: Line) -> Path:
        if name not in self.paths:
            if not (found := first_file([self.folder / name, Path(name)])):
                raise line.error(3, f"there is no file {self.folder / name}")
            here = first_file([Path(name)]) or found
            if not here.samefile(found) and not filecmp.cmp(here, found, shallow=False):
                cause = "which Combine would take, differs from the one beside the card"
                raise line.error(3, f"{name} in the current folder, {cause}; run from elsewhere")
            self.paths[name] = found
        return self.paths[name]
