"""What the commands on one workspace share."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import click

import hepfit
from hepfit.cli.group import SharedOption
from hepfit.cli.options import Command, given, number_pair, together
from hepfit.cli.output import OUTPUT, delivery
from hepfit.model.options import Options
from hepfit.results.base import Result


class _Model(SharedOption):
    title = "Model"


model_option = functools.partial(click.option, cls=_Model)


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


PATCH = model_option(
    "-p", "--patch", "patches", metavar="FILE", multiple=True, help="Apply a JSON Patch."
)
DATACARD = together(
    model_option("--mass", metavar="M", type=float, help="The value of $MASS in a datacard."),
    model_option("--per-signal", is_flag=True, help="A strength for each signal of a datacard."),
    model_option(
        "--map",
        metavar="BIN/PROCESS:NAME[START,LO,HI]",
        multiple=True,
        help="Give the processes that match a strength, as Combine's multiSignalModel does. "
        "scalingData=FILE reads the matrices of its interferenceModel.",
    ),
)
ROLES = together(
    model_option(
        "--validation",
        metavar="CHANNEL",
        multiple=True,
        help="A validation region: it is predicted and shown with its data, but not fitted.",
    ),
    model_option(
        "--signal-region",
        metavar="CHANNEL",
        multiple=True,
        help="A signal region. The other fitted channels are then control regions.",
    ),
    model_option("--layout", metavar="FILE", help="A TOML file of roles, POIs, groups and styles."),
)
MODEL = together(
    model_option("--measurement", metavar="NAME", help="The measurement [default: the first]."),
    PATCH,
    model_option(
        "--poi",
        metavar="PATTERN",
        multiple=True,
        callback=lambda _context, _option, patterns: patterns or None,
        help="A parameter of interest (POI). Of several, a test takes the first.",
    ),
    model_option(
        "--fix",
        metavar="PATTERN[=VALUE]",
        multiple=True,
        callback=_parse_fix,
        help="Fix the parameters that match (* and ?), by default at their pre-fit values.",
    ),
    model_option(
        "--bounds",
        metavar="PATTERN=LO,HI",
        multiple=True,
        callback=_parse_bounds,
        help="Set the bounds of the parameters that match; inf is allowed.",
    ),
    model_option("--stat-only", is_flag=True, help="Fix every constrained parameter."),
    model_option(
        "--mask",
        metavar="CHANNEL",
        multiple=True,
        help="Leave channels (* and ?) or bins (SR[2], SR[2:5]) out, and discard their counts.",
    ),
    ROLES,
    model_option(
        "--blind",
        is_flag=True,
        help="Never read the counts of the signal regions, or any count if none is named.",
    ),
    DATACARD,
)


def shaping(options: dict[str, Any]) -> dict[str, Any]:
    """Take the options of MODEL out of `options`."""
    return {key: options.pop(key) for key in ("patches", *(x.name for x in fields(Options)))}


def inputs_of(model: hepfit.Model) -> list[str]:
    """Return the files that the running command reads, with "-" for standard input."""
    named = click.get_current_context().params
    paths = [named["workspace"], *named["patches"], named["layout"], named.get("original")]
    return [*filter(None, paths), *model.workspace.reading.files]


def on_model(function: Callable[..., Result]) -> Command:
    """Turn a function from a model to a result into a command on a workspace file."""

    @functools.wraps(function)
    def command(workspace: str, **options: Any) -> None:
        model = hepfit.load(workspace, **shaping(options))
        deliver = delivery(options, inputs_of(model))
        deliver(function(model, **given(options)))

    return together(click.argument("workspace"), MODEL, OUTPUT)(command)
