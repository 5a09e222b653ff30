"""Tables, and their forms as text, HTML, Markdown, LaTeX and CSV."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

from hepfit.results.labels import printable, typeset


class Table(NamedTuple):
    """Text in rows. The first column names things, and the others are aligned right."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows) if row]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
            for first, *rest in rows
        ]
        return "\n".join([printable(self.title), *lines])

    def html(self) -> str:
        from hepfit.results.markup import as_html

        def line(cells: Sequence[str], tag: str) -> str:
            sides = ["left", *["right"] * len(cells)]
            return "<tr>{}</tr>".format(
                "".join(
                    f'<{tag} style="text-align:{side}">{as_html(cell)}</{tag}>'
                    for cell, side in zip(cells, sides, strict=False)
                )
            )

        body = line(self.header, "th") + "".join(line(row, "td") for row in self.rows)
        return f"<p><b>{as_html(self.title)}</b></p><table>{body}</table>"

    def markdown(self) -> str:
        from hepfit.results.escapes import for_markdown, formula_for_markdown

        def written(text: str) -> str:
            return typeset(text, for_markdown, formula_for_markdown)

        lines = [f"**{written(self.title)}**"]
        if width := self._width():
            header, *rows = (
                [written(cell) for cell in row] for row in (self.header or [""] * width, *self.rows)
            )
            rule = [":--", *["--:"] * (width - 1)]
            lines += ["", *(f"| {' | '.join(row)} |" for row in (header, rule, *rows))]
        return "\n".join(lines)

    def latex(self) -> str:
        """Return a `tabular` that needs no package, under a comment with the title."""
        from hepfit.results.escapes import for_latex, formula_for_latex

        def line(cells: Sequence[str]) -> str:
            return (
                " & ".join(typeset(cell, for_latex, formula_for_latex) for cell in cells) + r" \\"
            )

        lines = [f"% {printable(self.title)}"]
        if width := self._width():
            header = [line(self.header), r"\hline"] if self.header else []
            lines += [rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}", r"\hline", *header]
            lines += [*map(line, self.rows), r"\hline", r"\end{tabular}"]
        return "\n".join(lines)

    def csv(self) -> str:
        """Return the header and the rows. As in the other forms, no newline follows the last."""
        import csv

        from hepfit.results.escapes import for_spreadsheet

        stream = io.StringIO()
        rows = (
            [for_spreadsheet(printable(cell)) for cell in row] for row in (self.header, *self.rows)
        )
        csv.writer(stream, lineterminator="\n").writerows(filter(None, rows))
        return stream.getvalue().removesuffix("\n")

    def _width(self) -> int:
        return max(map(len, (self.header, *self.rows)))


def number(value: float | None) -> str:
    return "–" if value is None else f"{value + 0:#.4g}".removesuffix(".")


def probability(value: float | None) -> str:
    """Format a tail probability, which is never exactly 0."""
    return "< 1e-308" if value is not None and value < 1e-308 else number(value)


def measured(value: float, uncertainty: float | None) -> tuple[str, str]:
    """Round an uncertainty to three digits, and its value to the same place."""
    if not uncertainty:
        return number(value), "–"
    place = math.floor(math.log10(uncertainty)) - 2
    if -8 <= place <= 0:
        return f"{round(value, -place) + 0:.{-place}f}", f"{uncertainty:.{-place}f}"
    digits = math.floor(math.log10(max(abs(value), uncertainty))) - place
    return f"{value:.{min(digits, 16)}e}", f"{uncertainty:.2e}"


def percent(level: float) -> str:
    return f"{100 * level:.{4 if level < 0.999 else 10}g}%"


def degrees_of_freedom(count: int) -> str:
    return "1 degree of freedom" if count == 1 else f"{count} degrees of freedom"


def signed(value: float | None, decimals: int = 2) -> str:
    return "–" if value is None else f"{value:+z.{decimals}f}"


def fixed(value: float | None, decimals: int = 2) -> str:
    return "–" if value is None else f"{value:z.{decimals}f}"


def decimals_for(uncertainty: float) -> int:
    """Return the number of decimals that show three digits of an uncertainty."""
    return max(2 - math.floor(math.log10(uncertainty)), 0) if uncertainty > 0 else 3


def plus_minus(value: float | None, uncertainty: float | None) -> str:
    """Write a value with its uncertainty, if it has one."""
    if value is None or not uncertainty:
        return number(value)
    return " ± ".join(measured(value, uncertainty))


def with_errors(value: float, uncertainty: float | None, errors: tuple[float, float] | None) -> str:
    """Write a value with its signed errors below and above, or else with its uncertainty."""
    if errors is None:
        return plus_minus(value, uncertainty)
    decimals = decimals_for(max(map(abs, errors)))
    return f"{fixed(value, decimals)} {signed(errors[0], decimals)} {signed(errors[1], decimals)}"


def estimated(value: float, error: float) -> tuple[str, str]:
    """Round a Monte Carlo error to two digits, and its value to the same place."""
    if not error > 1e-9 * abs(value):
        return number(value), ""
    if 9.95 <= error < 1e4:
        return f"{value:z.0f}", f"± {error:.0f}"
    return measured(value, 10 * error)[0], f"± {error:#.2g}"


def power_of_ten(log10: float) -> str:
    """Format a number by its logarithm, where it may be too large or small for a float."""
    if abs(log10) < 300:
        return number(10**log10)
    mantissa, _, carry = f"{10 ** (log10 % 1):.2e}".partition("e")
    return f"{mantissa}e{math.floor(log10) + int(carry):+d}"
