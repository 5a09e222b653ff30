"""Run independent tasks in this process, in local workers or on a Dask cluster."""

import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from functools import cached_property, partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self, TypeVar

from hepfit.errors import ComputationError, check_count
from hepfit.store import Store
from hepfit.threads import one_blas_thread

if TYPE_CHECKING:
    from hepfit.cluster import Cluster

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Work that ends within so many seconds starts no process, and shows no progress bar.
PATIENCE, BAR_SECONDS = 0.3, 1.0
# Tasks travel in groups that take about this long, which hides the cost of sending them.
GROUP_SECONDS = 0.3
# Groups shrink until each worker has this many left to do, so that all finish together.
LAST_GROUPS = 3
# Waiting for workers is broken off this often to see whether the run has stopped. A worker looks
# for its parent less often.
POLL_SECONDS, PARENT_SECONDS = 0.05, 0.5
MOST_WORKERS = 4096
# An adaptive cluster grows with the work that it can see.
CLUSTER_BACKLOG = 2000
# Each cache of a model fills once, and it has fewer than this.
PICKLE_RETRIES = 50

# A task that opens a pool of its own already has its share of the machine.
_inside_task = ContextVar("inside_task", default=False)


class Pool:
    """Workers for one calculation, as a context manager.

    This process is one of the `workers` (all cores by default), unless `scheduler`, an address
    or a `dask.distributed.Client`, sends everything to a cluster. Every task runs with one BLAS
    thread, so its result does not depend on where it ran. Inside a worker, whether hepfit's or
    one of a `multiprocessing.Pool`, the tasks run in that worker.
    """

    def __init__(self, workers: int | None = None, scheduler: Any = None) -> None:
        if workers is not None:
            workers = check_count("the number of workers", workers, 1, MOST_WORKERS)
        self.nested = _inside_task.get()
        self.workers = 1 if self.nested or _is_daemon() else workers
        self.cluster: Cluster | None = None
        self.scheduler: Any = None if self.nested else scheduler
        self.exits, self.opened = ExitStack(), time.monotonic()
        self.finished = self.total = 0
        self.running = 1

    def __enter__(self) -> Self:
        if self.scheduler is not None:
            from hepfit.cluster import Cluster

            self.cluster = Cluster(self.scheduler, self.exits)
        self.exits.enter_context(one_blas_thread)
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
        if tasks and (self.cluster or (self.workers != 1 and len(tasks) > 1)):
            feeder.start()
        try:
            for _ in tasks:
                self._show(label)
                own = [] if self.cluster or not done.empty() else _take(waiting, 1)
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

    def idle_beside(self, tasks: int) -> int:
        """Return how many of the running local workers the last of some equal tasks leave idle."""
        return -tasks % self.running

    def _feed(
        self, function: Any, waiting: deque[Any], done: SimpleQueue[Any], stop: threading.Event
    ) -> None:
        """Keep the other workers busy with the waiting tasks."""
        if not self.cluster and stop.wait(self.opened + PATIENCE - time.monotonic()):
            return
        pending = set()
        try:
            submit, slots = self._submitter(partial(_work, function))
            result = self.cluster.result if self.cluster else Future.result
            # An empty group comes first, so that no task waits for a worker that is starting.
            pending = {submit([]) for _ in range(slots)}
            while pending and not stop.is_set():
                finished, pending = wait(pending, POLL_SECONDS, FIRST_COMPLETED)
                for future in finished:
                    outcomes, seconds = result(future)
                    for outcome in outcomes:
                        done.put(outcome)
                    share = len(waiting) / (LAST_GROUPS * slots)
                    size = min(len(outcomes) * GROUP_SECONDS / seconds, share)
                    if group := _take(waiting, max(int(size), 1)):
                        pending.add(submit(group))
                if self.cluster and not finished:
                    self.cluster.report_if_empty()
        except (BrokenExecutor, CancelledError, OSError) as error:
            done.put(
                ComputationError(
                    f"the workers were lost ({type(error).__name__}); if memory ran out, use "
                    "fewer. With --store, a run resumes where it stopped"
                )
            )
        except Exception as error:
            done.put(error)
        for future in pending if self.cluster else ():
            future.cancel()

    def _submitter(self, work: Any) -> tuple[Callable[[Sequence[Any]], Future[Any]], int]:
        """Return what starts the work on a group of tasks, and how many groups may be under way."""
        if self.cluster:
            return self.cluster.submitter(work), min(self.total - self.finished, CLUSTER_BACKLOG)
        executor, others = self._processes
        packed = _pickled(work)
        return lambda group: executor.submit(_call_pickled, packed, group), others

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
        self.exits.callback(_shut_down, executor, set(threading.enumerate()))
        self.running += others
        return executor, others

    def _show(self, label: str) -> None:
        is_slow = self.cluster or self.opened + BAR_SECONDS < time.monotonic()
        if is_slow and _is_watched() and not self.nested:
            self._bar.update(0, description=label, completed=self.finished, total=self.total)

    @cached_property
    def _bar(self) -> Any:
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task("")
        return self.exits.enter_context(bar)


def _shut_down(executor: Any, earlier_threads: set[threading.Thread]) -> None:
    """End the workers, and wait for the thread that fed them, which loky leaves to end alone.

    It frees a semaphore as it ends. If Python exited halfway through, loky would report a leak.
    """
    executor.shutdown(kill_workers=True)
    for thread in set(threading.enumerate()) - earlier_threads:
        if thread.name == "QueueFeederThread":
            thread.join(POLL_SECONDS)


def _is_daemon() -> bool:
    """Whether this is a worker of a `multiprocessing.Pool` or the like, which may start none."""
    # Such a worker has imported the module, and other runs are spared the time that takes.
    multiprocessing = sys.modules.get("multiprocessing.process")
    return multiprocessing is not None and bool(multiprocessing.current_process().daemon)


def announce(text: str) -> None:
    """Say what is about to take time, wherever a progress bar would show."""
    if _is_watched() and not _inside_task.get():
        print(text, file=sys.stderr, flush=True)


def _is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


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


def _work(function: Callable[[Any], Any], group: Sequence[Any]) -> tuple[list[Any], float]:
    start = time.perf_counter()
    with one_blas_thread:
        return _outcomes(function, group), time.perf_counter() - start


def _pickled(work: Any) -> bytes:
    """Pack the work once, while the tasks of this process may be filling its caches."""
    import loky

    dumps = loky.backend.reduction.dumps
    for _ in range(PICKLE_RETRIES):
        with suppress(RuntimeError):  # a dictionary changed its size
            return bytes(dumps(work))
    return bytes(dumps(work))


def _call_pickled(work: bytes, group: Sequence[Any]) -> Any:
    return pickle.loads(work)(group)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
