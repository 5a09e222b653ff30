"""An envelope against separate models of its alternatives."""

import numpy as np
import pytest
from kinds import KINDS
from scipy import stats

import hepfit
from hepfit.minimize import envelope

EDGES = np.linspace(100, 160, 31)
SHAPES = {"exp": "exponential(c)", "pow": "power_law(p)", "poly": "bernstein(1, a, b)"}
PARAMETERS = np.array([1, 1, 2])


def counts(seed):
    shape = (
        np.diff(-(EDGES**-1.5)) / (100**-1.5 - 160**-1.5) + np.diff(-np.exp(-EDGES / 50)) * 10.57
    )
    peak = np.diff(stats.norm.cdf(EDGES, 125, 4))
    return np.random.default_rng(seed).poisson(2500 * shape + 100 * peak)


def built(shape=None, seeds=(4,)):
    builder = hepfit.Builder()
    for number, seed in enumerate(seeds):
        channel = builder.channel(f"c{number}", counts(seed), edges=EDGES)
        channel.density("signal", "gaussian(125, 4)", 100).normfactor("mu")
        if shape:
            channel.density("bkg", shape, 5000).normfactor("n")
        else:
            own = {name: text.replace("(c", f"(c{number}") for name, text in SHAPES.items()}
            own |= {"pow": f"power_law(p{number})", "poly": f"bernstein(1, a{number}, b{number})"}
            channel.envelope("bkg", own, 5000, index=f"i{number}").normfactor(f"n{number}")
    return builder


def separately(mu):
    """Return −2 ln L with its penalty for each alternative, with μ held or else free."""
    fix = {} if mu is None else {"mu": mu}
    fits = [hepfit.fit(hepfit.load(built(shape), fix=fix)) for shape in SHAPES.values()]
    return np.array([item.twice_nll for item in fits]) + PARAMETERS


def test_the_profile_is_the_lowest_of_the_separate_ones():
    model, values = hepfit.load(built()), [0.0, 1.5, 4.0]
    table, free = np.array([separately(mu) for mu in values]), separately(None)
    assert len(set(table.argmin(axis=1))) > 1
    best = hepfit.fit(model)
    assert (best.twice_nll, best.values["i0"]) == pytest.approx((free.min(), free.argmin()))
    assert f"the fits take {list(SHAPES)[free.argmin()]}" in best.notes[0]
    scan = hepfit.scan(model, values)
    assert scan.twice_delta_nll == pytest.approx(table.min(axis=1) - free.min(), abs=1e-5)
    interval = hepfit.interval(model, 0.95, method="wilks")
    assert separately(interval.upper).min() - free.min() == pytest.approx(3.8415, abs=2e-3)
    found = hepfit.significance(model, method="asymptotic").observed
    assert found**2 == pytest.approx(table[0].min() - free.min(), abs=1e-5)


def test_each_toy_takes_its_own_alternative():
    toys = hepfit.draw_toys(hepfit.load(built()), 40, at={"i0": 1, "p0": -2.5})
    each = [toys.fit({"i0": number}).twice_nll for number in range(3)]
    best = toys.fit()
    assert best.twice_nll == pytest.approx(np.min(each, axis=0), abs=2e-3)
    assert len(set(best.values["i0"])) > 1


def test_a_held_index_gives_the_plain_model():
    held, plain = hepfit.load(built(), fix={"i0": 2}), hepfit.load(built(SHAPES["poly"]))
    found, want = (hepfit.limit(model, method="asymptotic") for model in (held, plain))
    assert [found.observed, *found.expected] == pytest.approx([want.observed, *want.expected], 1e-3)
    assert sorted(hepfit.Cost(held).names) == ["a0", "b0", "mu", "n0"]


