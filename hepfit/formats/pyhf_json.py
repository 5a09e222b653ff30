"""pyhf's JSON workspaces and their patches."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from hepfit.errors import InputError
from hepfit.files import PathLike, describe, read_json
from hepfit.workspace.spec import Workspace

Source = PathLike | Mapping[str, Any]
Patch = PathLike | Sequence[Mapping[str, Any]]


def read(source: Source, patches: Sequence[Patch] = (), *, blind: bool = False) -> Workspace:
    """Read a workspace and apply JSON patches to it. `blind` discards the observations."""
    document = _document(source)
    for number, patch in enumerate(patches, 1):
        document = _patched(document, patch, number)
    if isinstance(document, dict) and "patches" in document:
        raise InputError("this is a patch set, not a workspace")
    if blind and isinstance(document, dict):
        document["observations"] = []
    try:
        return msgspec.convert(document, Workspace)
    except msgspec.ValidationError as error:
        raise InputError(_located(str(error), document)) from None


def _document(source: Source | Patch) -> Any:
    """Return plain JSON values that share nothing with the caller's objects."""
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        return read_json(source)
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


def _patched(document: Any, patch: Patch, number: int) -> Any:
    import jsonpatch
    import jsonpointer

    where = f"patch {describe(patch) if isinstance(patch, str) else number}"
    operations = _document(patch)
    if not isinstance(operations, list | tuple):
        raise InputError(
            f"{where} is not a list of JSON Patch operations; "
            "`pyhf patchset extract` takes one out of a patch set"
        )
    for index, operation in enumerate(operations):
        try:
            document = jsonpatch.apply_patch(document, [operation], in_place=True)
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError) as error:
            # The library's messages quote the document, which may hold blinded counts.
            path = operation.get("path") if isinstance(operation, dict) else None
            raise InputError(
                f"{where}, operation {index}: it does not apply at the path {path!r} "
                f"({type(error).__name__})"
            ) from None
    return document


def _located(message: str, document: Any) -> str:
    """Rewrite the path in a validation error with the names of what it passes through."""
    cause, _, path = message.partition(" - at `$")
    words, node = [], document
    for key, index in re.findall(r"\.(\w+)(?:\[(\d+)\])?", path):
        node = node[key][int(index)] if index else node[key]
        if index and isinstance(node, dict):
            name = repr(node["name"]) if isinstance(node.get("name"), str) else f"number {index}"
            words.append(f"{key.removesuffix('s')} {name}")
        else:
            words.append(f"{key}[{index}]" if index else key)
    return f"{', '.join(words) or 'not a pyhf workspace'}: {cause}"
