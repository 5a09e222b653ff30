"""The autoMCStats lines of a datacard."""

from typing import Literal

from hepfit.formats.datacard.card import AutoMCStats, Card, matching
from hepfit.formats.datacard.table import Table
from hepfit.workspace.factors import initial_factor
from hepfit.workspace.spec import Errors, MCStat

HIST_MODES: dict[float, Literal[1, 2]] = {1: 1, 2: 2}


def read_choices(table: Table) -> dict[str, AutoMCStats]:
    """Read `CHANNEL autoMCStats THRESHOLD [INCLUDE-SIGNAL] [HIST-MODE]`. A later line wins."""
    choices: dict[str, AutoMCStats] = {}
    for line in table.lines("autoMCStats"):
        if len(line.words) > 5:
            raise line.error(5, "autoMCStats takes a threshold, include-signal and hist-mode only")
        threshold = line.value(2, "the threshold")
        with_signal = len(line.words) > 3 and line.value(3, "0 or 1") != 0
        mode = line.value(4, "the hist-mode, 1 or 2") if len(line.words) > 4 else 1
        choice = AutoMCStats(line, threshold, with_signal, HIST_MODES.get(mode))
        choices |= dict.fromkeys(matching(line, 0, "channel", table.channels), choice)
    return choices


def add_errors(card: Card) -> None:
    """Effective events are counted where the fit starts, so the factors must be in place."""
    values = {name: item.inits[0] for name, item in card.settings.items() if item.inits}
    for process in card.processes:
        choice, column = process.statistics, process.column
        if choice and choice.threshold >= 0 and process.histogram:
            weight = 0.0
            if choice.with_signal or not column.signal:
                weight = initial_factor(process.modifiers.values(), values)
            errors = (process.histogram.errors * process.scale).tolist()
            name = f"prop_bin{column.channel}"
            process.modifiers[name, "errors"] = MCStat(
                name, Errors(errors, choice.threshold, weight)
            )
