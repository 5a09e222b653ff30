"""Time RooWorkspaces and analytic shapes against ROOT, on one core.

python scripts/benchmark.py --root-python PYTHON --parametric [CARD WORKSPACE_FILE]

ROOT writes a search for a peak on an exponential, and both tools read that file. A card is timed
to its limit, against PyROOT starting and reading the card's workspace.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from timing.answers import Answer
from timing.bench import FORMULAS, HEPFIT, PATIENCE, RUNNERS
from timing.processes import execute

BEND = 2e-4  # of the true background in the bias study


def _run(python: Path, tool: str, task: str, path: Path) -> Answer:
    """Return a task's answer. Its own time, if it gives one, replaces that of the process."""
    command = [python, RUNNERS / f"parametric_{tool}.py", task, path, BEND]
    output, cost = execute(command, PATIENCE, programs=python.parent)
    return (
        cost
        | {"process": cost["seconds"]}
        | json.loads(output.rpartition("ANSWER ")[2].splitlines()[0])
    )


def _whole_limit(path: Path) -> Answer:
    output, cost = execute([HEPFIT, "limit", path, *FORMULAS, "--json"], PATIENCE)
    return cost | {"answer": json.loads(output)["observed"]}


def _row(job: str, ours: Answer, theirs: Answer) -> None:
    times = " | ".join(f"{1e3 * item['seconds']:.4g} ms" for item in (ours, theirs))
    answers = " and ".join(f"{item['answer']:.4g}" for item in (ours, theirs) if "answer" in item)
    print(
        f"| {job} | {times} | {theirs['seconds'] / ours['seconds']:.1f} | {answers} |", flush=True
    )


def compare(card_and_file: Sequence[Path], root: Path) -> None:
    """Print a Markdown table."""
    here = Path(sys.executable)
    print("| Job | hepfit | ROOT | Ratio | Answers |\n|---|---|---|---|---|")
    if card_and_file:
        card, file = card_and_file
        _row(
            "A card's limit, against reading", _whole_limit(card), _run(root, "root", "read", file)
        )
    with TemporaryDirectory() as folder:
        _run(root, "root", "write", Path(folder))
        for data in ("unbinned", "binned"):
            path = Path(folder) / f"{data}.root"
            theirs = _run(root, "root", "limit", path)
            _row(f"Limit, {data}, in process", _run(here, "hepfit", "limit", path), theirs)
            whole = theirs | {"seconds": theirs["process"]}
            _row(f"Limit, {data}, whole process", _whole_limit(path), whole)
        path = Path(folder) / "binned.root"
        job = "One toy of a bias study; the answer is the mean pull"
        _row(job, _run(here, "hepfit", "bias", path), _run(root, "root", "bias", path))
