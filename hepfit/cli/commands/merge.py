"""`hepfit merge`."""

import click

import hepfit
from hepfit.cli.group import subcommand


@subcommand
@click.argument("target")
@click.argument("stores", nargs=-1, required=True)
def merge(target: str, stores: tuple[str, ...]) -> None:
    """Gather the stores of separate jobs.

    STORES are folders that --store made. TARGET gets each of their pieces once.
    """
    click.echo(f"{target} holds {hepfit.merge(target, stores)} pieces")
