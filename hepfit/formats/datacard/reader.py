"""From the text of a datacard to a workspace."""

import math
from pathlib import Path

import numpy as np

from hepfit.errors import InputError, unknown
from hepfit.files import PathLike, describe
from hepfit.formats.datacard import nuisances, parameters
from hepfit.formats.datacard.card import Card, Process, matching
from hepfit.formats.datacard.edits import apply_edit
from hepfit.formats.datacard.lines import Line, split
from hepfit.formats.datacard.shapes import Shapes
from hepfit.formats.datacard.table import Table
from hepfit.formats.histograms import RootFiles
from hepfit.workspace.factors import initial_factor
from hepfit.workspace.spec import (
    NATIVE,
    Channel,
    Config,
    Errors,
    MCStat,
    Measurement,
    NormFactor,
    Observation,
    Reading,
    Sample,
    Setting,
    Shape,
    ShapeN,
    Workspace,
)

# The lines that kmax counts. A gmN comes first, since it changes the rate.
_NUISANCES = {
    "gmN": nuisances.add_gamma,
    **dict.fromkeys(("lnN", "lnU"), nuisances.add_log_normal),
    **dict.fromkeys(
        ("shape", "shape?", "shape2", "shapeN", "shapeN?", "shapeN2"), nuisances.add_shape
    ),
    "param": parameters.add_param,
}
_OTHERS = ("rateParam", "extArg", "flatParam", "group", "autoMCStats", "edit")
_UNREAD = ("discrete", "constr", "gmM", "trG", "unif", "dFD", "dFD2", "shapeU", "shapeL")
# Combine lets a rate or an observation differ this much from the sum of its histogram.
TOLERANCE = 0.01


def read_datacard(
    text: str, path: PathLike, blind: bool, mass: float | None, per_signal: bool
) -> Workspace:
    """Read a datacard, and the histograms that it names."""
    if mass is not None and not math.isfinite(mass):
        raise InputError(f"the mass must be finite, not {mass}")
    table = Table(split(text, describe(path)), describe(path))
    _check_kinds(table)
    with RootFiles() as files:
        shapes = Shapes(table.found["shapes"], files, Path(path).parent, mass)
        card = Card(table, shapes, [_process(table, shapes, i) for i in range(len(table.columns))])
        poi = _read_body(card, mass, per_signal)
        members: dict[str, list[tuple[int, Process]]] = {name: [] for name in table.channels}
        for index, process in enumerate(card.processes, 1):
            members[process.column.channel].append((index, process))
        channels = [_channel(card, *pair) for pair in members.items()]
        observed = [] if blind else [_observation(card, channel) for channel in channels]
    return Workspace(
        channels,
        [Measurement("datacard", Config(poi, list(card.settings.values())))],
        [item for item in observed if item],
        NATIVE,
        card.groups,
        Reading(files.paths, list(dict.fromkeys(card.notes))),
    )


def _lines(table: Table, *kinds: str) -> list[Line]:
    return [line for line in table.body if line.words[1] in kinds]


def _check_kinds(table: Table) -> None:
    for line in table.body:
        kind = line.word(1, "the type of the uncertainty, such as lnN")
        if kind in _UNREAD:
            what = "discrete profiling" if kind == "discrete" else f"the type {kind}"
            raise line.error(1, f"{line.words[0]!r} needs {what}, which hepfit does not have")
        if kind not in _NUISANCES and kind not in _OTHERS:
            raise line.error(1, str(unknown("type", kind[:40], [*_NUISANCES, *_OTHERS])))
    seen: dict[str, Line] = {}
    for line in _lines(table, "gmN", "param"):
        if (earlier := seen.setdefault(line.words[0], line)) is not line:
            raise line.error(0, f"line {earlier.number} has {line.words[0]!r} already")
    if not _lines(table, "edit"):
        table.check_count("kmax", len(_lines(table, *_NUISANCES)), "nuisance parameters")


def _process(table: Table, shapes: Shapes, position: int) -> Process:
    column = table.columns[position]
    histogram = shapes.nominal(column.channel, column.process) if column.rate else None
    if histogram is None:
        if column.rate == -1:
            raise table.rates.error(position + 1, "a rate of -1 needs a histogram in `shapes`")
        return Process(column, None, column.rate)
    total = float(histogram.values.sum())
    rate = total if column.rate == -1 else column.rate
    if not (total >= 0 and abs(total - rate) <= TOLERANCE * max(rate, 1)):
        cause = f"the histogram of {column.process!r} in {column.channel!r} sums to {total:.6g}"
        raise table.rates.error(position + 1, cause + "; write -1 to take that" * (total >= 0))
    return Process(column, histogram, rate if total else 0.0)


