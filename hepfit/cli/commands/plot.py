"""`hepfit plot`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import (
    STYLE,
    check_outputs,
)


@click.command()
@click.argument("result")
@click.option(
    "-o", "--output", "--plot", metavar="FILE", help="PDF, PNG or SVG [default: RESULT as .pdf]."
)
@STYLE
def plot(result: str, output: str | None, **style: Any) -> None:
    """Draw a saved result."""
    figure = output or ("plot" if result == "-" else result.removesuffix(".json")) + ".pdf"
    check_outputs(None, figure, inputs=[result])
    hepfit.plot(hepfit.load_result(result), figure, **style)
    click.echo(f"Wrote {figure}", err=True)
