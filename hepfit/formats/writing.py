"""Write a workspace as JSON."""

import json
from typing import Any

import msgspec
from msgspec.structs import replace

from hepfit.files import PathLike, check_not_input, write_file
from hepfit.formats.reading import Source, read
from hepfit.formats.to_pyhf import to_pyhf
from hepfit.workspace.checks import LARGEST, check_model, observed_counts
from hepfit.workspace.editing import map_settings, uses
from hepfit.workspace.masks import channels_with, unobserved, without_counts
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import NATIVE, HistoSys, Setting, Workspace, savable

# At 20 bytes each, with all else in the file, more would come near the size that can be read back.
MOST_TEMPLATE_VALUES = 20_000_000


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
    workspace = checked(read(source))
    check_not_input(path, workspace.reading.files)
    notes = []
    if not native and _template_values(workspace) > MOST_TEMPLATE_VALUES:
        native, notes = (
            True,
            ["as pyhf JSON this model is too large, so only hepfit reads the file"],
        )
    if not native:
        translation = to_pyhf(workspace)
        has_roles = any(channel.role for channel in workspace.channels)
        has_spectra = any(item.spectra for item in workspace.measurements)
        lost = translation.changes or translation.obstacles or translation.priors
        native = bool(lost or has_roles or has_spectra)
        notes = ["pyhf cannot hold this model, so only hepfit reads the file"] * native
        if not native:
            workspace, notes = translation.workspace, translation.notes
    if others := workspace.reading.other_measurements:
        notes = [*notes, f"not written, as their channels or data differ: {', '.join(others)}"]
    content = json.dumps(as_document(workspace, native), allow_nan=False) + "\n"
    if path == "-":
        print(content, end="", flush=True)
    else:
        write_file(path, content)
    return notes


def _template_values(workspace: Workspace) -> int:
    """Count the numbers that pyhf needs for the templates that list only some bins."""
    return sum(
        2 * channel.bins
        for channel, _, item in uses(workspace)
        if isinstance(item, HistoSys) and item.data.bins is not msgspec.UNSET
    )


def checked(workspace: Workspace) -> Workspace:
    """Refuse a workspace that `load` would refuse, whichever measurement it were asked for."""
    check_model(workspace)
    if workspace.observations:
        blinded = set(channels_with(workspace, "signal")).intersection(unobserved(workspace))
        observed_counts(without_counts(workspace, sorted(blinded)))
    for measurement in workspace.measurements:
        declare(workspace, measurement)
    return workspace


def as_document(workspace: Workspace, native: bool) -> dict[str, Any]:
    """Return the plain values of a workspace's file."""

    def finite(setting: Setting) -> Setting:
        bounds = [(max(lo, -LARGEST), min(hi, LARGEST)) for lo, hi in setting.bounds or ()]
        return replace(setting, bounds=bounds or None)

    names = {channel.name for channel in workspace.channels}
    used = [item for item in workspace.observations if item.name in names]
    document: dict[str, Any] = msgspec.to_builtins(
        replace(map_settings(workspace, finite), observations=used), enc_hook=savable
    )
    del document["reading"]
    if not document["groups"]:
        del document["groups"]
    return document | {"version": NATIVE if native else "1.0.0"}
