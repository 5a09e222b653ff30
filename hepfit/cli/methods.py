"""The options that choose a method of inference and set it up."""

import click

from hepfit.cli.options import Decorator, together


def asimov(inject: float) -> Decorator:
    return together(
        click.option(
            "--asimov",
            type=click.Choice(["postfit", "prefit"]),
            help="The nuisance parameters of the Asimov data [default: postfit, unless blind].",
        ),
        click.option(
            "--inject", metavar="MU", default=inject, help="The true signal behind expected values."
        ),
    )
