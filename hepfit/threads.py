"""One BLAS thread, for the API, the command line and workers alike.

Most products here are too small for threads to help, and on busy cores their waiting for each other
makes a fit several times slower. More cores are used through workers.
"""

import os
import sys
import threading
from contextlib import ContextDecorator, ExitStack
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """Finding them takes a millisecond, so it is done again only after further `modules` load."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _OneBlasThread(ContextDecorator):
    """Holds BLAS to one thread until the last of its users in any of Python's threads has left."""

    def __init__(self) -> None:
        self.lock, self.users, self.limits = threading.RLock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            self.users += 1
            if self.users == 1:
                self.renew()

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limits.close()

    def hold_from_the_start(self) -> None:
        """Set a process up before it imports NumPy, which is quicker than to limit it later."""
        if "numpy" not in sys.modules:
            os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
            self.users += 1

    def renew(self) -> None:
        """Hold a library that was loaded since, too. SciPy brings its own."""
        with self.lock:
            if self.users:
                self.limits.enter_context(_libraries(len(sys.modules)).limit(limits=1))


one_blas_thread = _OneBlasThread()
