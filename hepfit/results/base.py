"""What every result has: its text, its saved form and, if it is of a model, its origin."""

import math
from collections.abc import Iterable
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import force_setattr

from hepfit.files import PathLike, encode_json, write_file
from hepfit.results.labels import printable
from hepfit.results.layout import Layout
from hepfit.results.notes import Note, NoteKind
from hepfit.results.styling import Styleable, Styler, styled
from hepfit.results.tables import Table
from hepfit.version import __version__

FORMAT = 1

if TYPE_CHECKING:
    Notes = list[Note]
else:  # msgspec reads the text, and `Outcome` then gives each note its kind
    Notes = list[str]


def optional(value: float) -> float | None:
    """Return a number for a result, in which what does not exist is None."""
    return float(value) if math.isfinite(value) else None


def _with_kind(note: str, saved: NoteKind) -> Note:
    return note if isinstance(note, Note) else Note(note, saved)


class Record(Styleable, frozen=True, kw_only=True):
    """A part of a result."""


class Origin(Record, frozen=True, kw_only=True):
    """The model that a result came from: the workspace's digest, and the options of `load`."""

    digest: str
    measurement: str
    fix: dict[str, float | None]
    bounds: dict[str, tuple[float | None, float | None]]  # None where there is no bound
    stat_only: bool
    blind: bool
    mask: list[str]
    mass: float | None = None
    per_signal: bool = False
    other_pois: list[str] = msgspec.field(default_factory=list)
    validation: list[str] = msgspec.field(default_factory=list)
    signal_region: list[str] = msgspec.field(default_factory=list)
    control_fit: bool = False  # blind, with expectations from a fit to the control regions
    layout: Layout | None = None  # for its labels and styles; it identifies nothing

    def _looks(self, fields: dict[str, Any], styler: Styler) -> dict[str, Any]:
        return {"layout": styler.layout}


class Outcome(Record, frozen=True, kw_only=True, tag_field="kind", tag=str.lower):
    """A frozen record that prints as tables and saves as JSON."""

    format: int = FORMAT
    hepfit_version: str = __version__
    notes: Notes = msgspec.field(default_factory=list)
    # JSON has the notes as text, and their kinds here.
    note_kinds: list[NoteKind] = msgspec.field(default_factory=list)

    def __post_init__(self) -> None:
        saved: Iterable[NoteKind] = chain(self.note_kinds, repeat("other"))
        notes = [_with_kind(note, kind) for note, kind in zip(self.notes, saved, strict=False)]
        force_setattr(self, "notes", notes)
        force_setattr(self, "note_kinds", [note.kind for note in notes])

    def tables(self) -> list[Table]:
        raise NotImplementedError

    def text(self) -> str:
        """Return the tables as text, without the notes."""
        return "\n\n".join(table.text() for table in self.tables())

    def markdown(self) -> str:
        return "\n\n".join(table.markdown() for table in styled(self).tables())

    def latex(self) -> str:
        return "\n\n".join(table.latex() for table in styled(self).tables())

    def csv(self) -> str:
        """Return the first table, which is the main one, as CSV."""
        return self.tables()[0].csv()

    def __repr__(self) -> str:
        return "\n".join([self.text(), *(f"Note: {printable(note)}" for note in self.notes)])

    def _repr_html_(self) -> str:
        from html import escape

        notes = "".join(f"<p><i>Note: {escape(note)}</i></p>" for note in self.notes)
        tables = "".join(table.html() for table in styled(self).tables())
        # These classes keep notebooks from reading a $ in a name as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}{notes}</div>'

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain JSON values."""
        return msgspec.json.decode(self.to_json(), type=dict)

    def to_json(self) -> str:
        """Return the result as strict JSON."""
        return msgspec.json.format(encode_json(self), indent=1).decode()

    def save(self, path: PathLike) -> None:
        """Write the result as JSON. `hepfit.load_result` reads it back."""
        write_file(path, self.to_json() + "\n")


class Result(Outcome, frozen=True, kw_only=True):
    """The outcome of a calculation on a model."""

    origin: Origin
    poi: str

    def _layout(self) -> Layout | None:
        return self.origin.layout
