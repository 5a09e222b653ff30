"""Read a density's terms: their curves, their fractions and their parameters."""

import math
import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from hepfit.errors import InputError
from hepfit.workspace import formulas
from hepfit.workspace.families import FAMILIES, Axis, Curve
from hepfit.workspace.spec import Channel, Density, Envelope, Term

_CALL = re.compile(rf"(?<![\w{{])({'|'.join(FAMILIES)})\s*\(")
_PUNCTUATION = re.compile(r"\{[^{}]*\}|[(),]")
UNBOUNDED = -math.inf, math.inf


def alternatives(modifier: Density | Envelope) -> list[Density]:
    return modifier.data if isinstance(modifier, Envelope) else [modifier]


def axis_of(density: Density, channel: Channel) -> Axis:
    assert channel.edges
    return Axis(
        formulas.quoted(density.variable), float(channel.edges[0]), float(channel.edges[-1])
    )


def names_of(density: Density) -> list[str]:
    """Return the names of a density's parameters."""
    texts = (text for term in density.data for text in (term.shape, term.fraction or ""))
    names = (name for text in texts for name in formulas.names_in(text))
    return [name for name in dict.fromkeys(names) if name != density.variable]


def curve_of(term: Term, axis: Axis, where: str) -> Curve:
    """Return a term's shape, with a family written out."""
    if call := _call(term.shape, where):
        return FAMILIES[call[0]].curve(axis, *(f"({text})" for text in call[1]))
    return Curve(term.shape)


def fractions(density: Density) -> list[str]:
    """Return the formula of each term's fraction. They add up to 1."""
    given = " + ".join(f"({term.fraction})" for term in density.data if term.fraction is not None)
    if all(term.fraction is not None for term in density.data):
        return [f"({term.fraction})/({given})" for term in density.data]
    return [term.fraction or f"1 - ({given or 0})" for term in density.data]


def _call(shape: str, where: str) -> tuple[str, list[str]] | None:
    """Return the family that a shape calls, and the arguments; or None for a plain formula."""
    if not (call := _CALL.search(shape)):
        return None
    name, arguments, start, depth = call[1], [], call.end(), 1
    for mark in _PUNCTUATION.finditer(shape, start):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0 or (depth == 1 and mark[0] == ","):
            arguments.append(shape[start : mark.start()].strip())
            start = mark.end()
        if depth == 0:
            break
    if depth or shape[: call.start()].strip() or shape[start:].strip():
        raise InputError(
            f"{where}: {name}(...) must be a whole shape, with its brackets closed; give a sum "
            "as several terms, each with its fraction"
        )
    if len(arguments) not in FAMILIES[name].counts:
        raise InputError(
            f"{where}: the arguments are {name}({FAMILIES[name].arguments}), "
            f"but it has {len(arguments)}"
        )
    return name, arguments


def check_density(density: Density, where: str) -> None:
    """Refuse a density that cannot be read."""
    if not density.data:
        raise InputError(f"{where} has no terms")
    if sum(term.fraction is None for term in density.data) > 1:
        raise InputError(f"{where}: only one term of a sum can go without a fraction")
    for term in density.data:
        call = _call(term.shape, where)
        if not call and density.variable not in (names := _names(term.shape, where)) and names:
            raise InputError(f"{where}: {term.shape!r} does not depend on {density.variable!r}")
        numbers = [*(call[1] if call else ()), *([] if term.fraction is None else [term.fraction])]
        for text in numbers:
            if density.variable in _names(text, where):
                raise InputError(f"{where}: {text!r} must not depend on {density.variable!r}")


def _names(text: str, where: str) -> list[str]:
    return formulas.names(formulas.parse(text, where))


def defaults(
    density: Density, channel: Channel, where: str
) -> Iterator[tuple[str, float, tuple[float, float]]]:
    """Yield each parameter with its start and its bounds. The first mention of a name counts."""
    axis, has_rest = axis_of(density, channel), any(x.fraction is None for x in density.data)
    for number, term in enumerate(density.data, 1):
        if call := _call(term.shape, where):
            starts = FAMILIES[call[0]].starts(axis, number, len(call[1]))
            for place, text in enumerate(call[1]):
                if name := _plain_name(text):
                    yield name, starts[min(place, len(starts) - 1)], UNBOUNDED
        if name := _plain_name(term.fraction or ""):
            yield name, 1 / len(density.data), (0.0, 1.0 if has_rest else math.inf)
    for name in names_of(density):
        yield name, 1.0, UNBOUNDED


def _plain_name(text: str) -> str | None:
    names = formulas.names_in(text)
    return names[0] if names and text.strip() == formulas.quoted(names[0]) else None


def renamed(density: Density, new: Mapping[str, str]) -> Density:
    """Rename a density's parameters. Its variable makes way for one that takes its name."""
    changes = {name: new.get(name, name) for name in names_of(density)}
    variable = density.variable
    while variable in changes.values():
        variable += "_"
    changes[density.variable] = variable
    terms = [
        Term(
            formulas.renamed(x.shape, changes), x.fraction and formulas.renamed(x.fraction, changes)
        )
        for x in density.data
    ]
    return replace(density, data=terms, variable=variable)
