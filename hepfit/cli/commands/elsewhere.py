"""`hepfit elsewhere`."""

from typing import Any

import click

import hepfit
from hepfit.cli.grids import on_signals
from hepfit.cli.options import MINIMIZER, PLOT, SEED, STORE, WORKERS, together
from hepfit.results.base import Result


@click.command()
@click.option("--toys", metavar="N", type=int, help="Background toys, or 0 [default: 1000].")
@together(SEED, WORKERS, STORE, MINIMIZER, PLOT)
@on_signals
def elsewhere(signals: Any, **options: Any) -> Result:
    """Give local p-values, and the global significance of the largest excess.

    The signal points are given as for `hepfit grid`.
    """
    return hepfit.elsewhere(signals, **options)
