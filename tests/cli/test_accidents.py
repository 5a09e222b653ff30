"""Full disks, closed pipes, Ctrl-C, and outputs that name inputs."""

import gzip
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import click
import pytest
from support import EXAMPLES, run

import hepfit
from hepfit.cli.group import cli

HEPFIT = [sys.executable, "-m", "hepfit"]
NAMES = cli.list_commands(None)
# What a command needs beside its output, if that is not just a workspace.
ARGUMENTS = {
    "belt": "poisson --observed 2",
    "combine": "two_bin.json in.json",
    "edit": "in.json --rename lumi=luminosity",
    "elsewhere": "1=two_bin.json 2=in.json",
    "exclusion": "in.json",
    "export": "in.json",
    "grid": "1=two_bin.json 2=in.json",
    "plot": "in.json",
    "rebin": "in.json --bins 1",
    "reinterpret": "in.json two_bin.json",
    "rescale": "in.json --factor 2",
    "scan2d": "in.json -y lumi",
    "visible": "in.json --region signal_region",
}
WRITERS = [name for name in NAMES if name not in ("examples", "merge")]
SUFFIXES = {"export": ".csv", "plot": ".pdf", "report": ".html"}


@pytest.fixture(autouse=True)
def _inputs():
    shutil.copy(EXAMPLES / "control_region.json", "in.json")
    shutil.copy(EXAMPLES / "two_bin.json", ".")


def writing(name, output):
    return [name, *ARGUMENTS.get(name, "in.json").split(), "-o", output]


def refusal(arguments):
    with pytest.raises((hepfit.InputError, click.UsageError)) as caught:
        cli.main(arguments, standalone_mode=False)
    return str(caught.value)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", WRITERS)
def test_unwritable_output_is_refused_before_the_work(name, monkeypatch):
    if name not in ("export", "report"):  # these two functions check their own output
        work = "rename" if name == "edit" else name.replace("-", "_")
        monkeypatch.setattr(hepfit, work, lambda *_, **__: pytest.fail("the work began"))
    suffix = SUFFIXES.get(name, ".json")
    Path(f"folder{suffix}").mkdir()
    Path(f"locked{suffix}").touch(0o444)
    for stem in ("absent/out", "folder", "locked", "x" * 300, "in.json/out"):
        assert "cannot write" in refusal(writing(name, stem + suffix))


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "belt"])
def test_no_command_overwrites_its_input(name):
    (link := Path("link" + SUFFIXES.get(name, ".json"))).symlink_to("in.json")
    before = contents()
    assert "will not write" in refusal(writing(name, str(link)))
    assert contents() == before


@pytest.mark.parametrize("command", ["limit -", "rebin - --bins 1"])
def test_file_behind_standard_input_is_not_overwritten(command):
    before = contents()
    with Path("in.json").open() as stream:
        arguments = [*HEPFIT, *command.split(), "-o", "in.json"]
        done = subprocess.run(arguments, stdin=stream, capture_output=True)
    assert (done.returncode, contents()) == (2, before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("limit in.json -o new/", "it is a folder"),
        ("limit in.json -o limit.pdf", "--plot draws"),
        ("limit in.json --json --format csv", "either JSON or"),
        ("limit in.json --experiment ATLAS", "needs --plot"),
        ("limit in.json --linear", "--linear shapes a picture"),
        ("limit in.json --plot a.pdf --picture brasil", "'brazil', 'rows'"),
        ("limit in.json --plot a.pdf --picture priors", "needs --method bayes"),
        ("cls in.json --plot a.pdf", "needs --method toys"),
        ("interval in.json --plot a.pdf --method bayes", "needs --method feldman-cousins"),
        ("posterior in.json --chains a.nc -o a.nc", "a file of its own"),
        ("limt in.json", "the closest are 'limit'"),
    ],
)
def test_option_that_cannot_work_is_refused(arguments, message, capsys):
    before = contents()
    assert message in refusal(arguments.split())
    assert (capsys.readouterr().out, contents()) == ("", before)


def test_convert_names_its_output_as_the_other_commands_do(capsys):
    for names in (["a.json"], ["-o", "b.json"], []):
        cli.main(["convert", "in.json", *names], standalone_mode=False)
    assert Path("a.json").read_text() == Path("b.json").read_text() == capsys.readouterr().out
    assert "once" in refusal(["convert", "in.json", "a.json", "-o", "b.json"])


