"""Scans in two dimensions."""

import numpy as np
import pytest
from support import EXAMPLES, close, on_off

import hepfit


def deviance(mu, k):
    rates = np.array([10 * mu + 50 * k, 100 * k + 0 * mu])
    counts = np.reshape([90, 100], (2,) + (1,) * np.ndim(mu))
    return 2 * (rates - counts - counts * np.log(rates / counts)).sum(axis=0)


@pytest.fixture(scope="module")
def model():
    return hepfit.load(on_off(10, 50, 2, 90, 100))


def test_grid_and_contours_follow_the_closed_form(model):
    result = hepfit.scan2d(model, "mu", "k")
    want = deviance(*np.meshgrid(result.x_values, result.y_values))
    assert np.array(result.twice_delta_nll) == pytest.approx(want, abs=1e-6)
    assert result.best_fit == close((4, 1), 1e-4)
    for contour, level in zip(result.contours, (2.279, 5.991), strict=True):
        (line,) = contour.lines
        assert deviance(*np.array(line).T) == close(np.full(len(line), level), 2e-2)
    assert result.notes == []


def test_other_parameters_are_profiled(search):
    result = hepfit.scan2d(search, "wjets_norm", "jet_energy_scale", points=3)
    held = {"wjets_norm": result.x_values[2], "jet_energy_scale": result.y_values[0]}
    want = hepfit.fit(hepfit.load(EXAMPLES / "search.json", fix=held)).twice_nll
    assert result.twice_delta_nll[0][2] == close(want - hepfit.fit(search).twice_nll, 1e-5)


def test_negative_rates_leave_blanks(model):
    result = hepfit.scan2d(model, "mu", "k", x_range=(-6, 4), y_range=(0, 1), points=3)
    blank = [[value is None for value in row] for row in result.twice_delta_nll]
    assert blank == [[True] * 3, [True, False, False], [True, False, False]]
    assert any("open" in note for note in result.notes)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ("mu", {}, "twice"),
        ("absent", {}, "no parameter"),
        ("staterror_w_control", {}, "name one"),
        ("lumi", {"y_range": (2, 1)}, "rise"),
        ("lumi", {"points": 2}, "from 3"),
    ],
)
def test_bad_input(search, y, options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.scan2d(search, "mu", y, **options)
