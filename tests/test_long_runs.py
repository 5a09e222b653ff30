"""Workers and a Dask cluster: neither changes a result."""

import multiprocessing
import os
import pty
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import threadpoolctl
from support import EXAMPLES, ROOT

import hepfit
from hepfit import cluster as clusters
from hepfit.parallel import Pool

SEARCH = EXAMPLES / "search.json"
COMMAND = [sys.executable, "-m", "hepfit", "cls", SEARCH, "--method", "toys", "--toys", "12000"]


@pytest.fixture(scope="module")
def alone(search):
    return hepfit.cls(search, method="toys", toys=12_000, workers=1)


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stored(folder):
    return list(Path(folder).glob("entries/*.json"))


def test_tasks_reach_other_processes():
    def work(task):
        Path(str(os.getpid())).touch()
        while len(os.listdir()) < 2 and task == 0:  # noqa: PTH208
            time.sleep(0.01)
        return task**2

    with Pool(workers=2) as pool:
        assert dict(pool.run(work, range(20), "")) == {task: task**2 for task in range(20)}
    assert len(list(Path().iterdir())) == 2


def test_two_workers_give_the_same_result(search, alone):
    assert hepfit.cls(search, method="toys", toys=12_000, workers=2) == alone


def test_toys_inside_a_multiprocessing_pool(search, alone):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        options = {"method": "toys", "toys": 12_000, "workers": 2}
        assert pool.apply(hepfit.cls, [search], options) == alone


def test_pools_in_several_threads_restore_blas():
    def threads():
        return {item["num_threads"] for item in threadpoolctl.threadpool_info()}

    with threadpoolctl.threadpool_limits(2):
        first, second = Pool().__enter__(), Pool().__enter__()
        first.__exit__()
        during = threads()
        second.__exit__()
        assert (during, threads()) == ({1}, {2})


@contextmanager
def local_cluster():
    """Give an empty cluster on loopback, and a function that starts a worker for it."""
    import distributed

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    flags = ["--nthreads=1", "--host=127.0.0.1", "--no-nanny", "--no-dashboard"]
    workers = []

    def start_worker(**environment):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        environment = os.environ | environment
        workers.append(
            subprocess.Popen(command + flags, stderr=subprocess.DEVNULL, env=environment)
        )
        return workers[-1]

    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        try:
            yield cluster, start_worker
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_dask_cluster_that_loses_a_worker(search, alone):
    when_killed = []

    def kill_one():
        wait_for(lambda: len(stored("store")) >= 3)
        workers[0].kill()
        when_killed.append(len(stored("store")))

    with local_cluster() as (cluster, start_worker):
        workers = [start_worker(), start_worker()]
        wait_for(lambda: len(cluster.scheduler.workers) == 2)
        killer = threading.Thread(target=kill_one)
        killer.start()
        address = cluster.scheduler_address
        result = hepfit.cls(search, method="toys", toys=12_000, scheduler=address, store="store")
        killer.join()
        with cluster.get_client() as client:
            small = hepfit.cls(search, method="toys", toys=100, scheduler=client)
    assert when_killed[0] < len(stored("store"))
    assert result == alone
    assert small == hepfit.cls(search, method="toys", toys=100, workers=1)


def test_empty_dask_cluster_is_reported_and_awaited(caplog, monkeypatch):
    monkeypatch.setattr(clusters, "FIRST_NOTICE_SECONDS", 0.1)

    def start_late():
        wait_for(lambda: "has no workers" in caplog.text)
        start_worker()

    with local_cluster() as (cluster, start_worker):
        threading.Thread(target=start_late, daemon=True).start()
        with Pool(scheduler=cluster.scheduler_address) as pool:
            assert pool.map(abs, [-1, -2], "") == [1, 2]
    assert caplog.text.count("has no workers") == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("__init__.py", "import a_missing_library", "cannot import hepfit.*a_missing_library"),
        ("version.py", "__version__ = '0.0.1'", "another hepfit, version 0.0.1"),
        ("edited.py", "edited = True", "another hepfit, version .* with source"),
        ("cluster.py", "raise ImportError", "another hepfit, an earlier source"),
    ],
)
def test_dask_worker_without_this_hepfit_is_refused(search, tmp_path, name, content, cause):
    (shutil.copytree(ROOT / "hepfit", tmp_path / "other" / "hepfit") / name).write_text(content)
    with local_cluster() as (cluster, start_worker):
        start_worker(PYTHONPATH=str(tmp_path / "other"))
        with pytest.raises(hepfit.InputError, match=f"worker at tcp://127.0.0.1.* {cause}"):
            hepfit.cls(search, method="toys", toys=100, scheduler=cluster.scheduler_address)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_interrupted_run_leaves_no_worker_and_resumes(search, alone, how):
    command = [*COMMAND, "--store", "store", "--workers", "2", "-o", "result.json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        wait_for(lambda: len(stored("store")) >= 6 and psutil.Process(process.pid).children())
        children = psutil.Process(process.pid).children()
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        message = process.stderr.read().decode()
    assert process.returncode
    assert how == signal.SIGKILL or "Traceback" not in message
    for child in children:
        with suppress(psutil.NoSuchProcess):
            wait_for(lambda child=child: child.status() == psutil.STATUS_ZOMBIE)
    assert not Path("result.json").exists()
    before = {path: path.stat().st_mtime_ns for path in stored("store")}
    assert hepfit.cls(search, method="toys", toys=12_000, workers=1, store="store") == alone
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_terminal_shows_progress():
    reader, terminal = pty.openpty()
    shown = b""
    command = [*COMMAND[:-1], "100000000", "--workers", "1"]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        while b"Toys" not in shown:
            shown += os.read(reader, 1000)
        process.kill()
    os.close(reader)
    assert b"%" in shown
