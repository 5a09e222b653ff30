"""The archive that HEPData takes: tables with their keywords and figures, and likelihoods."""

import io
import json
import re
import tarfile
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hepfit.errors import InputError, as_list, require, unknown
from hepfit.exports.tables import Exported
from hepfit.preparation.patch_sets import Likelihoods
from hepfit.results.labels import Label, typeset
from hepfit.results.layout import Keywords, Layout, TableLayout
from hepfit.results.misspellings import UNUSED
from hepfit.results.sheets import Column
from hepfit.results.styling import layout_of

GEV_PER_TEV = 1000
BACKGROUND, PATCHSET = "BkgOnly.json", "patchset.json"
# The pixels of the small picture beside a table.
THUMBNAIL = (240, 180)


def submission(
    tables: Mapping[str, Exported],
    likelihoods: Likelihoods | None,
    comment: str,
    inspire: int | None,
    figures: bool,
) -> tuple[bytes, list[str]]:
    """Return a tar archive for HEPData, and notes on the figures that it lacks."""
    require("hepdata_lib", "hepdata")
    # `Submission.create_files` would also write submission.tar.gz into the working folder.
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        _write_header(folder, likelihoods, comment, inspire)
        images, notes = _draw(folder, tables) if figures else ({}, [])
        for name, exported in tables.items():
            table = _table(name, exported)
            if image := images.get(name):  # HEPData knows the two by these words
                table.add_additional_resource("Image file", image)
                table.add_additional_resource("Thumbnail image file", f"thumb_{image}")
            table.write_yaml(temporary)
        with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
            for file in sorted(folder.iterdir()):
                archive.add(file, file.name, filter=_anonymous)
    return content.getvalue(), notes


def unused_descriptions(tables: Mapping[str, Exported]) -> list[str]:
    """Return a note for each table that a layout describes, and that does not exist."""
    described = {name for item in tables.values() for name in layout_of(item.result).hepdata.tables}
    return [
        f"a part of the layout is not used: {unknown('table', name, tables)}"
        for name in sorted(described - tables.keys())
    ]


def _draw(folder: Path, tables: Mapping[str, Exported]) -> tuple[dict[str, str], list[str]]:
    """Draw each figure once. Return the file of each table, and why any cannot be drawn."""
    from PIL import Image

    from hepfit.plotting.figures import plot

    sharing: dict[tuple[int, str], list[str]] = {}
    for name, (sheet, result) in tables.items():
        if sheet.figure is not None:
            sharing.setdefault((id(result), str(sheet.figure)), []).append(name)
    files: dict[str, str] = {}
    notes = []
    for names in sharing.values():
        (sheet, result), file = tables[names[0]], f"{names[0]}.png"
        options: Any = sheet.figure
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", UNUSED)  # the export's notes have those
                plot(result, folder / file, **options)
        except InputError as error:
            notes.append(f"{names[0]} has no figure: {error}")
            continue
        with Image.open(folder / file) as image:
            image.thumbnail(THUMBNAIL)
            image.save(folder / f"thumb_{file}")
        files |= dict.fromkeys(names, file)
    return files, notes


def _table(name: str, exported: Exported) -> Any:
    from hepdata_lib import Table

    sheet, layout = exported.sheet, layout_of(exported.result)
    own = layout.hepdata.tables.get(name, TableLayout())
    table = Table(name)
    table.description = _text(Label.of(own.description) if own.description else sheet.description)
    table.location = _text(Label.of(own.location or "Made with hepfit"))
    for column in sheet.keys:
        table.add_variable(_variable(column, independent=True))
    for column in sheet.filled():
        variable = _variable(column, independent=False)
        for qualifier in _qualifiers(layout):
            variable.add_qualifier(*qualifier)
        table.add_variable(variable)
    if isinstance(layout.energy, float):
        table.keywords["cmenergies"] = [GEV_PER_TEV * layout.energy]
    for keyword in Keywords.__struct_fields__:
        if words := getattr(own, keyword) or getattr(layout.hepdata, keyword):
            table.keywords[keyword] = as_list(words)
    return table


def _qualifiers(layout: Layout) -> Iterator[tuple[str, str | float, str]]:
    """Yield the name, value and unit of the energy and the luminosity."""
    known = ("SQRT(S)", layout.energy, "TeV"), ("LUMINOSITY", layout.luminosity, "fb$^{-1}$")
    for name, value, unit in known:
        if isinstance(value, str):
            yield name, _text(Label.of(value)), ""
        elif value is not None:
            yield name, value, unit


def _write_header(
    folder: Path, likelihoods: Likelihoods | None, comment: str, inspire: int | None
) -> None:
    """Begin submission.yaml with what belongs to no table, and write the files that it names."""
    header: dict[str, Any] = {"comment": _text(comment)}
    if inspire is not None:
        header["record_ids"] = [{"id": inspire, "type": "inspire"}]
    if likelihoods:
        files = {
            BACKGROUND: (likelihoods.background, "The background-only workspace, in pyhf's JSON"),
            PATCHSET: (likelihoods.patchset, f"The signal models, as a patch set for {BACKGROUND}"),
        }
        header["additional_resources"] = []
        for name, (document, description) in files.items():
            (folder / name).write_text(json.dumps(document, allow_nan=False) + "\n", "utf-8")
            resource = {"location": name, "description": description, "type": "HistFactory"}
            header["additional_resources"].append(resource)
    content = json.dumps(header, indent=2, ensure_ascii=False)  # JSON is YAML too
    (folder / "submission.yaml").write_text(f"---\n{content}\n", "utf-8")


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def _variable(column: Column, independent: bool) -> Any:
    from hepdata_lib import Uncertainty, Variable

    values: list[Any] = ["-" if cell is None else cell for cell in column.values]
    values = [_text(cell) if isinstance(cell, str) else cell for cell in values]
    variable = Variable(
        _text(column.name),
        is_independent=independent,
        is_binned=bool(column.highs),
        units=_text(column.unit),
        values=list(zip(values, column.highs, strict=True)) if column.highs else values,
        zero_uncertainties_warning=False,
    )
    # Masses and counts are exact, and the library would round them to five digits.
    variable.digits = 12 if independent or column.name == "data" else 6
    if column.below:
        uncertainty = Uncertainty("total", is_symmetric=False)
        pairs = zip(column.below, column.errors, strict=True)
        # An interval that lacks an end has no error bar. The library leaves out one of (0, 0).
        uncertainty.values = [(0, 0) if x is None or y is None else (-x, y) for x, y in pairs]
        variable.add_uncertainty(uncertainty)
    elif any(column.errors):
        uncertainty = Uncertainty("total")
        uncertainty.values = [error or None for error in column.errors]
        variable.add_uncertainty(uncertainty)
    return variable


def _text(text: str) -> str:
    """Keep HEPData's pages from reading a name as a formula or as HTML."""
    return re.sub(r"<(?=[a-zA-Z/!])", "< ", typeset(text, lambda plain: plain.replace("$", r"\$")))
