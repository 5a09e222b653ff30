"""A limit that does not exist takes no other with it."""

import csv
import tarfile
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from msgspec.structs import replace
from support import close, counting, limits, modifier

import hepfit


def uncertain_signal(events):
    """A signal with a 33% error, which has no +2σ limit."""
    spec = counting(events, 30, 31)
    signal = spec["channels"][0]["samples"][0]
    signal["modifiers"].append(modifier("mc", "staterror", [0.33 * events]))
    return spec


@pytest.fixture(scope="module")
def grid():
    points = {1: uncertain_signal(40), 2: uncertain_signal(20), 3: counting(10, 30, 31)}
    return hepfit.grid(hepfit.load_grid(points), method="asymptotic", channels=True, workers=1)


def test_grid_and_channels_give_the_other_five(grid):
    model = hepfit.load(uncertain_signal(40))
    *want, missing = limits(hepfit.limit(model, method="asymptotic"))
    channels = hepfit.channels(model, method="asymptotic", workers=1)
    for row in (grid.points[0], *grid.points[0].channels, channels.combined, *channels.channels):
        assert row.limits[:5] == close(want, 1e-9)
        assert row.limits[5] is missing is None
    assert (grid.failed, grid.notes[0].kind, channels.notes[0].kind) == ([], "missing", "missing")
    assert 2 < grid.ranges["observed"][0].high < 3


def test_exports_leave_the_cell_empty(grid):
    hepfit.export(grid, "limits.csv")
    rows = list(csv.DictReader(Path("limits.csv").read_text().splitlines()))
    assert [bool(row["expected +2 sigma limit"]) for row in rows] == [False, False, True]
    hepfit.export(grid, "submission.tar.gz")
    with tarfile.open("submission.tar.gz") as archive:
        assert archive.extractfile("limits.yaml").read().count(b"value: '-'") == 2


def test_picture_keeps_the_lower_half_of_the_band(grid):
    ax = hepfit.plot(grid, ax=Figure().add_subplot())
    corners = np.vstack([path.vertices for x in ax.collections for path in x.get_paths()])
    assert [1, grid.points[0].expected[0]] in corners.tolist()


def test_curve_of_a_channel_does_not_reach_across_a_point_without_it(grid):
    points = [grid.points[0], replace(grid.points[1], channels=[]), grid.points[2]]
    ax = hepfit.plot(replace(grid, points=points), ax=Figure().add_subplot())
    assert sum(np.isnan(line.get_ydata()[1]) for line in ax.lines) == 2


def test_visible_tests_the_background_without_an_observed_limit():
    def without_observed(model, cl, _):
        return replace(hepfit.limit(model, cl, method="asymptotic"), observed=None)

    regions = hepfit.load_regions(counting(1, 100, 130))
    whole = hepfit.visible(regions, 10, method="asymptotic").regions[0]
    result = hepfit.visible(regions, 10, method=hepfit.Method("partial", without_observed))
    (region,) = result.regions
    assert (region.observed, region.cross_section, region.CLb) == (None, None, None)
    assert (region.expected, region.p_value) == (whole.expected, whole.p_value)
    assert "observed" not in result.text()
    assert hepfit.plot(result, "rows.png").has_data()
