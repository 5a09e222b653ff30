"""The one entry to every export."""

import os
from collections.abc import Iterable

from hepfit.errors import InputError, check_choice, check_count, check_loaded
from hepfit.exports.hepdata import BACKGROUND, PATCHSET, submission, unused_descriptions
from hepfit.exports.tables import tables_of
from hepfit.files import PathLike, check_not_input, check_writable, write_file
from hepfit.model.model import Model
from hepfit.preparation.patch_sets import Likelihoods, Point, split
from hepfit.results.base import Result
from hepfit.results.collections import Several, by_name, paths_of
from hepfit.results.layout import LayoutSource, read_layout
from hepfit.results.misspellings import misspelt
from hepfit.results.styling import layout_of, styled
from hepfit.results.yields import Yields
from hepfit.studies.grids.signals import Signals

# pyhf's patch sets must name an INSPIRE record. This stands for one that does not exist yet.
NO_RECORD = 0


def export(
    results: Several,
    path: PathLike,
    *,
    table: str | None = None,
    models: Signals | Model | None = None,
    comment: str = "",
    inspire: int | None = None,
    layout: LayoutSource = None,
    figures: bool = True,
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
        A layout file for the labels, energy, luminosity and keywords, in place of the results' own.
    figures
        Whether the tables of a submission get their pictures.

    Returns
    -------
    list of str
        Notes, such as what the likelihoods leave out.

    Raises
    ------
    InputError
        If a result has no table to export, the models differ in more than their signal or do not
        fit pyhf's format, a model comes with a blind result, or the file cannot be written.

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
    blind = [name for name, x in named.items() if isinstance(x, Result) and x.origin.blind]
    if models and blind:
        raise InputError(
            f"{blind[0]} is a blind result, and a likelihood would publish the counts that it "
            "hides; leave out --model until the analysis is unblinded"
        )
    tables = tables_of(named)
    notes = unused_descriptions(tables)
    for name, result in named.items():
        notes += misspelt(layout_of(result), {name: result}, is_new=layout is not None)
    if table is not None:
        check_choice("table", table, tables)
        tables = {table: tables[table]}
    elif is_csv and len(named) > 1:
        raise InputError(
            f"a CSV file holds one table; choose from {', '.join(tables)} with --table"
        )
    if is_csv:
        sheet, result = next(iter(tables.values()))
        shown = result if isinstance(result, Yields) and table is None else sheet
        write_file(path, shown.csv() + "\n")
        return notes
    likelihoods = _likelihoods(models, comment, inspire) if models else None
    archive, lacking = submission(tables, likelihoods, comment, inspire, figures)
    write_file(path, archive)
    return [*dict.fromkeys(notes), *lacking, *(likelihoods.notes if likelihoods else [])]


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
