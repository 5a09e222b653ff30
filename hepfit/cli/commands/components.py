"""`hepfit components`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@click.option("--count", metavar="N", default=3, help="How many combinations from each end.")
@together(MINIMIZER, pictures("weights"))
@on_model
def components(model: hepfit.Model, **options: Any) -> Result:
    """Name the combinations that are constrained most and least."""
    return hepfit.components(model, **options)
