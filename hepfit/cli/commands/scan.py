"""`hepfit scan`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import (
    MINIMIZER,
    PLOT,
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
    values = (
        [span[0] + (span[1] - span[0]) * i / (points - 1) for i in range(points)] if span else None
    )
    return hepfit.scan(model, values, points=points, **options)
