"""Split signal models into pyhf's background-only workspace and patch set."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from hepfit.errors import InputError, listed
from hepfit.formats.to_pyhf import to_pyhf
from hepfit.formats.writing import as_document
from hepfit.model.model import Model
from hepfit.model.signal import is_signal
from hepfit.names import unused
from hepfit.results.points import Value
from hepfit.workspace.masks import with_role
from hepfit.workspace.spec import Config

Document = dict[str, Any]


class Point(NamedTuple):
    name: str
    values: list[Value]
    model: Model


class Likelihoods(NamedTuple):
    background: Document
    patchset: Document
    notes: list[str]


def split(points: Iterable[Point], labels: list[str], about: str, record: str) -> Likelihoods:
    """Return what the points share, and the patches that give each point's workspace back."""
    background: Document = {}
    patches: list[Document] = []
    names, notes = {"name", "values"}, []  # pyhf keeps these two names for itself
    for point in points:
        try:
            document, own_notes = _as_pyhf(point.model)
            operations = list(_taking_signal(document, point.model))
            background = background or document
            operations += _other_changes(background, document)
        except InputError as error:
            raise InputError(f"cannot publish the model {point.name}: {error}") from None
        metadata: Document = {"name": _identifier(point.name, names), "values": point.values}
        patches.append({"metadata": metadata, "patch": operations})
        notes += own_notes
    content = json.dumps(background, sort_keys=True, ensure_ascii=False).encode()
    taken: set[str] = set()
    metadata = {
        "description": about,
        "digests": {"sha256": hashlib.sha256(content).hexdigest()},
        "labels": [_identifier(label, taken) for label in labels],
        "references": {"hepdata": record},
    }
    patchset = {"metadata": metadata, "patches": patches, "version": "1.0.0"}
    return Likelihoods(background, patchset, list(dict.fromkeys(notes)))


def _as_pyhf(model: Model) -> tuple[Document, list[str]]:
    """Return a file with the model's likelihood, and with its measurement alone."""
    options = model.options
    if used := [x for x in ("blind", "mask", "fix", "bounds", "stat_only") if getattr(options, x)]:
        raise InputError(f"a published file cannot hold the option {used[0]}; load it without")
    config = model.measurement.config
    if options.poi is not None:
        config = Config.of(model.pois, config.parameters)
    workspace = replace(model.workspace, measurements=[replace(model.measurement, config=config)])
    translation = to_pyhf(with_role(workspace, options.validation, "validation"))
    if faults := [*translation.obstacles, *translation.changes]:
        raise InputError(
            f"pyhf JSON cannot hold it exactly ({faults[0]}); `hepfit convert --accept-changes` "
            "writes the nearest model, and says how far that moves the result"
        )
    return as_document(translation.workspace, native=False), translation.notes


def _taking_signal(document: Document, model: Model) -> Iterator[Document]:
    """Take the signal out of the document, and yield the operations that put it back."""
    signal = {
        (channel.name, sample.name)
        for channel in model.workspace.channels
        for sample in channel.samples
        if is_signal(model, sample)
    }
    if not signal:
        raise InputError("no sample is signal")
    for number, channel in enumerate(document["channels"]):
        background = []
        for index, sample in enumerate(channel["samples"]):
            if (channel["name"], sample["name"]) in signal:
                yield {"op": "add", "path": f"/channels/{number}/samples/{index}", "value": sample}
            else:
                background.append(sample)
        if not background:
            raise InputError(f"channel {channel['name']!r} has no background, as pyhf needs")
        channel["samples"] = background


def _other_changes(background: Document, own: Document) -> list[Document]:
    """Only the measurement may differ between the points, once their signals are out."""
    for key, what in (("channels", "background"), ("observations", "data")):
        first, second = ({item["name"]: item for item in x[key]} for x in (background, own))
        if differing := [name for name in first | second if first.get(name) != second.get(name)]:
            raise InputError(
                f"in {listed(differing)}, it has other {what} than the first model, and a patch "
                "set has only one; export these models apart"
            )
    if background["channels"] != own["channels"]:
        raise InputError("its channels are in another order than those of the first model")
    if background["measurements"] == own["measurements"]:
        return []
    return [{"op": "replace", "path": "/measurements", "value": own["measurements"]}]


def _identifier(text: str, taken: set[str]) -> str:
    """Return a new name of the letters, digits and _ that pyhf allows, with 2p5 for 2.5."""
    stem = re.sub(r"[^a-zA-Z0-9]+", "_", re.sub(r"(?<=\d)\.(?=\d)", "p", text)) or "signal"
    taken.add(name := unused(stem, taken))
    return name
