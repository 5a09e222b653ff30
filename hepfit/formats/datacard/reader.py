"""From the text of a datacard to a workspace, in the steps of Combine's text2workspace."""

import math
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from hepfit.errors import InputError, unknown
from hepfit.files import PathLike, describe
from hepfit.formats.datacard import channels, factors, mcstats, nuisances
from hepfit.formats.datacard.card import Card
from hepfit.formats.datacard.constraints import add_constraints
from hepfit.formats.datacard.edits import apply_edit
from hepfit.formats.datacard.lines import Line, split
from hepfit.formats.datacard.parameters import FreeParameters
from hepfit.formats.datacard.penalties import read_penalty
from hepfit.formats.datacard.rows import ARGUMENTS, Row, has_entries, read_row
from hepfit.formats.datacard.shapes import Shapes
from hepfit.formats.datacard.table import Table
from hepfit.formats.histograms import RootFiles
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.editing import rename_parameters
from hepfit.workspace.spec import (
    NATIVE,
    Config,
    FormulaConstraint,
    Measurement,
    NormFactor,
    Reading,
    Setting,
    Workspace,
)

_FREE = ("rateParam", "extArg", "flatParam")
_UNREAD = ("dFD", "dFD2", "shapeL")
_LATER = ("group", "autoMCStats", "constr", "discrete")  # these name what other lines define
_KINDS = (*ARGUMENTS, "shape", "shapeN", "shapeU", "param", *_FREE, *_LATER, "edit")


def read_datacard(
    text: str,
    path: PathLike,
    blind: Blinding | None,
    mass: float | None,
    per_signal: bool,
    mapped: Sequence[str],
) -> Workspace:
    """Read a datacard and its histograms. Its formulas may use the `mapped` strengths."""
    if mass is not None and not math.isfinite(mass):
        raise InputError(f"the mass must be finite, not {mass}")
    table = Table(split(text, describe(path)), describe(path))
    with RootFiles() as files:
        card = Card(table, Shapes(table.found["shapes"], files, Path(path).parent, mass))
        for line in table.body:
            _declare(card, line)
        if not table.lines("edit"):
            count = len(card.rows) + len(table.lines("constr"))
            table.check_count("kmax", count, "nuisance parameters")
        channels.add_processes(card)
        strengths = _add_strengths(card, per_signal)
        penalties = _add_parameters(card, [*strengths, *mapped], mass)
        mcstats.add_errors(card)
        built = channels.channels(card)
        shown = [channel for channel in built if not (blind and blind.hides(channel.name))]
        observed = [channels.observation(card, channel) for channel in shown]
    config = Config.of(strengths, list(card.settings.values()))
    workspace = Workspace(
        built,
        [Measurement("datacard", config, penalties)],
        [item for item in observed if item],
        NATIVE,
        card.groups,
        Reading(files.paths, list(dict.fromkeys([*card.notes, *files.notes]))),
    )
    if not card.shapes.workspaces.took_mass:
        return workspace
    # Under another name, nothing can move the mass and leave those splines behind.
    note = f"long splines were taken at MH = {mass:g}, so only --mass can change it"
    return rename_parameters(workspace, {"MH": "MH as given"}).noting(note)


def _declare(card: Card, line: Line) -> None:
    """Take in a line after the rates."""
    if len(line.words) == 1:
        card.note(line, "a line of one word is skipped, as in Combine")
        return
    name, kind = line.words[:2]
    if kind in _UNREAD:
        raise line.error(1, f"{name!r} needs the type {kind}, which hepfit does not have")
    if kind not in _KINDS and not has_entries(kind):
        raise line.error(1, str(unknown("type", kind[:40], _KINDS)))
    if kind == "edit":
        apply_edit(card, line)
    elif kind not in _LATER:
        name = line.words[0] = _parameter_name(name)
        if kind in _FREE:
            card.free[name] = line
        elif kind == "param":
            card.rows.append(Row(name, kind, line))
        else:
            card.rows.append(read_row(line, len(card.table.columns)))


def _parameter_name(word: str) -> str:
    """[nofloat] changes no likelihood, and a name in RooFit cannot start with a digit."""
    name = word.removesuffix("[nofloat]")
    return f"theta{name}" if name[:1].isdigit() else name


def _add_strengths(card: Card, per_signal: bool) -> list[str]:
    strengths = []
    for process in card.processes:
        if process.column.signal:
            strengths.append(f"r_{process.column.process}" if per_signal else "r")
            process.multiply(NormFactor(strengths[-1]))
    return strengths


def _add_parameters(
    card: Card, strengths: list[str], mass: float | None
) -> list[FormulaConstraint]:
    """Give processes their modifiers, and parameters their settings. Return the penalties."""
    nuisances.add_modifiers(card)
    if mass is not None:
        card.settings["MH"] = Setting("MH", [mass], fixed=True)
    rows = nuisances.effective_rows(card)
    workspaces = card.shapes.workspaces
    free = FreeParameters(card, rows, {*strengths, *card.settings, *workspaces.early})
    penalties = [read_penalty(line, free) for line in card.table.lines("constr")]
    morphing = {name for item in card.processes if item.pdf for name in item.pdf.morphs}
    add_constraints(card, rows, {*free.arguments, *workspaces.variables, *morphing})
    factors.add_factors(card, free.formulas)
    factors.add_variables(card, {*strengths, *rows, *free.formulas})
    factors.add_indices(card)
    card.notes += workspaces.notes
    free.attach()
    for name, line in card.frozen.items():
        if name in free.formulas:
            raise line.error(3, f"{name!r} is a formula; freeze its arguments")
        if any(row.kind == "gmN" for row in rows.get(name, ())):
            card.note(line, f"the gmN {name!r} is frozen at N + 1, as in Combine")
        card.settings[name] = replace(card.settings.get(name, Setting(name)), fixed=True)
    known = {*free.known, *card.free, *card.settings, *(row.name for row in card.rows)}
    for line in card.table.lines("group"):
        _add_group(card, line, known)
    return penalties


def _add_group(card: Card, line: Line, known: set[str]) -> None:
    """Read `NAME group = A B`, or the same with +=."""
    name, sign = line.words[0], line.word(2, "= or +=")
    if sign != ("+=" if name in card.groups else "="):
        state = "exists: write +=" if name in card.groups else "is new: write ="
        raise line.error(2, f"the group {name!r} {state}")
    members = [_parameter_name(word) for word in line.words[3:]]
    for index, member in enumerate(members, 3):
        if member not in known:
            raise line.error(index, str(unknown("parameter", member, sorted(known))))
    card.groups[name] = list(dict.fromkeys([*card.groups.get(name, ()), *members]))
