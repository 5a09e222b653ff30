"""pyhf's patch sets: one background-only workspace, and a JSON Patch for each signal point."""

import copy
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import msgspec

from hepfit.errors import InputError
from hepfit.files import TOO_DEEP, describe
from hepfit.formats import pyhf_json
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.spec import Sample, Workspace

_SOME = msgspec.Meta(min_length=1)
_SAMPLE = re.compile(r"/channels/\d+/samples/(\d+|-)")


class About(msgspec.Struct):
    name: str
    values: list[int | float | str]


class Patch(msgspec.Struct):
    metadata: About
    patch: list[Any]


class Metadata(msgspec.Struct):
    labels: Annotated[list[str], _SOME]
    digests: dict[Literal["md5", "sha256"], str] = {}


class PatchSet(msgspec.Struct):
    metadata: Metadata
    patches: Annotated[list[Patch], _SOME]


def read(
    background: pyhf_json.Source,
    source: pyhf_json.Source,
    more: Sequence[pyhf_json.Patch],
    blind: Blinding | None,
) -> tuple[list[str], Iterator[tuple[About, Workspace | InputError]]]:
    """Return the labels, and each point's workspace with the `more` patches applied after its own.

    The workspaces share the samples that no patch touches.
    """
    document = pyhf_json.plain(background)
    if isinstance(document, dict) and "patches" in document:
        raise InputError("the background-only workspace comes first, and the patch set second")
    content = pyhf_json.plain(source)
    try:
        patchset = msgspec.convert(content, PatchSet)
    except msgspec.ValidationError as error:
        raise InputError(f"{_name(source)} is not a pyhf patch set: {error}") from None
    # A file may have lost its background, where a program that makes both has them at hand.
    if not (patchset.metadata.digests or isinstance(source, Mapping)):
        raise InputError(f"{_name(source)} is not a pyhf patch set: it has no digests")
    _check_digests(document, patchset.metadata.digests, _name(background))
    extra = [pyhf_json.plain(patch) for patch in more]
    for channel in _channels(document):
        channel["samples"] = _Samples(map(_shared, channel["samples"]))
    return patchset.metadata.labels, (
        (item.metadata, _applied(document, item.patch, extra, blind)) for item in patchset.patches
    )


def _name(source: pyhf_json.Source) -> str:
    return "what was given" if isinstance(source, Mapping) else describe(source)


def _check_digests(document: Any, digests: Mapping[Any, str], name: str) -> None:
    content = json.dumps(document, sort_keys=True, ensure_ascii=False).encode(errors="replace")
    for algorithm, digest in digests.items():
        if hashlib.new(algorithm, content, usedforsecurity=False).hexdigest() != digest.lower():
            # The digest that was found is left out: it would give away blinded counts.
            raise InputError(
                f"the patch set was made for another background than {name}: its {algorithm} "
                "digest differs. If you edited the background on purpose, pass the edit with "
                "--patch, or put what `pyhf digest` prints in the patch set"
            )


def _channels(document: Any) -> list[dict[str, Any]]:
    """Return the channels that have a list of samples. Other faults are found on conversion."""
    channels = document.get("channels") if isinstance(document, dict) else None
    return [
        item
        for item in (channels if isinstance(channels, list) else ())
        if isinstance(item, dict) and isinstance(item.get("samples"), list)
    ]


class _Shared(dict[str, Any]):
    """A sample that is converted once, and that copies of the workspace share."""

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    @cached_property
    def typed(self) -> Any:
        try:
            return msgspec.convert(dict(self), Sample)
        except msgspec.ValidationError:  # the workspace's conversion will name the place
            return dict(self)


def _shared(sample: Any) -> Any:
    return _Shared(sample) if isinstance(sample, dict) else sample


class _Samples(list[Any]):
    """Samples, of which a shared one is copied when a patch reaches into it."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(item := super().__getitem__(index), _Shared):
            self[index] = item = copy.deepcopy(dict(item))
        return item


def _applied(
    background: Any, patch: list[Any], extra: Sequence[Any], blind: Blinding | None
) -> Workspace | InputError:
    # jsonpatch would copy each sample that is added, which takes longer than to parse it.
    if all(
        isinstance(item, dict) and item.get("op") in ("add", "remove", "replace") for item in patch
    ):
        for item in patch:
            if "value" in item and _SAMPLE.fullmatch(str(item.get("path"))):
                item["value"] = _shared(item["value"])
    try:
        document = pyhf_json.patched(copy.deepcopy(background), patch, "its patch")
        for number, operations in enumerate(extra, 1):
            document = pyhf_json.patched(document, copy.deepcopy(operations), f"--patch {number}")
        for channel in _channels(document):
            channel["samples"] = [getattr(item, "typed", item) for item in channel["samples"]]
        return pyhf_json.from_document(document, (), blind)
    except InputError as error:
        return InputError(str(error))
    except RecursionError:
        return InputError(f"cannot copy the workspace: {TOO_DEEP}")
