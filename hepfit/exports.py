"""Results as CSV, and as a HEPData submission."""

import io
import json
import os
import re
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from hepfit.errors import InputError, check_choice, check_count, check_loaded, require
from hepfit.files import PathLike, check_not_input, check_writable, write_file
from hepfit.model.model import Model
from hepfit.preparation.patch_sets import Likelihoods, Point, split
from hepfit.results.base import Outcome
from hepfit.results.collections import Several, by_name, paths_of
from hepfit.results.elsewhere import Elsewhere
from hepfit.results.fit_sheets import FIT_SHEETS
from hepfit.results.hypotheses import Limit
from hepfit.results.labels import Label, joined
from hepfit.results.layout import Layout, LayoutSource, read_layout
from hepfit.results.limits import Limits, Row, bounds_column, limit_columns
from hepfit.results.regions import BackgroundFit
from hepfit.results.sheets import Column, Sheet
from hepfit.results.styling import layout_of, styled
from hepfit.results.tables import typeset
from hepfit.results.yields import ChannelYields, Yields
from hepfit.studies.grids.signals import Signals

# HEPData's limit on a table's name.
LONGEST_NAME = 64
# pyhf's patch sets must name an INSPIRE record. This stands for one that does not exist yet.
NO_RECORD = 0
GEV_PER_TEV = 1000
BACKGROUND, PATCHSET = "BkgOnly.json", "patchset.json"


def export(
    results: Several,
    path: PathLike,
    *,
    table: str | None = None,
    models: Signals | Model | None = None,
    comment: str = "",
    inspire: int | None = None,
    layout: LayoutSource = None,
) -> list[str]:
    """Write results as a HEPData submission (.tar.gz), or one of their tables as CSV (.csv).

    Parameters
    ----------
    results
        Limits, grids, local p-values, yields, fits, measurements, impacts or scans; or the paths of
        saved ones. Give one, a list, or a mapping from the names with which their tables' names
        then begin.
    path
        The file to write.
    table
        The one table to write. A CSV file gets the first by default.
    models
        What `load_grid` or `load` returns. The submission then holds the likelihoods too, as
        pyhf's background-only workspace and patch set.
    comment
        What HEPData shows above all the tables, such as the abstract.
    inspire
        The number of the paper's INSPIRE record.
    layout
        A layout file for the labels, energy and luminosity, in place of the results' own.

    Returns
    -------
    list of str
        Notes on the likelihoods, such as what they leave out.

    Raises
    ------
    InputError
        If a result has no table to export, the models differ in more than their signal or do not
        fit pyhf's format, or the file cannot be written.

    Examples
    --------
    >>> hepfit.export(hepfit.yields(hepfit.load("workspaces/two_bin.json")), "yields.csv")
    []
    """
    is_csv = os.fspath(path).lower().endswith(".csv")
    if not (is_csv or os.fspath(path).lower().endswith((".tar.gz", ".tgz"))):
        raise InputError(f"cannot write {path}: its name must end in .csv, or .tar.gz for HEPData")
    if is_csv and (models or comment or inspire is not None):
        raise InputError("a CSV file holds only a table; the rest needs a submission, in .tar.gz")
    if inspire is not None:
        inspire = check_count("the INSPIRE record", inspire, 1, 9_999_999)
    check_not_input(path, paths_of(results))
    check_writable(path)
    style = None if layout is None else read_layout(layout)
    named = {name: styled(result, style) for name, result in by_name(results).items()}
    sheets, layouts = _all_sheets(named)
    if table is not None:
        check_choice("table", table, sheets)
        sheets = {table: sheets[table]}
    elif is_csv and len(named) > 1:
        raise InputError(
            f"a CSV file holds one table; choose from {', '.join(sheets)} with --table"
        )
    if not is_csv:
        likelihoods = _likelihoods(models, comment, inspire) if models else None
        write_file(path, _submission(sheets, layouts, likelihoods, comment, inspire))
        return likelihoods.notes if likelihoods else []
    whole = next(iter(named.values())) if table is None else None
    shown = whole if isinstance(whole, Yields) else next(iter(sheets.values()))
    write_file(path, shown.csv() + "\n")
    return []


