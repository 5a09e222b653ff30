"""The public engine."""

import numpy as np
import pytest
from scipy import stats
from support import counting, modifier, on_off

import hepfit


def events(toys):
    return toys.counts["SR"].sum(axis=1)


def q_0(toys):
    return toys.fit({"mu": 0}).twice_nll - toys.fit().twice_nll


def test_a_count_has_its_poisson_tail():
    model = hepfit.load(counting(3, 1.5, 9))
    result = hepfit.toy_distribution(model, events, at={"mu": 2}, toys=20_000, workers=1)
    assert abs(result.p_value - stats.poisson.sf(8, 7.5)) < 4 * result.p_value_error
    assert result.values == events(hepfit.draw_toys(model, 20_000, at={"mu": 2})).tolist()
    result.save("result.json")
    assert hepfit.load_result("result.json") == result
    assert "events" in result.text()
    assert hepfit.plot(result, "result.png").get_xlabel() == "events"


def test_fits_of_toys_give_the_built_in_statistic():
    toys = hepfit.draw_toys(hepfit.load(on_off(8, 10, 2, 15, 20)), 5)
    assert q_0(toys) == pytest.approx([hepfit.q_0(toys.model(i)) for i in range(5)], abs=1e-3)
    assert toys.fit({"mu": 0}).expected["on"][:, 0] == pytest.approx(
        (toys.counts["on"] + toys.counts["off"])[:, 0] / 3, rel=1e-2
    )


def test_auxiliary_data_scatter_about_the_true_value():
    model = hepfit.load(counting(3, 50, 50, modifier("a", "normsys", {"hi": 1.1, "lo": 0.9})))
    drawn = hepfit.draw_toys(model, 10_000, at={"a": 1.5}).auxiliary["a"]
    assert [drawn.mean(), drawn.std()] == pytest.approx([1.5, 1], abs=0.04)


@pytest.mark.parametrize(
    ("statistic", "at", "message"),
    [
        (lambda toys: [1.0, 2.0], {}, "one number for each toy"),
        ("q0", {}, "must be a function"),
        (events, {"nu": 1}, "no parameter 'nu'"),
        (events, {"mu": np.nan}, "finite number"),
        (events, {"mu": -5}, "rate is negative"),
    ],
)
def test_bad_input(statistic, at, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.toy_distribution(hepfit.load(counting(3, 1.5, 2)), statistic, at=at)


def test_a_store_refuses_another_statistic_of_the_same_name():
    model = hepfit.load(counting(3, 1.5, 2))
    hepfit.toy_distribution(model, lambda toys: events(toys) > 3, store="store")
    with pytest.raises(hepfit.InputError, match="another statistic"):
        hepfit.toy_distribution(model, lambda toys: events(toys) > 4, store="store")


def test_blind_toys_rest_on_the_control_regions():
    model = hepfit.load(on_off(5, 10, 4, 99, 80), signal_region="on", blind=True)
    toys = hepfit.draw_toys(model, 4000, at={"mu": 2})
    assert toys.counts["off"].mean() == pytest.approx(80, abs=0.6)
    assert toys.counts["on"].mean() == pytest.approx(30, abs=0.4)
    assert hepfit.draw_toys(model, 4000, at={"k": 1}).counts["off"].mean() == pytest.approx(
        40, abs=0.5
    )
