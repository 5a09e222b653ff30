"""A kernel in blocks against the dense kernel of the same model."""

import numpy as np
import pytest
from derivatives import check_derivatives, shaken
from generate import random_workspace
from support import EXAMPLES, close

import hepfit
from hepfit.formats import writing
from hepfit.formats.builder import binning
from hepfit.inference import fitter
from hepfit.inference.toys import sampler
from hepfit.model import chords, symmetric
from hepfit.model.blocks import cutting, partition, slopes
from hepfit.model.blocks.kernel import BlockKernel


def sliced(seed=0):
    """One channel of interleaved slices with systematics of their own, and two small ones."""
    rng, builder = np.random.default_rng(seed), hepfit.Builder()
    slices = np.arange(24) % 4
    yields = rng.uniform(50, 100, (3, 24)) * [slices < 9, slices < 9, slices == 1]
    channel = builder.channel("wide", rng.poisson(yields.sum(axis=0)))
    for number, own in enumerate(yields):
        sample = channel.sample(f"sample{number}", own, variances=own / 4)
        sample.normfactor(["mu", "k", "rare"][number]).normsys("lumi_like", 1.05, 0.97)
        for index in range(9):
            shift = rng.normal(0, 0.03, 24) * (slices == index % 4 if index else 1)
            sample.histosys(f"shape{index}", own * (1 + shift), own * (1 - 0.6 * shift))
    for name in ("left", "right"):
        channel = builder.channel(name, rng.poisson(40, 3))
        channel.sample("free", [20, 20, 20]).shapefactor("fakes").normsys("nothing", 1.0)
        sample = channel.sample("fixed", rng.uniform(15, 25, 3)).normsys("shape1", 1.1, 1.05)
        sample.shapesys(f"gamma_{name}", [2, 2, 2])
    return builder


@pytest.fixture
def in_blocks(monkeypatch):
    """Load a small model as if blocks cost nothing."""

    def load(source, **options):
        with monkeypatch.context() as patch:
            for name, value in (("BLOCK", 0), ("WORTH_CUTTING", 0), ("WORTHWHILE_SHARE", 9)):
                patch.setattr(partition, name, value)
            patch.setattr(partition, "PAIR", 0)
            patch.setattr(cutting, "GROUP_BINS", 2)
            model = hepfit.load(source, **options)
        assert isinstance(model.likelihood.kernel, BlockKernel)
        assert len(model.likelihood.kernel.blocks) > 1
        return model

    return load


SOURCES = [sliced(), EXAMPLES / "datacard.txt", *map(random_workspace, range(6))]


def points(models, rows):
    theta = models[0].start + np.random.default_rng(1).uniform(
        -0.2, 0.2, (models[0].start.size, rows)
    )
    data = models[0].data.take([0] * rows)
    return [model.likelihood.at(theta, data) for model in models]


def same(first, second, tolerance=1e-9):
    assert first == pytest.approx(second, rel=tolerance, abs=tolerance * abs(second).max(initial=0))


@pytest.mark.parametrize("source", SOURCES)
def test_rates_and_derivatives_are_the_dense_ones(in_blocks, source):
    models = in_blocks(source), hepfit.load(source)
    assert models[0].labels == models[1].labels
    weight = np.random.default_rng(2).uniform(0.5, 1, (len(models[0].masked), 3))
    for quantity in (
        lambda point: point.value,
        lambda point: point.gradient,
        lambda point: point.rates.by_sample,
        lambda point: point.rates.curvature(weight),
        lambda point: point.rates.finite_changes(weight, np.array([-2, 0.5])),
        lambda point: point.rates.jacobian.push_forward(point.theta),
        lambda point: point.rates.jacobian.information_diagonal(weight),
    ):
        same(
            *map(quantity, points(models, 3)),
            1e-3 if "curvature" in quantity.__code__.co_names else 1e-9,
        )
    cost = hepfit.Cost(models[0])
    check_derivatives(cost, shaken(cost, 0, 0.5))


@pytest.mark.parametrize(
    ("iterations", "dense_cost"), [(0, 0.0), (0, np.inf), (500, np.inf), (2, 0.0), (2, np.inf)]
)
def test_each_way_to_solve_the_normal_equations(in_blocks, monkeypatch, iterations, dense_cost):
    monkeypatch.setattr(slopes.Layout, "iterations", iterations)
    monkeypatch.setattr(slopes.Layout, "dense_cost", dense_cost)
    monkeypatch.setattr(slopes, "FEWEST_ITERATIONS", 1)
    monkeypatch.setattr(slopes, "RESIDUAL", 1e-10)
    point, dense = points([in_blocks(sliced()), hepfit.load(sliced())], 2)
    rng = np.random.default_rng(3)
    columns, rows = np.array([7, 2, 4]), rng.normal(size=(2, 2, 3))
    weight, curvature = (
        np.vstack([1 / point.rates.total, np.ones((2, 2))]),
        point.penalty_curvature + 1,
    )
    curvature[[1, -1], 0] = np.inf
    step, want = (
        item.rates.jacobian.with_rows(columns, rows).solve_normal(weight, curvature, item.gradient)
        for item in (point, dense)
    )
    same(step, want, 1e-6)
    jacobian = point.rates.jacobian.with_rows(columns, rows)
    free = curvature < np.inf
    image = jacobian.pull_back(weight * jacobian.push_forward(step))
    same(image[free] + curvature[free] * step[free], point.gradient[free], 1e-6)


