"""`hepfit visible`."""

from collections.abc import Sequence
from typing import Any

import click

import hepfit
from hepfit.cli.methods import LIMIT
from hepfit.cli.options import MODEL, MODEL_KEYS, OUTPUT, PLOT, delivery, given, together


@click.command()
@click.argument("workspace")
@click.option(
    "--region",
    "regions",
    metavar="CHANNEL",
    multiple=True,
    help="A signal region: a channel with one bin (* and ?), or a bin, as SR[2].",
)
@click.option("--luminosity", type=float, help="In fb⁻¹, for the visible cross section.")
@together(LIMIT, MODEL, OUTPUT, PLOT)
def visible(workspace: str, regions: Sequence[str], **options: Any) -> None:
    """Set model-independent limits on the events in signal regions, with CLb and p₀."""
    shaping = {key: options.pop(key) for key in MODEL_KEYS}
    signals = hepfit.load_regions(workspace, regions, **shaping)
    deliver = delivery(options, signals.files)
    deliver(hepfit.visible(signals, **given(options)))