def _likelihoods(models: Signals | Model, comment: str, inspire: int | None) -> Likelihoods:
    points: Iterable[Point]
    if isinstance(models, Model):
        labels, points = ["model"], [Point("signal", ["signal"], models)]
    else:
        check_loaded(models, Signals, "load_grid")
        labels, points = models.labels, (Point(x.name, x.values, x.model()) for x in models.points)
    about = comment or f"The signal models, as patches to {BACKGROUND}"
    found = split(points, labels, about, f"ins{inspire or NO_RECORD:07}")
    if inspire is None:
        found.notes.append(f"{PATCHSET} names the record ins{NO_RECORD:07}; --inspire sets it")
    return found


def _all_sheets(results: Mapping[str, Outcome]) -> tuple[dict[str, Sheet], dict[str, Layout]]:
    """Return the sheets and their layouts, by names that are safe and distinct for files too."""
    sheets: dict[str, Sheet] = {}
    layouts = {}
    for owner, result in results.items():
        for sheet in _sheets(owner, result):
            title = f"{owner}_{sheet.name}" if len(results) > 1 else sheet.name
            stem = re.sub(r"[^a-z0-9]+", "_", title.lower())[6 - LONGEST_NAME :].strip("_")
            names = chain([stem], (f"{stem}_{number}" for number in count(2)))
            name = next(name for name in names if name not in sheets)
            sheets[name], layouts[name] = sheet, layout_of(result)
    return sheets, layouts


def _sheets(name: str, result: Outcome) -> Sequence[Sheet]:
    if isinstance(result, Limits | Elsewhere):
        return result.sheets()
    if sheets_of := FIT_SHEETS.get(type(result)):
        return list(sheets_of(result))
    if isinstance(result, Yields):
        summary = [result.sheet()] if isinstance(result, BackgroundFit) else []
        return [*summary, *(_yields(result, channel) for channel in result.channels)]
    if isinstance(result, Limit):
        rows = [Row.of(result.poi, result)]
        columns = [*limit_columns(rows), bounds_column(rows)]
        return [Sheet("limit", result.tables()[0].title, [Column("POI", [result.poi])], columns)]
    raise InputError(
        f"{name} is a {type(result).__name__.lower()!r} result; limits, grids, local p-values, "
        "yields, fits, measurements, impacts and scans can be exported, "
        "and --format csv prints any result as CSV"
    )


def _yields(result: Yields, channel: ChannelYields) -> Sheet:
    columns = [Column("data", channel.data)]
    labels = {sample.name: sample.label for sample in result.samples}
    for stage in result.stages:
        prediction = getattr(channel, stage)
        items = [(labels.get(name, name), item) for name, item in prediction.samples.items()]
        items += [("total background", prediction.background), ("total", prediction.total)]
        columns += [
            Column(
                joined(name, " (", result.describe(stage), ")"), item.values, "", item.uncertainties
            )
            for name, item in items
        ]
    bins = Column("bin", range(len(channel.data)))
    if channel.edges:
        bins = Column(channel.axis or "bin", channel.edges[:-1], highs=channel.edges[1:])
    return Sheet(f"yields_{channel.name}", joined("Events in ", channel.label), [bins], columns)


def _submission(
    sheets: Mapping[str, Sheet],
    layouts: Mapping[str, Layout],
    likelihoods: Likelihoods | None,
    comment: str,
    inspire: int | None,
) -> bytes:
    """Return a tar archive for HEPData."""
    require("hepdata_lib", "hepdata")
    import hepdata_lib

    # `Submission.create_files` would also write submission.tar.gz into the working folder.
    with tempfile.TemporaryDirectory() as folder:
        _write_header(Path(folder), likelihoods, comment, inspire)
        for name, sheet in sheets.items():
            table = hepdata_lib.Table(name)
            table.description, table.location = _text(sheet.description), "Made with hepfit"
            for column in sheet.keys:
                table.add_variable(_variable(column, independent=True))
            for column in sheet.filled():
                variable = _variable(column, independent=False)
                for qualifier in _qualifiers(layouts[name]):
                    variable.add_qualifier(*qualifier)
                table.add_variable(variable)
            if isinstance(energy := layouts[name].energy, float):
                table.keywords["cmenergies"] = [GEV_PER_TEV * energy]
            table.write_yaml(folder)
        with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
            for file in sorted(Path(folder).iterdir()):
                archive.add(file, file.name, filter=_anonymous)
    return content.getvalue()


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
