"""Excluded ranges and contours, on surfaces that are known."""

import math
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from closed_forms import Counting
from grid_support import counting_grid, example_grid
from matplotlib.path import Path as Outline
from msgspec.structs import replace
from support import close

import hepfit

# The limits on events of `counting_grid`: observed, then expected from −2σ to +2σ.
EVENTS = [10 * limit for limit in Counting(10, 100, 110).cls_limits(0.95)]
LEVELS = {"observed": 0, "expected_minus_1": 2, "expected": 3, "expected_plus_1": 4}


@pytest.fixture(scope="module")
def template():
    return counting_grid({(0, 0): 20})


def surface(template, points, margin):
    """Return a grid on which every limit is exp(−margin(x, y))."""
    made = [
        replace(
            template.points[0],
            values=[x, y],
            observed=(limit := math.exp(-margin(x, y))),
            expected=[limit] * 5,
        )
        for x, y in np.asarray(points, dtype=float).tolist()
    ]
    return hepfit.exclusion(replace(template, points=made))


def along(lines):
    """Return many places (x, y) on some lines."""
    return np.vstack([np.linspace(a, b, 9) for x in lines for a, b in pairwise(x)]).T


def excludes(contour, x, y):
    return sum(Outline(line).contains_point((x, y)) for line in contour.area) % 2 == 1


def test_ranges_of_an_exponential_signal_are_exact():
    result = counting_grid({m: 200 * math.exp(-m / 100) for m in (400, 0, 130, 250)})
    for name, index in LEVELS.items():
        (found,) = result.ranges[name]
        assert (found.low, found.open_low, found.open_high) == (0, True, False)
        assert found.high == close(100 * math.log(200 / EVENTS[index]), 1e-5)


def test_theory_moves_the_observed_range_and_scales_the_limits():
    Path("table.csv").write_text(
        f"mass,sigma [fb],up [%],down [%]\n0,100,20,10\n400,{100 / math.e**4},20,10"
    )
    options = {"cross_sections": "table.csv", "signal_cross_section": 5.0}
    result = counting_grid(dict.fromkeys((0, 130, 250, 400), 10), **options)
    for name, factor in (("", 1), ("_theory_up", 1.2), ("_theory_down", 0.9)):
        want = 100 * math.log(200 * factor / EVENTS[0])
        assert result.ranges[f"observed{name}"][0].high == close(want, 1e-5)
    columns = {column.title: column.values for column in result.sheets()[0].columns}
    assert columns["observed cross-section limit [fb]"] == close([EVENTS[0] / 2] * 4, 1e-5)


def test_several_ranges_and_none():
    result = counting_grid({1: 1, 2: 90, 3: 1, 4: 90})
    assert [(x.open_low, x.open_high) for x in result.ranges["observed"]] == [(0, 0), (0, 1)]
    assert counting_grid({1: 1, 2: 2}).ranges["observed"] == []


@pytest.mark.parametrize("seed", range(4))
def test_plane_is_exact_on_any_points(template, seed):
    points = np.random.default_rng(seed).uniform((0, 0), (1000, 5), (40, 2))
    result = surface(template, points, lambda x, y: 3 - x / 250 - y / 2)
    x, y = along(result.contours["observed"].lines)
    assert x / 250 + y / 2 == close([3] * len(x), 1e-8)
    assert np.ptp(y) > 3


def test_ring_has_two_closed_circles(template):
    points = np.random.default_rng(0).uniform(-3, 3, (900, 2))
    contour = surface(template, points, lambda x, y: 1 - 2 * abs(math.hypot(x, y) - 1.5)).contours[
        "expected"
    ]
    radii = sorted((np.hypot(*np.array(line).T) for line in contour.lines), key=np.mean)
    for found, want in zip(radii, (1, 2), strict=True):
        assert found == pytest.approx(want, abs=0.04)
    assert all(line[0] == line[-1] for line in contour.lines)
    assert [excludes(contour, x, 0) for x in (0, 1.5, 2.5)] == [False, True, False]


