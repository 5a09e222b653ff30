"""Every study that throws toys resumes from a store, and gives the same result on a cluster."""

from functools import partial
from pathlib import Path

import distributed
import pytest
from support import counting, modifier, sample, workspace

import hepfit
from hepfit.parallel import Pool

UNCERTAIN = modifier("a", "normsys", {"hi": 1.1, "lo": 0.9})
CHANNELS = {
    name: ([sample("s", [3], modifier("mu")), sample("b", [2], UNCERTAIN)], [count])
    for name, count in (("first", 2), ("second", 6))
}
MODEL = hepfit.load(workspace(CHANNELS))
GRID = hepfit.load_grid({s: counting(s, 2, 4, UNCERTAIN) for s in (2, 5)})
STUDIES = {
    "limit": partial(hepfit.limit, MODEL),
    "significance": partial(hepfit.significance, MODEL, toys=100),
    "interval": partial(hepfit.interval, MODEL, method="feldman-cousins", toys=100),
    "bayes": partial(hepfit.limit, hepfit.load(counting(3, 2, 4)), method="bayes", toys=100),
    "distribution": partial(
        hepfit.toy_distribution, MODEL, lambda toys: toys.fit().twice_nll, toys=200
    ),
    "gof": partial(hepfit.gof, MODEL, toys=200),
    "compatibility": partial(hepfit.compatibility, MODEL),
    "power": partial(hepfit.power, MODEL, toys=200),
    "coverage": partial(hepfit.coverage, MODEL, [1, 2], method="wilks"),
    "grid": partial(hepfit.grid, GRID, toys=50),
    "elsewhere": partial(hepfit.elsewhere, GRID, toys=200),
}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.Client(
        n_workers=1, threads_per_worker=1, set_as_default=False, **options
    ) as client:
        yield client


def written():
    return {path: path.stat().st_mtime_ns for path in Path("store").glob("entries/*")}


@pytest.mark.parametrize("name", STUDIES)
def test_study_resumes_on_a_cluster(name, client):
    first = STUDIES[name](workers=1, store="store")
    lost = min(kept := written())
    lost.unlink()
    del kept[lost]
    assert STUDIES[name](scheduler=client, store="store") == first
    assert lost.exists()
    assert kept.items() < (whole := written()).items()
    assert STUDIES[name](workers=1, store="store") == first
    assert written() == whole


def test_toys_of_idle_workers_change_no_result(monkeypatch):
    limit = partial(hepfit.limit, MODEL, precision=0.004, workers=1)
    alone = limit(store="alone")
    monkeypatch.setattr(Pool, "idle_beside", lambda self, tasks: 3)
    assert limit(store="store") == alone
    assert len(written()) > len(list(Path("alone").glob("entries/*")))
