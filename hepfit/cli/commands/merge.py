"""`hepfit merge`."""

import click

import hepfit


@click.command()
@click.argument("target")
@click.argument("stores", nargs=-1, required=True)
def merge(target: str, stores: tuple[str, ...]) -> None:
    """Gather the STORES of separate jobs in TARGET, keeping each piece once."""
    click.echo(f"{target} holds {hepfit.merge(target, stores)} pieces")