def _read_body(card: Card, mass: float | None, per_signal: bool) -> str:
    """Give the processes their modifiers, and return the name of the POI."""
    table = card.table
    for line in sorted(_lines(table, *_NUISANCES), key=lambda line: line.words[1] != "gmN"):
        _NUISANCES[line.words[1]](card, line)
    strengths = []
    for process in card.processes:
        if process.column.signal:
            strengths.append(f"r_{process.column.process}" if per_signal else "r")
            process.modifiers.insert(0, NormFactor(strengths[-1]))
    if mass is not None:
        card.settings.setdefault("MH", Setting("MH", [mass], fixed=True))
    known = {*strengths, *card.settings}
    parameters.add_factors(card, _lines(table, "rateParam", "extArg"), known)
    for line in _lines(table, "edit"):
        apply_edit(card, line)
    for line in _lines(table, "group"):
        parameters.add_group(card, line)
    _add_mc_statistics(card, _lines(table, "autoMCStats"))
    return strengths[0] if strengths else ""


def _add_mc_statistics(card: Card, lines: list[Line]) -> None:
    """Read `CHANNEL autoMCStats THRESHOLD [INCLUDE-SIGNAL] [MODE]`. A later line wins."""
    values = dict.fromkeys(card.nuisances, 0.0)
    values |= {name: item.inits[0] for name, item in card.settings.items() if item.inits}
    choices: dict[str, tuple[float, float]] = {}
    for line in lines:
        if line.words[4:] not in ([], ["1"]):
            raise line.error(4, "only the default hist-mode of autoMCStats, 1, is read")
        choice = line.value(2, "the threshold"), len(line.words) > 3 and line.value(3, "0 or 1")
        choices |= dict.fromkeys(matching(line, 0, "channel", card.table.channels), choice)
    for process in card.processes:
        column = process.column
        threshold, with_signal = choices.get(column.channel, (-1, 0))
        if threshold >= 0 and process.histogram and process.rate:
            counted = with_signal or not column.signal
            weight = initial_factor(process.modifiers, values) if counted else 0.0
            errors = Errors((process.histogram.errors * process.scale).tolist(), threshold, weight)
            process.modifiers.append(MCStat(f"prop_bin{column.channel}", errors))


def _channel(card: Card, name: str, own: list[tuple[int, Process]]) -> Channel:
    first = next((process.histogram for _, process in own if process.histogram), None)
    bins, samples = len(first.values) if first else 1, []
    for index, process in own:
        if first and process.histogram:
            if len(process.histogram.values) != bins:  # naming the place takes a pass over the line
                process.histogram.check_binning(
                    first, f"{card.table.rates.where(index)}: its histogram"
                )
        elif process.rate and bins > 1:
            cause = f"{process.column.process!r} needs a histogram, as the rest of {name!r} has"
            raise card.table.rates.error(index, cause)
        samples.append(
            Sample(process.column.process, _yields(card, process, bins), process.modifiers)
        )
    return Channel(name, samples, first.edges, first.label) if first else Channel(name, samples)


def _yields(card: Card, process: Process, bins: int) -> list[float]:
    if not (process.histogram and process.rate):
        return [process.rate] * bins
    values = process.histogram.values * process.scale
    if values.min() < 0:
        card.notes.append("negative bins of templates are raised to 0, as in Combine")
        # A sample that morphs is floored after that.
        if not any(isinstance(item, Shape | ShapeN) for item in process.modifiers):
            values = np.maximum(values, 0.0)
            values *= process.rate / values.sum()
    return list(values.tolist())


def _observation(card: Card, channel: Channel) -> Observation | None:
    histogram = card.shapes.nominal(channel.name, "data_obs")
    if channel.name not in card.table.observations:
        return Observation(channel.name, histogram.values.tolist()) if histogram else None
    line, index = card.table.observations[channel.name]
    count = line.value(index, "a number of events")
    if histogram is None:
        if count < 0 or channel.bins > 1:
            raise line.error(index, f"{channel.name!r} needs a count, or a histogram of data_obs")
        return Observation(channel.name, [count])
    if count != -1 and not abs(histogram.values.sum() - count) <= TOLERANCE * max(count, 1):
        raise line.error(index, "data_obs has another sum; write -1 to take that")
    return Observation(channel.name, histogram.values.tolist())
