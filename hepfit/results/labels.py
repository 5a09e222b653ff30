"""Labels, which may hold mathematics. Any other text, such as a name, is plain."""

import functools
import re
import threading
from collections.abc import Callable
from typing import NamedTuple, Self

from hepfit.errors import InputError

# mathtext's parser recurses, and slows down sharply with the depth of a formula.
LONGEST_FORMULA, DEEPEST_FORMULA = 500, 8

# matplotlib has one set of settings and one parser of formulas, so threads take turns with it.
DRAWING = threading.RLock()


class Piece(NamedTuple):
    text: str
    is_formula: bool


class Label(str):
    """Text that has a form of its own for display, in `pieces`.

    It equals the name that it stands for, so it finds the same things. Formatting it gives that
    name as plain text.
    """

    pieces: tuple[Piece, ...]

    @classmethod
    def of(cls, text: str, name: str | None = None) -> Self:
        r"""Read what a user wrote. `$…$` is a formula; `\$`, or a `$` without a pair, a dollar."""
        parts = re.split(r"(?<!\\)\$", text)
        is_price = re.match(r"[^$]*\d\$ ", text)  # as in "5$ or 6$"
        if len(parts) % 2 == 0 or is_price:
            parts = [text]
        for formula in parts[1::2]:
            if fault := _fault(formula):
                raise InputError(f"cannot read the label {text!r}: {fault}")
        label = cls(text if name is None else name)
        label.pieces = tuple(
            Piece(part, True) if place % 2 else Piece(part.replace(r"\$", "$"), False)
            for place, part in enumerate(parts)
            if part
        )
        return label


def pieces(text: str) -> tuple[Piece, ...]:
    return text.pieces if isinstance(text, Label) else (Piece(text, False),)


def joined(*texts: str) -> str:
    """Put labels and plain text together, so that each stays what it is."""
    if not any(isinstance(text, Label) for text in texts):
        return "".join(texts)
    label = Label("".join(texts))
    label.pieces = tuple(piece for text in texts for piece in pieces(text))
    return label


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot drive the terminal."""
    if text.isprintable():
        return text
    text = text.replace("\xa0", " ").replace("\u202f", " ")  # as pasted from a paper or a slide
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def typeset(
    text: str, plain: Callable[[str], str], formula: Callable[[str], str] = "${}$".format
) -> str:
    """Write a name or a label, given how to write its plain text and its formulas."""
    return "".join(
        formula(piece.text) if piece.is_formula else plain(printable(piece.text))
        for piece in pieces(text)
    )


def legible(label: str, name: str) -> str:
    """Return a label, or the name if its formula would be shown as it was typed."""
    return name if label.count("$") > 1 and not isinstance(label, Label) else label


@functools.cache
def _fault(formula: str) -> str | None:
    """Say why a formula cannot be shown, if it cannot."""
    if not formula.isprintable():
        return r"it holds a control character; put it in single quotes, which keep \t, \b and \n"
    depth = max(
        (formula.count("{", 0, end) - formula.count("}", 0, end) for end in range(len(formula))),
        default=0,
    )
    if not 0 < len(formula.strip()) <= LONGEST_FORMULA or depth > DEEPEST_FORMULA:
        return f"a formula has 1 to {LONGEST_FORMULA} characters, in {DEEPEST_FORMULA} levels"
    # mathtext takes the argument of \text as it is, where LaTeX would run it.
    if re.search(r"\\text\s*\{[^}]*[\\^_%#&{]", formula):
        return r"\text{…} takes only plain words"
    from matplotlib.mathtext import MathTextParser

    try:
        with DRAWING:
            MathTextParser("path").parse(f"${formula}$")
    except (ValueError, RecursionError) as error:
        cause = re.sub(r"^\w+Exception: |,? +\(at char.*", "", str(error).strip().splitlines()[-1])
        return f"matplotlib's mathtext does not parse ${formula}$ ({cause})"
    return None
