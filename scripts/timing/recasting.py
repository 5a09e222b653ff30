"""Time the tests of many signals in this checkout, beside another checkout and spey.

python scripts/benchmark.py --grid BKG PATCHSET --signals [SIMPLIFIED ...] [--against CHECKOUT]

The files of --grid give two jobs: the CLs of 1,000 signals on one core, and the whole `hepfit grid`
on two. Each simplified likelihood gives one: the limits of all its `points`.
"""

import gzip
import importlib.util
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
# spey is timed on so many points, spread over the file.
SPEY_POINTS = 8


def _read(path: str) -> Any:
    content = Path(path).read_bytes()
    return json.loads(gzip.decompress(content) if path.endswith(".gz") else content)


def many_cls(background: str, patches: str) -> tuple[float, float]:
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
    del published  # or the garbage collector would go through it again and again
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


def grid(background: str, patches: str) -> tuple[float, float]:
    """Return the seconds of the whole command for each point, and the first limit."""
    options = ["--method", "asymptotic", "--workers", "2", "--json"]
    command = [sys.executable, "-P", "-m", "hepfit", "grid", background, patches, *options]
    start = time.perf_counter()
    output = subprocess.check_output(command)
    seconds, points = time.perf_counter() - start, json.loads(output)["points"]
    return seconds / len(points), points[0]["observed"]


def limits(path: str) -> tuple[float, float]:
    """Return the seconds for one limit with its bands, and the first."""
    import hepfit

    search = _read(path)
    signals = {"counts": [point["signal"] for point in search.pop("points")]}
    reinterpret, start = hepfit.reinterpret, time.perf_counter()
    result = reinterpret(search, signals, limits=True, workers=1)
    return (time.perf_counter() - start) / len(result), result.observed[0]


def spey_limits(path: str) -> tuple[float, float]:
    """Return spey's seconds for one observed limit without bands, and the first."""
    os.environ["SPEY_CHECKUPDATE"] = "OFF"
    import spey

    search, backend = _read(path), spey.get_backend("default.third_moment_expansion")
    points = search["points"][:: -(-len(search["points"]) // SPEY_POINTS)]
    keys = "background", "data", "covariance", "third_moment"
    background, data, covariance, third = (np.array(search[key]) for key in keys)
    start = time.perf_counter()
    found = [
        backend(np.array(point["signal"]), background, data, covariance, third).poi_upper_limit()
        for point in points
    ]
    return (time.perf_counter() - start) / len(points), float(found[0])


JOBS = {job.__name__: job for job in (many_cls, grid, limits, spey_limits)}


def _measure(checkout: Path, job: str, files: Sequence[str]) -> list[float]:
    paths = os.pathsep.join(map(str, (checkout.resolve(), SCRIPTS)))
    environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-m", "timing.recasting", job, *files]
    output = subprocess.check_output(command, env=environment, text=True)
    return json.loads(output.splitlines()[0])  # spey prints its thanks at the end


def compare(files: Sequence[str] | None, searches: Sequence[str], against: Path | None) -> None:
    """Print a Markdown table."""
    here, has_spey = SCRIPTS.parent, importlib.util.find_spec("spey")
    rows = [(job, files, against, job) for job in ("many_cls", "grid") if files]
    rows += [("limits", [path], here if has_spey else None, "spey_limits") for path in searches]
    print("| Job | File | Each point | The other | Ratio | First answers |\n" + "|---" * 6 + "|")
    for job, own, other, their_job in rows:
        seconds, answer = _measure(here, job, own)
        theirs, their_answer = _measure(other, their_job, own) if other else (np.nan, np.nan)
        print(
            f"| {job} | {own[-1]} | {1e3 * seconds:.2f} ms | {1e3 * theirs:.1f} ms "
            f"| {theirs / seconds:.3g}x | {answer:.6g}, {their_answer:.6g} |"
        )


if __name__ == "__main__":
    print(json.dumps(JOBS[sys.argv[1]](*sys.argv[2:])))
