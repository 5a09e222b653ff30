"""`hepfit rebin`."""

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.preparing import preparing


def _parse(_context: object, _option: object, items: list[str]) -> dict[str, int | list[float]]:
    bins: dict[str, int | list[float]] = {}
    for item in items:
        pattern, _, text = item.rpartition("=")
        try:
            bins[pattern or "*"] = list(map(float, text.split(","))) if "," in text else int(text)
        except ValueError:
            raise click.BadParameter(f"{item!r} is not like 2, SR=2 or SR=0,100,400") from None
    return bins


@subcommand
@click.option(
    "--bins",
    metavar="[CHANNEL=]N|EDGES",
    multiple=True,
    required=True,
    callback=_parse,
    help="Merge every N bins, or keep only these edges, in the channels that match (* and ?).",
)
@preparing()
def rebin(workspace: hepfit.Workspace, bins: dict[str, int | list[float]]) -> hepfit.Workspace:
    """Merge neighbouring bins.

    For example, --bins 2 or --bins SR=0,100,400.
    """
    return hepfit.rebin(workspace, bins)
