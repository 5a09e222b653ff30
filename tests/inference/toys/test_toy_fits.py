"""The fits behind toys, and what becomes of those that fail."""

import numpy as np
import pytest
from generate import random_workspace
from support import counting, modifier, sample

import hepfit
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.ensembles import Outcomes
from hepfit.inference.toys.fits import following, signed_roots
from hepfit.inference.toys.tails import Tails

DISTANT = pytest.mark.xfail(strict=True, reason="only random restarts find its minimum at μ = 4.8")


@pytest.mark.parametrize(
    ("seed", "row"),
    [
        pytest.param(seed, row, marks=[DISTANT] if (seed, row) == (2, 5) else [])
        for seed in range(3)
        for row in range(8)
    ],
)
def test_each_toy_has_the_statistic_of_a_careful_fit(seed, row):
    model = hepfit.load(random_workspace(seed))
    toys = model.likelihood.sample(model.nominal, 8, np.random.default_rng(seed))
    roots = signed_roots(Fitter.for_tests(model, "newton"), toys, model.nominal, 1.5, side=1)
    want = hepfit.q_mu_tilde(model.derive(data=toys.take([row])), 1.5)
    assert roots[row] ** 2 == pytest.approx(want, abs=1e-3)


def test_failed_fits_are_counted_and_widen_the_uncertainty():
    statistic = np.arange(1000.0)
    statistic[:50] = np.nan
    tails = Tails([Outcomes(statistic, np.zeros(1000))])
    p = tails.p_value(900)
    assert tails.failed == 50
    assert p.value == pytest.approx(100 / 950)
    assert p.uncertainty > 50 / 1000 > p.error


def test_a_start_that_follows_the_auxiliary_data_swamps_no_bin():
    huge = [modifier(name, "normsys", {"hi": 300, "lo": 1}) for name in "abc"]
    spec = counting(3, 20, 20)
    spec["channels"][0]["samples"].append(sample("rare", [1e-4], *huge))
    model = hepfit.load(spec)
    noise = np.outer(model.nominal == 0, [0.1, 2.0])
    starts = following(Fitter.for_tests(model, "newton"), model.nominal, noise)
    assert starts[:, 0] == pytest.approx(model.nominal[:, 0] + 0.8 * noise[:, 0], rel=1e-3)
    assert starts[:, 1].tolist() == model.nominal[:, 0].tolist()
