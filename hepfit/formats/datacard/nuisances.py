"""What each entry of a nuisance line does to its process."""

from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import UNSET, UnsetType

from hepfit.formats.datacard.card import Card, Process
from hepfit.formats.datacard.factors import add_morph
from hepfit.formats.datacard.pdfs import is_in_workspace
from hepfit.formats.datacard.rows import LINEAR, LOGARITHMIC, Entry, Row
from hepfit.formats.histograms import Histogram
from hepfit.workspace import formulas
from hepfit.workspace.morphs import NEGLIGIBLE_AREA, compounded
from hepfit.workspace.spec import (
    Factors,
    Formula,
    LogNormal,
    LogUniform,
    Morph,
    NormFactor,
    Shape,
    ShapeN,
    ShapeU,
)

GMN_TOLERANCE = 0.05  # Combine lets N α differ this much from the rate
SLOPE_DECIMALS = 6  # Combine writes the slope of a trG or a unif with these


def effective_rows(card: Card) -> dict[str, list[Row]]:
    """Group the rows by name, without those that change no yield, which Combine drops."""
    rows: dict[str, list[Row]] = {}
    for row in card.rows:
        if row.kind == "param" or any(
            card.processes[column].rate and not (row.kind == "lnN" and entry.is_one)
            for column, entry in row.entries.items()
        ):
            rows.setdefault(row.name, []).append(row)
    return rows


def add_modifiers(card: Card) -> None:
    # A gmN comes first, since it sets the scale of the templates.
    for row in sorted(card.rows, key=lambda row: row.kind != "gmN"):
        for column, entry in row.entries.items():
            process = card.processes[column]
            if not process.rate:
                continue
            if row.is_shape:
                _add_shape(card, row, column, entry)
            elif row.kind in LOGARITHMIC:
                _add_area(process, LogUniform if row.kind == "lnU" else LogNormal, row, entry)
            elif row.kind in LINEAR:
                slope = f"{entry.value:+.{SLOPE_DECIMALS}f}"
                process.multiply(Formula(row.name, f"1{slope}*{formulas.quoted(row.name)}"))
            elif row.kind == "gmN":
                _add_count(card, process, row, entry)
            else:
                process.multiply(NormFactor(row.name))


def _add_area(process: Process, kind: type[LogNormal | LogUniform], row: Row, entry: Entry) -> None:
    down, up = entry.pair
    earlier = process.modifiers.pop((row.name, "area"), None)
    if isinstance(earlier, LogNormal | LogUniform):
        down, up = down * earlier.data.lo, up * earlier.data.hi
    if down != 1 or up != 1:
        process.modifiers[row.name, "area"] = kind(row.name, Factors(up, down))


def _add_count(card: Card, process: Process, row: Row, entry: Entry) -> None:
    """`gmN N α`: the yield is α n, where N is a Poisson count of mean n."""
    (count,), alpha = row.arguments, entry.value
    if abs(alpha * count - process.rate) > max(GMN_TOLERANCE * max(process.rate, 1), alpha):
        raise entry.error(f"{count:g} events times {alpha:g} is not the rate, {process.rate:g}")
    if process.counted:
        raise entry.error(f"{process.column.process!r} has a gmN already")
    process.counted = True
    if process.histogram is None:
        process.scale = alpha
    elif process.statistics:
        process.scale = 1 / (count or 1)
        if not count:
            card.note(row.line, "with autoMCStats, a gmN of 0 events ignores α, as in Combine")
    else:
        process.scale *= alpha / process.rate
    process.multiply(NormFactor(row.name))


