"""Fits and limits that meet a rate of 0."""

import numpy as np
import pytest
from support import close, counting, limits, modifier, sample, workspace

import hepfit


def shift(name, up, down):
    return modifier(name, "histosys", {"hi_data": up, "lo_data": down})


@pytest.mark.parametrize(("s", "b"), [(3, 2), (3, 60), (3, 5000), (3e7, 60), (3e-7, 60)])
def test_uncertainties_hold_along_a_wall(s, b):
    spec = counting(s, b, 0, modifier("g", "staterror", [0.25 * b]))
    errors = hepfit.fit(hepfit.load(spec, bounds={"mu": (None, None)})).uncertainties
    assert errors["g"] == close([0.25], 1e-5)
    assert errors["mu"] == close([0.25 * b / s], 1e-5)


@pytest.mark.parametrize("size", [1, 10, 1000])
def test_two_variations_share_a_wall(size):
    own = [
        shift("h", [11 * size, 5], [-size, 5]),
        shift("j", [7.5 * size, 5], [2.5 * size, 5]),
    ]
    samples = [sample("signal", [0, 2], modifier("mu")), sample("other", [5 * size, 5], *own)]
    errors = hepfit.fit(hepfit.load(workspace({"SR": (samples, [0, 9])}))).uncertainties
    assert errors["h"] + errors["j"] == close([5 / 13, 12 / 13], 1e-5)


def test_a_parameter_that_meets_a_wall_alone_is_on_a_bound():
    other = sample("other", [2, 5], shift("h", [4.4, 5], [-0.4, 5]))
    spec = workspace({"SR": ([sample("signal", [0, 2], modifier("mu")), other], [0, 9])})
    result = hepfit.fit(hepfit.load(spec))
    assert result.at_bound == ["h"]
    # −2 ln L rises by 2 (2.4 − 5/6) d + d², which is 1 at this d.
    assert result.uncertainties["h"] == close([np.roots([1, 2 * (2.4 - 5 / 6), -1]).max()], 1e-5)


def test_limit_on_a_signal_that_takes_events_away():
    result = hepfit.limit(hepfit.load(counting(-3, 6, 1)), method="asymptotic")
    assert max(*limits(result), *result.curve.mu) <= 2
    # The median solves q_A = 2 (ν − b − b ln(ν/b)) = 1.96².
    rate = 6 - 3 * result.expected[2]
    assert 2 * (rate - 6 - 6 * np.log(rate / 6)) == close(1.959964**2, 1e-5)


def test_significance_of_a_poisson_constrained_parameter_is_refused():
    model = hepfit.load(counting(4, 6, 7, modifier("g", "shapesys", [1.0])), poi="g[0]")
    with pytest.raises(hepfit.ComputationError, match="its Poisson constraint has events"):
        hepfit.significance(model, method="asymptotic")
