"""The `hepfit` command. Each module of `commands` holds the subcommand of its name."""

import importlib
from collections.abc import Callable
from typing import Any

import click

from hepfit.errors import unknown
from hepfit.version import __version__

SECTIONS = {
    "Limits and fits": "limit cls significance fit measure interval scan scan2d inspect",
    "Checks of a fit": (
        "report yields pulls correlations components impacts gof jackknife compatibility channels"
    ),
    "Searches and papers": "grid exclusion elsewhere visible plot export",
    "Reinterpretation": "reinterpret best-search simplify",
    "Further methods": "posterior evidence power coverage belt merge",
    "Models": "examples convert combine edit rebin symmetrize prune rescale",
}
_WORKSPACE = (
    "A WORKSPACE is a file of pyhf JSON, HS3 or HistFactory XML, a Combine datacard, a ROOT file "
    "with a RooWorkspace, or - for standard input."
)


class _Commands(click.Group):
    """Imports only the command that runs, and lists them all by section."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return " ".join(SECTIONS.values()).split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in (names := self.list_commands(ctx)):
            name = cmd_name.replace("-", "_")
            module = importlib.import_module(f"hepfit.cli.commands.{name}")
            command: click.Command = getattr(module, name)
            return command
        if ctx.resilient_parsing:  # a shell is completing the name
            return None
        raise click.UsageError(str(unknown("command", cmd_name, names)), ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names.split()))
            rows = [(f"{item.name:{width}}", item.get_short_help_str(80)) for item in commands]
            with formatter.section(title):
                formatter.write_dl(rows)


class SharedOption(click.Option):
    """An option that --help lists under the title of its subclass, after a command's own."""

    title: str


class _Subcommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        titles = ["Options", *(kind.title for kind in SharedOption.__subclasses__())]
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in titles}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                flags, text = row
                if parameter.multiple:
                    text += " May be repeated."
                sections[getattr(parameter, "title", "Options")].append((flags, text))
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=24)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if "WORKSPACE" in "".join(self.collect_usage_pieces(ctx)):
            formatter.write_paragraph()
            formatter.write_text(_WORKSPACE)


def subcommand(function: Callable[..., Any]) -> click.Command:
    """Make a command, whose --help lists its options by section."""
    return click.command(cls=_Subcommand)(function)


@click.group(
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
    epilog="To begin, run `hepfit examples`. Each command has its own --help.",
)
@click.version_option(__version__, prog_name="hepfit")
def cli() -> None:
    """Binned likelihood fits and limits."""
