"""`hepfit scan`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, evenly, number_pair, together
from hepfit.cli.output import pictures
from hepfit.cli.studies import HOLD
from hepfit.results.base import Result


@subcommand
@click.option(
    "--range", "span", metavar="LO,HI", type=number_pair, help="Of the POI [default: ±3σ]."
)
@click.option(
    "--points", metavar="N", type=click.IntRange(2, 10_000), default=41, help="How many values."
)
@together(HOLD, MINIMIZER, pictures("scan"))
@on_model
def scan(
    model: hepfit.Model, points: int, span: tuple[float, float] | None = None, **options: Any
) -> Result:
    """Scan the profile likelihood of the POI."""
    return hepfit.scan(model, evenly(span, points), points=points, **options)
