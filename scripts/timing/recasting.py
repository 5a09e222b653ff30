"""Time the tests of many signals on one core, in this checkout and point by point in another.

python scripts/benchmark.py --grid BKG PATCHSET --signals [SIMPLIFIED ...] [--against CHECKOUT]
"""

import gzip
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

SCRIPTS = Path(__file__).parents[1]
# A batch has so many signals. A hepfit without `reinterpret` is timed on the first few.
POINTS, FEW = 1000, 50


def _read(path: str) -> Any:
    content = Path(path).read_bytes()
    return json.loads(gzip.decompress(content) if path.endswith(".gz") else content)


def patch_set(background: str, patches: str) -> tuple[float, float]:
    """Return the seconds for one CLs, and the first. The signals are the published, rescaled."""
    import hepfit

    workspace, published = _read(background), _read(patches)["patches"]
    channels, rng = workspace["channels"], np.random.default_rng(0)
    signals = {x["name"]: np.zeros((POINTS, len(x["samples"][0]["data"]))) for x in channels}
    for row in range(POINTS):
        scale = rng.uniform(0.5, 1.5)
        for step in published[rng.integers(len(published))]["patch"]:
            name = channels[int(step["path"].split("/")[2])]["name"]
            signals[name][row] = scale * np.array(step["value"]["data"])
    if hasattr(hepfit, "reinterpret"):
        start = time.perf_counter()
        result = hepfit.reinterpret(workspace, signals, workers=1)
        return (time.perf_counter() - start) / POINTS, result.CLs_obs[0]
    poi = workspace["measurements"][0]["config"]["poi"]
    sample = {"name": "signal", "modifiers": [{"name": poi, "type": "normfactor", "data": None}]}

    def test(row: int) -> float:
        samples = [sample | {"data": own[row].tolist()} for own in signals.values()]
        steps = [
            {"op": "add", "path": f"/channels/{index}/samples/0", "value": own}
            for index, own in enumerate(samples)
        ]
        return hepfit.cls(hepfit.load(workspace, patches=[steps])).CLs_obs

    first, start = test(0), time.perf_counter()
    for row in range(FEW):
        test(row)
    return (time.perf_counter() - start) / FEW, first


def simplified(path: str) -> tuple[float, float]:
    """Return the seconds for one limit with its bands, and the first. The file has `points`."""
    import hepfit

    search = _read(path)
    signals = {"counts": [point["signal"] for point in search.pop("points")]}
    reinterpret, start = hepfit.reinterpret, time.perf_counter()
    result = reinterpret(search, signals, limits=True, workers=1)
    return (time.perf_counter() - start) / len(result), result.observed[0]


def compare(grid: Sequence[str] | None, searches: Sequence[str], against: Path | None) -> None:
    """Print a Markdown table."""
    here = SCRIPTS.parent
    jobs = [(checkout, grid) for checkout in (here, against) if grid and checkout]
    print("| Files | Checkout | Each point | First answer |\n|---|---|---|---|")
    for checkout, files in [*jobs, *((here, [path]) for path in searches)]:
        paths = os.pathsep.join(map(str, (checkout.resolve(), SCRIPTS)))
        environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-m", "timing.recasting", *files]
        seconds, answer = json.loads(subprocess.check_output(command, env=environment))
        print(f"| {files[-1]} | {checkout.name} | {1e3 * seconds:.2f} ms | {answer:.6g} |")


if __name__ == "__main__":
    print(json.dumps((patch_set if sys.argv[2:] else simplified)(*sys.argv[1:])))