def test_nothing_is_excluded_where_nothing_was_tested(template):
    points = [(x, y) for x in range(11) for y in range(11) if min(x, y) <= 3]
    contour = surface(template, points, lambda *_: 4).contours["observed"]
    assert contour.lines == []
    places = [(0.1, 9.9), (9.9, 2.9), (3.2, 3.2), (5, 5), (4.5, 8), (10.1, 1)]
    assert [excludes(contour, *place) for place in places] == [True] * 3 + [False] * 3


def test_failed_point_leaves_a_hole():
    result = counting_grid({(x, y): 90 * ((x, y) != (2, 2)) for x in range(5) for y in range(5)})
    assert [excludes(result.contours["observed"], x, 2.1) for x in (0.5, 2.1)] == [True, False]


def test_a_coupling_is_interpolated_in_its_logarithm(template):
    points = [(x, 10.0**-y) for x in range(3) for y in range(6)]
    result = surface(template, points, lambda _, y: math.log10(y) + 2.5)
    (line,) = result.contours["observed"].lines
    assert result.log_axes == [False, True]
    assert [y for _, y in line] == close([10**-2.5] * len(line), 1e-8)


@pytest.mark.parametrize("options", [{}, {"method": "wilks"}], ids=["cls", "wilks"])
def test_contours_of_fits_lie_where_the_signal_meets_the_limit(options):
    Path("table.csv").write_text("mass 1,sigma,unc\n0,1,20%\n400,1,20%\n")
    points = {(x, y): 60 * math.exp(-(x + y) / 200) for x in range(0, 401, 40) for y in (0, 30, 70)}
    result = counting_grid(points, cross_sections="table.csv", **options)
    exact = Counting(10, 100, 110)
    events = [10 * x for x in (exact.wilks_limits if options else exact.cls_limits)(0.95)]
    want = {name: events[index] for name, index in LEVELS.items()}
    want |= {"observed_theory_up": events[0] / 1.2, "observed_theory_down": events[0] / 0.8}
    assert result.contours.keys() == want.keys()
    for name, contour in result.contours.items():
        sums = np.vstack(contour.lines).sum(axis=1)
        assert sums == pytest.approx(200 * math.log(60 / want[name]), abs=0.01), name


