"""The `hepfit` command. Each module of `commands` holds the subcommand of its name."""

import importlib
import pkgutil

import click

from hepfit.cli import commands
from hepfit.version import __version__


class _Commands(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(
            importlib.import_module(f"{commands.__name__}.{cmd_name}"), cmd_name
        )
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__, prog_name="hepfit")
def cli() -> None:
    """Binned likelihood fits and limits.

    A WORKSPACE is a file of pyhf JSON, HS3 or HistFactory XML, a Combine datacard, or - for
    standard input.
    """
