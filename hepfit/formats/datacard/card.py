"""What the lines of a datacard add up to, while it is being read."""

from dataclasses import dataclass, field

from hepfit import errors
from hepfit.formats.datacard.lines import Line
from hepfit.formats.datacard.shapes import Shapes
from hepfit.formats.datacard.table import Column, Table
from hepfit.formats.histograms import Histogram
from hepfit.workspace.spec import Modifier, Setting


@dataclass
class Process:
    """A column of the card."""

    column: Column
    histogram: Histogram | None
    rate: float
    modifiers: list[Modifier] = field(default_factory=list)

    @property
    def scale(self) -> float:
        """The factor that takes the histogram to the rate."""
        total = float(self.histogram.values.sum()) if self.histogram else 0.0
        return self.rate / total if total > 0 else 0.0


@dataclass
class Card:
    table: Table
    shapes: Shapes
    processes: list[Process]
    settings: dict[str, Setting] = field(default_factory=dict)
    nuisances: set[str] = field(default_factory=set)
    groups: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def matching(line: Line, index: int, what: str, names: list[str]) -> set[str]:
    """Return the channels or processes that a word names, with * and ? as wildcards."""
    pattern = line.word(index, f"the name of a {what}")
    try:
        return set(errors.matching(what, pattern, names))
    except errors.InputError as error:
        raise line.error(index, str(error)) from None
