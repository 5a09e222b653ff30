"""The options that the studies of a fit share."""

from collections.abc import Sequence

import click

import hepfit
from hepfit.cli.options import Decorator, together


def _parse_groups(
    _context: object, _option: object, items: Sequence[str]
) -> dict[str, list[str]] | None:
    groups: dict[str, list[str]] = {}
    for item in items:
        name, equals, patterns = item.partition("=")
        if not (name and equals and patterns):
            raise click.BadParameter(f"{item!r} is not a name and patterns, as in jets=JES*,JER*")
        groups.setdefault(name, []).extend(part.strip() for part in patterns.split(","))
    return groups or None


def group_option(members: str) -> Decorator:
    return click.option(
        "--group",
        "groups",
        metavar="NAME=PATTERN,...",
        multiple=True,
        callback=_parse_groups,
        help=f"Join the {members} that match (* and ?).",
    )


ORIGINAL = click.option(
    "--original",
    metavar="FILE",
    help="The workspace before an edit such as smoothing, for the pictures of the variations.",
)


def load_original(path: str | None) -> hepfit.Model | None:
    """Read the templates of --original, with the running command's options for reading."""
    if path is None:
        return None
    named = click.get_current_context().params
    options = {key: named[key] for key in ("mass", "per_signal", "map")}
    return hepfit.load(path, poi="", blind=True, **options)


HOLD = together(
    click.option(
        "--hold",
        metavar="PATTERN",
        multiple=True,
        help="Fix these parameters at their best fit.",
    ),
    click.option(
        "--statistical", is_flag=True, help="Do so with all constrained nuisance parameters."
    ),
)