def _add_shape(card: Card, row: Row, column: int, entry: Entry) -> None:
    """With a ? after its type, a shape is an lnN where it finds no histograms."""
    process, stem = card.processes[column], card.template_names.get((row.name, column), row.name)
    process.variations = process.variations or card.shapes.variations(process.column)
    up = _template(card, process, stem + "Up", entry, optional=row.kind.endswith("?"))
    if up is None:
        _add_area(process, LogNormal, row, entry)
        return
    if entry.down is not None:
        raise entry.error("the histograms exist, so this must be the scale of the shape")
    down = _template(card, process, stem + "Down", entry, optional=False)
    assert down is not None
    if process.pdf and process.pdf.bins:
        _add_parametric_shape(card, process, row, entry, [up, down])
        return
    kind = ShapeN if row.kind.startswith("shapeN") else ShapeU if row.kind == "shapeU" else Shape
    morph = Morph(up, down, entry.value, _hist_mode(card, process, kind))
    if isinstance(earlier := process.modifiers.get((row.name, "shape")), Shape | ShapeN):
        if ShapeN in (kind, type(earlier)) or earlier.data.scale != morph.scale:
            raise entry.error(f"{process.column.process!r} has the shape {row.name!r} already")
        card.note(row.line, f"the shape {row.name!r} acts twice on a process, as in Combine")
        assert process.histogram
        morph = compounded(earlier.data, morph, (process.histogram.values * process.scale).tolist())
    process.modifiers[row.name, "shape"] = kind(row.name, morph)


def _add_parametric_shape(
    card: Card, process: Process, row: Row, entry: Entry, templates: list[list[float]]
) -> None:
    assert process.pdf
    if not process.pdf.takes_shapes:
        raise entry.error("a shape on a RooParametricStepFunction is not read")
    if entry.value != 1 or row.name in process.pdf.morphs:
        raise entry.error("a shape acts on a RooParametricHist once, and with a scale of 1")
    areas = add_morph(card, process.pdf, row.name, *np.divide(templates, process.scale))
    if max(abs(areas.hi - 1), abs(areas.lo - 1)) >= NEGLIGIBLE_AREA:
        _add_area(process, LogNormal, row, entry._replace(value=areas.hi, down=areas.lo))


def _hist_mode(card: Card, process: Process, kind: type) -> Literal[1, 2] | UnsetType:
    if (choice := process.statistics) is None:
        return UNSET
    if choice.hist_mode is None:
        raise choice.line.error(4, "Combine can morph shapes only in hist-mode 1 or 2")
    if choice.hist_mode == 2 and kind is ShapeN:
        card.note(choice.line, "in hist-mode 2 a shapeN changes no area, as in Combine")
    return choice.hist_mode


def _variation(card: Card, process: Process, path: Path, key: str, where: str) -> Histogram | None:
    if not is_in_workspace(key):
        return card.shapes.files.find(path, key, where, values_only=True)
    is_density = bool(process.pdf and not process.pdf.bins)
    values = card.shapes.objects.variation(process.column.channel, path, key, where, is_density)
    return None if values is None else Histogram(values)


def _template(
    card: Card, process: Process, name: str, entry: Entry, optional: bool
) -> list[float] | None:
    """Return the yields of a variation, or None if an optional one does not exist."""
    if process.pdf and process.pdf.analytic:
        own = process.variations and process.variations.address(name)
        if not optional or (own and card.shapes.objects.has(*own, entry.line.place)):
            raise entry.error("shapes of an analytic density are not read; vary it with `param`")
    if not (process.variations and process.histogram):
        if optional:
            return None
        raise entry.error(f"no `shapes` line names variations of {process.column.process!r}")
    path, key = process.variations.address(name)
    if (histogram := _variation(card, process, path, key, entry.line.place)) is None:
        if optional:
            return None
        raise entry.error(f"the file {path} has no histogram {key!r}")
    if len(histogram.values) != len(process.histogram.values):
        histogram.check_binning(process.histogram, f"{entry.line.place}: {key!r} in {path}")
    scaled = histogram.values if process.scale == 1 else histogram.values * process.scale
    values: list[float] = scaled.tolist()
    if not sum(values) > 0 and not (process.statistics and process.statistics.hist_mode == 2):
        raise entry.error(f"the sum of {key!r} in {path} is not positive")
    return values
