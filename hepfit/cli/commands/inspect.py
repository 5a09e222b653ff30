"""`hepfit inspect`."""

import click

import hepfit
from hepfit.cli.options import (
    on_model,
)
from hepfit.results.base import Result


@click.command()
@on_model
def inspect(model: hepfit.Model) -> Result:
    """Summarise a workspace, and point out suspect templates."""
    return hepfit.inspect(model)
