"""`hepfit measure`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, assignments, confidence_level, together
from hepfit.cli.output import pictures
from hepfit.cli.studies import group_option
from hepfit.results.base import Result


def _numbers(text: str) -> list[float]:
    return [float(item) for item in text.split(",")]


@subcommand
@confidence_level("0.6827")
@click.option(
    "--derive",
    metavar="NAME=FORMULA",
    multiple=True,
    callback=assignments("ratio=r1/r2"),
    help="Measure a formula of the parameters too.",
)
@click.option(
    "--alone/--no-alone",
    default=None,
    help="Measure each POI with the others at their prediction too [default: for couplings].",
)
@click.option(
    "--regularisation",
    metavar="FACTOR,...",
    type=_numbers,
    help="Scan the strength of the regularisation, times these factors.",
)
@together(group_option("parameters"), MINIMIZER)
@pictures("summary", "correlations", "spectrum", "response", "regularisation")
@on_model
def measure(model: hepfit.Model, **options: Any) -> Result:
    """Measure several POIs, with intervals and covariances."""
    return hepfit.measure(model, **options)
