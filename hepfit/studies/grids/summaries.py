"""What a result says of many models: their joint origin, and their notes in brief."""

import hashlib
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, replace

from hepfit.results.base import Origin, Result
from hepfit.results.notes import Note, NoteKind

# Past this many different notes of one kind, those of the first model stand for the rest.
MOST_NOTES_OF_A_KIND = 3


def joint_origin(origins: Sequence[Origin]) -> Origin:
    """Return the origin of a result on several workspaces."""
    digests = "".join(item.digest for item in origins)
    return replace(origins[0], digest=hashlib.sha256(digests.encode()).hexdigest())


def joint_result(results: Sequence[tuple[str, Result]]) -> dict[str, Any]:
    """Return the fields of the first of some named results, with the origin and notes of all."""
    return asdict(results[0][1]) | {
        "origin": joint_origin([item.origin for _, item in results]),
        "notes": grouped_notes([(name, item.notes) for name, item in results]),
    }


def grouped_notes(notes: Sequence[tuple[str, Sequence[Note]]]) -> list[Note]:
    """Say once what was noted under several names."""
    by_kind: dict[NoteKind, dict[Note, list[str]]] = {}
    for name, own in notes:
        for note in dict.fromkeys(own):
            by_kind.setdefault(note.kind, {}).setdefault(note, []).append(name)
    grouped = []
    for kind, owners in by_kind.items():
        if kind == "other" or len(owners) <= MOST_NOTES_OF_A_KIND:
            grouped += [_under(names, note) for note, names in owners.items()]
        else:
            everyone = list(dict.fromkeys(name for names in owners.values() for name in names))
            grouped += [_under(everyone, x) for x, names in owners.items() if everyone[0] in names]
    return grouped


def _under(names: Sequence[str], note: Note) -> Note:
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return note.prefixed(f"{names[0]}{more}: ")
