"""`hepfit exclusion`."""

from collections.abc import Sequence
from typing import Any

import click

import hepfit
from hepfit.cli.grids import THEORY, check_complete
from hepfit.cli.group import subcommand
from hepfit.cli.options import assignments, given, together
from hepfit.cli.output import OUTPUT, delivery, pictures


@subcommand
@click.argument("grids", nargs=-1, required=True)
@click.option(
    "--where",
    metavar="LABEL=VALUE",
    multiple=True,
    callback=assignments("m2=50"),
    help="Keep the points with this value.",
)
@together(THEORY, OUTPUT, pictures("exclusion"))
def exclusion(grids: Sequence[str], **options: Any) -> None:
    """Find what saved grids exclude, with no new fits.

    GRIDS are results of `hepfit grid`. Of several, each point takes the best expected.
    """
    deliver = delivery(options, [*grids, *filter(None, [options["cross_sections"]])])
    deliver(result := hepfit.exclusion(grids, **given(options)))
    check_complete(result)
