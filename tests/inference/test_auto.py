"""The default method takes toys exactly where the formulas fail."""

import sys
from pathlib import Path

import numpy as np
import pytest
from grid_support import counting_grid
from kinds import KINDS
from scipy import stats
from support import counting, limits, modifier, on_off, sample, workspace, write

import hepfit
from hepfit.cli.group import cli


def test_no_events_exclude_three():
    result = hepfit.limit(hepfit.load(counting(1, 0.01, 0)), workers=1)
    assert (result.method, result.note_kinds) == ("toys", ["few-events"])
    assert limits(result)[:4] == pytest.approx([2.996] * 4, abs=0.03)
    assert result.asymptotic.observed == pytest.approx(1.92, abs=0.1)
    assert "asymptotic" in result.text()
    result.save("result.json")
    assert hepfit.load_result("result.json") == result


@pytest.mark.parametrize(
    ("function", "formulas", "toys"),
    [
        (hepfit.limit, "asymptotic", "toys"),
        (hepfit.cls, "asymptotic", "toys"),
        (hepfit.significance, "asymptotic", "toys"),
        (hepfit.interval, "wilks", "feldman-cousins"),
    ],
)
def test_the_choice_does_not_follow_the_signal_region(function, formulas, toys):
    uncertain = modifier("a", "normsys", {"hi": 1.3, "lo": 0.7})
    for n in (3, 20):
        few, many = (hepfit.load(counting(5, b, n, uncertain)) for b in (8, 12))
        assert function(few, toys=50, workers=1).method == toys

        assert function(many).method == formulas


def test_few_events_in_a_control_region_count_too():
    assert hepfit.limit(hepfit.load(on_off(20, 100, 0.03, 100, 3)), toys=50).method == "toys"
    assert hepfit.limit(hepfit.load(on_off(20, 100, 3, 100, 300))).method == "asymptotic"


def test_a_signal_that_can_vanish_needs_toys_however_many_events():
    spec = counting(30, 1000, 1000)
    efficiency = modifier("e", "normsys", {"hi": 2.5, "lo": 0.4})
    spec["channels"][0]["samples"][0]["modifiers"].append(efficiency)
    assert hepfit.cls(hepfit.load(spec), toys=50, workers=1).method == "toys"


def test_a_signal_that_can_take_any_shape_needs_toys():
    signal = sample("s", [3] * 8, modifier("mu"), modifier("g", "shapesys", [1] * 8))
    background = sample("b", [60] * 8, modifier("a", "normsys", {"hi": 1.3, "lo": 0.7}))
    model = hepfit.load(workspace({"SR": ([signal, background], [60] * 8)}))
    assert hepfit.significance(model, toys=50, workers=1).method == "toys"


def test_the_fewest_events_that_keep_the_formulas_cover_93_percent():
    assert hepfit.cls(hepfit.load(counting(1, 9.9, 10)), toys=50).method == "toys"
    counts = np.arange(45)
    results = [hepfit.limit(hepfit.load(counting(1, 10.01, n))) for n in counts.tolist()]
    assert {result.method for result in results} == {"asymptotic"}
    ends = np.array([result.observed for result in results])
    # The coverage is least just beyond a limit.
    missed = [stats.poisson.cdf(n, 10.01 + end) for n, end in zip(counts, ends, strict=True)]
    assert max(missed) < 0.07


def test_a_grid_says_which_method_each_point_used():
    def grid(*backgrounds):
        return [counting_grid({1: 5}, b=b, n=b, method="auto", toys=100) for b in backgrounds]

    assert [item.method for item in grid(2, 50)] == ["toys", "asymptotic"]
    channels = {
        name: ([sample("s", [5], modifier("mu")), sample("b", [b])], [b])
        for name, b in (("low", 2), ("high", 50))
    }
    result = hepfit.channels(hepfit.load(workspace(channels)), toys=100, workers=1)
    assert {row.name: row.method for row in result.channels} == {
        "low": "toys",
        "high": "asymptotic",
    }
    assert result.method == "auto"
    assert "method" in result.text()


def test_a_terminal_is_told_why_before_the_toys_begin(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    hepfit.limit(hepfit.load(counting(3, 1.5, 2)), toys=50, workers=1)
    shown = capsys.readouterr().err
    assert "asymptotic CLs" in shown
    assert "events carry the sensitivity" in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [({"ensemble": "hybrid"}, "belongs to the method 'toys'"), ({"toys": 0}, "number of toys")],
)
def test_options_are_checked_whatever_is_chosen(options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.limit(hepfit.load(counting(10, 100, 100)), **options)


def test_toys_that_are_asked_for_and_not_needed_get_a_note():
    result = hepfit.limit(hepfit.load(counting(10, 100, 100)), toys=500)
    assert (result.method, result.note_kinds) == ("asymptotic", ["choice"])


@pytest.mark.parametrize("command", ["cls", "significance", "interval"])
def test_toys_that_auto_takes_can_be_drawn(command):
    write("few.json", counting(3, 1.5, 2))
    cli.main([command, "few.json", "--plot", "toys.svg"], standalone_mode=False)
    assert "Toys" in Path("toys.svg").read_text(encoding="utf-8")


def test_jackknife_chooses_for_each_omission():
    channels = {
        name: ([sample("s", [s], modifier("mu")), sample("b", [b])], [n])
        for name, s, b, n in (("few", 1, 0.01, 0), ("many", 30, 100, 100))
    }
    result = hepfit.jackknife(hepfit.load(workspace(channels)), workers=1)
    assert (result["few"].method, result["many"].method) == ("asymptotic", "toys")
    assert result["many"].observed == pytest.approx(2.996, abs=0.03)
    assert "toys" in result.text()


def test_penalty_on_the_poi_takes_toys():
    result = hepfit.limit(hepfit.load(KINDS["unfolding"]()), toys=60, workers=1)
    assert result.method == "toys"
    assert "penalty" in result.notes[0]
    assert result.expected[2] < 0.8 * result.asymptotic.expected[2]


@pytest.mark.parametrize("infer", [hepfit.limit, hepfit.cls, hepfit.significance])
def test_the_formulas_quote_the_count_that_chooses_toys(infer):
    model = hepfit.counting(signal=[3, 2], background=[2, 4], observed=[3, 5], uncertainty=[1, 1])
    chosen, formulas = infer(model, toys=200, workers=1), infer(model, method="asymptotic")
    assert "events carry" in formulas.notes[0]
    assert chosen.notes[0].split(",")[0] == formulas.notes[0].split(",")[0]
