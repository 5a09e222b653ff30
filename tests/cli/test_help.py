"""--help is complete, and true."""

import inspect
import pkgutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from support import EXAMPLES

import hepfit
from hepfit.cli import commands
from hepfit.cli.group import cli
from hepfit.plotting.pictures import pictures_of

COMMANDS = {name: cli.get_command(None, name) for name in cli.list_commands(None)}
PICTURES = {
    name: list(option.type.choices)
    for name, command in COMMANDS.items()
    for option in command.params
    if option.name == "picture" and name != "plot"
}
GRID = "1=WS 2=WS --workers 1"
# A quick run of each command that gives all its pictures.
ARGUMENTS = {
    "belt": "poisson --observed 2",
    "best-search": "scan.json",
    "cls": "WS --method toys --toys 50",
    "compatibility": f"{EXAMPLES / 'search.json'} --poi ttbar_norm --fix mu --fix wjets_norm",
    "coverage": "WS --toys 5 --points 2 --workers 1",
    "elsewhere": f"{GRID} --toys 0",
    "exclusion": "grid.json",
    "gof": "WS --toys 10",
    "grid": GRID,
    "interval": "WS --method feldman-cousins --toys 50 --workers 1",
    "limit": "WS --method bayes --no-bands --stat-only",
    "posterior": "WS --stat-only",
    "power": "WS --toys 50",
    "reinterpret": "WS signals.csv",
    "scan2d": "WS -y lumi --points 3",
    "significance": "WS --method toys --toys 50",
    "visible": "WS --region signal_region",
}


def test_every_command_is_listed_in_full_on_one_line():
    modules = pkgutil.iter_modules(commands.__path__)
    assert sorted(COMMANDS) == [item.name.replace("_", "-") for item in modules]
    lines = CliRunner().invoke(cli, ["--help"], terminal_width=78).output.splitlines()
    listed = [line.split(maxsplit=1) for line in lines]
    for name, command in COMMANDS.items():
        assert [name, command.help.splitlines()[0]] in listed


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_explained(name):
    text = CliRunner().invoke(cli, [name, "--help"]).output
    for option in COMMANDS[name].params:
        if isinstance(option, click.Option):
            assert option.help[0].isupper()
            assert option.opts[-1] in text


# Keywords that a command fills from its arguments, or from an option of another name.
SPELT_OTHERWISE = {"values", "path", "models", "signals", "labels", "sources"}


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"edit", "examples", "plot"}))
def test_options_agree_with_the_function(name):
    options = {option.name: option for option in COMMANDS[name].params}
    function = getattr(hepfit, name.replace("-", "_"))
    _source, *keywords = inspect.signature(function).parameters.values()
    assert {keyword.name for keyword in keywords} - SPELT_OTHERWISE <= options.keys()
    defaults = {keyword.name: keyword.default for keyword in keywords}
    if defaults.get("cl"):
        assert f"[default: {defaults['cl']:.4g}]" in options["cl"].help


@pytest.mark.parametrize("name", PICTURES)
def test_pictures_offered_are_those_of_the_result(name):
    workspace = EXAMPLES / "control_region.json"
    hepfit.grid(hepfit.load_grid({1: workspace, 2: workspace}), workers=1).save("grid.json")
    hepfit.reinterpret(workspace, {"signal_region": [5]}).save("scan.json")
    Path("signals.csv").write_text("signal_region\n5\n")
    words = [word.replace("WS", str(workspace)) for word in ARGUMENTS.get(name, "WS").split()]
    cli.main([name, *words, "-o", "result.json"], standalone_mode=False)
    drawn = list(pictures_of(hepfit.load_result("result.json")))
    assert (PICTURES[name][0], sorted(PICTURES[name])) == (drawn[0], sorted(drawn))
