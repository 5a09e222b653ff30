"""The cautions that go with a result."""

from typing import Literal, Self

NoteKind = Literal[
    "blind",  # the result describes Asimov data, since the observations were discarded
    "bound",  # a bound on a parameter shapes the result
    "choice",  # something was chosen or held on the user's behalf, and an option changes it
    "convergence",  # a fit, an integral or a run of toys fell short of its goal
    "few-events",  # the asymptotic formulas are unreliable
    "input",  # how a file was read
    "missing",  # a number does not exist, or was left out
    "poor-fit",  # a fit behind the result describes the data badly
    "profile",  # the likelihood is far from a parabola: lopsided, in pieces, or cut by a rate of 0
    "other",
]


class Note(str):
    """A sentence for the reader, with a `kind` for programs, so that none has to parse it.

    Examples
    --------
    >>> result = hepfit.fit(hepfit.counting(signal=[5], background=[50]))
    >>> [note.kind for note in result.notes]
    ['blind']
    """

    kind: NoteKind

    def __new__(cls, text: str, kind: NoteKind = "other") -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note

    def prefixed(self, words: str) -> "Note":
        """Return a note of the same kind that starts with `words`."""
        return Note(words + self, self.kind)
