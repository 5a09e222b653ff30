"""`hepfit scan2d`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MINIMIZER, PLOT, WORKERS, number_pair, on_model, together
from hepfit.results.base import Result


@click.command()
@click.option("-x", metavar="NAME", help="The horizontal parameter [default: the POI].")
@click.option("-y", metavar="NAME", required=True, help="The vertical parameter.")
@click.option("--x-range", metavar="LO,HI", type=number_pair, help="[default: ±3σ]")
@click.option("--y-range", metavar="LO,HI", type=number_pair, help="[default: ±3σ]")
@click.option("--points", default=25, help="How many values of each.")
@together(WORKERS, MINIMIZER, PLOT)
@on_model
def scan2d(model: hepfit.Model, **options: Any) -> Result:
    """Scan two parameters, and give the 68% and 95% contours."""
    return hepfit.scan2d(model, options.pop("x", model.poi), **options)
