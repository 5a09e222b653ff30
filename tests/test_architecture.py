"""What the architecture page promises of the code."""

import subprocess
import sys

from support import EXAMPLES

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
