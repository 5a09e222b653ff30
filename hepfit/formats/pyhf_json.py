"""pyhf's JSON workspaces, hepfit's extension of them, and their patches."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeGuard, TypeVar, get_args

import msgspec
from msgspec.structs import replace

from hepfit.errors import InputError, unknown
from hepfit.files import TOO_DEEP, PathLike, describe, read_json
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.spec import (
    NATIVE,
    HistoSys,
    Observation,
    PyhfModifier,
    Workspace,
    place,
    savable,
)

Typed = TypeVar("Typed")
Source = PathLike | Mapping[str, Any]
Patch = PathLike | Sequence[Mapping[str, Any]]

MOST_COPIED = 8 * 2**20
_SINGULAR = {"axes": "axis", "analyses": "analysis"}


def from_document(document: Any, patches: Sequence[Patch], blind: Blinding | None) -> Workspace:
    """Apply JSON patches to plain JSON values, which may be changed, and check the result."""
    for number, patch in enumerate(patches, 1):
        where = f"patch {describe(patch) if isinstance(patch, str) else number}"
        document = patched(document, plain(patch), where)
    if blind and isinstance(document, dict):
        workspace = typed(document | {"observations": []})
        document = {"observations": list(_open(document.get("observations"), workspace, blind))}
        return replace(workspace, observations=converted(document, _Observed, "").observations)
    return typed(document)


class _Observed(msgspec.Struct):
    observations: list[Observation]


def _open(observations: Any, workspace: Workspace, blind: Blinding) -> Iterator[Any]:
    """Yield what is not blinded. Whatever stands for a blinded count, it is never looked at."""
    if not (isinstance(observations, list) and (kept := blind.open_channels(workspace))):
        return
    hidden = blind.bins(workspace)
    for item in observations:
        match item:
            case {"name": str(name), "data": list(counts)} if name in kept and name in hidden:
                yield item | {"data": [0 if i in hidden[name] else n for i, n in enumerate(counts)]}
            case {"name": str(name)} if name in kept:
                yield item


def typed(document: Any) -> Workspace:
    """Check plain JSON values against the schema of their version."""
    if isinstance(document, dict) and "patches" in document:
        raise InputError("this is a patch set, not a workspace; see `hepfit grid --help`")
    if isinstance(document, dict) and "hepfit_version" in document:
        raise InputError("this is a saved result, not a workspace; `hepfit plot` draws it")
    if isinstance(document, dict) and "reading" in document:
        raise InputError("not a pyhf workspace: Object contains unknown field `reading`")
    workspace = converted(document, Workspace, "not a pyhf workspace")
    if workspace.version != NATIVE and (found := next(additions(workspace), None)):
        raise InputError(f'{found} is unknown to pyhf; hepfit takes it with "version": "{NATIVE}"')
    return workspace


def converted(document: Any, kind: type[Typed], whole: str) -> Typed:
    """Check plain JSON values against a type. A fault is located by names, or else is `whole`'s."""
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise InputError(_located(str(error), document, whole)) from None


def additions(workspace: Workspace) -> Iterator[str]:
    """Name the parts of a workspace that pyhf's schema lacks."""
    known = set(get_args(PyhfModifier))
    if workspace.groups:
        yield "the key `groups`"
    for channel in workspace.channels:
        for key in ("edges", "label", "role"):
            if getattr(channel, key) is not None:
                yield f"{place(channel)}: the key `{key}`"
        for sample in channel.samples:
            for key in ("signal", "floored"):
                if getattr(sample, key):
                    yield f"{place(channel, sample)}: the key `{key}`"
            for item in sample.modifiers:
                if type(item) is HistoSys and item.data.bins is not msgspec.UNSET:
                    yield f"{place(channel, sample, item)}: the key `bins`"
            if not known.issuperset(map(type, sample.modifiers)):
                foreign = (item for item in sample.modifiers if type(item) not in known)
                yield from (f"{place(channel, sample, item)}: this type" for item in foreign)
    for measurement in workspace.measurements:
        if measurement.spectra:
            yield f"measurement {measurement.name!r}: the key `spectra`"
        if measurement.config.other_pois:
            yield f"measurement {measurement.name!r}: the key `other_pois`"
        for setting in measurement.config.parameters:
            for key in ("constraint", "sigmas_below", "spread"):
                if getattr(setting, key) is not None:
                    yield f"parameter {setting.name!r}: the key `{key}`"


def is_path(item: object) -> TypeGuard[PathLike]:
    return isinstance(item, str) or hasattr(item, "__fspath__")


def plain(source: Source | Patch | Workspace) -> Any:
    """Return plain JSON values that share nothing with the caller's objects."""
    if is_path(source):
        return read_json(source)
    if isinstance(source, Workspace):
        document = msgspec.to_builtins(source, enc_hook=savable) | {"version": NATIVE}
        document.pop("reading", None)
        return document
    try:
        return msgspec.to_builtins(source, enc_hook=_plain)
    except (TypeError, RecursionError) as error:
        raise InputError(f"expected a path or JSON values: {error}") from None


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy arrays and scalars
        return value.tolist()
    if hasattr(value, "patch"):  # jsonpatch.JsonPatch and pyhf's Patch
        return value.patch
    raise TypeError(f"{type(value).__name__} has no JSON form")


def patched(document: Any, operations: Any, where: str) -> Any:
    """Apply the operations of a JSON patch in place."""
    import jsonpatch
    import jsonpointer

    if not isinstance(operations, list | tuple):
        raise InputError(
            f"{where} is not a list of JSON Patch operations; `pyhf patchset extract` takes one "
            "out of a patch set, and `hepfit grid` runs them all"
        )
    copied = 0
    for index, operation in enumerate(operations):
        try:
            # Each copy can double the document, so a short patch could fill the memory.
            if isinstance(operation, dict) and operation.get("op") == "copy":
                source = jsonpointer.resolve_pointer(document, str(operation.get("from")))
                if (copied := copied + len(msgspec.json.encode(source))) > MOST_COPIED:
                    raise InputError(f"{where} copies over the limit of {MOST_COPIED >> 20} MiB")
            document = jsonpatch.apply_patch(document, [operation], in_place=True)
        except RecursionError:
            raise InputError(f"{where}, operation {index}: {TOO_DEEP}") from None
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError) as error:
            # The library's messages quote the document, which may hold blinded counts.
            own = operation if isinstance(operation, dict) else {}
            path = own.get("path")
            if str(own.get("op")) not in (known := jsonpatch.JsonPatch.operations):
                cause = unknown("op", str(own.get("op")), known)
                raise InputError(f"{where}, operation {index}: {cause}") from None
            raise InputError(
                f"{where}, operation {index}: it does not apply at the path {path!r} "
                f"({type(error).__name__})"
            ) from None
    return document


def _located(message: str, document: Any, whole: str) -> str:
    """Rewrite the path in a validation error with the names of what it passes through."""
    cause, _, path = message.partition(" - at `$")
    words, node = [], document
    for key, index in re.findall(r"\.(\w+)(?:\[(\d+)\])?", path):
        node = node[key][int(index)] if index else node[key]
        if index and isinstance(node, dict):
            name = repr(node["name"]) if isinstance(node.get("name"), str) else f"number {index}"
            words.append(f"{_SINGULAR.get(key, key.removesuffix('s'))} {name}")
        else:
            words.append(f"{key}[{index}]" if index else key)
    return f"{', '.join(words) or whole}: {cause}"
