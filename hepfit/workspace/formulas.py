"""Parse a formula as arithmetic. Nothing in it is ever run as code."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

from hepfit.errors import InputError
from hepfit.workspace.calculus import FUNCTIONS, Operation, Program

LONGEST = 100_000
DEEPEST = 100

_TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<function>(?:TMath::|std::)?[A-Za-z]\w*(?=\s*\())"
    r"|(?P<name>@\d+|x\[\d+\]|[A-Za-z_]\w*|\{[^{}]+\})"
    r"|(?P<symbol>\*\*|\S)",
    re.ASCII,
)
_SYNONYMS = {"power": "pow", "fabs": "abs", "ln": "log"}


class _Token(NamedTuple):
    kind: str | None
    text: str
    start: int


def parse(text: str, where: str) -> Program:
    """Return a formula's numbers, names and operations in postfix order."""
    _check_length(text, where)
    parser = _Parser(text, where)
    parser.sum(0)
    parser.expect("")
    return tuple(parser.program)


def names(program: Program) -> list[str]:
    """Return the parameters that a formula depends on."""
    return list(dict.fromkeys(step for step in program if isinstance(step, str)))


def quoted(name: str) -> str:
    """Write a parameter's name as a formula takes it."""
    return name if name.isascii() and name.isidentifier() else f"{{{name}}}"


def with_arguments(text: str, arguments: list[str], where: str) -> str:
    """Put the names of the arguments for ROOT's @0 or x[0], and allow no other names."""
    known = {name: name for name in arguments}
    for index, name in enumerate(arguments):
        known[f"@{index}"] = known[f"x[{index}]"] = name
    for name in names(parse(text, where)):
        if name not in known:
            raise InputError(f"{where}: {name} is not among the arguments {', '.join(arguments)}")
    return renamed(text, known)


def renamed(text: str, new: Mapping[str, str]) -> str:
    """Give some of a formula's parameters new names."""
    return _substituted(text, {old: quoted(name) for old, name in new.items()})


def expanded(text: str, definitions: Mapping[str, str], where: str) -> str:
    """Write out the named formulas that a formula uses, and those that they use."""
    inner = {name: f"({formula})" for name, formula in definitions.items()}
    for _ in range(DEEPEST):
        used = [step for step in parse(text, where) if isinstance(step, str) and step in inner]
        if not used:
            return text
        if sum(len(inner[name]) for name in used) > LONGEST:
            break
        text = _substituted(text, inner)
    raise InputError(f"{where}: the formula is too long when written out, or depends on itself")


def _substituted(text: str, replacements: Mapping[str, str]) -> str:
    def replacement(match: re.Match[str]) -> str:
        return replacements.get((match["name"] or "").strip("{}"), match[0])

    return _TOKEN.sub(replacement, text)


def _check_length(text: str, where: str) -> None:
    if len(text) > LONGEST:
        raise InputError(f"{where}: the formula is longer than {LONGEST} characters")


class _Parser:
    """Recursive descent, with a method for each level of precedence."""

    def __init__(self, text: str, where: str) -> None:
        found = [
            _Token(match.lastgroup, match[0], match.start()) for match in _TOKEN.finditer(text)
        ]
        self.ahead = [_Token(None, "", len(text)), *reversed(found)]
        self.text, self.where = text, where
        self.program: list[float | str | Operation] = []

    def fail(self, token: _Token, cause: str) -> NoReturn:
        excerpt = self.text[max(token.start - 30, 0) : token.start + 30]
        raise InputError(f"{self.where}: {cause} at character {token.start + 1} of {excerpt!r}")

    def take(self, *symbols: str) -> str | None:
        return self.ahead.pop().text if self.ahead[-1].text in symbols else None

    def expect(self, symbol: str) -> None:
        if self.take(symbol) is None:
            self.fail(self.ahead[-1], f"expected {repr(symbol) if symbol else 'an operator'}")

    def sum(self, depth: int) -> None:
        self.product(depth)
        while symbol := self.take("+", "-"):
            self.product(depth)
            self.program.append(Operation(symbol, 2))

    def product(self, depth: int) -> None:
        self.signed(depth)
        while symbol := self.take("*", "/"):
            self.signed(depth)
            self.program.append(Operation(symbol, 2))

    def signed(self, depth: int) -> None:
        if depth > DEEPEST:
            self.fail(self.ahead[-1], f"the formula is nested more than {DEEPEST} deep")
        if sign := self.take("+", "-"):
            self.signed(depth + 1)
            self.program += [-1.0, Operation("*", 2)] * (sign == "-")
            return
        self.atom(depth)
        if self.take("^", "**"):
            self.signed(depth + 1)
            self.program.append(Operation("pow", 2))

    def atom(self, depth: int) -> None:
        token = self.ahead.pop()
        if token.kind == "number" and math.isfinite(float(token.text)):
            self.program.append(float(token.text))
        elif token.kind == "name":
            self.program.append(token.text.strip("{}"))
        elif token.kind == "function":
            self.call(token, depth)
        elif token.text == "(":
            self.sum(depth + 1)
            self.expect(")")
        else:
            self.fail(token, "expected a number, a name or '('")

    def call(self, token: _Token, depth: int) -> None:
        name = token.text.rpartition(":")[2].lower()
        name = _SYNONYMS.get(name, name)
        if name not in FUNCTIONS and name != "pow":
            self.fail(token, f"{token.text} is not one of pow, {', '.join(FUNCTIONS)}")
        symbols = "(," if name == "pow" else "("
        for symbol in symbols:
            self.expect(symbol)
            self.sum(depth + 1)
        self.expect(")")
        self.program.append(Operation(name, len(symbols)))
