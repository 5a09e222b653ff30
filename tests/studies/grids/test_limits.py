"""Limits on a grid: their values, failures, workers and the store."""

import json
from pathlib import Path

import pytest
from closed_forms import Counting
from grid_support import background, counting_grid, example, example_grid, patchset, signal
from support import close, counting, limits, read, run, write

import hepfit


def test_closed_form():
    result = counting_grid({200: 30.0, 100: 12.0})
    assert [(point.name, point.values) for point in result.points] == [
        ("200", [200]),
        ("100", [100]),
    ]
    for point, s in zip(result.points, (30, 12), strict=True):
        exact = Counting(s, 100, 110)
        assert limits(point) == close(exact.cls_limits(0.95), 1e-5)
        want = [exact.cls(1), *(exact.expected_cls(1, band) for band in range(-2, 3))]
        assert [point.CLs_obs, *point.CLs_exp] == close(want, 1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"cl": 0.9, "asimov": "prefit", "inject": 0.5},
        {"method": "wilks"},
        {"method": "toys", "toys": 500, "seed": 3},
        {"method": "bayes", "prior": "jeffreys", "toys": 200},
    ],
    ids=lambda options: options.get("method", "asymptotic"),
)
def test_every_method_gives_what_limit_gives(options):
    result, model = counting_grid({1: 20}, **options), hepfit.load(counting(20, 100, 110))
    (point,), alone = result.points, hepfit.limit(model, workers=1, **options)
    assert (limits(point), result.method_name) == (limits(alone), alone.method_name)
    assert (
        result.settings.items()
        >= {k: v for k, v in options.items() if k not in ("cl", "method")}.items()
    )
    if options.get("method") == "toys":
        test = hepfit.cls(model, workers=1, **options)
        assert (point.CLs_obs, point.CLs_errors[0]) == (test.CLs_obs, test.CLs_obs_error)
        assert point.errors == [alone.observed_error, *alone.expected_error]
    result.save("grid.json")
    assert hepfit.load_result("grid.json") == result


def test_toys_mark_a_cls_that_is_a_bound():
    result = counting_grid({1: 200}, method="toys", toys=300)
    test = hepfit.cls(hepfit.load(counting(200, 100, 110)), method="toys", toys=300, workers=1)
    assert result.points[0].CLs_bounds == [name for name in test.bounds if "CL" not in name] != []
    assert f"{test.bounds[0]} CLs" in result.csv().splitlines()[1]


def test_patch_set_with_nuisance_parameters():
    base, patches = example("bump_hunt")
    point, patch = example_grid("bump_hunt").points[15], read(patches)["patches"][15]["patch"]
    model = hepfit.load(base, patches=[patch])
    assert limits(point) == close(limits(hepfit.limit(model)), 1e-6)
    assert point.CLs_obs == close(hepfit.cls(model).CLs_obs, 1e-6)


def test_failed_points_are_reported_and_the_others_go_on():
    points = {(1,): [signal(40)], (2,): [signal(0)], (3,): [signal(9, 4)], (4,): [signal([1, 2])]}
    write("set.json", patchset(background(), points | {(5,): [signal(35)], (6,): [signal(9)]}))
    done = run("grid", write("bkg.json", background()), "set.json", "--json", "-o", "out.json")
    result = json.loads(done.stdout)
    assert (done.returncode, read("out.json")) == (1, result)
    assert "3 points failed" in done.stderr
    assert [point["name"] for point in result["points"]] == ["p_1", "p_5", "p_6"]
    causes = ["no rate depends on mu", "/channels/4/samples/0", "length"]
    assert all(x in item["cause"] for x, item in zip(causes, result["failed"], strict=True))
    first, second = result["ranges"]["observed"]
    assert (first["low"], first["high"], second["low"], second["open_low"]) == (1, 1, 5, True)


def test_an_option_that_fails_every_point_is_bad_input():
    signals = hepfit.load_grid({1: counting(5, 10, 12)}, fix="absent")
    with pytest.raises(hepfit.InputError, match=r"every point failed.*no parameter 'absent'"):
        hepfit.grid(signals)


def test_store_resumes_but_never_with_a_changed_point():
    first = counting_grid({1: 30, 2: 20}, store="store")
    for path in Path("store/entries").iterdir():  # a marker shows which points were not redone
        path.write_text(path.read_text().replace('"CLs_errors":[]', '"CLs_errors":[7]'))
    second = counting_grid({1: 30, 2: 21, 3: 10}, store="store")
    assert [point.CLs_errors for point in second.points] == [[7], [], []]
    assert limits(second.points[0]) == limits(first.points[0])
    with pytest.raises(hepfit.InputError, match="another confidence level"):
        counting_grid({1: 30}, store="store", cl=0.9)


def test_a_cluster_gives_the_same_result():
    distributed = pytest.importorskip("distributed")
    whole = patchset(background(), {(1,): [signal(40)], (2,): [signal(0)], (3,): [signal(9, 4)]})
    signals = hepfit.load_grid(background(), whole)
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        assert hepfit.grid(signals, scheduler=client) == hepfit.grid(signals, workers=1)


@pytest.mark.parametrize("hidden", [{"blind": True}, {"mask": "SR[0]"}], ids=["blind", "mask"])
def test_hidden_counts_leave_no_trace(hidden):
    traces = []
    for count in (7, 31):
        base = background()
        base["channels"][0]["samples"][0]["data"] = [10, 20]
        base["observations"][0]["data"] = [count, 22]
        whole = patchset(base, {(1,): [signal([30, 30])], (2,): [signal([3, 3])]})
        result = hepfit.grid(hepfit.load_grid(base, whole, **hidden), store=f"s{count}", workers=1)
        traces.append([result, sorted(path.name for path in Path(f"s{count}").rglob("*"))])
    assert traces[0] == traces[1]
    assert ("observed" in result.ranges) == ("mask" in hidden)


def test_command_takes_masses_and_keeps_its_inputs():
    files = [f"{m}={write(f'{m}.json', counting(s, 100, 110))}" for m, s in ((1.5, 40), (2, 10))]
    done = run("grid", *files, "--axis", "m", "--unit", "TeV")
    assert done.returncode == 0
    assert "Excluded at 95% CL: m [TeV]\n  observed      1.5 (last point) to 1.6" in done.stdout
    assert run("grid", *files, "-o", "2.json").returncode == 2
    assert read("2.json") == counting(10, 100, 110)
