"""What the architecture page promises of the code."""

import re
import subprocess
import sys

from support import EXAMPLES, ROOT

HEAVY = ("scipy", "numpy.random", "matplotlib", "pyhf", "rich", "hepfit.parallel", "hepfit.studies")


def test_a_limit_imports_nothing_heavy():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "hepfit",
        "limit",
        EXAMPLES / "search.json",
    ]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert {"numpy", "hepfit.inference.crossings"} <= modules
    assert not [name for name in modules if name.startswith(HEAVY)]


def test_every_module_that_the_page_names_exists():
    names = re.findall(r"`([\w/]+(?:\.pyi?|/))`", (ROOT / "docs" / "architecture.md").read_text())
    paths = [path.as_posix() + "/" * path.is_dir() for path in (ROOT / "hepfit").rglob("*")]
    assert len(names) > 20
    assert not [x for x in names if x != "hepfit/" and not any(p.endswith(f"/{x}") for p in paths)]