@pytest.mark.parametrize("fall", [2, 10, 1000])
@pytest.mark.parametrize("slope", [0, 0.4, -1])
def test_contours_of_a_steep_signal_are_exact(fall, slope):
    def events(x, y):
        return EVENTS[0] * fall ** ((245 - x - slope * (y - 100)) / 100)

    result = counting_grid({x: events(*x) for x in product((100, 200, 300, 400), (0, 100, 200))})
    for name in ("observed", "expected"):
        found = events(*along(result.contours[name].lines))
        assert found == close([EVENTS[LEVELS[name]]] * len(found), 1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_each_point_is_on_the_side_of_its_verdict(template, seed):
    generator = np.random.default_rng(seed)
    points = np.array(list(product(range(7), range(7))), dtype=float)
    inner = ((points > 0) & (points < 6)).all(axis=1)
    points[inner] += generator.uniform(-0.4, 0.4, (25, 2)) * (seed % 2)
    result = surface(template, points, lambda *_: generator.normal(0, 1 + seed))
    for point in np.array(result.points)[inner]:
        assert excludes(result.contours["observed"], *point.values) == (point.observed < 1)


def test_contours_cross_a_row_where_its_ranges_end():
    plane = example_grid("two_masses")
    row = hepfit.exclusion(plane, where={"child": 300})
    for name, contour in plane.contours.items():
        ends = [x.high for x in row.ranges[name] if not x.open_high]
        assert ends
        for end in ends:
            assert [excludes(contour, end + step, 300.0001) for step in (-0.1, 0.1)] == [
                True,
                False,
            ]


@pytest.mark.parametrize(("step", "edge"), [(1, 0.8), (0.5, 0.7)])
def test_cliff_along_a_diagonal_is_straight(template, step, edge):
    points = list(product(range(6), np.arange(0, 5.1, step)))
    result = surface(template, points, lambda x, y: min(8 * (x - y) - 4.8, 1.2))
    x, y = along(result.contours["observed"].lines)
    inner = y > 0.5  # the rim of the grid cannot be turned
    assert (x - y)[inner] == close([edge] * inner.sum(), 1e-9)


def test_power_law_is_within_three_percent_of_a_step(template):
    masses = 100 * 1.25 ** np.arange(6)
    for edge in np.linspace(masses[2], masses[3], 7)[1:-1]:
        plane = surface(
            template, list(product(masses, (0, 1))), lambda x, _, e=edge: 8 * math.log(e / x)
        )
        (found,) = hepfit.exclusion(plane, where={"mass 2": 0}).ranges["observed"]
        assert found.high == pytest.approx(edge, abs=0.03 * (masses[3] - masses[2]))
        x, _ = along(plane.contours["observed"].lines)
        assert x == close([found.high] * len(x), 1e-9)


def test_limits_close_to_the_theory_make_no_spike(template):
    limits = np.array([[0.68, 0.79, 1.07], [0.73, 0.99, 1.01], [0.91, 1.39, 1.06]])
    points = list(product(range(3), repeat=2))
    result = surface(template, points, lambda x, y: -math.log(limits[int(y), int(x)]))
    (line,) = result.contours["observed"].lines
    steps = np.diff([complex(*place) for place in line])
    assert abs(np.angle(steps[1:] / steps[:-1], deg=True)).max() < 70
    assert {line[0][1], line[-1][1]} == {0, 2}


def test_missing_limit_is_not_excluded_and_spares_the_others():
    def without_upper_bands(grid, values):
        points = [
            replace(x, expected=[*x.expected[:3], None, None]) if x.values == values else x
            for x in grid.points
        ]
        result = hepfit.exclusion(replace(grid, points=points))
        hepfit.plot(result, "picture.png")
        hepfit.plot([result, grid], "picture.png")
        hepfit.export(result, "submission.tar.gz")
        result.save("result.json")
        assert hepfit.load_result("result.json") == result
        return result

    row = without_upper_bands(counting_grid(dict.fromkeys(range(5), 90)), [2])
    assert [(x.low, x.high) for x in row.ranges["expected"]] == [(0, 4)]
    assert [(x.low, x.high) for x in row.ranges["expected_plus_1"]] == [(0, 1), (3, 4)]
    assert row.csv().splitlines()[3].split(",")[5:7] == ["", ""]
    plane = without_upper_bands(
        counting_grid(dict.fromkeys(product(range(5), repeat=2), 90)), [2, 2]
    )
    assert excludes(plane.contours["expected"], 2.1, 2.1)
    assert [excludes(plane.contours["expected_plus_1"], x, 2.1) for x in (0.5, 2.1)] == [
        True,
        False,
    ]


def test_best_region_is_chosen_by_expectation_alone():
    lucky, sharp = (
        counting_grid({1: 20, 2: 20, 3: 20}, n=70),
        counting_grid({1: 25, 2: 15, 3: 0, 4: 9}),
    )
    result = hepfit.exclusion({"lucky": lucky, "sharp": sharp})
    assert [point.region for point in result.points] == ["sharp", "lucky", "lucky", "sharp"]
    assert result.points[0].observed == sharp.points[0].observed > lucky.points[0].observed
    assert not result.failed
    assert "sharp, 3: left out" in result.notes[-1]
    with pytest.raises(hepfit.InputError, match="differ in their confidence level"):
        hepfit.exclusion([lucky, counting_grid({1: 20}, cl=0.9)])


def test_labels_that_span_the_grid():
    cube = counting_grid({(x, y, z): 40 - 9 * x for x in (1, 2) for y in (1, 2) for z in (1, 2)})
    assert (cube.ranges, cube.contours, "--where" in cube.notes[-1]) == ({}, {}, True)
    plane = hepfit.exclusion(cube, where={"mass 2": "2"})
    assert (plane.axes, len(plane.points), plane.notes) == ([0, 2], 4, [])
    assert counting_grid({(7, x, x * x): 30 for x in (1, 2, 3)}).axes == [1]
    assert counting_grid({(x, y, x + y): 30 for x in (1, 2) for y in (1, 2)}).axes == [0, 1]


def test_a_limit_below_zero_excludes():
    grid = counting_grid({100: 100, 200: 100, 300: 100})
    points = [replace(x, observed=-0.01) if x.values == [200] else x for x in grid.points]
    (found,) = hepfit.exclusion(replace(grid, points=points)).ranges["observed"]
    assert (found.low, found.high) == (100, 300)
