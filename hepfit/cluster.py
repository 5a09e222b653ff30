"""A Dask cluster as an executor, which runs work only where the same hepfit is installed."""

import hashlib
import logging
import pickle
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

from hepfit.errors import ComputationError, InputError, require
from hepfit.version import __version__

# A batch system may take hours to start a worker, so a run waits. It first says so after the few
# seconds in which a local worker starts, and then seldom enough not to fill a log.
FIRST_NOTICE_SECONDS, NEXT_NOTICE_SECONDS = 5.0, 600.0
CONNECT_SECONDS = 10


class Cluster:
    """The scheduler at an address, or that of a `dask.distributed.Client`."""

    def __init__(self, scheduler: Any, exits: ExitStack) -> None:
        require("distributed", "dask")
        import distributed

        self.dask: Any = distributed
        self.client = scheduler
        if not isinstance(scheduler, self.dask.Client):
            try:
                client = self.dask.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
            self.client = exits.enter_context(client)
        self.next_check = time.monotonic() + FIRST_NOTICE_SECONDS

    def submitter(self, function: Callable[[Any], Any]) -> Callable[[Sequence[Any]], Future[Any]]:
        """Return what starts `function` on a group of tasks. `result` reads what comes back."""
        dumps = self.dask.protocol.pickle.dumps
        # Work travels as bytes, which only a worker that has passed the check unpacks. A worker
        # that Dask itself cannot unpack a task for drops out, and the task waits for ever.
        with warnings.catch_warnings(action="ignore"):  # about the size of a large model
            # As the result of a task it is sent once, and is made again if its worker dies.
            shared = self.client.submit(bytes, dumps(function), pure=False)
        submit = partial(self.client.get_executor(pure=False).submit, _checked_call(), edition())
        return lambda group: submit(shared, dumps(group))

    def result(self, future: Future[Any]) -> Any:
        try:
            fault, outcome = future.result()
        except self.dask.KilledWorker:
            raise ComputationError(
                "each worker that took up one piece died; if memory ran out, give them more. "
                "With --store, a run resumes where it stopped"
            ) from None
        if fault:
            raise InputError(f"{fault}; install this hepfit, {edition()}, on every worker")
        return outcome

    def report_if_empty(self) -> None:
        """Tell the user now and then if the run is waiting for a worker."""
        if time.monotonic() < self.next_check:
            return
        pause = FIRST_NOTICE_SECONDS
        if not self.client.nthreads():
            pause = NEXT_NOTICE_SECONDS
            logging.getLogger("hepfit").warning(
                "The Dask cluster at %s has no workers. hepfit is waiting for one: start some, "
                "or stop the run with Ctrl-C.",
                self.client.scheduler.address,
            )
        self.next_check = time.monotonic() + pause


@cache
def edition() -> str:
    """Name this hepfit by its version and its source, since checkouts share a version."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("[!.]*.py")):
        if ".ipynb_checkpoints" not in path.parts:
            digest.update(path.read_text(encoding="utf-8").encode())
    return f"version {__version__} with source {digest.hexdigest()[:8]}"


def _checked_call() -> Callable[[str, bytes, bytes], tuple[str | None, Any]]:
    """Return what a worker runs. A nested function is sent whole, so it needs no hepfit there."""

    def hepfit_work(wanted: str, function: bytes, group: bytes) -> tuple[str | None, Any]:
        from importlib import import_module

        worker = f"the Dask worker at {import_module('distributed').get_worker().address}"
        try:
            version = import_module("hepfit.version").__version__
            import_module("hepfit.model.model")
        except Exception as error:
            return f"{worker} cannot import hepfit ({error})", None
        try:
            found = import_module("hepfit.cluster").edition()
        except ImportError:
            found = f"an earlier source of version {version}"
        if found != wanted:
            return f"{worker} has another hepfit, {found}", None
        return None, pickle.loads(function)(pickle.loads(group))

    return hepfit_work
