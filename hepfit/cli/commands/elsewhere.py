"""`hepfit elsewhere`."""

from typing import Any

import click

import hepfit
from hepfit.cli.grids import on_signals
from hepfit.cli.group import subcommand
from hepfit.cli.options import MINIMIZER, SEED, STORE, WORKERS, together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@click.option("--toys", metavar="N", type=int, help="Background toys, or 0 [default: 1000].")
@together(SEED, WORKERS, STORE, MINIMIZER, pictures("local"))
@on_signals
def elsewhere(signals: Any, **options: Any) -> Result:
    """Give local p-values, and the global significance.

    The signal points are given as for `hepfit grid`.
    """
    return hepfit.elsewhere(signals, **options)
