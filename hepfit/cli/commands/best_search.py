"""`hepfit best-search`."""

from collections.abc import Sequence
from typing import Any

import click

import hepfit
from hepfit.cli.grids import check_tested
from hepfit.cli.group import subcommand
from hepfit.cli.options import together
from hepfit.cli.output import OUTPUT, delivery, pictures


@subcommand
@click.argument("results", nargs=-1, required=True)
@together(pictures("points"), OUTPUT)
def best_search(results: Sequence[str], **options: Any) -> None:
    """Take for each signal the search that expects most.

    RESULTS are those of `hepfit reinterpret` for the same signals, one for each search.
    """
    deliver = delivery(options, results)
    deliver(result := hepfit.best_search(results))
    check_tested(result)
