import numpy as np
import pytest
from scipy.optimize import minimize

import hepfit

FAIL, PASS = np.array([900, 700, 520, 0, 310, 200]), np.array([20, 19, 25, 1, 12, 11])


def built(order, passing=PASS, **options):
    builder = hepfit.Builder()
    source = builder.channel("fail", FAIL).sample("qcd", np.maximum(FAIL, 1))
    target = builder.channel("pass", passing, edges=np.arange(0, 70, 10))
    target.sample("signal", [0, 0, 5, 0, 0, 0]).normfactor("mu")
    builder.transfer(source, target, order, **options)
    return builder


def test_the_fit_is_that_of_a_binomial_share():
    """With each bin's sum profiled out, only the share that passes is left."""
    u = (np.arange(6) + 0.5) / 6

    def nll(ends):
        ratio = ends[0] * (1 - u) + ends[1] * u
        return ((FAIL + PASS) * np.log1p(ratio) - PASS * np.log(ratio)).sum()

    want = minimize(nll, [0.02, 0.05], method="Nelder-Mead", options={"xatol": 1e-9}).x
    found = hepfit.fit(hepfit.load(built(1, ratio=0.03), fix={"mu": 0})).values
    assert [0.03 * found[f"pass_qcd_tf_{k}"] for k in (0, 1)] == pytest.approx(want, rel=1e-4)


def test_a_polynomial_of_two_variables_is_recovered():
    x, y = np.array([1, 2, 3, 1, 2, 3]), np.array([0, 0, 0, 5, 5, 5])
    ratio = 0.01 * x * (1 + y)
    builder = built([1, 1], FAIL * ratio, variables=[x, y], name="t", ratio=0.01)
    found = hepfit.fit(hepfit.load(builder, fix={"mu": 0})).values
    assert [found[f"t_{k}"] for k in ("0_0", "1_0", "0_1", "1_1")] == pytest.approx(
        [1, 3, 6, 18], rel=1e-3
    )


def test_an_empty_source_bin_and_a_missing_order_are_refused():
    builder = hepfit.Builder()
    source = builder.channel("fail", FAIL).sample("qcd", FAIL)
    with pytest.raises(hepfit.InputError, match="sample 'qcd', bin 3: a free bin"):
        builder.transfer(source, builder.channel("pass", PASS))
    with pytest.raises(hepfit.InputError, match="one order for each"):
        built([1, 1])
