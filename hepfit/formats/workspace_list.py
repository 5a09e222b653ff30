"""Tables that list a workspace for each signal point."""

from pathlib import Path
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.files import PathLike
from hepfit.formats.delimited import read_delimited, split_unit


class WorkspaceList(NamedTuple):
    labels: list[str]  # empty if the table has no header
    units: list[str]
    points: list[tuple[list[float], Path]]


def read_workspace_list(path: PathLike) -> WorkspaceList:
    """Read columns of masses and one of files, which are found from the table's folder."""
    if ".json" in Path(path).suffixes:
        raise InputError(f"{path} is one workspace; a grid needs its patch set too, or a list")
    table = read_delimited(path)
    first = table.lines[0].numeric
    masses = [index for index, is_number in enumerate(first) if is_number]
    if len(files := [index for index in range(len(first)) if index not in masses]) != 1:
        raise InputError(
            f"{path}, line {table.lines[0].number}: a list of workspaces has columns of masses "
            "and one column of files"
        )
    titles = [split_unit(table.header[index]) for index in masses if table.header]
    points = [
        ([table.value(line, index) for index in masses], Path(path).parent / line.cells[files[0]])
        for line in table.lines
    ]
    return WorkspaceList([name for name, _ in titles], [unit for _, unit in titles], points)
