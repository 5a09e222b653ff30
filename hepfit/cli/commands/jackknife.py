"""`hepfit jackknife`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.methods import method
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, SEED, WORKERS, confidence_level, together
from hepfit.cli.output import pictures
from hepfit.cli.studies import group_option
from hepfit.inference.methods import TESTS
from hepfit.results.base import Result


@subcommand
@confidence_level("0.95")
@click.option(
    "--limits/--no-limits", default=None, help="Set limits too [default: unless over 10σ]."
)
@method(TESTS, "Limits by formulas or toys (auto chooses).")
@together(group_option("channels"), SEED, WORKERS, MINIMIZER, pictures("jackknife"))
@on_model
def jackknife(model: hepfit.Model, **options: Any) -> Result:
    """Repeat the fit and the limit with each channel left out."""
    return hepfit.jackknife(model, **options)
