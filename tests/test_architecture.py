"""What the architecture page promises of the code."""

import re
import subprocess
import sys

from support import EXAMPLES, ROOT

HEAVY = ("scipy", "numpy.random", "matplotlib", "pyhf", "rich", "hepfit.parallel", "hepfit.studies")


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hepfit", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_a_limit_imports_nothing_heavy():
    modules = imported("limit", EXAMPLES / "search.json")
    assert {"numpy", "hepfit.inference.crossings"} <= modules
    assert not [name for name in modules if name.startswith(HEAVY)]


def test_a_limits_picture_imports_no_scipy(tmp_path):
    modules = imported("limit", EXAMPLES / "search.json", "--plot", tmp_path / "limit.png")
    assert "matplotlib" in modules
    assert "scipy" not in modules


def test_every_module_that_the_page_names_exists():
    names = re.findall(r"`([\w/]+(?:\.pyi?|/))`", (ROOT / "docs" / "architecture.md").read_text())
    paths = [path.as_posix() + "/" * path.is_dir() for path in (ROOT / "hepfit").rglob("*")]
    assert len(names) > 20
    assert not [x for x in names if x != "hepfit/" and not any(p.endswith(f"/{x}") for p in paths)]
