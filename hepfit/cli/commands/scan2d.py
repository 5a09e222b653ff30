"""`hepfit scan2d`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, WORKERS, number_pair, together
from hepfit.cli.output import pictures
from hepfit.cli.studies import HOLD
from hepfit.results.base import Result


@subcommand
@click.option("-x", metavar="NAME", help="The horizontal parameter [default: the POI].")
@click.option("--x-range", metavar="LO,HI", type=number_pair, help="Its range [default: ±3σ].")
@click.option("-y", metavar="NAME", required=True, help="The vertical parameter.")
@click.option("--y-range", metavar="LO,HI", type=number_pair, help="Its range [default: ±3σ].")
@click.option("--points", metavar="N", default=25, help="How many values of each.")
@together(HOLD, WORKERS, MINIMIZER, pictures("contours"))
@on_model
def scan2d(model: hepfit.Model, **options: Any) -> Result:
    """Scan two parameters, and give the 68% and 95% contours."""
    return hepfit.scan2d(model, options.pop("x", model.poi), **options)
