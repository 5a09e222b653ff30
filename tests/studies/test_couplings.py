"""`measure` beyond the parabola: finite parts, couplings, spectra and their regularisation."""

import numpy as np
import pytest

import hepfit

EVENTS = 1e5 * np.array([[6, 2, 0, 0], [3, 5, 2, 0], [1, 3, 5, 1], [0, 1, 3, 3], [0, 0, 1, 4.0]])
OBSERVED = np.random.default_rng(3).poisson(EVENTS @ [1.004, 0.995, 1.006, 1.0])


def test_a_one_sided_variation_has_a_systematic_part():
    builder = hepfit.Builder()
    channel = builder.channel("SR", [150])
    channel.sample("s", [10]).normfactor("mu")
    channel.sample("b", [100]).histosys("n", [130], [130])
    model = hepfit.load(builder)
    impacts = hepfit.impacts(model, workers=1)
    for cl in (0.6827, 0.95):
        result = hepfit.measure(model, cl, derive={"twice": "2*mu"})
        for name, factor in (("mu", 1), ("twice", 2)):
            item = result[name]
            parts = [item.total, item.statistical, item.systematic, *item.groups.values()]
            wanted = [
                impacts.uncertainty,
                impacts.statistical.frozen,
                *[impacts.systematic.frozen] * 2,
            ]
            assert parts == pytest.approx(factor * np.array(wanted), rel=2e-3)
            assert item.systematic > factor


def test_one_at_a_time_gives_every_range():
    builder = hepfit.Builder()
    channel = builder.channel("c", [4e6, 1e6])
    terms = {"linear": {"a": [2e6, 0], "b": [1e6, 1e6]}, "quadratic": {"a": [1e6, 0]}}
    channel.eft("s", [1e6, 1e6], **terms)
    result = hepfit.measure(hepfit.load(builder))
    # The first bin has (1 + a)² + b = 4 ± 0.002, and the second b = 0 ± 0.001.
    for ranges, error in ((result["a"].alone.ranges, 0.002), (result["a"].ranges, 5**0.5 / 1000)):
        sides = np.array([-error, error]) / 4
        assert np.array(ranges) == pytest.approx(np.array([sides - 3, sides + 1]), abs=2e-6)
    assert result["b"].alone.value == pytest.approx(1.5, abs=1e-5)
    assert "one at a time" in result.text()


def test_a_coupling_that_acts_by_its_square_has_an_interval():
    builder = hepfit.Builder()
    builder.channel("c", [1e6]).eft("s", [1e6], quadratic={"a": [1e5]})
    item = hepfit.measure(hepfit.load(builder, blind=True))["a"]
    found = [-item.lower, item.upper, item.total, item.expected.uncertainty]
    assert found == pytest.approx([0.1] * 4, rel=1e-3)


def test_directions():
    slopes, nominal = np.array([[100, 200, 0], [30, 60, 50], [10, 20, -40.0]]), np.full(3, 1000.0)
    builder = hepfit.Builder()
    linear = dict(zip("abc", slopes.T, strict=True))
    builder.channel("c", nominal).eft("s", nominal, linear=linear).histosys("n", 1.05 * nominal)
    found = hepfit.measure(hepfit.load(builder), alone=False).directions
    noise = np.diag(nominal) + 0.05**2 * np.outer(nominal, nominal)
    values, vectors = np.linalg.eigh(slopes.T @ np.linalg.solve(noise, slopes))
    assert [item.uncertainty for item in found[:2]] == pytest.approx(values[:0:-1] ** -0.5)
    assert found[2].uncertainty is None
    overlaps = np.array([item.weights for item in found]) @ vectors[:, ::-1]
    assert abs(overlaps) == pytest.approx(np.eye(3), abs=1e-6)


def unfolding(tau):
    builder = hepfit.Builder()
    spectrum = builder.spectrum("x", [2e6] * 4, edges=[0, 1, 2, 4, 8], luminosity=100)
    builder.channel("reco", OBSERVED).unfold(spectrum, events=EVENTS)
    return hepfit.load(builder.regularise(spectrum, tau))


