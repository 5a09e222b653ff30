"""`hepfit edit`."""

from collections.abc import Sequence
from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.options import assignments
from hepfit.cli.preparing import preparing


def _correlations(
    _context: object, _option: object, items: Sequence[str]
) -> list[tuple[str, str, float]]:
    pairs = []
    for item in items:
        names, _, number = item.rpartition("=")
        try:
            first, second = names.split(",")
            pairs.append((first, second, float(number)))
        except ValueError:
            raise click.BadParameter(f"{item!r} is not like jes_2017,jes_2018=0.5") from None
    return pairs


@subcommand
@click.option(
    "--repair",
    metavar="SAMPLE",
    multiple=True,
    help="Repair the negative and empty bins of the samples that match (* and ?).",
)
@click.option(
    "--smooth", metavar="PATTERN", multiple=True, help="Smooth the variations that match."
)
@click.option(
    "--smoothing",
    type=click.Choice(["weighted", "353qh"]),
    help="Within the MC errors, or by 353QH twice [default: weighted].",
)
@click.option(
    "--decorrelate",
    metavar="PATTERN=BY",
    multiple=True,
    help="Split parameters by channel, by sample, or by shape: into shape and normalisation.",
)
@click.option(
    "--rename",
    metavar="OLD=NEW",
    multiple=True,
    callback=assignments("JES=jet_scale"),
    help="Rename a parameter. Those with one name become one.",
)
@click.option(
    "--correlate",
    metavar="A,B=RHO",
    multiple=True,
    callback=_correlations,
    help="Give two constrained parameters a correlation.",
)
@preparing()
def edit(workspace: hepfit.Workspace, **options: Any) -> hepfit.Workspace:
    """Repair and smooth templates; split, rename and correlate.

    The edits are made in the order of the options below. Each says how far it moves the result.
    """
    if options["smoothing"] and not options["smooth"]:
        raise click.UsageError("--smoothing needs --smooth PATTERN; '*' matches every variation")
    if not any(options.values()):
        raise click.UsageError("name an edit, such as --smooth '*'; --help lists them")
    if options["repair"]:
        workspace = hepfit.repair(workspace, options["repair"])
    if options["smooth"]:
        method: Any = options["smoothing"] or "weighted"
        workspace = hepfit.smooth(workspace, options["smooth"], method=method)
    for item in options["decorrelate"]:
        pattern, equals, by = item.rpartition("=")
        if not equals:
            raise click.UsageError(f"say how to split {item!r}, as in --decorrelate {item}=channel")
        workspace = hepfit.decorrelate(workspace, pattern, by)
    if options["rename"]:
        workspace = hepfit.rename(workspace, options["rename"])
    if options["correlate"]:
        workspace = hepfit.correlate(workspace, {(a, b): rho for a, b, rho in options["correlate"]})
    return workspace
