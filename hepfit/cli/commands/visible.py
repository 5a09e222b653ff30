"""`hepfit visible`."""

from collections.abc import Sequence
from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.methods import LIMIT
from hepfit.cli.models import MODEL, shaping
from hepfit.cli.options import given, together
from hepfit.cli.output import OUTPUT, delivery, pictures


@subcommand
@click.argument("workspace")
@click.option(
    "--region",
    "regions",
    metavar="CHANNEL",
    multiple=True,
    help="A one-bin channel (* and ?) or a bin, as SR[2], to test [default: the signal regions].",
)
@click.option(
    "--luminosity", metavar="L", type=float, help="In fb⁻¹, for the visible cross section."
)
@together(LIMIT, MODEL, OUTPUT, pictures("rows"))
def visible(workspace: str, regions: Sequence[str], **options: Any) -> None:
    """Set model-independent limits on the events in regions.

    The table has CLb and p₀ too. Channels that are not signal regions are control regions.
    """
    loading = shaping(options)
    signals = hepfit.load_regions(workspace, regions, **loading)
    deliver = delivery(options, [workspace, *signals.files, *filter(None, [loading["layout"]])])
    deliver(hepfit.visible(signals, **given(options)))