def test_scan_of_the_regularisation():
    result = hepfit.measure(unfolding(100), regularisation=[0, 0.5, 3])
    fisher, second = EVENTS.T @ (EVENTS / OBSERVED[:, None]), np.diff(np.eye(4), 2, axis=0)
    for point in result.regularisation:
        inverse = np.linalg.inv(fisher + (100 * point.factor) ** 2 * second.T @ second)
        scatter = inverse @ fisher @ inverse
        rho = np.sqrt(1 - 1 / (scatter.diagonal() * np.linalg.inv(scatter).diagonal()))
        assert point.spreads == pytest.approx(np.sqrt(scatter.diagonal()), rel=5e-3)
        assert point.global_correlation == pytest.approx(rho.mean(), abs=3e-3)
        bias = (inverse @ fisher - np.eye(4)) @ point.values
        assert point.biases == pytest.approx(bias, rel=1e-2, abs=2e-6)
    with pytest.raises(hepfit.InputError, match="no regularisation"):
        hepfit.measure(unfolding(0), regularisation=[1])


def test_a_regularisation_does_not_flatter_the_prediction():
    plain, smooth = hepfit.measure(unfolding(0)), hepfit.measure(unfolding(1000))
    assert (smooth.statistic, smooth.dof) == pytest.approx((plain.statistic, 4))


def test_the_spectrum_is_per_unit_of_its_axis():
    result = hepfit.measure(unfolding(0))
    spectrum, prediction = result.spectra[0], 2e4 / np.array([1, 1, 2, 4])
    assert spectrum.bins[3].upper == pytest.approx(prediction[3] * result["x_4"].upper)
    assert np.array(spectrum.covariance) == pytest.approx(
        np.outer(prediction, prediction) * result.covariance
    )
    assert np.array(spectrum.response["reco"]) == pytest.approx(EVENTS)


def test_pulls_of_every_bin_have_unit_width():
    result = hepfit.coverage(unfolding(0), each=True, toys=2000, workers=1)
    assert [point.poi for point in result.points] == ["x_1", "x_2", "x_3", "x_4"]
    measured = hepfit.measure(unfolding(0))
    for point in result.points:
        assert point.mu == pytest.approx(measured[point.poi].value, abs=1e-6)
        assert point.spread == pytest.approx(measured[point.poi].total, rel=0.06)
        assert (point.pull_mean, point.pull_width) == pytest.approx((0, 1), abs=0.07)
        assert point.coverage == pytest.approx(0.683, abs=0.035)


def test_toys_bear_out_the_bias_and_the_spread_of_a_regularisation():
    model = unfolding(200)
    wanted = hepfit.measure(model, regularisation=[1]).regularisation[0]
    points = hepfit.coverage(model, each=True, toys=2000, workers=1).points
    assert [point.spread for point in points] == pytest.approx(wanted.spreads, rel=0.06)
    for point, bias in zip(points, wanted.biases, strict=True):
        assert point.bias == pytest.approx(bias, abs=4 * point.bias_error)
    truth = {"x_2": 1.05}
    bump = hepfit.coverage(model, each=True, truth=truth, toys=100, workers=1).points[1]
    assert bump.mu == 1.05
    assert bump.coverage < 0.1


def test_a_normalised_spectrum_is_multinomial(tmp_path):
    counts, widths = np.array([5200, 2900, 900]), np.array([1, 2, 5])
    builder = hepfit.Builder()
    truth = [5000, 3000, 1000]
    spectrum = builder.spectrum("p t", truth, edges=[0, 1, 3, 8], luminosity=7, normalised="shape")
    builder.channel("reco", counts).unfold(spectrum, events=np.diag(truth)).normsys("lumi", 1.1)
    builder.save(tmp_path / "model.json")
    result = hepfit.measure(hepfit.load(tmp_path / "model.json"), derive={"twice": "2 * lumi"})
    shape, shares = result.spectra[1], counts / counts.sum()
    covariance = (np.diag(shares) - np.outer(shares, shares)) / counts.sum()
    assert (shape.name, shape.title) == ("p t_normalised", "shape")
    assert [item.value for item in shape.bins] == pytest.approx(shares / widths)
    assert shape.covariance * np.outer(widths, widths) == pytest.approx(covariance, rel=1e-4)
    lengths = [item.upper - item.lower for item in shape.bins]
    assert lengths * widths == pytest.approx(2 * np.diag(covariance) ** 0.5, rel=1e-3)
    assert [item.name for item in result.derived] == ["twice"]
    assert np.shape(result.covariance) == (3, 3)