@pytest.mark.parametrize("most", [128, 3])
def test_two_envelopes_take_the_best_pair(monkeypatch, most):
    monkeypatch.setattr(envelope, "MOST_COMBINATIONS", most)
    model = hepfit.load(built(seeds=(4, 7)), fix={"mu": 2})
    pairs = [model.derive(fix={"i0": i, "i1": j}) for i in range(3) for j in range(3)]
    assert hepfit.fit(model).twice_nll == pytest.approx(min(hepfit.fit(x).twice_nll for x in pairs))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (hepfit.posterior, "no posterior; take one with --fix i0=0"),
        (hepfit.evidence, "no posterior"),
        (lambda model: hepfit.limit(model, method="bayes"), "no posterior"),
        (hepfit.Cost, "continuous parameters"),
        (lambda model: model.derive(fix={"i0": 0.5}), "must be 0 for 'exp', 1 for 'pow', 2 for"),
        (lambda model: model.derive(fix={"i0": 3}), "must be 0 for"),
        (lambda model: hepfit.draw_toys(model, 2).fit({"i0": 0.5}), "only their numbers"),
        (lambda model: model.derive(poi="i0"), "cannot be a POI"),
    ],
)
def test_what_has_no_meaning_is_refused(call, message):
    with pytest.raises(hepfit.InputError, match=message):
        call(hepfit.load(built()))


def test_the_expected_limit_is_the_observed_one_of_its_asimov_data():
    builder = hepfit.Builder().parameter("i", 1).parameter("a", 0.2).parameter("b", 0.4)
    channel = builder.channel("mass", edges=EDGES)
    channel.density("signal", "gaussian(125, 4)", 100).normfactor("mu")
    shapes = {"exp": SHAPES["exp"], "poly": SHAPES["poly"]}
    channel.envelope("bkg", shapes, 5000, index="i").normfactor("n")
    model = hepfit.load(builder, blind=True)
    expected = hepfit.limit(model, method="asymptotic").expected[2]
    background = model.derive(data=model.derive(fix={"mu": 0}).data)
    rise = hepfit.scan(background, [expected]).twice_delta_nll[0]
    assert rise == pytest.approx(stats.norm.isf(0.025) ** 2, rel=2e-3)


def test_the_curve_is_the_fit_and_its_lower_panel_the_residuals():
    result = hepfit.yields(hepfit.load(built()))
    upper, lower = hepfit.plot(result, "curve.png", picture="curve").figure.axes
    fitted = result["c0"].postfit
    assert upper.lines[0].get_ydata() == pytest.approx(fitted.total.values)
    assert lower.lines[-1].get_ydata() == pytest.approx(counts(4) - fitted.background.values)


def test_a_functions_own_parameter_has_its_impact_within_that_function():
    model = hepfit.load(KINDS["envelope"]())
    alone = hepfit.impacts(model.derive(fix={"region_continuum_index": 1}), workers=1)["power"]
    got = hepfit.impacts(model, workers=1)["power"]
    assert got.postfit_up * got.postfit_down < 0
    assert (got.postfit_up, got.postfit_down) == pytest.approx(
        (alone.postfit_up, alone.postfit_down), abs=1e-3
    )


def test_a_steep_curve_has_a_round_unit_and_residuals_that_empty_bins_do_not_dwarf():
    edges = np.geomspace(100, 1000, 31)
    builder = hepfit.Builder()
    observed = np.round(2000 * np.diff(-np.exp(-edges / 50)))
    channel = builder.channel("c", observed, edges=edges, label="m [GeV]")
    channel.density("signal", "gaussian(200, 9)", 5).normfactor("mu")
    channel.density("bkg", "exponential(c)", observed.sum()).normfactor("n")
    result = hepfit.yields(hepfit.load(builder))
    upper, lower = hepfit.plot(result, "curve.png", picture="curve").figure.axes
    assert upper.get_ylabel() == "Events / 10 GeV"
    assert max(np.abs(lower.get_ylim())) < 5


def test_a_scan_expects_its_signals_over_the_fitted_function():
    def expected(start):
        builder = hepfit.Builder()
        channel = builder.channel("c", counts(4), edges=EDGES)
        channel.density("signal", "gaussian(mass, 4)", 100).normfactor("mu")
        channel.density("bkg", "exponential(c)", 5000).normfactor("n")
        builder.parameter("c", start).parameter("mass", 125, fixed=True)
        signals = hepfit.load_grid(builder, scan={"mass": [140, 150]})
        return hepfit.elsewhere(signals, toys=0, workers=1).points[1].expected

    assert expected(-0.1) == pytest.approx(expected(0.01), rel=1e-4)
