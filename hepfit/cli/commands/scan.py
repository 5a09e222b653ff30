"""`hepfit scan`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import (
    MINIMIZER,
    PLOT,
    evenly,
    number_pair,
    on_model,
    together,
)
from hepfit.results.base import Result


@click.command()
@click.option("--range", "span", metavar="LO,HI", type=number_pair, help="[default: ±3σ]")
@click.option("--points", type=click.IntRange(2, 10_000), default=41, help="How many values.")
@together(MINIMIZER, PLOT)
@on_model
def scan(
    model: hepfit.Model, points: int, span: tuple[float, float] | None = None, **options: Any
) -> Result:
    """Scan the profile likelihood of the POI."""
    return hepfit.scan(model, evenly(span, points), points=points, **options)
