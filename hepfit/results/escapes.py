"""Keep a name as text where Markdown, LaTeX or a spreadsheet would read it as a command."""

import re
import unicodedata

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?")

# These work in every font encoding. A bare [ or * after the \\ of a row would be its option.
_LATEX = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},
    **{char: f"${char}$" for char in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "-": "-{}",  # so that two do not join into a dash
    "–": "--",
    "−": "$-$",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "→": r"$\to$",
    "∞": r"$\infty$",
    "√": r"$\surd$",
    "ℓ": r"$\ell$",
    "²": "$^2$",
    "λ": r"$\lambda$",  # Unicode spells it "lamda"
    "Λ": r"$\Lambda$",
    **{
        char: f"$\\{spell(unicodedata.name(char).split()[-1])}$"
        for letters, spell in (("αβγδεζηθικμνξπρστυφχψω", str.lower), ("ΓΔΘΞΠΣΥΦΨΩ", str.title))
        for char in letters
    },
}


def for_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", text)


def for_latex(text: str) -> str:
    """Write a number's minus sign and its power of ten as mathematics, and all else as text."""
    signed = re.sub(r"(?<![^\s(\[])-(?=\d)", "−", text)
    *parts, last = re.split(r"(?<=\d\.\d)(\d*)e([+-]\d\d+)\b", signed)
    pieces = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return "".join(
        rf"{_escaped(before)}{digits}$\times 10^{{{int(power)}}}$"
        for before, digits, power in pieces
    ) + _escaped(last)


def _escaped(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in text)


def formula_for_markdown(formula: str) -> str:
    """Spell out what would end a table's cell, or open a tag."""
    signs = {r"\|": r"\Vert ", "|": r"\vert ", "<": r"\lt ", ">": r"\gt "}
    return "${}$".format(re.sub(r"\\?\||[<>]", lambda found: signs[found[0]], formula).strip())


def formula_for_latex(formula: str) -> str:
    """Replace what mathtext has and plain LaTeX lacks."""
    formula = re.sub(r"\\text(?![a-zA-Z])", r"\\mbox", formula)
    formula = re.sub(r"\\math(default|regular)", r"\\mathrm", formula)
    return "${}$".format(
        "".join(
            char if char.isascii() else rf"\mbox{{{_LATEX.get(char, char)}}}" for char in formula
        )
    )


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before what would run as a formula. Numbers stay numbers."""
    risky = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" + text if risky else text
