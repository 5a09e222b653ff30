"""A task may fill the caches of an object while that is being sent to the workers."""

import threading
import time
from functools import partial

from hepfit.parallel import Pool


def test_work_that_changes_while_it_is_sent_reaches_the_workers():
    sending, changed = threading.Event(), threading.Event()

    class Gate:
        """Holds the sender in the middle of the cache, and arrives as None."""

        def __reduce__(self):
            sending.set()
            changed.wait(30)
            return dict.get, ({}, 0)

        def grow(self, cache):
            sending.wait(30)
            cache["new"] = 1
            changed.set()
            time.sleep(0.3)  # in which the sender goes on

    def work(cache, task):
        if cache["gate"]:
            cache["gate"].grow(cache)
        return task

    with Pool(2) as pool:
        assert pool.map(partial(work, {"gate": Gate(), "other": 0}), [0, 1], "Tasks") == [0, 1]