def test_any_picture_takes_the_labels_of_its_axes():
    arguments = ["limit", "in.json", "--plot", "a.svg", "--xlabel", "Couplings"]
    cli.main(arguments, standalone_mode=False)
    assert "Couplings" in Path("a.svg").read_text(encoding="utf-8")


def test_output_follows_its_name(capsys):
    want = hepfit.limit(hepfit.load("in.json"))
    Path("kept.json").touch(0o600)
    for name, text in {"a.csv": want.csv, "a.tex": want.latex, "kept.json": want.to_json}.items():
        cli.main(["limit", "in.json", "-o", name], standalone_mode=False)
        assert Path(name).read_text(encoding="utf-8") == text() + "\n"
    assert Path("kept.json").stat().st_mode & 0o777 == 0o600
    capsys.readouterr()
    cli.main(["limit", "in.json", "-o", "-"], standalone_mode=False)
    assert capsys.readouterr().out == want.to_json() + "\n"


@pytest.mark.parametrize(
    "arguments",
    [
        "limit in.json -o old.json",
        "limit in.json --plot old.pdf",
        "rebin in.json --bins 1 -o old.json",
        "export limit.json -o old.tar.gz",
        "posterior two_bin.json --chains old.nc",
        "report two_bin.json --toys 0 -o old.html",
    ],
)
def test_disk_that_fills_keeps_the_old_file(arguments):
    hepfit.limit(hepfit.load("in.json")).save("limit.json")
    Path(arguments.split()[-1]).write_text("old")
    before = contents()
    done = subprocess.run(
        [*HEPFIT, *arguments.split()],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
    )
    assert (done.returncode, contents()) == (2, before)
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["limit in.json", "rebin in.json --bins 1", "--help"])
def test_full_disk_behind_standard_output(command):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*HEPFIT, *command.split()], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.decode().splitlines()[-1].endswith("No space left on device")
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("command", ["limit two_bin.json -o a.json", "rebin in.json --bins 1"])
def test_closed_pipe_is_silent(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*HEPFIT, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
    assert "-o" not in command or hepfit.load_result("a.json").observed > 0


def test_log_behind_standard_output_is_not_replaced():
    Path("log.txt").write_text("old")
    with Path("log.txt").open("a") as log:
        done = subprocess.run([*HEPFIT, "limit", "in.json", "-o", "/dev/stdout"], stdout=log)
    assert (done.returncode, Path("log.txt").read_text()) == (2, "old")


def test_closed_standard_input():
    done = subprocess.run(
        [*HEPFIT, "limit", "-"], capture_output=True, preexec_fn=lambda: os.close(0)
    )
    assert done.stderr == b"Error: cannot read standard input: it is closed\n"


def test_ctrl_c_ends_the_process_by_its_signal():
    os.mkfifo("pipe.json")
    process = subprocess.Popen(
        [*HEPFIT, "limit", "pipe.json"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process, Path("pipe.json").open("w"):  # which opens once hepfit reads it
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip() == b"Interrupted"
    assert process.returncode == -signal.SIGINT


def test_sigterm_in_the_middle_of_a_write_leaves_only_the_whole_file():
    script = (
        "import signal, sys, hepfit\n"
        "result = hepfit.limit(hepfit.load('in.json'))\n"
        "sys.addaudithook(lambda event, _: event == 'os.rename' and signal.raise_signal(15))\n"
        "result.save('new.json')"
    )
    before = contents().keys()
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM
    assert contents().keys() - before == {Path("new.json")}
    assert hepfit.load_result("new.json").observed > 0


def test_result_is_gzipped_if_its_name_says_so():
    (want := hepfit.limit(hepfit.load("in.json"))).save("limit.json.gz")
    assert gzip.decompress(Path("limit.json.gz").read_bytes()).decode() == want.to_json() + "\n"
    assert hepfit.load_result("limit.json.gz") == want


def test_empty_output_name_is_refused():
    done = run("limit", "in.json", "-o", "")
    assert (done.returncode, done.stdout) == (2, "")
