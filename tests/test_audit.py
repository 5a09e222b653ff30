"""A quick part of scripts/audit.py: troublesome workspaces against a multi-start MIGRAD search."""

import subprocess
import sys

from support import ROOT

# An infimum at infinity, a singular Hessian, two flat profiles, two that level off, a branch that
# ends, a bracket that closes on a missed minimum, bands on two branches, and minima that hide
# behind a factor or a wall.
HARD = [4, 35, 65, 94, 289, 376, 737, 1063, 2077, 30, 1128, 2281, 3039, 4401]
# Minima with a per-bin factor far from 1, a barrier that hides one, two branches that alternate,
# a negative yield times 0, a factor that needs bounds, a profile with a true jump, a
# last fit that finds a lower branch, and a tiny sample that needs a huge factor.
HARD += [2175, 3028, 4299, 4761, 5277, 6666, 7253, 4797, 6216, 11956, 20561, 32464]


def test_troublesome_workspaces():
    command = [sys.executable, ROOT / "scripts" / "audit.py", "169:179", *map(str, HARD)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith(f"{10 + len(HARD)} workspaces")
