"""`hepfit rebin`."""

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.preparing import preparing

Bins = dict[str, int | list[float] | str]


def _parse(_context: object, _option: object, items: list[str]) -> Bins:
    bins: Bins = {}
    for item in items:
        pattern, _, text = item.rpartition("=")
        if text[:1].isalpha():
            bins[pattern or "*"] = text
            continue
        try:
            bins[pattern or "*"] = list(map(float, text.split(","))) if "," in text else int(text)
        except ValueError:
            raise click.BadParameter(f"{item!r} is not like 2, SR=2 or SR=0,100,400") from None
    return bins


@subcommand
@click.option(
    "--bins",
    metavar="[CHANNEL=]N|EDGES|RULE",
    multiple=True,
    required=True,
    callback=_parse,
    help="Merge every N bins, keep these edges, or follow a rule, in the channels that match.",
)
@click.option(
    "--mc-error",
    metavar="SHARE",
    type=float,
    help="For a rule: the largest MC error of a bin's background [default: F 0.1, best 0.2].",
)
@preparing()
def rebin(workspace: hepfit.Workspace, bins: Bins, mc_error: float | None) -> hepfit.Workspace:
    """Merge neighbouring bins.

    For example, --bins 2 or --bins SR=0,100,400. The rules are TRExFitter's D:ZS,ZB and F:ZS,ZB,
    and best or best:N for the lowest expected limit.
    """
    return hepfit.rebin(workspace, bins, mc_error=mc_error)
