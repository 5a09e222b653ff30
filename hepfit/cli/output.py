"""The path from a result to the terminal, a file and a picture."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

import hepfit
from hepfit.cli.group import SharedOption
from hepfit.cli.options import Command, Decorator, given, together
from hepfit.errors import InputError
from hepfit.files import FIGURE_FORMATS, check_not_input, check_writable, figure_format, write_file
from hepfit.results.base import Outcome
from hepfit.results.labels import printable

_TABLE_FORMATS = {".csv": "csv", ".md": "markdown", ".tex": "latex"}
_FOREIGN_FORMATS = (*FIGURE_FORMATS, ".html", ".root", ".xml", ".toml")


class _Output(SharedOption):
    title = "Output"


output_option = functools.partial(click.option, cls=_Output)

OUTPUT = together(
    output_option("--json", "as_json", is_flag=True, help="Print only JSON."),
    output_option(
        "--format",
        "form",
        type=click.Choice(["text", "markdown", "latex", "csv"]),
        default="text",
        help="The form of the printed tables.",
    ),
    output_option(
        "-o",
        "--output",
        metavar="FILE",
        help="Save the result as JSON, or its tables if FILE ends in .csv, .md or .tex.",
    ),
)

SIGNATURE = together(
    output_option("--experiment", metavar="NAME", help="The style and label of a plot, as ATLAS."),
    output_option("--label", metavar="TEXT", help="Text after the experiment's name, as Internal."),
)
STYLE = together(
    SIGNATURE,
    output_option("--log/--linear", default=None, help="The scale of a plot's vertical axis."),
    output_option("--xlabel", metavar="TEXT", help="The label of its horizontal axis."),
    output_option("--ylabel", metavar="TEXT", help="The label of its vertical axis."),
)
CHANNEL = output_option("--channel", metavar="NAME", help="Draw the bins of this channel.")
TOP = output_option(
    "--top", metavar="N", type=click.IntRange(1, 1000), help="How many parameters to draw."
)
_STYLE_KEYS = ("picture", "channel", "top", "experiment", "label", "log", "xlabel", "ylabel")


def pictures(*names: str, **by_method: str) -> Decorator:
    """Add --plot for the named pictures, and for one that only a given --method has.

    Naming them here lets --help list them, and a wrong choice be refused before the work.
    """
    choices = [*names, *by_method.values()]

    def checked(function: Command) -> Command:
        @functools.wraps(function)
        def command(**options: Any) -> Any:
            picture = options["picture"] or choices[0]
            for method, name in by_method.items():
                if not (options["figure"] and picture == name):
                    continue
                # Whether `auto` takes toys is known only from its result.
                if options["method"] == "auto" and method != "bayes":
                    options["check_method"] = functools.partial(_check_method, name, method)
                else:
                    _check_method(name, method, options["method"])
            return function(**options)

        return command

    return together(
        output_option("--plot", "figure", metavar="FILE", help="Draw it: PDF, PNG or SVG."),
        output_option(
            "--picture", type=click.Choice(choices), help=f"Which picture [default: {choices[0]}]."
        ),
        STYLE,
        checked,
    )


def _check_method(picture: str, needed: str, method: str) -> None:
    if method != needed:
        raise click.UsageError(f"the picture {picture!r} needs --method {needed}")


def delivery(options: dict[str, Any], inputs: Sequence[str]) -> Callable[[Outcome], None]:
    """Take the options of OUTPUT and `pictures` out of `options`, and check them.

    Returns what saves, prints and draws a result.
    """
    as_json, form, output = (options.pop(key) for key in ("as_json", "form", "output"))
    style = given({key: options.pop(key, None) for key in _STYLE_KEYS})
    figure, check_method = options.pop("figure", None), options.pop("check_method", None)
    if output == "-":
        as_json, output = True, None
    if as_json and form != "text":
        raise click.UsageError(f"print either JSON or --format {form}; -o FILE saves the JSON")
    if style and figure is None:
        flag = min(key if value is not False else "linear" for key, value in style.items())
        raise click.UsageError(f"--{flag} shapes a picture, so it needs --plot FILE")
    if output is not None:
        check_output(output, inputs)
    if figure is not None:
        check_figure(figure, inputs)

    def deliver(result: Outcome) -> None:
        if check_method:
            check_method(getattr(result, "method", ""))
        if output:
            _save(result, output)
        click.echo(result.to_json().encode() if as_json else getattr(result, form)())
        print_notes(result.notes)
        if figure:  # last, so that a fault in it loses nothing
            hepfit.plot(result, figure, **style)

    return deliver


def _save(result: Outcome, path: str) -> None:
    if form := _TABLE_FORMATS.get(Path(path).suffix.lower()):
        write_file(path, getattr(result, form)() + "\n")
    else:
        result.save(path)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)


def check_output(path: str, inputs: Sequence[str]) -> None:
    """Refuse, before the work starts, an output that cannot be written or would destroy data."""
    if path == "-":
        return
    check_not_input(path, inputs)
    if path in ("/dev/stdout", "/dev/fd/1") and Path(path).is_file():  # as behind >> log.txt
        raise InputError(f"will not write {path}: that would replace a file; use -o -")
    if (suffix := Path(path).suffix.lower()) in _FOREIGN_FORMATS:
        hint = "; --plot draws a result" if suffix in FIGURE_FORMATS else ""
        raise InputError(f"will not write {path}: this output is no {suffix} file{hint}")
    check_writable(path)


def check_figure(path: str, inputs: Sequence[str]) -> None:
    """Do the same for a picture."""
    check_not_input(path, inputs)
    figure_format(path)
    check_writable(path)
