"""What the runners share: `python run_TOOL.py JOB WORKSPACE MU` prints one line of JSON.

A runner defines one function for each kind of work and hands them to `serve`. This module is
part of every whole-process time, so it imports next to nothing.
"""

import json
import sys
from collections.abc import Callable
from time import perf_counter

Answer = dict[str, object]

SECONDS = 3.0
MAX_REPEATS = 101


def timed(work: Callable[..., Answer], *arguments: object) -> Answer:
    start = perf_counter()
    answer = work(*arguments)
    return answer | {"seconds": perf_counter() - start}


def median_run(run: Callable[[], Answer]) -> Answer:
    """Repeat a timed run for about `SECONDS` in all, so a slow one runs once."""
    runs = [run()]
    while len(runs) < MAX_REPEATS and sum(one["seconds"] for one in runs) < SECONDS:
        runs.append(run())
    return sorted(runs, key=lambda one: one["seconds"])[(len(runs) - 1) // 2]


def time_toys(throw: Callable[[int], Answer], count: int) -> Answer:
    """Time one toy, raising `count` per hypothesis until the fits to the data hardly matter."""
    while (answer := timed(throw, count))["seconds"] < SECONDS:
        count = int(count * min(20, 2 * SECONDS / answer["seconds"]))
    return answer | {"toys": count, "seconds": answer["seconds"] / (2 * count)}


def serve(
    limit: Callable[[str], Answer],
    fitter: Callable[[str], Callable[[], Answer]],
    thrower: Callable[[str, float], Callable[[int], Answer]],
    min_toys: int = 20,
) -> None:
    """Do the job that the command line names.

    `limit` goes from a file to its answer. `fitter` and `thrower` build the model, untimed, and
    return the work to time.
    """
    job, path, mu = sys.argv[1:]
    match job:
        case "limit":
            answer = limit(path)
        case "limit-warm":
            answer = median_run(lambda: timed(limit, path))
        case "fit":
            fit = fitter(path)
            fit()
            answer = median_run(lambda: timed(fit))
        case "toys":
            throw = thrower(path, float(mu))
            throw(min_toys // 10)
            answer = time_toys(throw, min_toys)
        case _:
            sys.exit(f"unknown job {job!r}")
    print(f"\nANSWER {json.dumps(answer, default=float)}", flush=True)
