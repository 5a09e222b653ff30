"""What the commands on signal grids share."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

import hepfit
from hepfit.cli.models import MODEL, shaping
from hepfit.cli.options import Command, assignments, evenly, given, together
from hepfit.cli.output import OUTPUT, delivery
from hepfit.cli.studies import group_option
from hepfit.errors import ComputationError, check_count
from hepfit.results.base import Outcome

if TYPE_CHECKING:
    from hepfit.results.recasting import BestSearch, Reinterpretation
    from hepfit.studies.grids.signals import Signals

MOST_POINTS = 10_000

SPLIT = together(
    click.option(
        "--control",
        metavar="CHANNEL",
        multiple=True,
        help="Channels (* and ?) that take part in every channel's limit.",
    ),
    group_option("channels"),
)

THEORY = together(
    click.option("--cross-sections", metavar="FILE", help="A CSV table of theory cross sections."),
    click.option(
        "--signal-cross-section",
        metavar="X",
        type=float,
        help="The cross section of the workspaces' signal [default: the table's at each point].",
    ),
)


def on_signals(function: Callable[..., Outcome]) -> Command:
    """Turn a function of signal points into a command on a patch set or a list of workspaces."""

    @functools.wraps(function)
    def command(sources: Sequence[str], **options: Any) -> None:
        loading = shaping(options) | {key: options.pop(key) for key in ("labels", "units")}
        loading["scan"] = {name: _values(x) for name, x in (options.pop("scan") or {}).items()}
        signals = load_signals(sources, given(loading))
        tables = filter(None, [options.get("cross_sections"), loading["layout"]])
        deliver = delivery(options, [*sources, *signals.files, *loading["patches"], *tables])
        deliver(result := function(signals, **given(options)))
        check_complete(result)

    return together(
        click.argument(
            "sources",
            nargs=-1,
            required=True,
            metavar="BKG PATCHSET | MASS=WORKSPACE... | LIST.csv | WORKSPACE --scan ...",
        ),
        click.option(
            "--scan",
            metavar="NAME=LO,HI,N",
            multiple=True,
            callback=assignments("mass=110,150,41"),
            help="Hold a parameter of one workspace at N values in turn.",
        ),
        click.option("--axis", "labels", metavar="NAME", multiple=True, help="Name each mass."),
        click.option("--unit", "units", metavar="UNIT", multiple=True, help="Its unit, as GeV."),
        MODEL,
        OUTPUT,
    )(command)


def _values(text: str) -> list[float]:
    try:
        low, high, count = text.split(",")
        span, points = (float(low), float(high)), int(count)
    except ValueError:
        raise click.UsageError(
            f"--scan needs two ends and a number of points, not {text!r}"
        ) from None
    check_count("the number of points of a scan", points, 2, MOST_POINTS)
    return [float(f"{value:.12g}") for value in evenly(span, points) or ()]


def check_complete(result: Outcome) -> None:
    """Let the exit status say that some points failed."""
    _report([f"{point.name}: {point.cause}" for point in getattr(result, "failed", ())])


def check_tested(result: "Reinterpretation | BestSearch") -> None:
    """Do the same for signals that have no CLs. As in a grid, a limit need not exist."""
    failures = result.failures.items()
    _report([f"{index}: {cause}" for index, cause in failures if None in result.CLs_exp[index]])


def _report(failed: Sequence[str]) -> None:
    if len(failed) == 1:
        raise ComputationError(f"one point failed, {failed[0]}")
    if failed:
        raise ComputationError(f"{len(failed)} points failed. The first is {failed[0]}")


def load_signals(sources: Sequence[str], options: dict[str, Any]) -> "Signals":
    """Read a background and its patch set, workspaces with their masses, or a list of those."""
    points = list(filter(None, map(_point, sources)))
    if len(points) == len(sources):
        if len(dict(points)) < len(points):
            raise click.UsageError("two workspaces have the same masses")
        return hepfit.load_grid(dict(points), **options)
    if points or len(sources) > 2:
        raise click.UsageError("give every workspace its masses, as in 500=a.json or 500,50=a.json")
    return hepfit.load_grid(*sources, **options)


def _point(argument: str) -> tuple[tuple[float, ...], str] | None:
    masses, _, path = argument.partition("=")
    try:
        return (tuple(map(float, masses.split(","))), path) if path else None
    except ValueError:
        return None
