"""The options that commands share, and the path from them to a printed result."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import hepfit
from hepfit.errors import InputError
from hepfit.files import FIGURE_FORMATS, check_writable
from hepfit.results.base import Outcome, Result
from hepfit.results.tables import printable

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


def evenly(span: tuple[float, float] | None, points: int) -> list[float] | None:
    """Spread points over a range, if one is given."""
    if not span:
        return None
    return [span[0] + (span[1] - span[0]) * i / (points - 1) for i in range(points)]


def _parse_fix(_context: object, _option: object, items: Sequence[str]) -> dict[str, float | None]:
    fix: dict[str, float | None] = {}
    for item in items:
        pattern, equals, value = item.rpartition("=")
        try:
            fix[pattern if equals else item] = float(value) if equals else None
        except ValueError:  # the = belongs to the name
            fix[item] = None
    return fix


def _parse_bounds(
    _context: object, _option: object, items: Sequence[str]
) -> dict[str, tuple[float, float]]:
    if any("=" not in item for item in items):
        raise click.BadParameter("write the name and both bounds, as in mu=0,2.5")
    return {name: number_pair(pair) for name, _, pair in (item.rpartition("=") for item in items)}


DATACARD = together(
    click.option("--mass", type=float, help="The value of $MASS in a datacard."),
    click.option("--per-signal", is_flag=True, help="A strength for each signal of a datacard."),
)
MODEL = together(
    click.option("--measurement", metavar="NAME", help="The measurement [default: the first]."),
    click.option(
        "-p", "--patch", "patches", metavar="FILE", multiple=True, help="Apply a JSON patch."
    ),
    click.option("--poi", metavar="NAME", help="The parameter of interest."),
    click.option(
        "--fix",
        metavar="PATTERN[=VALUE]",
        multiple=True,
        callback=_parse_fix,
        help="Hold the parameters that match (* and ?), by default at their pre-fit values.",
    ),
    click.option(
        "--bounds",
        metavar="NAME=LO,HI",
        multiple=True,
        callback=_parse_bounds,
        help="Set the bounds of a parameter.",
    ),
    click.option("--stat-only", is_flag=True, help="Hold every constrained parameter."),
    click.option(
        "--mask",
        metavar="CHANNEL",
        multiple=True,
        help="Leave channels (* and ?) or bins (SR[2], SR[2:5]) out, and discard their counts.",
    ),
    click.option("--blind", is_flag=True, help="Never read the observations; use Asimov data."),
    DATACARD,
)
MODEL_KEYS = (
    *("measurement", "patches", "poi", "fix", "bounds", "stat_only", "mask", "blind"),
    *("mass", "per_signal"),
)

OUTPUT = together(
    click.option("--json", "as_json", is_flag=True, help="Print only JSON."),
    click.option(
        "--format",
        "form",
        type=click.Choice(["text", "markdown", "latex", "csv"]),
        default="text",
        help="The form of the tables.",
    ),
    click.option("-o", "--output", metavar="FILE", help="Save the result as JSON."),
)

STYLE = together(
    click.option("--picture", metavar="NAME", help="Which picture, where a result has several."),
    click.option("--channel", metavar="NAME", help="The channel to draw [default: a summary]."),
    click.option("--top", type=click.IntRange(1, 1000), help="How many rows to draw."),
    click.option("--experiment", metavar="NAME", help="The style and label of a plot, as ATLAS."),
    click.option("--label", metavar="TEXT", help="Text after the experiment's name, as Internal."),
    click.option("--log/--linear", default=None, help="The scale of a plot's vertical axis."),
)
PLOT = together(
    click.option("--plot", "figure", metavar="FILE", help="Draw the result: PDF, PNG or SVG."),
    STYLE,
)
STYLE_KEYS = ("picture", "channel", "top", "experiment", "label", "log")

MINIMIZER = click.option(
    "--minimizer",
    type=click.Choice(["newton", "migrad"]),
    help="Newton steps that MIGRAD finishes, or plain MIGRAD throughout [default: newton].",
)


SEED = click.option("--seed", type=int, help="The seed of the random numbers [default: 0].")
WORKERS = together(
    click.option("--workers", type=int, help="The number of processes [default: all cores]."),
    click.option("--scheduler", metavar="ADDRESS", help="Send the work to a Dask cluster."),
)
STORE = click.option("--store", metavar="DIR", help="Keep finished work here, and resume from it.")


def on_model(function: Callable[..., Result]) -> Command:
    """Turn a function from a model to a result into a command on a workspace file."""

    @functools.wraps(function)
    def command(workspace: str, **options: Any) -> None:
        shaping = {key: options.pop(key) for key in MODEL_KEYS}
        model = hepfit.load(workspace, **shaping)
        inputs = [*model.workspace.reading.files, options.get("layout") or workspace]
        deliver = delivery(options, inputs)
        deliver(function(model, **given(options)))

    return together(click.argument("workspace"), MODEL, OUTPUT)(command)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Leave out the options that the user did not set, so that the functions' defaults hold."""
    return {key: value for key, value in options.items() if value is not None and value != ()}


def delivery(options: dict[str, Any], inputs: Sequence[str]) -> Callable[[Outcome], None]:
    """Take the options of OUTPUT and PLOT out of `options`, and check their files.

    Returns what saves, prints and draws a result.
    """
    as_json, form, output = (options.pop(key) for key in ("as_json", "form", "output"))
    style = given({key: options.pop(key, None) for key in STYLE_KEYS})
    figure = options.pop("figure", None)
    check_outputs(output, figure, inputs)

    def deliver(result: Outcome) -> None:
        if output:
            result.save(output)
        click.echo(result.to_json().encode() if as_json else getattr(result, form)())
        for note in result.notes:
            click.echo(f"Note: {printable(note)}", err=True)
        if figure:  # last, so that a fault in it loses nothing
            hepfit.plot(result, figure, **style)

    return deliver


def check_outputs(output: str | None, figure: str | None, inputs: Sequence[str]) -> None:
    """Refuse, before the work starts, an output that cannot be written or would destroy data."""
    if figure and Path(figure).suffix.lower() not in FIGURE_FORMATS:
        raise InputError(f"cannot draw {figure}: its name must end in {', '.join(FIGURE_FORMATS)}")
    taken = {os.path.realpath(path) for path in inputs}
    for path in filter(None, (output, figure)):
        if os.path.realpath(path) in taken:
            raise InputError(f"will not write {path}: this command already uses that file")
        taken.add(os.path.realpath(path))
        check_writable(path)
