"""Write a model of any format, exactly or as pyhf JSON, and say what that changes."""

from contextlib import suppress

from hepfit.errors import HepfitError, InputError
from hepfit.files import PathLike, check_not_input
from hepfit.formats.reading import Source, read
from hepfit.formats.to_pyhf import to_pyhf
from hepfit.formats.writing import checked, write_workspace
from hepfit.preparation.comparison import compared, movement


def write(source: Source, path: PathLike, *, native: bool = False) -> list[str]:
    """Save a workspace, with its likelihood unchanged.

    The file is pyhf JSON if that can hold the model, and otherwise hepfit's extension of it.

    Parameters
    ----------
    source
        Anything that `read` takes.
    path
        The file to write, or "-" for standard output. A name that ends in .gz is gzipped.
    native
        Write the extension in any case. It also keeps bin edges, labels and groups.

    Returns
    -------
    list of str
        Notes on the file, such as what it leaves out.

    Raises
    ------
    InputError
        If the workspace is not valid, or `path` is one of its inputs or cannot be written.

    Examples
    --------
    >>> hepfit.write("workspaces/datacard.txt", "model.json")
    ['pyhf cannot hold this model, so only hepfit reads the file']
    """
    return write_workspace(read(source), path, native)


def convert(
    source: Source, path: PathLike, *, accept_changes: bool = False, native: bool = False
) -> list[str]:
    """Write pyhf JSON, and return what that changed.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    path
        The file to write; "-" is standard output.
    accept_changes
        Whether to write a file whose likelihood is only an approximation.
    native
        Write hepfit's extension of the format, which holds any model exactly.

    Returns
    -------
    list of str
        The changes to the likelihood, how far they move the result, and notes on the file.

    Raises
    ------
    InputError
        If pyhf JSON cannot hold the model, or not exactly and `accept_changes` is false.

    Examples
    --------
    >>> hepfit.convert("workspaces/two_bin.json", "converted.json")
    []
    """
    workspace = checked(read(source))
    check_not_input(path, workspace.reading.files)
    if native:
        return write(workspace, path, native=True)
    result, changes, obstacles, notes, priors = to_pyhf(workspace)
    exact = "--native writes it exactly, for hepfit alone"
    if obstacles:
        raise InputError(f"pyhf JSON cannot hold this model: {'; '.join(obstacles)}. {exact}")
    if changes:
        with suppress(HepfitError):  # a model may have no result to compare
            changes.append(movement(*compared(workspace, result)))
        if not accept_changes:
            lines = "".join(f"\n  - {change}" for change in changes)
            raise InputError(
                f"pyhf JSON cannot hold this model exactly, so nothing was written:{lines}\n"
                f"--accept-changes writes it so; {exact}"
            )
    return [*changes, *priors, *notes, *write(result, path)]
