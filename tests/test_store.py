"""A store changes no result, and holds the pieces of one calculation only."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import scipy.stats
from support import counting, run

import hepfit
from hepfit.store import MANIFEST, Store, as_json


def stored(folder):
    return list(Path(folder).glob("entries/*.json"))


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


def test_of_runs_that_start_together_one_gets_the_folder():
    barrier = threading.Barrier(4)

    def start(folder, name):
        barrier.wait()
        try:
            Store(folder, {"model": name}).put(name, [1.0])
        except hepfit.InputError as error:
            return str(error)

    with ThreadPoolExecutor(4) as threads:
        for attempt in range(50):
            errors = list(threads.map(start, [f"mixed{attempt}"] * 4, "abcd"))
            assert sum("made with another model" in error for error in errors if error) == 3
            assert len(stored(f"mixed{attempt}")) == 1
            assert not any(list(threads.map(start, [f"same{attempt}"] * 4, "aaaa")))


def test_store_without_its_manifest_serves_only_its_own_model():
    model, other = (hepfit.load(counting(3, 1.5, n)) for n in (2, 3))
    first = toys(model, toys=100, store="store")
    toys(other, toys=100, store="other")
    Path("store", MANIFEST).unlink()
    with pytest.raises(hepfit.InputError, match=f"lost its {MANIFEST}"):
        toys(other, toys=100, store="store")
    with pytest.raises(hepfit.InputError, match=f"lost its {MANIFEST}"):
        hepfit.merge("store", ["other"])
    with pytest.raises(hepfit.InputError, match=f"has no {MANIFEST}"):
        hepfit.merge("other", ["store"])
    assert toys(model, toys=100, store="store") == first


def test_pieces_copied_from_another_store_are_refused():
    model, other = (hepfit.load(counting(3, 1.5, n)) for n in (2, 3))
    toys(model, toys=100, store="store")
    toys(other, toys=100, store="other")
    shutil.copy(stored("other")[0], "store/entries")
    with pytest.raises(hepfit.InputError, match=r"entries.* another workspace"):
        toys(model, toys=100, store="store")
    with pytest.raises(hepfit.InputError, match=r"entries.* another workspace"):
        hepfit.merge("all", "store")
    assert not list(Path("all/merged").iterdir())


def test_run_does_not_write_to_a_folder_that_another_has_taken():
    first = Store("store", {"model": "a"})
    shutil.rmtree("store")
    second = Store("store", {"model": "b"})
    with pytest.raises(hepfit.InputError, match="another model"):
        first.put("key", [1.0])
    assert second.get("key", list[float]) is None


def test_option_that_a_store_predates_matches_where_it_is_unset():
    Store("store", {"origin": {"digest": "a"}}).put("key", [1.0, float("nan")])
    later = Store("store", {"origin": {"digest": "a", "new": []}, "newer": None})
    assert later.get("key", list[float | None]) == [1.0, None]
    with pytest.raises(hepfit.InputError, match="another mass"):
        Store("store", {"origin": {"digest": "a", "mass": 0}})


def test_priors_without_a_name_are_told_apart():
    def prior(*heights):
        return as_json(scipy.stats.rv_histogram((heights, [0, 1, 2]), density=True)())

    assert prior(1, 2) == prior(1, 2) != prior(2, 1)
    assert as_json(scipy.stats.gamma(2, scale=3)) == ["gamma", (2,), {"scale": 3}]