@pytest.mark.parametrize("large", [3, 1000])
@pytest.mark.parametrize("source", SOURCES[:4])
def test_the_hessian_solves_as_its_matrix_does(in_blocks, monkeypatch, source, large):
    monkeypatch.setattr(symmetric, "LARGE", large)
    for point in points([in_blocks(source), hepfit.load(source)], 1):
        everything, extra = np.arange(len(point.theta)), np.array([[2.0, 1.0], [1.0, 3.0]])
        hessian = point.information(1 / point.positive_rates)
        matrix = hessian.columns(everything) + np.eye(len(everything))
        matrix[np.ix_([2, 0], [2, 0])] += extra
        hessian = hessian.plus(np.array([2, 0]), extra)
        hessian.add_to_diagonal(np.ones(len(everything)))
        assert hessian.positive_definite
        same(hessian.diagonal(), matrix.diagonal())
        same(hessian.solve(matrix), np.eye(len(matrix)), 1e-7)
        same(hessian.inverse_diagonal(), np.linalg.inv(matrix).diagonal(), 1e-7)
        for index in (0, point.likelihood.kernel.shared - 1, -1):
            saddle = hessian.scaled(np.ones(len(matrix)))
            saddle.add_to_diagonal(
                np.where(
                    everything == everything[index],
                    -1.01 / np.linalg.inv(matrix)[index, index],
                    0.0,
                )
            )
            assert not saddle.positive_definite
            direction = saddle.lowest_direction()
            assert direction @ saddle.columns(everything) @ direction < 0


def numbers(result):
    return np.array([x for x in _leaves(result.to_dict()) if isinstance(x, float)])


def _leaves(item):
    if isinstance(item, dict | list):
        for part in item.values() if isinstance(item, dict) else item:
            yield from _leaves(part)
    else:
        yield item


@pytest.mark.parametrize("calculation", [hepfit.fit, hepfit.yields, hepfit.impacts])
def test_results_are_the_dense_ones(in_blocks, calculation):
    options = {"mask": "wide[3]", "fix": "shape2"}
    models = in_blocks(sliced(), **options), hepfit.load(sliced(), **options)
    own, want = (numbers(calculation(model.derive(luminosity=1.1))) for model in models)
    assert own == pytest.approx(want, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("calculation", "tolerance"),
    [(hepfit.fit, 1e-3), (hepfit.yields, 0.02), (lambda x: hepfit.impacts(x, refit=3), 0.05)],
)
def test_the_savings_of_large_models_change_little(monkeypatch, calculation, tolerance):
    model = hepfit.load(sliced())
    want = numbers(calculation(model))
    for module in (fitter, chords):
        monkeypatch.setattr(module, "MANY_PARAMETERS", 0)
    assert numbers(calculation(model)) == pytest.approx(want, rel=tolerance, abs=1e-3)


def test_toys_that_are_drawn_in_parts_give_the_same_cls(monkeypatch):
    model = hepfit.counting([10], [100], [105], [5])
    want = hepfit.cls(model, method="toys", toys=2000, workers=1)
    monkeypatch.setattr(sampler, "MOST_NUMBERS", 5000)
    assert hepfit.cls(model, method="toys", toys=2000, workers=1).CLs_obs == close(
        want.CLs_obs, 0.05
    )


def test_like_bins_share_a_block_wherever_they_lie():
    rng, builder = np.random.default_rng(0), hepfit.Builder()
    yields, slices = np.full(1200, 100.0), np.arange(1200) % 12
    sample = builder.channel("wide", yields).sample("all", yields).normfactor("mu")
    for index in range(1200):
        sample.histosys(f"alpha{index}", yields + rng.normal(size=1200) * (slices == index % 12))
    model = hepfit.load(builder)
    assert sum(len(x.bins) * len(x.columns) for x in model.likelihood.kernel.blocks) < 1200**2 / 5
    assert hepfit.fit(model).values["mu"] == close(1, 1e-6)


@pytest.mark.parametrize("most", [0, 10**6])
def test_compact_templates_are_the_same_model(monkeypatch, tmp_path, most):
    listed = sliced()
    monkeypatch.setattr(binning, "MOST_LISTED_BINS", 100)
    monkeypatch.setattr(writing, "MOST_TEMPLATE_VALUES", most)
    compact, path = sliced(), tmp_path / "model.json"
    compact.save(path)
    assert ('"bins"' in path.read_text()) == (most == 0)
    if most == 0:
        assert hepfit.load(path).digest == hepfit.load(compact).digest
    for edit in (hepfit.read, hepfit.symmetrize, lambda source: hepfit.rescale(source, 2.0)):
        want, *others = (hepfit.Cost(hepfit.load(edit(x))) for x in (listed, compact, path))
        for cost in others:
            assert cost(shaken(cost, 0)) == close(want(shaken(want, 0)), 1e-12)


@pytest.mark.parametrize(
    ("bins", "up", "message"),
    [
        ([1, 0], 1, "must rise"),
        ([0, 2], 1, "between 0 and 1"),
        ([0], 1, "one number for each"),
        ([0, 1], 1e99, "bin 1"),
    ],
)
def test_wrong_bins_are_refused(bins, up, message):
    templates = {"hi_data": [1, up], "lo_data": [1, 1], "bins": bins}
    sample = {
        "name": "s",
        "data": [1, 2],
        "modifiers": [{"name": "a", "type": "histosys", "data": templates}],
    }
    spec = {
        "channels": [{"name": "c", "samples": [sample]}],
        "measurements": [{"name": "m", "config": {"poi": ""}}],
    }
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load(spec | {"version": "hepfit-1"}, blind=True)
    with pytest.raises(hepfit.InputError, match="`bins`"):
        hepfit.load(spec | {"version": "1.0.0"}, blind=True)
