"""The options that commands share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def together(*decorators: Decorator) -> Decorator:
    """Join decorators into one, in the order in which --help lists them."""
    return lambda command: functools.reduce(lambda done, add: add(done), decorators[::-1], command)


def number_pair(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not two numbers, as in 0,2.5") from None
    return low, high


def assignments(example: str) -> Callable[..., dict[str, str] | None]:
    """Return the callback of an option that is given as NAME=VALUE, and may be repeated."""

    def parse(_context: object, _option: object, items: Sequence[str]) -> dict[str, str] | None:
        pairs = {name.strip(): text for name, _, text in (item.partition("=") for item in items)}
        if len(pairs) < len(items) or not all(pairs.values()):
            raise click.BadParameter(f"write each once and without spaces, as in {example}")
        return pairs or None

    return parse


def evenly(span: tuple[float, float] | None, points: int) -> list[float] | None:
    """Spread points over a range, if one is given."""
    if not span:
        return None
    return [span[0] + (span[1] - span[0]) * i / (points - 1) for i in range(points)]


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Leave out the options that the user did not set, so that the functions' defaults hold."""
    return {key: value for key, value in options.items() if value is not None and value != ()}


def confidence_level(default: str) -> Decorator:
    """Add --cl. The function that the command calls has the default, which --help only names."""
    text = f"The confidence level [default: {default}]."
    return click.option("--cl", metavar="LEVEL", type=float, help=text)


TEST_POI = click.option(
    "--test-poi", "mu", metavar="MU", default=1.0, help="The signal strength to test."
)
MINIMIZER = click.option(
    "--minimizer",
    type=click.Choice(["newton", "migrad"]),
    help="Newton steps that MIGRAD finishes, or plain MIGRAD throughout [default: newton].",
)
SEED = click.option(
    "--seed", metavar="N", type=int, help="The seed of the random numbers [default: 0]."
)
WORKERS = together(
    click.option(
        "--workers", metavar="N", type=int, help="The number of processes [default: all cores]."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Send the work to a Dask cluster."),
)
STORE = click.option("--store", metavar="DIR", help="Keep finished work here, and resume from it.")
