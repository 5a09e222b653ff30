"""Workers, a Dask cluster and stores: none of them changes a result."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import EXAMPLES, counting, run

import hepfit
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


def test_dask_cluster_that_loses_a_worker(search, alone):
    import distributed

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
        flags = ["--host=127.0.0.1", "--no-nanny", "--no-dashboard"]
        workers = [subprocess.Popen([*command, *flags], stderr=subprocess.DEVNULL) for _ in "ab"]
        when_killed = []

        def kill_one():
            wait_for(lambda: len(stored("store")) >= 3)
            workers[0].kill()
            when_killed.append(len(stored("store")))

        try:
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            killer = threading.Thread(target=kill_one)
            killer.start()
            result = hepfit.cls(
                search, method="toys", toys=12_000, scheduler=address, store="store"
            )
            killer.join()
            with distributed.Client(cluster) as client:
                small = hepfit.cls(search, method="toys", toys=100, scheduler=client)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert when_killed[0] < len(stored("store"))
    assert result == alone
    assert small == hepfit.cls(search, method="toys", toys=100, workers=1)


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


def toys(model, **options):
    return hepfit.cls(model, method="toys", workers=1, **options)


def test_more_toys_extend_a_store():
    model = hepfit.load(counting(3, 1.5, 2))
    toys(model, toys=10_000, store="store")
    assert toys(model, toys=30_000, store="store") == toys(model, toys=30_000)
    assert toys(model, toys=500, store="store") == toys(model, toys=500)


def test_adaptive_limit_resumes():
    model = hepfit.load(counting(3, 1.5, 2))
    first = hepfit.limit(model, method="toys", workers=1, store="store")
    for path in stored("store")[::2]:
        path.unlink()
    assert hepfit.limit(model, method="toys", workers=1, store="store") == first


def test_merged_jobs_count_each_toy_once():
    model = hepfit.load(counting(3, 1.5, 2))
    jobs = [toys(model, toys=10_000, seed=seed, store=f"job{seed}") for seed in (1, 2)]
    toys(model, toys=9000, seed=1, store="repeat")
    assert run("merge", "all", "job1", "repeat", "job2", "job1").returncode == 0
    hepfit.merge("all", ["job2"])
    for seed in (0, 1):
        merged = toys(model, seed=seed, store="all")
        assert (merged.toys.thrown, merged.toys.merged_seeds) == (40_000, [1, 2])
        assert merged.CLsb == pytest.approx((jobs[0].CLsb + jobs[1].CLsb) / 2, rel=1e-4)


@pytest.mark.parametrize(
    ("n", "shaping", "options", "cause"),
    [
        (3, {}, {}, "workspace"),
        (2, {"stat_only": True}, {}, "stat_only"),
        (2, {}, {"ensemble": "hybrid"}, "ensemble"),
    ],
)
def test_store_of_something_else_is_refused(n, shaping, options, cause):
    toys(hepfit.load(counting(3, 1.5, 2)), toys=100, store="store")
    other = hepfit.load(counting(3, 1.5, n), **shaping)
    with pytest.raises(hepfit.InputError, match=f"another {cause}"):
        toys(other, toys=100, store="store", **options)
    toys(other, toys=100, store="other", **options)
    with pytest.raises(hepfit.InputError, match=f"differ in {cause}"):
        hepfit.merge("all", ["store", "other"])


def test_damaged_or_newer_store_is_named():
    model = hepfit.load(counting(3, 1.5, 2))
    toys(model, toys=100, store="store")
    stored("store")[0].write_text('{"statistic": [1')
    with pytest.raises(hepfit.InputError, match=r"entries.*is damaged"):
        toys(model, toys=100, store="store")
    Path("store/hepfit-store.json").write_text(json.dumps({"format": 99, "identity": {}}))
    with pytest.raises(hepfit.InputError, match="format 99"):
        toys(model, toys=100, store="store")
