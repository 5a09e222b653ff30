"""Run independent tasks in this process, in local workers or on a Dask cluster."""

import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, wait
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from functools import cached_property
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from hepfit.errors import ComputationError, InputError, check_count, require
from hepfit.store import Store

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Work that ends within this many seconds starts no process and shows no progress bar.
PATIENCE = 0.3
# Tasks travel in groups that take about this long, which hides the cost of sending them.
GROUP_SECONDS = 0.3
# An adaptive cluster grows with the work that it can see.
CLUSTER_BACKLOG = 2000

# A task that opens a pool of its own already has its share of the machine.
_inside_task = ContextVar("inside_task", default=False)


class Pool:
    """Workers for one calculation, as a context manager.

    This process is one of the `workers` (all cores by default), unless `scheduler`, an address
    or a `dask.distributed.Client`, sends everything to a cluster. Every task runs with one BLAS
    thread, so its result does not depend on where it ran.
    """

    def __init__(self, workers: int | None = None, scheduler: Any = None) -> None:
        if workers is not None:
            workers = check_count("the number of workers", workers, 1, 4096)
        self.nested = _inside_task.get()
        self.workers = 1 if self.nested else workers
        self.scheduler: Any = None if self.nested else scheduler
        self.exits, self.opened = ExitStack(), time.monotonic()
        self.finished = self.total = 0

    def __enter__(self) -> Self:
        self.client = None if self.scheduler is None else self._connect()
        if not self.nested:
            self.exits.enter_context(threadpool_limits(1))
        return self

    def __exit__(self, *_: object) -> None:
        self.exits.close()

    def run(
        self, function: Callable[[Task], Outcome], tasks: Sequence[Task], label: str
    ) -> Iterator[tuple[int, Outcome]]:
        """Yield the index and the outcome of each task, as it finishes."""
        waiting, stop = deque(enumerate(tasks)), threading.Event()
        done: SimpleQueue[tuple[int, Outcome] | Exception] = SimpleQueue()
        self.total += len(tasks)
        feeder = threading.Thread(
            target=self._feed, args=(function, waiting, done, stop), daemon=True
        )
        if tasks and (self.client or (self.workers != 1 and len(tasks) > 1)):
            feeder.start()
        try:
            for _ in tasks:
                self._show(label)
                own = [] if self.client or not done.empty() else _take(waiting, 1)
                item = _outcomes(function, own)[0] if own else done.get()
                if isinstance(item, Exception):
                    raise item
                self.finished += 1
                yield item
        finally:
            stop.set()
            if feeder.is_alive():
                feeder.join()

    def map(
        self, function: Callable[[Task], Outcome], tasks: Sequence[Task], label: str
    ) -> list[Outcome]:
        """Return the outcomes in the order of the tasks."""
        done = dict(self.run(function, tasks, label))
        return [done[index] for index in range(len(tasks))]

    def resume(
        self,
        function: Callable[[Task], Outcome],
        tasks: Sequence[Task],
        label: str,
        store: Store | None,
        keys: Sequence[str],
        kind: type[Any],
    ) -> list[Outcome]:
        """Do as `map`, but only for the tasks whose keys the store lacks.

        The store keeps each outcome as a `kind`, unless it is an error that a task returned.
        """
        outcomes: list[Any] = [store and store.get(key, kind) for key in keys]
        missing = [index for index, outcome in enumerate(outcomes) if outcome is None]
        for index, outcome in self.run(function, [tasks[index] for index in missing], label):
            outcomes[missing[index]] = outcome
            if store and not isinstance(outcome, Exception):
                store.put(keys[missing[index]], outcome)
        return outcomes

    def _feed(
        self, function: Any, waiting: deque[Any], done: SimpleQueue[Any], stop: threading.Event
    ) -> None:
        """Keep the other workers busy with the waiting tasks."""
        if not self.client and stop.wait(self.opened + PATIENCE - time.monotonic()):
            return
        pending = set()
        try:
            executor, slots, function = self._executor(function)
            # An empty group comes first, so that no task waits for a worker that is starting.
            pending = {executor.submit(_work, function, _Group()) for _ in range(slots)}
            while pending and not stop.is_set():
                finished, pending = wait(pending, 0.05, FIRST_COMPLETED)
                for future in finished:
                    outcomes, seconds = future.result()
                    for outcome in outcomes:
                        done.put(outcome)
                    size = min(len(outcomes) * GROUP_SECONDS / seconds, len(waiting) / 3 / slots)
                    if group := _take(waiting, max(int(size), 1)):
                        pending.add(executor.submit(_work, function, _Group(group)))
        except (BrokenExecutor, CancelledError, OSError) as error:
            done.put(
                ComputationError(
                    f"the workers were lost ({type(error).__name__}); if memory ran out, use "
                    "fewer. With --store, a run resumes where it stopped"
                )
            )
        except Exception as error:
            done.put(error)
        for future in pending if self.client else ():
            future.cancel()

    def _executor(self, function: Any) -> tuple[Executor, int, Any]:
        """Return the executor, how many groups it may hold, and `function` as it takes it."""
        if not self.client:
            return *self._processes, function
        with warnings.catch_warnings(action="ignore"):  # about the size of a large model
            # As the result of a task it is sent once, and is made again if its worker dies.
            shared = self.client.submit(_Group([function]).pop, pure=False)
        backlog = min(self.total - self.finished, CLUSTER_BACKLOG)
        return self.client.get_executor(pure=False), backlog, shared

    @cached_property
    def _processes(self) -> tuple[Executor, int]:
        import loky  # unlike multiprocessing, it neither forks threads nor reruns the user's script

        others = (self.workers or loky.cpu_count()) - 1
        executor = loky.ProcessPoolExecutor(
            max(others, 1),
            initializer=_follow_parent,
            initargs=(os.getpid(),),
            env=dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"], "1"),
        )
        self.exits.callback(executor.shutdown, kill_workers=True)
        return executor, others

    def _connect(self) -> Any:
        if not isinstance(self.scheduler, str):
            return self.scheduler
        require("distributed", "dask")
        import distributed

        connect: Any = distributed.Client
        try:
            return self.exits.enter_context(
                connect(self.scheduler, timeout=10, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {self.scheduler}: {error}") from None

    def _show(self, label: str) -> None:
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        if watched and not self.nested and (self.client or self.opened + 1 < time.monotonic()):
            self._bar.update(0, description=label, completed=self.finished, total=self.total)

    @cached_property
    def _bar(self) -> Any:
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task("")
        return self.exits.enter_context(bar)


class _Group(deque[Any]):
    """A sequence that Dask passes on as it is; it would search a list for futures."""


def _take(waiting: deque[Any], count: int) -> list[Any]:
    taken: list[Any] = []
    with suppress(IndexError):  # two threads take from it
        while len(taken) < count:
            taken.append(waiting.popleft())
    return taken


def _outcomes(function: Callable[[Any], Any], group: Sequence[Any]) -> list[tuple[int, Any]]:
    token = _inside_task.set(True)
    try:
        return [(index, function(task)) for index, task in group]
    finally:
        _inside_task.reset(token)


def _work(function: Callable[[Any], Any], group: _Group) -> tuple[list[tuple[int, Any]], float]:
    start = time.perf_counter()
    with threadpool_limits(1):
        return _outcomes(function, group), time.perf_counter() - start


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
