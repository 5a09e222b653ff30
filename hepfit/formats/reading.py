"""Tell the formats apart by their content. A reader is imported only for a file of its format."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, runtime_checkable

from msgspec.structs import replace

from hepfit.errors import InputError, as_list
from hepfit.files import MAX_TEXT, PathLike, as_text, describe, parse_json, read_bytes
from hepfit.formats import pyhf_json
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.masks import with_role
from hepfit.workspace.spec import Workspace
from hepfit.workspace.strengths import MultiSignalModel

if TYPE_CHECKING:
    from hepfit.formats.interference import InterferenceModel


class HasWorkspace(Protocol):
    """A `Builder` or a `Model`."""

    @property
    def workspace(self) -> Workspace: ...


@runtime_checkable
class Compiled(Protocol):
    """A `Model`, which may hold more than its workspace does."""

    @property
    def options(self) -> Any: ...

    def check_whole(self) -> None: ...


Source = pyhf_json.Source | Workspace | HasWorkspace


def read(
    source: Source,
    *,
    measurement: str | None = None,
    patches: Sequence[pyhf_json.Patch] = (),
    blind: bool = False,
    validation: str | Sequence[str] = (),
    signal_region: str | Sequence[str] = (),
    mass: float | None = None,
    per_signal: bool = False,
    map: str | Sequence[str] = (),
) -> Workspace:
    """Read a workspace of any format without compiling it.

    Parameters
    ----------
    source
        A path ("-" for standard input) to pyhf JSON, HS3, HistFactory XML, a Combine datacard or a
        ROOT file with a RooWorkspace; a dict or a `pyhf.Workspace`; a `Builder`, a `Workspace` or
        a `Model`.
    measurement
        The measurement to put first, which makes it the default of whatever takes the result.
    patches
        JSON patches to apply in order, each a path or a list of operations.
    blind
        Discard unread the observations of the signal regions, or all if there are none.
    validation, signal_region
        Channels (with * and ?) to which the workspace is to give these roles.
    mass
        The value of $MASS and MH in a datacard.
    per_signal
        Give each signal of a datacard its own strength r_PROCESS, in place of the common r.
    map
        Give processes their strengths, as in `load`.

    Returns
    -------
    Workspace
        The description of the model. Its `reading.notes` say what the reader had to decide.

    Raises
    ------
    InputError
        If a file cannot be read, or is not valid. The message names the place.

    Examples
    --------
    >>> workspace = hepfit.read("workspaces/datacard.txt")
    >>> workspace.measurement().config.poi
    'r'
    """
    blinding = Blinding(tuple(as_list(signal_region))) if blind else None
    workspace = read_in_order(source, measurement, patches, blinding, mass, per_signal, map)
    workspace = with_role(workspace, as_list(validation), "validation")
    return _with_first(with_role(workspace, as_list(signal_region), "signal"), measurement)


def _with_first(workspace: Workspace, measurement: str | None) -> Workspace:
    if measurement is None:
        return workspace
    chosen = workspace.measurement(measurement)
    others = [item for item in workspace.measurements if item is not chosen]
    return replace(workspace, measurements=[chosen, *others])


def read_in_order(
    source: Source,
    measurement: str | None = None,
    patches: Sequence[pyhf_json.Patch] = (),
    blind: Blinding | None = None,
    mass: float | None = None,
    per_signal: bool = False,
    map: str | Sequence[str] = (),
) -> Workspace:
    """Read a workspace with its measurements as in the file, on which its digest depends."""
    patches, maps = as_list(patches), as_list(map)
    physics = _physics_model(maps)
    if maps and per_signal:
        raise InputError("--map and --per-signal both choose the strengths; give one of them")
    content: Any = getattr(source, "workspace", source)
    if isinstance(source, Compiled):
        source.check_whole()
        content = _with_first(content, source.options.measurement)
    paths = [item for item in (content, *patches) if _is_path(item) and item != "-"]
    files = [str(Path(item).absolute()) for item in paths]
    if _is_path(content):
        content = _parsed(content, measurement, blind, mass, per_signal, physics.pois)
    elif not isinstance(content, Workspace):
        content = pyhf_json.plain(content)
    if isinstance(content, dict) and "distributions" in content:
        from hepfit.formats.hs3.reader import read_hs3

        content = read_hs3(content, measurement, blind)
    elif isinstance(content, dict) and "background" in content and "channels" not in content:
        from hepfit.formats.simplified import read_simplified

        content = read_simplified(content, blind)
    if not isinstance(content, Workspace):
        workspace = pyhf_json.from_document(content, patches, blind)
    elif patches:
        workspace = pyhf_json.from_document(pyhf_json.plain(content), patches, blind)
        workspace = replace(workspace, reading=content.reading)
    else:
        workspace = blind.applied(content) if blind else content
    if maps:
        workspace = physics.applied(workspace)
    reading = replace(workspace.reading, files=[*workspace.reading.files, *files])
    return replace(workspace, reading=reading)


def _physics_model(options: Sequence[str]) -> "MultiSignalModel | InterferenceModel":
    if not any(text.startswith(("scalingData=", "POIs=")) for text in options):
        return MultiSignalModel.of(options)
    from hepfit.formats.interference import InterferenceModel

    return InterferenceModel.of(options)


def _is_path(item: object) -> TypeGuard[PathLike]:
    return isinstance(item, str) or hasattr(item, "__fspath__")


def _parsed(
    path: PathLike,
    measurement: str | None,
    blind: Blinding | None,
    mass: float | None,
    per_signal: bool,
    mapped: Sequence[str],
) -> Any:
    """Return the workspace of XML, a datacard or a ROOT file, and the plain values of JSON."""
    content = read_bytes(path)
    if content.startswith(b"root\0"):
        from hepfit.formats.roofit.reader import read_roofit

        return read_roofit(Path(path), measurement, blind)
    start = as_text(content[:4096]).lstrip()[:1]
    if start == "{" or (start != "<" and ".json" in Path(path).suffixes[-2:]):
        return parse_json(content, path)
    if len(content) > MAX_TEXT:
        raise InputError(
            f"{describe(path)} is longer than a datacard or XML file may be, {MAX_TEXT >> 20} MiB"
        )
    if not content.strip():
        raise InputError(f"cannot read {describe(path)}: it is empty")
    if start == "<":
        from hepfit.formats.xml.reader import read_xml

        return read_xml(as_text(content), path, measurement, blind)
    from hepfit.formats.datacard.reader import read_datacard

    return read_datacard(as_text(content), path, blind, mass, per_signal, mapped)
