"""The head of a datacard, down to its rates: the channels, the processes and their files."""

import difflib
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.formats.datacard.lines import Line, is_number

KEYWORDS = ("imax", "jmax", "kmax", "shapes", "bin", "observation", "process", "rate")
_BODY = {
    *("lnN", "lnU", "gmN", "gmM", "trG", "unif", "shape", "shape?", "shapeN", "shapeU"),
    *("param", "rateParam", "extArg", "autoMCStats", "edit"),
}


class Column(NamedTuple):
    channel: str
    process: str
    signal: bool
    rate: float  # −1 stands for the histogram's sum


class Table:
    """`body` holds the lines after the rates."""

    def __init__(self, lines: list[Line], source: str) -> None:
        self.found: dict[str, list[Line]] = {key: [] for key in KEYWORDS}
        for position, line in enumerate(lines):
            key = line.words[0].replace("Observation", "observation")
            if key in self.found:
                self.found[key].append(line)
            else:
                self._check_prose(line)
            if key == "rate":
                self.rates, self.body = line, lines[position + 1 :]
                break
        else:
            raise InputError(
                f"{source} is not JSON or XML, and has no `rate` line as a datacard must"
            )
        self.columns = self._columns()
        self.channels = list(dict.fromkeys(column.channel for column in self.columns))
        self.processes = list(dict.fromkeys(column.process for column in self.columns))
        self.observations = self._observations()
        self.check_count("imax", len(self.channels), "channels")
        self.check_count("jmax", len(self.processes) - 1, "processes besides the first")

    def _check_prose(self, line: Line) -> None:
        """Combine skips what it does not know here; a slip must not pass for prose."""
        if not any(self.found.values()):
            return
        if close := difflib.get_close_matches(line.words[0][:20].lower(), KEYWORDS, 1, 0.75):
            raise line.error(0, f"{line.words[0]!r} is no keyword; write {close[0]!r}")
        if _BODY.intersection(line.words[1:2]):
            raise line.error(1, f"a {line.words[1]} line must come after the `rate` line")

    def _columns(self) -> list[Column]:
        rates = self.rates
        if not self.found["bin"] or len(self.found["process"]) != 2:
            raise rates.error(0, "a `bin` line and two `process` lines must come before the rates")
        bins, (names, numbers) = self.found["bin"][-1], self.found["process"]
        if all(map(is_number, names.words[1:])) and not all(map(is_number, numbers.words[1:])):
            names, numbers = numbers, names
        bins.word(1, "the names of the channels")
        places = range(1, len(bins.words))
        for line in (names, numbers, rates):
            line.entries(1, len(places), f"columns on line {bins.number}")
        if len(names.words) > len(bins.words):
            raise names.error(len(bins.words), f"line {bins.number} names no channel for this")
        columns: dict[tuple[str, str], Column] = {}
        roles: dict[str, bool] = {}
        for index in places:
            channel, process = key = bins.words[index], names.words[index]
            signal = numbers.value(index, "the number of a process") <= 0
            if key in columns:
                raise names.error(index, f"channel {channel!r} has the process {process!r} twice")
            if roles.setdefault(process, signal) != signal:
                raise numbers.error(index, f"{process!r} is a signal in only some channels")
            columns[key] = Column(channel, process, signal, rates.value(index, "a rate"))
        return list(columns.values())

    def _observations(self) -> dict[str, tuple[Line, int]]:
        """Return the place of each channel's observation. Nothing reads it in a blind model."""
        if not self.found["observation"]:
            return {}
        line, *again = self.found["observation"]
        if again:
            raise again[0].error(0, f"line {line.number} has the observations already")
        named = [item for item in self.found["bin"][:-1] if item.number < line.number]
        channels = named[-1].words[1:] if named else self.channels
        missing = set(self.channels)
        for index, name in enumerate(channels, 1):
            if name not in missing:
                cause = "is repeated" if name in self.channels else "has no processes"
                raise named[-1].error(index, f"the channel {name!r} {cause}")
            missing.remove(name)
        for index, column in enumerate(self.columns, 1):
            if column.channel in missing:
                cause = f"line {named[-1].number} does not list the channel {column.channel!r}"
                raise self.found["bin"][-1].error(index, cause)
        self.channels = channels
        places = line.entries(1, len(channels), "channels")
        return {name: (line, index) for name, index in zip(channels, places, strict=True)}

    def lines(self, *kinds: str) -> list[Line]:
        """Return the lines of some types from the body."""
        return [line for line in self.body if len(line.words) > 1 and line.words[1] in kinds]

    def check_count(self, key: str, count: int, what: str) -> None:
        for line in self.found[key]:
            if line.word(1, "a number or *") != "*" and line.value(1, "a number or *") != count:
                raise line.error(
                    1, f"{key} is {line.words[1]}, but the card has {count} {what}; * counts them"
                )
