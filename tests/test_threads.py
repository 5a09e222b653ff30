"""The one BLAS thread policy."""

import pickle

import threadpoolctl

import hepfit


def threads():
    return {item["num_threads"] for item in threadpoolctl.threadpool_info()}


def test_a_public_function_has_one_thread_and_gives_the_others_back():
    seen = []

    class Yields:
        def __array__(self, dtype=None, copy=None):
            seen.append(threads())
            return hepfit.Cost(hepfit.counting(1, 1, 1)).start

    with threadpoolctl.threadpool_limits(2):
        before = threads()
        hepfit.counting(Yields(), [10], [10])
        assert seen[0] == {1}
        assert threads() == before


def test_a_public_function_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(hepfit.limit)) is hepfit.limit
