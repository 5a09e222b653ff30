"""Every kind of input as a Windows shell saves it, and past the stated limits."""

import gzip
import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import EXAMPLES, read, write

import hepfit
from hepfit.cli.group import cli

GRID = "grid bump_hunt.json bump_hunt.patchset.json --workers 1"


@pytest.fixture(autouse=True)
def _examples():
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    Path("list.csv").write_text("mass,file\n100,two_bin.json\n200,counting.json\n")
    hepfit.grid(hepfit.load_grid({300: "two_bin.json", 400: "counting.json"})).save("saved.json")


def output(command):
    return CliRunner().invoke(cli, [*command.split(), "--json"], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("two_bin.json", "limit two_bin.json"),
        ("datacard.txt", "limit datacard.txt"),
        ("search_heavy_signal.patch.json", "fit search.json -p search_heavy_signal.patch.json"),
        ("search_layout.toml", "yields search.json --layout search_layout.toml"),
        ("bump_hunt.patchset.json", GRID),
        ("bump_hunt.csv", "exclusion saved.json --cross-sections bump_hunt.csv"),
        ("saved.json", "exclusion saved.json"),
        ("list.csv", "grid list.csv"),
    ],
)
def test_windows_encodings_change_nothing(name, command):
    want, text = json.loads(output(command)), Path(name).read_text(encoding="utf-8")
    for encoding in ("utf-16", "utf-8-sig"):
        Path(name).write_text(text, encoding=encoding, newline="\r\n")
        assert json.loads(output(command)) == want


@pytest.mark.parametrize("mass", ["", "n/a", "about 100", "#DIV/0!"])
@pytest.mark.parametrize("number", [2, 3, 4])
def test_listed_workspace_without_a_mass_is_not_dropped(mass, number):
    lines = ["mass,file", "200,counting.json", "300,counting.json"]
    lines.insert(number - 1, f"{mass},two_bin.json")
    Path("list.csv").write_text("\n".join(lines))
    with pytest.raises(hepfit.InputError, match=f"line {number}: .*mass is not a number"):
        hepfit.load_grid("list.csv")


def test_list_may_have_remarks_and_lines_left_out():
    want = output("grid list.csv")
    Path("list.csv").write_text(
        "mass,remark,file\n100,old,two_bin.json\n# 150,bad,search.json\n200,new,counting.json\n"
    )
    assert output("grid list.csv") == want


def test_layout_that_is_not_unicode_is_refused():
    Path("old.toml").write_text('label = "Préliminaire"', encoding="latin-1")
    with pytest.raises(hepfit.InputError, match=r"old\.toml.*save it as UTF-8"):
        output("yields two_bin.json --layout old.toml")


def test_json_error_shows_no_count():
    Path("bad.json").write_text('{"observations": [{"name": "SR", "data": [7717, 8818,]}]}')
    with pytest.raises(hepfit.InputError, match=r"line 1, column \d+.*\[#, #,\]"):
        hepfit.load("bad.json", blind=True)


def within_a_gigabyte(command):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    arguments = [sys.executable, "-m", "hepfit", *command.split()]
    return subprocess.run(arguments, capture_output=True, text=True, preexec_fn=cap)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("limit huge.gz", "limit of 512 MiB"),
        ("limit /dev/zero", "limit of 512 MiB"),
        ("exclusion saved.json --cross-sections huge.gz", "limit of 2 MiB"),
        ("limit two_bin.json -p doubling.json", "limit of 8 MiB"),
    ],
)
def test_input_past_its_limit_is_refused_in_little_memory(command, message):
    Path("huge.gz").write_bytes(gzip.compress(b" " * 2**22) * 1024)  # 4 GiB
    write("doubling.json", [{"op": "copy", "from": "/channels", "path": "/channels/-"}] * 60)
    done = within_a_gigabyte(command)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
@pytest.mark.parametrize(
    ("start", "piece", "mebibytes", "message"),
    [
        (b'{"channels": [', b"[],", 90, "limit of 10,000,000 lists and objects"),
        (b'{"channels": [', b"1.5,", 200, "limit of 50,000,000 values"),
        (b"imax 1", b"\nab", 60, "200,000 lines"),
        (b"imax 1", b" ab", 400, "64 MiB"),
        (b"<Combination>", b"<Input/>", 60, "1,000,000 tags"),
    ],
)
def test_input_that_would_swell_is_refused_in_little_memory(start, piece, mebibytes, message):
    packed = gzip.compress(piece * (2**20 // len(piece) + 1))
    Path("swelling.gz").write_bytes(gzip.compress(start) + packed * mebibytes)
    done = within_a_gigabyte("limit swelling.gz")
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize("depth", [600, 900, 100_000])
def test_deep_nesting_is_refused_wherever_it_lies(depth):
    def nest(name, document):
        Path(name).write_text(json.dumps(document).replace('"DEEP"', "[" * depth + "]" * depth))

    patch = [{"op": "add", "path": "/channels/0/name", "value": "DEEP"}]
    patchset = read("bump_hunt.patchset.json")
    patchset["patches"] = [patchset["patches"][0] | {"patch": patch}]
    nest("patch.json", patch)
    nest("bump_hunt.patchset.json", patchset)
    nest("deep.json", read("two_bin.json") | {"observations": "DEEP"})
    nest("saved.json", read("saved.json") | {"points": "DEEP"})
    Path("deep.toml").write_text("label = " + "[" * depth + "]" * depth)
    for command in (
        "limit deep.json",
        "limit two_bin.json -p patch.json",
        "exclusion saved.json",
        "grid 1=two_bin.json -p patch.json",
        "yields two_bin.json --layout deep.toml",
        GRID,
    ):
        with pytest.raises(hepfit.HepfitError):
            output(command)
