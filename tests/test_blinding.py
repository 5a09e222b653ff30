"""Nothing that any command prints or writes depends on a blinded count."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import modifier, sample, workspace, write

import hepfit
from hepfit.cli.group import cli

ONE = "--workers 1"
TOYS = f"--toys 60 {ONE}"
# The first word names the command. Every one that takes --blind must be here.
RUNS = [
    "reinterpret WS signals.csv --limits",
    "simplify WS --symmetric",
    *("limit WS", "limit WS --inject 1 --method asymptotic", "cls WS", "significance WS"),
    f"limit WS --method toys --precision 0.2 {ONE} --store store",
    f"cls WS --method toys --ensemble hybrid {TOYS}",
    f"significance WS --method toys {TOYS}",
    "limit WS --method bayes --precision 0.1 --stat-only",
    *("fit WS --minos", "measure WS --poi mu --poi k", "interval WS", "scan WS --points 3"),
    f"interval WS --method feldman-cousins --toys 50 {ONE}",
    f"scan2d WS -y k --points 3 {ONE}",
    *("inspect WS --variations *", "yields WS", "yields WS --background-only --plot plot.svg"),
    *("pulls WS", "correlations WS", "components WS", f"impacts WS {ONE}", f"gof WS {TOYS}"),
    *(f"jackknife WS {ONE}", "compatibility WS", f"channels WS {ONE}", f"report WS {TOYS}"),
    *(f"grid 1=WS 2=WS --channels {ONE}", "elsewhere 1=WS 2=WS", f"visible WS {ONE}"),
    *("posterior WS --stat-only", "evidence WS --stat-only --prior flat:0,3"),
    *(f"power WS {TOYS}", f"coverage WS --method wilks --toys 5 --points 2 {ONE}"),
    *("convert WS --native", "combine WS WS", "edit WS --repair * --decorrelate shape=channel"),
    *("rebin WS --bins best:2", "symmetrize WS", "prune WS", "rescale WS --factor 2"),
]


def search(secret):
    """A control, a validation and two signal regions. Only the last two follow `secret`."""

    def channel(signal, top, counts):
        shape = {"hi_data": [1.1 * top, top], "lo_data": [0.9 * top, top]}
        background = sample("top", [top, top], modifier("k"), modifier("shape", "histosys", shape))
        return [sample("signal", [signal, 2 * signal], modifier("mu")), background], counts

    high, low = np.random.default_rng(secret).integers(0, 10**secret, (2, 2)).tolist()
    return workspace(
        {
            "high": channel(9, 20, high),
            "control": channel(0.5, 200, [310, 290]),
            "validation": channel(1, 50, [70, 80]),
            "low": channel(6, 40, low),
        }
    )


def everything(words, secret, capsys, monkeypatch):
    """Return what a command prints, and the files that it leaves."""
    Path("run").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir("run")
        write("ws.json", search(secret))
        Path("layout.toml").write_text('validation = "validation"\nsignal_region = ["low"]')
        Path("signals.csv").write_text("high[0],high[1],low[0],low[1]\n9,18,6,12")
        blind = "--blind --signal-region high --layout layout.toml --json"
        arguments = f"{words} {blind}".replace("WS", "ws.json").split()
        if not any(
            option.name == "as_json" for option in cli.get_command(None, arguments[0]).params
        ):
            arguments.remove("--json")
        try:
            cli.main(arguments, standalone_mode=False)
        except hepfit.HepfitError as error:
            print("refused:", error)
        Path("ws.json").unlink()
        files = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    shutil.rmtree("run")
    out, err = capsys.readouterr()
    return out, [line for line in err.splitlines() if line.startswith("Note")], files


@pytest.mark.parametrize("words", RUNS)
def test_output_is_the_same_for_any_blinded_counts(words, capsys, monkeypatch):
    first, second = (everything(words, secret, capsys, monkeypatch) for secret in (2, 6))
    assert first == second
    assert first[0].startswith("refused" if words.startswith("elsewhere") else "{"), first[0]


def test_every_command_that_can_be_blind_is_here():
    options = {name: cli.get_command(None, name).params for name in cli.list_commands(None)}
    able = {name for name, own in options.items() if any(item.name == "blind" for item in own)}
    assert able == {words.split()[0] for words in RUNS}
