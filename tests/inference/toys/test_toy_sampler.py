"""What takes no part in a fit changes no toy."""

import pytest
from scipy import stats
from support import modifier, sample

import hepfit

NORM = {"hi": 1.2, "lo": 0.85}


def search(*modifiers, channels=()):
    background = sample("b", [6.0, 3.0, 1.5], modifier("n", "normsys", NORM), *modifiers)
    signal = sample("s", [1.0, 2.0, 2.0], modifier("mu", "normfactor"))
    return {
        "channels": [*channels, {"name": "SR", "samples": [signal, background]}],
        "observations": [{"name": "SR", "data": [12, 1, 3]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def with_held():
    held = [modifier(f"a{i}", "normsys", NORM) for i in range(30)]
    return hepfit.load(search(*held), fix={"a*": None})


def with_idle():
    flat = [modifier(f"a{i}", "normsys", {"hi": 1, "lo": 1}) for i in range(30)]
    return hepfit.load(search(*flat, modifier("g", "shapesys", [0.0] * 3)))


def with_masked():
    own = modifier("g", "staterror", [1.0] * 40), modifier("a", "normsys", NORM)
    channel = {"name": "A", "samples": [sample("b", [5.0] * 40, *own)]}
    return hepfit.load(search(channels=[channel]), mask=["A"])


def gof(model):
    result = hepfit.gof(model, toys=300, workers=1)
    return [result.saturated.value, result.saturated.p_value, result.pearson.p_value, result.dof]


def cls(model, ensemble="frequentist"):
    result = hepfit.cls(model, method="toys", toys=300, workers=1, ensemble=ensemble)
    return [result.CLs_obs, *result.CLs_exp]


def hybrid(model):
    return cls(model, "hybrid")


def limit(model):
    result = hepfit.limit(model, method="toys", toys=300, workers=1)
    return [result.observed, *result.expected]


def coverage(model):
    point = hepfit.coverage(model, [2.0], method="asymptotic", toys=300, workers=1).points[0]
    return [point.coverage, point.bias, point.pull_width]


def power(model):
    cut = hepfit.power(model, toys=300, workers=1).profiled.cut
    return [cut.size, cut.power]


@pytest.mark.parametrize("study", [gof, cls, hybrid, limit, coverage, power])
@pytest.mark.parametrize("larger", [with_held, with_idle, with_masked])
def test_toys_are_the_same_one_by_one(study, larger):
    # A crossing lies on a curve with small steps, which magnify the noise of the fits.
    tolerance = 1e-2 if study is limit else 2e-3
    assert study(larger()) == pytest.approx(study(hepfit.load(search())), rel=tolerance)


def test_a_parameter_held_off_its_centre_adds_nothing_to_the_goodness_of_fit():
    spec = search(modifier("a", "normsys", {"hi": 1.000001, "lo": 0.999999}))
    result = hepfit.gof(hepfit.load(spec, fix={"a": 3}), toys=0)
    plain = hepfit.gof(hepfit.load(search()), toys=0).saturated.value
    assert result.saturated.value == pytest.approx(plain, abs=1e-3)
    assert result.saturated.p_chi2 == pytest.approx(stats.chi2.sf(plain, 2), rel=1e-3)


def test_an_idle_parameter_leaves_the_power_an_exact_sum():
    model = hepfit.load(search(modifier("a", "normsys", {"hi": 1, "lo": 1})), fix={"n": None})
    assert hepfit.power(model).profiled.exact
