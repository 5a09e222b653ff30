"""A bound that nobody wrote shapes nothing, and a written one is obeyed and named."""

import math

import pytest
from kinds import KINDS
from support import close, counting, limits, modifier, on_off, sample, workspace

import hepfit


def bound_notes(result):
    return [note for note in result.notes if note.kind == "bound"]


def li_ma(on, off, ratio):
    total = on + off
    terms = (
        on * math.log((1 + ratio) / ratio * on / total),
        off * math.log((1 + ratio) * off / total),
    )
    return math.sqrt(2 * sum(terms))


@pytest.mark.parametrize("scale", [1.0, 1e-3, 1e-6])
def test_shapefactor_has_no_upper_bound(scale):
    free = modifier("f", "shapefactor")
    on = [sample("signal", [10], modifier("mu")), sample("background", [scale], free)]
    spec = workspace({"on": (on, [45]), "off": ([sample("background", [2 * scale], free)], [60])})
    result = hepfit.significance(hepfit.load(spec), method="asymptotic")
    assert result.observed == close(li_ma(45, 60, 0.5), 1e-5)
    assert not bound_notes(result)


@pytest.mark.parametrize("kind", ["staterror", "shapesys"])
def test_gamma_has_no_upper_bound(kind):
    model = hepfit.load(counting(1, 1, 40, modifier("g", kind, [30.0])), fix={"mu": 0})
    assert hepfit.fit(model).values["g[0]"] > 30


def bounded(spec, lower, upper):
    spec["measurements"][0]["config"]["parameters"] = [{"name": "k", "bounds": [[lower, upper]]}]
    return hepfit.load(spec)


# In both, the free fit has k well inside its bounds.
AT_ZERO = on_off(60, 100, 0.2, 260, 38), 0, 2
AT_THE_END = on_off(10, 100, 0.1, 100, 10), 0.8, 1.5


@pytest.mark.parametrize(
    ("case", "infer"),
    [
        (AT_ZERO, hepfit.significance),
        (AT_ZERO, lambda model: hepfit.scan(model, [0.0, 1.0])),
        (AT_THE_END, hepfit.limit),
        (AT_THE_END, lambda model: hepfit.cls(model, 4.0)),
        (AT_THE_END, hepfit.interval),
        (AT_THE_END, lambda model: hepfit.fit(model, minos="mu")),
    ],
)
def test_a_bound_behind_any_fit_is_named(case, infer):
    assert "holds k," in bound_notes(infer(bounded(*case)))[0]
    assert not bound_notes(infer(bounded(case[0], 0, 100)))


def test_a_written_bound_of_zero_on_an_alpha_is_named():
    shift = modifier("a", "normsys", {"hi": 1.2, "lo": 0.8})
    spec = counting(10, 100, 100, shift, settings=[{"name": "a", "bounds": [[0, 5]]}])
    assert "holds a," in bound_notes(hepfit.limit(hepfit.load(spec)))[0]


def test_fit_names_the_bound_that_pins_its_poi():
    spec = counting(10, 100, 300, settings=[{"name": "mu", "bounds": [[0, 10]]}])
    assert "holds mu," in bound_notes(hepfit.fit(hepfit.load(spec)))[0]
    assert not bound_notes(hepfit.interval(hepfit.load(spec)))


def uncertain_signal(error, observed):
    signal = sample("signal", [20], modifier("mu"), modifier("mc", "staterror", [20 * error]))
    return hepfit.load(workspace({"SR": ([signal, sample("background", [100])], [observed])}))


def test_a_missing_band_leaves_the_other_limits():
    # The factor reaches 0 at 3σ, which is all that any μ can cost. The +2σ band needs 3.66σ.
    model = uncertain_signal(1 / 3, 100)
    result = hepfit.limit(model, method="asymptotic")
    assert result.expected[4] is None
    assert [note.kind for note in result.notes] == ["missing"]
    tests = [hepfit.cls(model, mu, method="asymptotic") for mu in limits(result)[:5]]
    found = [tests[0].CLs_obs, *(test.CLs_exp[band] for band, test in enumerate(tests[1:]))]
    assert found == close([0.05] * 5, 1e-3)
    assert result.text().splitlines()[-1].split() == ["expected", "+2σ", "none"]
    result.save("limit.json")
    assert hepfit.load_result("limit.json").notes[0].kind == "missing"
    hepfit.plot(result, "limit.png")


def test_a_missing_observed_limit_leaves_the_bands():
    result = hepfit.limit(uncertain_signal(0.7, 100), method="asymptotic")
    assert result.observed is None
    assert [limit is None for limit in result.expected] == [False, False, True, True, True]
    assert result.text().splitlines()[1].split() == ["observed", "none"]
    hepfit.plot(result, "limit.png")


@pytest.mark.parametrize("observed", [0, 1, 30])
def test_every_interval_of_one_profile_is_the_same(observed):
    shift = modifier("a", "histosys", {"hi_data": [2.6], "lo_data": [2.6]})
    model = hepfit.load(counting(3, 2, observed, shift), bounds={"mu": (-50, 50)})
    interval, best = hepfit.interval(model, method="wilks"), hepfit.fit(model, minos=True)
    want = [interval.lower - interval.best_fit, interval.upper - interval.best_fit]
    assert list(best.minos["mu"]) == pytest.approx(want, abs=2e-3)
    plain = hepfit.fit(model)
    # With no events the fit rests where the rate is 0, and its one side is the parabola's.
    sides = plain.profile_errors if observed else (0.0, plain.errors["mu"])
    assert list(sides) == pytest.approx(want, abs=2e-3)


def test_fit_gives_no_interval_that_is_the_parabolas():
    assert hepfit.fit(hepfit.load(counting(100, 1e4, 1.1e4))).profile_errors is None


@pytest.mark.parametrize("study", [hepfit.pulls, hepfit.impacts])
def test_a_bound_that_only_a_refit_meets_is_said_to_be_so(study):
    spec = KINDS["several_pois"]()  # nu is less than one standard deviation above 0
    (note,) = bound_notes(study(hepfit.load(spec)))
    assert note.startswith("a bound holds nu, not at the best fit but in a refit")
    assert not bound_notes(study(hepfit.load(spec, bounds={"nu": (-9, 9)})))


def test_a_grid_says_that_a_bound_holds_only_its_cls():
    signal = sample(
        "signal", [2000], modifier("mu"), modifier("a", "normsys", {"hi": 1.1, "lo": 0.9})
    )
    spec = workspace({"SR": ([signal, sample("background", [100])], [100])})
    assert not bound_notes(hepfit.limit(hepfit.load(spec)))
    (note,) = bound_notes(hepfit.grid(hepfit.load_grid({500: spec}), workers=1))
    assert note.startswith("500: in a fit for CLs at mu = 1, a bound holds a,")
