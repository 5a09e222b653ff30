"""`hepfit grid`."""

from typing import Any

import click

import hepfit
from hepfit.cli.grids import SPLIT, THEORY, on_signals
from hepfit.cli.group import subcommand
from hepfit.cli.methods import LIMIT
from hepfit.cli.options import together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@together(LIMIT, THEORY)
@click.option("--channels", is_flag=True, help="Set each channel's limits too.")
@together(SPLIT, pictures("exclusion"))
@on_signals
def grid(signals: Any, **options: Any) -> Result:
    """Set limits at every signal point, and find the exclusion.

    The points are those of a background-only workspace and a pyhf patch set; or workspaces with
    their masses, as 500=a.json or 500,50=a.json; or a CSV table of masses and files; or one
    workspace, with a parameter that --scan steps through.
    """
    return hepfit.grid(signals, **options)
