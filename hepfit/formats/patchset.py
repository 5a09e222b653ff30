"""pyhf's patch sets: one background-only workspace, and a JSON Patch for each signal point."""

import copy
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

import msgspec

from hepfit.errors import InputError
from hepfit.files import TOO_DEEP, describe, parse_json, read_bytes
from hepfit.formats import pyhf_json
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.spec import Sample, Workspace

Entry = TypeVar("Entry")

_SOME = msgspec.Meta(min_length=1)
_SAMPLE = re.compile(r"/channels/\d+/samples/(\d+|-)")


class About(msgspec.Struct):
    name: str
    values: list[int | float | str]


class _Described(msgspec.Struct):
    metadata: About


class _Patch(_Described):
    patch: list[Any]


class Metadata(msgspec.Struct):
    labels: Annotated[list[str], _SOME]
    digests: dict[Literal["md5", "sha256"], str] = {}


class _PatchSet(msgspec.Struct, Generic[Entry]):
    metadata: Metadata
    patches: Annotated[list[Entry], _SOME]


@dataclass(frozen=True)
class Patched:
    """Makes a point's workspace when called. It shares the samples that no patch touches."""

    background: Any
    entry: bytes  # the point's JSON, whose parsing is thus left to the worker that tests it
    extra: Sequence[Any]  # patches that apply after its own
    blind: Blinding | None

    def __call__(self) -> Workspace:
        patch = _with_shared_samples(parse_json(self.entry, "its patch").get("patch"))
        try:
            document = pyhf_json.patched(copy.deepcopy(self.background), patch, "its patch")
            for number, operations in enumerate(self.extra, 1):
                where = f"--patch {number}"
                document = pyhf_json.patched(document, copy.deepcopy(operations), where)
        except RecursionError:
            raise InputError(f"cannot copy the workspace: {TOO_DEEP}") from None
        for channel in _channels(document):
            channel["samples"] = [getattr(item, "typed", item) for item in channel["samples"]]
        return pyhf_json.from_document(document, (), self.blind)


def read(
    background: pyhf_json.Source,
    source: pyhf_json.Source,
    more: Sequence[pyhf_json.Patch],
    blind: Blinding | None,
) -> tuple[list[str], list[tuple[About, Patched]]]:
    """Return the labels, and each point with the `more` patches applied after its own."""
    document = pyhf_json.plain(background)
    if isinstance(document, dict) and "patches" in document:
        raise InputError("the background-only workspace comes first, and the patch set second")
    metadata, entries = _entries(source)
    # A file may have lost its background, where a program that makes both has them at hand.
    if not (metadata.digests or isinstance(source, Mapping)):
        raise InputError(f"{_name(source)} is not a pyhf patch set: it has no digests")
    _check_digests(document, metadata.digests, _name(background))
    extra = [pyhf_json.plain(patch) for patch in more]
    for channel in _channels(document):
        channel["samples"] = _Samples(map(_shared, channel["samples"]))
    return metadata.labels, [(about, Patched(document, x, extra, blind)) for about, x in entries]


def _entries(source: pyhf_json.Source) -> tuple[Metadata, list[tuple[About, bytes]]]:
    """Split a patch set into its points."""
    if pyhf_json.is_path(source):
        content = read_bytes(source)
        # msgspec skims a file many times faster, but takes neither NaN nor a byte-order mark.
        with suppress(ValueError, RecursionError):
            skimmed = msgspec.json.decode(content, type=_PatchSet[msgspec.Raw])
            return skimmed.metadata, [
                (msgspec.json.decode(entry, type=_Described).metadata, bytes(entry))
                for entry in skimmed.patches
            ]
        document = parse_json(content, source)
    else:
        document = pyhf_json.plain(source)
    try:
        whole = msgspec.convert(document, _PatchSet[_Patch])
    except msgspec.ValidationError as error:
        raise InputError(f"{_name(source)} is not a pyhf patch set: {error}") from None
    entries = [(x.metadata, json.dumps({"patch": x.patch}).encode()) for x in whole.patches]
    return whole.metadata, entries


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

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, Any]]]:
        return type(self), (dict(self),)  # to convert it again is quicker than to pickle `typed`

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


def _with_shared_samples(patch: Any) -> Any:
    """jsonpatch would copy each sample that is added, which takes longer than to parse it."""
    if isinstance(patch, list) and all(
        isinstance(item, dict) and item.get("op") in ("add", "remove", "replace") for item in patch
    ):
        for item in patch:
            if "value" in item and _SAMPLE.fullmatch(str(item.get("path"))):
                item["value"] = _shared(item["value"])
    return patch
