"""What the runners share: `python run_TOOL.py TASK WORKSPACE SETTINGS` prints one line of JSON.

A runner defines one function for each kind of work and hands them to `serve`. This module is
part of every whole-process time, so it imports next to nothing.
"""

import json
import sys
from collections.abc import Callable
from time import perf_counter

Answer = dict[str, object]

MAX_REPEATS = 101


def strengths() -> list[str]:
    """Return the POIs of the card that the task `measure` is given."""
    return ["r", *(f"r{number}" for number in range(1, json.loads(sys.argv[3])["pois"]))]


def timed(work: Callable[..., Answer], *arguments: object, cap: float = 0) -> Answer:
    """Time some work. Past `cap` seconds an alarm ends the process, even in compiled code."""
    import signal

    signal.setitimer(signal.ITIMER_REAL, cap)
    start = perf_counter()
    answer = work(*arguments)
    seconds = perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    return answer | {"seconds": seconds}


def median_run(run: Callable[[], Answer], seconds: float) -> Answer:
    """Repeat a timed run for about `seconds` in all, so a slow one runs once."""
    runs = [run()]
    while len(runs) < MAX_REPEATS and sum(one["seconds"] for one in runs) < seconds:
        runs.append(run())
    return sorted(runs, key=lambda one: one["seconds"])[(len(runs) - 1) // 2]


def time_toys(throw: Callable[[int], Answer], count: int, seconds: float) -> Answer:
    """Time one toy, raising `count` per hypothesis until the fits to the data hardly matter."""
    while (answer := timed(throw, count))["seconds"] < seconds:
        count = int(count * min(20, 2 * seconds / answer["seconds"]))
    return answer | {"toys": count, "seconds": answer["seconds"] / (2 * count)}


def time_sample(answer: Answer, wanted: float | None) -> Answer:
    """Time one effective sample, had the chain gone on until it had `wanted` of them."""
    wanted, sampling = wanted or answer["ess"], answer.get("sampling", 0)
    return answer | {"seconds": (answer["seconds"] - sampling) / wanted + sampling / answer["ess"]}


def serve(min_toys: int = 20, **work: Callable[..., object]) -> None:
    """Do the task that the command line names.

    `limit`, `xml` and `posterior` go from a file to their answer. The others build the model,
    untimed, and return the work to time.
    """
    task, path, settings = *sys.argv[1:3], json.loads(sys.argv[3])
    seconds, cap = settings["seconds"], settings.get("cap", 0)
    match task:
        case "limit":
            answer = work[task](path)
        case "xml":
            answer = work[task](path, settings["mu_max"])
        case "limit-warm":
            timed(work["limit"], path, cap=cap)  # a reader may import its library on first use
            answer = median_run(lambda: timed(work["limit"], path, cap=cap), seconds)
        case "posterior":
            answer = time_sample(timed(work[task], path, settings["draws"]), settings.get("ess"))
        case "toys":
            throw = work[task](path, settings["mu"])
            throw(min_toys // 10)
            answer = time_toys(throw, min_toys, seconds)
        case _:
            run = work[task](path)
            if task in ("fit", "measure"):
                run()
            answer = median_run(lambda: timed(run, cap=cap), seconds)
    print(f"\nANSWER {json.dumps(answer, default=float)}", flush=True)
