"""`hepfit plot`."""

from collections.abc import Sequence
from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.options import assignments, given, together
from hepfit.cli.output import CHANNEL, STYLE, TOP, check_figure, output_option
from hepfit.errors import check_choice
from hepfit.results.collections import stem
from hepfit.results.labels import Label

PICTURE_OPTIONS = ("channel", "top", "points", "channels", "expected", "name")


@subcommand
@click.argument("results", nargs=-1, required=True)
@output_option(
    "-o", "--output", "--plot", metavar="FILE", help="PDF, PNG or SVG [default: RESULT as .pdf]."
)
@click.option(
    "--name",
    "names",
    metavar="TEXT",
    multiple=True,
    help="Each result's name in the legend [default: its file's].",
)
@click.option(
    "--set",
    "settings",
    metavar="OPTION=VALUE",
    multiple=True,
    callback=assignments("points=false"),
    help=f"An option of the picture: {', '.join(PICTURE_OPTIONS)}.",
)
@output_option("--picture", metavar="NAME", help="Which picture, as its command's help lists them.")
@output_option("--layout", metavar="FILE", help="Labels and styles, in place of the result's own.")
@together(CHANNEL, TOP, STYLE)
def plot(
    results: Sequence[str],
    output: str | None,
    names: Sequence[str],
    settings: dict[str, Any] | None,
    **style: Any,
) -> None:
    """Draw a saved result, or several overlaid.

    RESULTS are files that a command saved with -o.
    """
    if names and not len(names) == len(set(names)) == len(results):
        raise click.UsageError("give --name once for each result, with different names")
    for option in settings or ():
        check_choice("picture option", option, PICTURE_OPTIONS)
    figure = output or f"{_default_name(results)}.pdf"
    check_figure(figure, results)
    labels: list[str] = [Label.of(text) for text in names]
    shown = dict(zip(labels, results, strict=True)) if names else results
    hepfit.plot(shown, figure, **given(style) | (settings or {}))
    click.echo(f"Wrote {figure}", err=True)


def _default_name(results: Sequence[str]) -> str:
    if len(results) > 1:
        return "overlay"
    return "plot" if results[0] == "-" else stem(results[0])
