"""What the lines of a datacard add up to, while it is being read."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from hepfit.errors import unknown
from hepfit.formats.datacard.lines import Line
from hepfit.formats.datacard.pdfs import Pdf
from hepfit.formats.datacard.rows import Row
from hepfit.formats.datacard.shapes import Shapes, Variations
from hepfit.formats.datacard.table import Column, Table
from hepfit.formats.histograms import Histogram
from hepfit.workspace import formulas
from hepfit.workspace.spec import Formula, Modifier, NormFactor, Setting


class AutoMCStats(NamedTuple):
    line: Line
    threshold: float
    with_signal: bool
    hist_mode: Literal[1, 2] | None  # None for the others, with which Combine cannot morph


@dataclass
class Process:
    """A column of the card. Its yields are `scale` times its histogram, or else `scale` itself."""

    column: Column
    histogram: Histogram | None
    rate: float
    scale: float
    statistics: AutoMCStats | None = None
    variations: Variations | None = None
    pdf: Pdf | None = None  # if its shape is a density of a RooWorkspace
    counted: bool = False  # whether it has a gmN
    # A name has at most one of each role: a "factor", "area", "shape", "density" and "errors".
    modifiers: dict[tuple[str, str], Modifier] = field(default_factory=dict)

    def multiply(self, factor: NormFactor | Formula) -> None:
        """Apply a factor, even if it is there already."""
        if earlier := self.modifiers.get((factor.name, "factor")):
            factor = Formula(factor.name, f"({_text(earlier)})*({_text(factor)})")
        self.modifiers[factor.name, "factor"] = factor


def _text(factor: Modifier) -> str:
    return factor.data if isinstance(factor, Formula) else formulas.quoted(factor.name)


@dataclass
class Card:
    table: Table
    shapes: Shapes
    # What the lines after the rates declare. An edit acts on what is above it.
    rows: list[Row] = field(default_factory=list)
    free: dict[str, Line] = field(default_factory=dict)  # rateParam, extArg and flatParam
    frozen: dict[str, Line] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)  # the new names of `param` lines
    # The name by which a renamed row finds its histograms, for each column.
    template_names: dict[tuple[str, int], str] = field(default_factory=dict)
    # The model that they make.
    processes: list[Process] = field(default_factory=list)
    settings: dict[str, Setting] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, line: Line, text: str) -> None:
        """Say where Combine does what the card's author may not have meant."""
        self.notes.append(f"{line.place}: {text}")


def matching(line: Line, index: int, what: str, names: list[str]) -> list[str]:
    """Return the channels or processes that a word names, with the wildcards of a shell."""
    pattern = line.word(index, f"the name of a {what}")
    if pattern in names:
        return [pattern]
    if not (found := [name for name in names if fnmatchcase(name, pattern)]):
        raise line.error(index, str(unknown(what, pattern, names)))
    return found
