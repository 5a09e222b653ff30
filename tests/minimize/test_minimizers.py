"""The two minimisers agree, and no answer depends on how a model is written down."""

import pytest
from generate import random_workspace, shuffled, with_signal_scaled
from iminuit import Minuit
from support import CASES, close, counting, limits, modifier, sample, workspace

import hepfit


@pytest.mark.parametrize("seed", range(8))
def test_migrad_finds_the_same_fit(seed):
    model = hepfit.load(random_workspace(seed))
    got, want = hepfit.fit(model), hepfit.fit(model, minimizer="migrad")
    assert (got.minimizer, want.minimizer) == ("newton", "migrad")
    assert got.twice_nll == pytest.approx(want.twice_nll, abs=1e-4)
    assert got.mle_parameters["mu"] == pytest.approx(want.mle_parameters["mu"], abs=5e-3)


@pytest.mark.parametrize("seed", range(3))
def test_migrad_finds_the_same_limits(seed):
    model = hepfit.load(random_workspace(seed))
    want = limits(hepfit.limit(model, minimizer="migrad", method="asymptotic"))
    assert limits(hepfit.limit(model, method="asymptotic")) == close(want, 1e-3)


@pytest.mark.parametrize("name", ["limit_rate_driven_to_zero", "significance_saddle_start"])
def test_migrad_copes_with_walls_and_saddles(name):
    model = hepfit.load(CASES / f"{name}.json")
    assert hepfit.t_mu_tilde(model, 0.1, minimizer="migrad") == pytest.approx(
        hepfit.t_mu_tilde(model, 0.1), abs=1e-4
    )


@pytest.mark.parametrize("seed", range(10))
def test_order_does_not_matter(seed):
    spec = random_workspace(seed)
    model, other = hepfit.load(spec), hepfit.load(shuffled(spec, seed))
    assert limits(hepfit.limit(other, method="asymptotic")) == close(
        limits(hepfit.limit(model, method="asymptotic")), 1e-5
    )
    assert hepfit.fit(other).twice_nll == pytest.approx(hepfit.fit(model).twice_nll, abs=1e-6)


@pytest.mark.parametrize("factor", [1e-7, 1e-3, 1e3, 1e7])
@pytest.mark.parametrize("seed", range(4))
def test_scale_of_the_signal_does_not_matter(seed, factor):
    def answers(model, scale):
        fit = hepfit.fit(model)
        values = [
            *limits(hepfit.limit(model, method="asymptotic")),
            hepfit.interval(model, method="wilks").upper,
        ]
        values += [*fit.mle_parameters["mu"], *fit.uncertainties["mu"]]
        unitless = [
            hepfit.significance(model, inject=1 / scale, method="asymptotic").expected,
            fit.twice_nll,
        ]
        return [value * scale for value in values] + unitless

    spec = random_workspace(seed)
    want = answers(hepfit.load(spec), 1)
    got = answers(hepfit.load(with_signal_scaled(spec, factor)), factor)
    assert got == pytest.approx(want, rel=1e-4, abs=1e-4)


def test_factors_that_multiply_act_as_one():
    def limit(*names):
        factors = list(map(modifier, names))
        shape = modifier("a", "histosys", {"hi_data": [6e7, 3e4], "lo_data": [5e7, 3.3e4]})
        samples = [
            sample("signal", [10, 300], modifier("mu")),
            sample("background", [5.5e7, 3.1e4], shape, *factors),
        ]
        return limits(
            hepfit.limit(
                hepfit.load(workspace({"SR": (samples, [4e7, 2.3e4])})), method="asymptotic"
            )
        )

    assert limit("k", "l", "m") == close(limit("k"), 1e-4)


def test_minimum_behind_a_factor_of_one_bin():
    # The first bin's events come for free once γ = 0 has emptied the second, at 1/σ² = 1/4.
    background = sample("b", [0.1, 5], modifier("k"), modifier("stat", "staterror", [0, 10]))
    spec = workspace({"SR": ([sample("signal", [1, 3], modifier("mu")), background], [13, 0])})
    result = hepfit.fit(hepfit.load(spec))
    assert result.mle_parameters["k"] == close([130], 1e-4)
    assert result.mle_parameters["stat"][1] == pytest.approx(0, abs=1e-6)


def test_a_factor_of_zero_removes_a_negative_yield():
    # With k at 0, nothing keeps α from going to −2, where the unused sample would be negative.
    falling = modifier("a", "histosys", {"hi_data": [3, 9], "lo_data": [-1, 9]})
    pulled = modifier("a", "histosys", {"hi_data": [0, 12_000], "lo_data": [0, 8_000]})
    other = sample("other", [0, 10_000], pulled)
    channels = {
        "SR": ([sample("signal", [0, 1], modifier("mu")), other], [0, 6_000]),
        "CR": ([sample("unused", [1, 9], modifier("k"), falling)], [0, 0]),
    }
    result = hepfit.fit(hepfit.load(workspace(channels)))
    assert result.mle_parameters["k"] == pytest.approx([0], abs=1e-6)
    assert result.mle_parameters["a"] == pytest.approx([-2], abs=0.01)


def test_minuit_prints_nothing_whatever_its_level(capfd, monkeypatch):
    monkeypatch.setattr(own := Minuit(lambda x: x, 0), "print_level", 2)
    hepfit.fit(hepfit.load(random_workspace(0)), minos=True)
    assert capfd.readouterr() == ("", "")
    assert own.print_level == 2


def quadratic():
    builder = hepfit.Builder(poi="c")
    channel = builder.channel("SR", 80)
    channel.sample("signal", 20).formula("c^2")
    channel.sample("background", 50)
    return hepfit.load(builder.parameter("c", 1, bounds=(-3, 3)))


@pytest.mark.parametrize(
    "inference",
    [
        lambda model, **how: hepfit.fit(model, minos=True, **how),
        lambda model, **how: hepfit.impacts(model, **how),
        lambda model, **how: hepfit.cls(model, method="toys", toys=10, **how),
        lambda _, **how: hepfit.interval(quadratic(), method="wilks", **how),
    ],
    ids=["minos", "impacts", "toys", "survey of a formula"],
)
def test_migrad_does_every_fit(inference, monkeypatch):
    monkeypatch.delattr("hepfit.minimize.ladder.descend")
    model = hepfit.load(counting(5, 20, 28, modifier("g", "staterror", [2.0])))
    assert inference(model, minimizer="migrad").minimizer == "migrad"
