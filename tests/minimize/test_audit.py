"""A quick part of scripts/audit.py: troublesome workspaces against a multi-start MIGRAD search.

Each workspace in `audited/` once gave a wrong number or a wrong error, and is named for the cause.
"""

import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, close

import hepfit
from hepfit.inference.fitter import Fitter

HERE = Path(__file__).parent
SAVED = sorted(HERE.glob("audited/*.json"))


def test_troublesome_workspaces():
    command = [sys.executable, ROOT / "scripts" / "audit.py", "169:179", *SAVED]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith(f"{10 + len(SAVED)} workspaces")


def test_measurements():
    """One of each kind. Seed 4 has a minimum where a square vanishes, and 9 corners in each bin."""
    command = [sys.executable, ROOT / "scripts" / "audit.py", "0:5", "9", "--measure"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("6 workspaces")


@pytest.mark.parametrize(("seed", "deviance"), [(30159, 32.615), (33218, 8.780), (40933, 1.410)])
def test_fit_finds_a_minimum_behind_a_vanished_factor(seed, deviance):
    """The audit alone would pass these if MIGRAD missed the minimum too, as it mostly does."""
    model = hepfit.load(HERE / f"cases/behind_vanished_factor-{seed}.json")
    minimum = Fitter(model, "newton", model.poi_index).free(model.data)
    assert 2 * minimum.value[0] == pytest.approx(deviance, abs=0.01)


def test_limit_follows_a_branch_behind_a_vanished_factor():
    """On the nearest branch the limit is 1.316, but a lower one allows a hundred times as much."""
    model = hepfit.load(HERE / "cases/behind_vanished_factor-40772.json")
    assert hepfit.limit(model, method="asymptotic").observed == close(152.15, 2e-3)
