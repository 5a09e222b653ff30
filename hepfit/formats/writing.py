"""Write a workspace as JSON."""

import json
from typing import Any

import msgspec
from msgspec.structs import replace

from hepfit.files import PathLike, check_not_input, write_file
from hepfit.formats.to_pyhf import to_pyhf
from hepfit.workspace.checks import LARGEST, check_model, observed_counts
from hepfit.workspace.editing import map_settings, uses
from hepfit.workspace.masks import channels_with, unobserved, without_counts
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import NATIVE, HistoSys, Setting, Workspace, savable

# At 20 bytes each, with all else in the file, more would come near the size that can be read back.
MOST_TEMPLATE_VALUES = 20_000_000


def write_workspace(workspace: Workspace, path: PathLike, native: bool = False) -> list[str]:
    """Do the work of `hepfit.write`, and return its notes."""
    workspace = checked(workspace)
    check_not_input(path, workspace.reading.files)
    notes: list[str] = []
    if not native:
        workspace, native, notes = _for_pyhf_if_possible(workspace)
    if others := workspace.reading.other_measurements:
        notes = [*notes, f"not written, as their channels or data differ: {', '.join(others)}"]
    content = json.dumps(as_document(workspace, native), allow_nan=False) + "\n"
    if path == "-":
        print(content, end="", flush=True)
    else:
        write_file(path, content)
    return notes


def _for_pyhf_if_possible(workspace: Workspace) -> tuple[Workspace, bool, list[str]]:
    """Return the workspace to write, whether it needs the extension, and the notes on that."""
    only_here = "so only hepfit reads the file"
    if _template_values(workspace) > MOST_TEMPLATE_VALUES:
        return workspace, True, [f"as pyhf JSON this model is too large, {only_here}"]
    translation = to_pyhf(workspace)
    has_roles = any(channel.role for channel in workspace.channels)
    has_spectra = any(item.spectra for item in workspace.measurements)
    is_changed = translation.changes or translation.obstacles or translation.priors
    if is_changed or has_roles or has_spectra:
        return workspace, True, [f"pyhf cannot hold this model, {only_here}"]
    return translation.workspace, False, translation.notes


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
