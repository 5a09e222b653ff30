"""A quick part of scripts/audit.py: troublesome workspaces against a multi-start MIGRAD search."""

import subprocess
import sys

from support import ROOT


def test_troublesome_workspaces():
    command = [sys.executable, ROOT / "scripts" / "audit.py", "170:210"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("40 workspaces")
