"""`hepfit simplify`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, SEED
from hepfit.results.base import Result


@subcommand
@click.option("--third-moments/--symmetric", default=True, help="Whether to keep the skew.")
@SEED
@MINIMIZER
@on_model
def simplify(model: hepfit.Model, **options: Any) -> Result:
    """Find the simplified likelihood of the signal regions.

    The file that -o saves is a WORKSPACE for every command.
    """
    return hepfit.simplify(model, **options)
