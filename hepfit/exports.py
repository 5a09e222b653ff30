"""Results as CSV, and as a HEPData submission."""

import io
import os
import re
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from hepfit.errors import InputError, check_choice, require
from hepfit.files import PathLike, check_not_input, check_writable, write_file
from hepfit.results.base import Outcome
from hepfit.results.collections import Several, by_name, paths_of
from hepfit.results.elsewhere import Elsewhere
from hepfit.results.hypotheses import Limit
from hepfit.results.limits import Limits, Row, bounds_column, limit_columns
from hepfit.results.sheets import Column, Sheet
from hepfit.results.tables import printable
from hepfit.results.yields import ChannelYields, Yields

# HEPData's limit on a table's name.
LONGEST_NAME = 64


def export(results: Several, path: PathLike, *, table: str | None = None) -> None:
    """Write results as a HEPData submission (.tar.gz), or one of their tables as CSV (.csv).

    Parameters
    ----------
    results
        Limits, grids, local p-values or yields; or the paths of saved ones. Give one, a list,
        or a mapping from the names with which their tables' names then begin.
    path
        The file to write.
    table
        The one table to write. A CSV file gets the first by default.

    Returns
    -------
    None

    Raises
    ------
    InputError
        If a result has no table to export, or the file cannot be written.

    Examples
    --------
    >>> hepfit.export(hepfit.yields(hepfit.load("workspaces/two_bin.json")), "yields.csv")
    """
    is_csv = os.fspath(path).lower().endswith(".csv")
    if not (is_csv or os.fspath(path).lower().endswith((".tar.gz", ".tgz"))):
        raise InputError(f"cannot write {path}: its name must end in .csv, or .tar.gz for HEPData")
    check_not_input(path, paths_of(results))
    check_writable(path)
    named = by_name(results)
    sheets = _all_sheets(named)
    if table is not None:
        check_choice("table", table, sheets)
        sheets = {table: sheets[table]}
    elif is_csv and len(named) > 1:
        raise InputError(
            f"a CSV file holds one table; choose from {', '.join(sheets)} with --table"
        )
    if not is_csv:
        write_file(path, _submission(sheets))
        return
    whole = next(iter(named.values())) if table is None else None
    shown = whole if isinstance(whole, Yields) else next(iter(sheets.values()))
    write_file(path, shown.csv() + "\n")


def _all_sheets(results: Mapping[str, Outcome]) -> dict[str, Sheet]:
    """Name each sheet, so that it is also a safe and distinct name for a file."""
    sheets: dict[str, Sheet] = {}
    for owner, result in results.items():
        for sheet in _sheets(owner, result):
            title = f"{owner}_{sheet.name}" if len(results) > 1 else sheet.name
            stem = re.sub(r"[^a-z0-9]+", "_", title.lower())[6 - LONGEST_NAME :].strip("_")
            names = chain([stem], (f"{stem}_{number}" for number in count(2)))
            sheets[next(name for name in names if name not in sheets)] = sheet
    return sheets


def _sheets(name: str, result: Outcome) -> Sequence[Sheet]:
    if isinstance(result, Limits | Elsewhere):
        return result.sheets()
    if isinstance(result, Yields):
        return [_yields(result, channel) for channel in result.channels]
    if isinstance(result, Limit):
        rows = [Row.of(result.poi, result)]
        columns = [*limit_columns(rows), bounds_column(rows)]
        return [Sheet("limit", result.tables()[0].title, [Column("POI", [result.poi])], columns)]
    raise InputError(
        f"{name} is a {type(result).__name__.lower()!r} result; limits, grids, local p-values "
        "and yields can be exported, and --format csv prints any result as CSV"
    )


def _yields(result: Yields, channel: ChannelYields) -> Sheet:
    columns = [Column("data", channel.data)]
    labels = {sample.name: sample.label for sample in result.samples}
    for stage in result.stages:
        prediction = getattr(channel, stage)
        items = [(labels.get(name, name), item) for name, item in prediction.samples.items()]
        items += [("total background", prediction.background), ("total", prediction.total)]
        columns += [
            Column(f"{name} ({result.describe(stage)})", item.values, "", item.uncertainties)
            for name, item in items
        ]
    bins = Column("bin", range(len(channel.data)))
    if channel.edges:
        bins = Column(channel.axis or "bin", channel.edges[:-1], highs=channel.edges[1:])
    return Sheet(f"yields_{channel.name}", f"Events in {channel.label}", [bins], columns)


def _submission(sheets: Mapping[str, Sheet]) -> bytes:
    """Return a tar archive for HEPData."""
    require("hepdata_lib", "hepdata")
    import hepdata_lib

    # `Submission.create_files` would also write submission.tar.gz into the working folder.
    with tempfile.TemporaryDirectory() as folder:
        for name, sheet in sheets.items():
            table = hepdata_lib.Table(name)
            table.description, table.location = _text(sheet.description), "Made with hepfit"
            for column in sheet.keys:
                table.add_variable(_variable(column, independent=True))
            for column in sheet.filled():
                table.add_variable(_variable(column, independent=False))
            table.write_yaml(folder)
        with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
            for file in sorted(Path(folder).iterdir()):
                archive.add(file, file.name, filter=_anonymous)
    return content.getvalue()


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
    if any(column.errors):
        uncertainty = Uncertainty("total")
        uncertainty.values = [error or None for error in column.errors]
        variable.add_uncertainty(uncertainty)
    return variable


def _text(text: str) -> str:
    """Keep HEPData's pages from reading a name as a formula or as HTML."""
    return re.sub(r"<(?=[a-zA-Z/!])", "< ", printable(text)).replace("$", r"\$")
