"""Tables as Markdown, LaTeX and CSV."""

import csv
import io

import pytest
from markdown_it import MarkdownIt

from hepfit.results.tables import Table, estimated, power_of_ten

NAMES = ["<script>x</script>", "$a_b$", "=1+1", "../up", "a|b", r"\input{x}", "*[a](b)*", 'a,"b"']


@pytest.mark.parametrize("name", NAMES)
def test_markdown_renders_names_as_text(name):
    source = Table(name, [name, "n"], [[name, "1"]]).markdown()
    tokens = MarkdownIt().enable("table").parse(source)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert ["".join(part.content for part in cell) for cell in cells] == [
        name,
        name,
        "n",
        name,
        "1",
    ]
    assert {part.type for cell in cells[1:] for part in cell} == {"text"}


def test_markdown_without_a_header():
    assert Table("T", [], [["a", "1"]]).markdown() == "**T**\n\n|  |  |\n| :-- | --: |\n| a | 1 |"


def test_latex():
    table = Table("two\nlines", ["name", "χ²"], [[r"[a]_$\b{}%", "-1.5 ± 2"]])
    assert table.latex().splitlines() == [
        r"% two\nlines",
        r"\begin{tabular}{lr}",
        r"\hline",
        r"name & $\chi$$^2$ \\",
        r"\hline",
        r"{[}a{]}\_\$\textbackslash{}b\{\}\% & $-$1.5 $\pm$ 2 \\",
        r"\hline",
        r"\end{tabular}",
    ]


def test_csv_keeps_numbers_and_disarms_formulas():
    cells = ["=1+1", "+A1", "-2+3", " @x", "-1.5e-3", "+12%", 'a,"b"', "\t=1"]
    header, row = csv.reader(io.StringIO(Table("T", ["h"], [cells]).csv()))
    assert header == ["h"]
    assert row == ["'=1+1", "'+A1", "'-2+3", "' @x", "-1.5e-3", "+12%", 'a,"b"', r"\t=1"]


def test_monte_carlo_errors_and_far_tails_are_written_plainly():
    assert estimated(1234.4, 12.0) == ("1234", "± 12")
    assert estimated(12345.0, 123.0) == ("12345", "± 123")
    assert estimated(0.12345, 0.0021) == ("0.1235", "± 0.0021")
    assert [power_of_ten(x) for x in (-2, -400.0001, 400.5)] == [
        "0.01000",
        "1.00e-400",
        "3.16e+400",
    ]


def test_space_that_does_not_break_is_a_space():
    assert Table("139\xa0fb", [], [["a\u202fb\x1b"]]).text() == "139 fb\n  a b\\x1b"
