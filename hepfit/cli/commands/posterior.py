"""`hepfit posterior`."""

import os
from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import inputs_of, on_model
from hepfit.cli.options import together
from hepfit.cli.output import CHANNEL, TOP, check_output, pictures
from hepfit.cli.priors import BAYES
from hepfit.errors import require
from hepfit.results.base import Result


@subcommand
@click.option("--chains", metavar="FILE", help="Save the chains as NetCDF, for ArviZ.")
@together(BAYES, pictures("posterior", "predictive", "corner", "trace"), CHANNEL, TOP)
@on_model
def posterior(model: hepfit.Model, chains: str | None = None, **options: Any) -> Result:
    """Summarise and sample the Bayesian posterior."""
    if chains:
        named = click.get_current_context().params
        if chains == "-" or os.path.realpath(chains) == os.path.realpath(named["output"] or ""):
            raise click.UsageError("--chains needs a file of its own")
        check_output(chains, inputs_of(model))
        require("xarray", "bayes")
    result = hepfit.posterior(model, **options)
    if chains:
        result.save_chains(chains)
    return result
