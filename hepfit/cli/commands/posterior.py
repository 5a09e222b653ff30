"""`hepfit posterior`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import PLOT, check_outputs, on_model, together
from hepfit.cli.priors import BAYES
from hepfit.errors import require
from hepfit.results.base import Result


@click.command()
@click.option("--chains", metavar="FILE", help="Save the chains as NetCDF, for ArviZ.")
@together(BAYES, PLOT)
@on_model
def posterior(model: hepfit.Model, chains: str | None = None, **options: Any) -> Result:
    """Summarise and sample the Bayesian posterior."""
    if chains:
        given = click.get_current_context().params
        used = [given["workspace"], *given["patches"], given["output"], given["figure"]]
        check_outputs(chains, None, inputs=list(filter(None, used)))
        require("arviz", "bayes")
    result = hepfit.posterior(model, **options)
    if chains:
        result.save_chains(chains)
    return result
