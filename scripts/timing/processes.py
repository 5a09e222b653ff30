"""Run one process on chosen cores, and measure it."""

import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter

from timing.answers import Answer

THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"]
CORES = sorted(os.sched_getaffinity(0))


class RunError(Exception):
    """A tool gave no answer."""


def execute(
    command: Sequence[object], timeout: float, cores: int = 1, programs: Path | None = None
) -> tuple[str, Answer]:
    """Return a process's output, with its time and memory. `programs` goes first on its path.

    The measurement has the key "killed" past the timeout, and "stopped" if the process's own
    alarm ended it.
    """
    if cores > len(CORES):
        raise RunError(f"needs {cores} cores")
    # JAX has no setting for its number of threads. The child inherits this.
    os.sched_setaffinity(0, CORES[-cores:])
    path = os.pathsep.join([*[str(programs)] * bool(programs), os.environ["PATH"]])
    environment = os.environ | dict.fromkeys(THREADS, "1") | {"PATH": path}
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = perf_counter()
        words = [str(word) for word in command]
        process = subprocess.Popen(words, stdout=output, stderr=errors, env=environment)
        timer = threading.Timer(timeout, process.kill)
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            cost = {"seconds": perf_counter() - start, "megabytes": usage.ru_maxrss / 1024}
        finally:
            timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if cost["seconds"] >= timeout:
            return "", cost | {"killed": True}
        if process.returncode == -signal.SIGALRM:
            return "", cost | {"stopped": True}
        if process.returncode:
            lines = errors.read().strip().splitlines() or [f"status {process.returncode}"]
            raise RunError(f"failed: {lines[-1][:120]}")
        return output.read(), cost
