"""Parse a formula as arithmetic. Nothing in it is ever run as code."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, NoReturn

from hepfit.errors import InputError
from hepfit.workspace.calculus import Operation, Program
from hepfit.workspace.functions import CHOICE, FUNCTIONS

LONGEST = 100_000
DEEPEST = 100

_TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<function>(?:TMath::|std::)?[A-Za-z]\w*(?=\s*\())"
    r"|(?P<name>@\d+|x\[\d+\]|[A-Za-z_]\w*|\{[^{}]+\})"
    r"|(?P<symbol>\*\*|[<>=!]=|&&|\|\||\S)",
    re.ASCII,
)
_SYNONYMS = {"power": "pow", "fabs": "abs", "ln": "log", "fmin": "min", "fmax": "max"}
# Functions of ROOT's TMath that are formulas themselves, with their numbers of arguments.
_MACROS = {
    "pi": (0, repr(math.pi)),
    "sq": (1, "@0^2"),
    "sign": (2, "@1 >= 0 ? abs(@0) : -abs(@0)"),
    "gaus": (3, "exp(-0.5*((@0 - @1)/@2)^2)"),
    "breitwigner": (3, f"@2/((@0 - @1)^2 + @2^2/4)/{math.tau!r}"),
}
# How tightly each test binds, as in C.
_PRECEDENCE = {"||": 0, "&&": 1, "==": 2, "!=": 2, "<": 3, "<=": 3, ">": 3, ">=": 3}

# The value of an expression that is an integer in C++, and so in ROOT's formulas.
Whole = int | None
_ON_INTEGERS: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "abs": abs,
    "min": min,
    "max": max,
}


class _Token(NamedTuple):
    kind: str | None
    text: str
    start: int


def parse(text: str, where: str) -> Program:
    """Return a formula's numbers, names and operations in postfix order."""
    return tuple(_parsed(text, where).program)


def _parsed(text: str, where: str) -> "_Parser":
    _check_length(text, where)
    parser = _Parser(text, where)
    parser.choice(0)
    parser.expect("")
    return parser


def names(program: Program) -> list[str]:
    """Return the parameters that a formula depends on."""
    return list(dict.fromkeys(step for step in program if isinstance(step, str)))


def names_in(text: str) -> list[str]:
    """Return the names in a formula's text, which is quicker than parsing it."""
    return list(dict.fromkeys(name.strip("{}") for _, _, name, _ in _TOKEN.findall(text) if name))


def quoted(name: str) -> str:
    """Write a parameter's name as a formula takes it."""
    return name if name.isascii() and name.isidentifier() else f"{{{name}}}"


def with_arguments(text: str, arguments: list[str], where: str) -> str:
    """Read a formula of ROOT's: put the arguments for @0 or x[0], and allow no other names."""
    parser = _parsed(text, where)
    for token in parser.truncated:
        parser.fail(token, "ROOT divides integers, so 1/2 is 0; add a decimal point, as in 1./2,")
    known = {name: name for name in arguments}
    for index, name in enumerate(arguments):
        known[f"@{index}"] = known[f"x[{index}]"] = name
    for name in names(tuple(parser.program)):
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
        self.truncated: list[_Token] = []  # the divisions of integers that leave a remainder

    def fail(self, token: _Token, cause: str) -> NoReturn:
        excerpt = self.text[max(token.start - 30, 0) : token.start + 30]
        raise InputError(f"{self.where}: {cause} at character {token.start + 1} of {excerpt!r}")

    def take(self, *symbols: str) -> str | None:
        return self.ahead.pop().text if self.ahead[-1].text in symbols else None

    def expect(self, symbol: str) -> None:
        if self.take(symbol) is None:
            self.fail(self.ahead[-1], f"expected {repr(symbol) if symbol else 'an operator'}")

    def choice(self, depth: int) -> Whole:
        whole = self.test(depth, 0)
        if not self.take("?"):
            return whole
        this = self.choice(depth + 1)
        self.expect(":")
        that = self.choice(depth + 1)
        self.apply(CHOICE, whole, this, that)
        return None if that is None else this

    def test(self, depth: int, least: int) -> Whole:
        """Read the tests that bind at least so tightly. To C++, each is an integer."""
        whole = self.sum(depth)
        while (level := _PRECEDENCE.get(self.ahead[-1].text, -1)) >= least:
            self.apply(self.ahead.pop().text, whole, self.test(depth + 1, level + 1))
            whole = 1
        return whole

    def sum(self, depth: int) -> Whole:
        whole = self.product(depth)
        while symbol := self.take("+", "-"):
            whole = self.apply(symbol, whole, self.product(depth))
        return whole

    def product(self, depth: int) -> Whole:
        whole = self.signed(depth)
        while self.ahead[-1].text in ("*", "/"):
            token = self.ahead.pop()
            other = self.signed(depth)
            if token.text == "/" and whole is not None and other and whole % other:
                self.truncated.append(token)
            whole = self.apply(token.text, whole, other)
        return whole

    def signed(self, depth: int) -> Whole:
        if depth > DEEPEST:
            self.fail(self.ahead[-1], f"the formula is nested more than {DEEPEST} deep")
        if self.take("+"):
            return self.signed(depth + 1)
        if self.take("-"):
            whole = self.signed(depth + 1)
            self.program.append(-1.0)
            return self.apply("*", whole, -1)
        if self.take("!"):
            self.signed(depth + 1)
            self.program += [0.0, Operation("==", 2)]
            return 1
        whole = self.atom(depth)
        return self.apply("pow", whole, self.signed(depth + 1)) if self.take("^", "**") else whole

    def atom(self, depth: int) -> Whole:
        token = self.ahead.pop()
        if token.kind == "number" and math.isfinite(float(token.text)):
            self.program.append(float(token.text))
            return int(float(token.text)) if token.text.isdigit() else None
        if token.kind == "name":
            self.program.append(token.text.strip("{}"))
            return None
        if token.kind == "function":
            return self.call(token, depth)
        if token.text != "(":
            self.fail(token, "expected a number, a name or '('")
        whole = self.choice(depth + 1)
        self.expect(")")
        return whole

    def call(self, token: _Token, depth: int) -> Whole:
        name = token.text.rpartition(":")[2].lower()
        name = _SYNONYMS.get(name, name)
        if name in _MACROS:
            return self.macro(token, *_MACROS[name], depth)
        if name not in FUNCTIONS:
            self.fail(token, f"{token.text} is not one of {', '.join([*FUNCTIONS, *_MACROS])}")
        return self.apply(name, *self.arguments(FUNCTIONS[name].arguments, depth))

    def arguments(self, count: int, depth: int) -> Iterator[Whole]:
        self.expect("(")
        for number in range(count):
            if number:
                self.expect(",")
            yield self.choice(depth + 1)
        self.expect(")")

    def macro(self, token: _Token, count: int, text: str, depth: int) -> Whole:
        start, arguments = len(self.program), {}
        for number, _ in enumerate(self.arguments(count, depth)):
            arguments[f"@{number}"], self.program[start:] = self.program[start:], []
        for step in parse(text, self.where):
            self.program += arguments[step] if isinstance(step, str) else [step]
        if len(self.program) > 2 * LONGEST:
            self.fail(token, "the formula is too long when written out")
        return None

    def apply(self, name: str, *arguments: Whole) -> Whole:
        self.program.append(Operation(name, len(arguments)))
        if None in arguments or name not in _ON_INTEGERS or (name == "/" and not arguments[1]):
            return None
        return _ON_INTEGERS[name](*arguments)
