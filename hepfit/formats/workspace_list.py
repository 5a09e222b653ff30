"""Tables that list a workspace for each signal point."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.files import PathLike, first_file
from hepfit.formats.delimited import Table, is_number, split_unit


class WorkspaceList(NamedTuple):
    labels: list[str]  # empty if the table has no header
    units: list[str]
    points: list[tuple[list[float], Path]]


def read_workspace_list(path: PathLike) -> WorkspaceList:
    """Read columns of masses and one of files, which are found from the table's folder."""
    if ".json" in Path(path).suffixes:
        raise InputError(f"{path} is one workspace; a grid needs its patch set too, or a list")
    table, folder = Table(path), Path(path).parent
    rows = list(table.rows())

    def has_file(cells: Iterable[str]) -> bool:
        return first_file(folder / cell for cell in cells) is not None

    # Such a line would pass for a header or a footnote, and its point be lost.
    for line in table.lines():
        if line.cells[1:] and not (line.is_data or line.is_comment) and has_file(line.cells):
            raise InputError(
                f"{path}, line {line.number}: it names a file, but a mass is not a number; "
                "mend it, or begin the line with #"
            )
    filled = table.filled_columns()
    masses = [i for i in filled if 2 * sum(is_number(line.cell(i)) for line in rows) >= len(rows)]
    files = [index for index in filled if index not in masses]
    if files[1:]:  # the others hold remarks
        files = [index for index in files if has_file(line.cell(index) for line in rows)]
    if len(files) != 1:
        raise InputError(
            f"{path}, line {rows[0].number}: a list of workspaces has columns of masses and one "
            "column of files"
        )
    titles = [split_unit(table.header[index]) for index in masses if table.header]
    paths = [folder / line.cell(files[0]) for line in rows]
    points = list(zip(table.numbers(masses).tolist(), paths, strict=True))
    return WorkspaceList([name for name, _ in titles], [unit for _, unit in titles], points)
