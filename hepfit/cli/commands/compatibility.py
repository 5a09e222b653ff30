"""`hepfit compatibility`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MINIMIZER, PLOT, on_model, together
from hepfit.cli.studies import group_option
from hepfit.results.base import Result


@click.command()
@together(group_option("channels"), MINIMIZER, PLOT)
@on_model
def compatibility(model: hepfit.Model, **options: Any) -> Result:
    """Test whether the channels agree on the POI."""
    return hepfit.compatibility(model, **options)
