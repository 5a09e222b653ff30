"""The summary of a model."""

import pytest
from support import counting, modifier

import hepfit


def test_summary(spec):
    got = hepfit.inspect(hepfit.load(spec))
    assert got.measurements == ["nominal", "exact_extrapolation"]
    assert [(item.name, item.bins, item.observed) for item in got.channels] == [
        ("control_region", 1, 138),
        ("signal_region", 1, 36),
    ]
    assert [item.expected for item in got.channels] == pytest.approx([120, 39])
    assert [item.name for item in got.parameters if not item.constraint] == [
        "mu",
        "background_norm",
    ]
    assert got.suspects == []


@pytest.mark.parametrize(
    ("kind", "data", "problem"),
    [
        ("normsys", {"hi": 1.1, "lo": 1.05}, "one-sided"),
        ("normsys", {"hi": 3.0, "lo": 0.5}, "huge"),
        ("histosys", {"hi_data": [9.0], "lo_data": [8.0]}, "one-sided"),
        ("histosys", {"hi_data": [12.0], "lo_data": [-1.0]}, "negative"),
    ],
)
def test_suspect_template(kind, data, problem):
    got = hepfit.inspect(hepfit.load(counting(5, 10, 12, modifier("odd", kind, data))))
    assert [(item.problem, item.kind) for item in got.suspects] == [(problem, kind)]
    assert "SR / background / odd" in got.text()


def test_a_masked_channel_shows_its_prediction_and_no_count(spec):
    plain, masked = (hepfit.inspect(hepfit.load(spec, mask=mask)).channels for mask in ([], "sig*"))
    assert [item.expected for item in masked] == [item.expected for item in plain]
    assert [item.observed for item in masked] == [138, None]


def test_bin_with_signal_and_no_background():
    model = hepfit.counting([3, 1, 0, 0, 2], [20, 0, 0, 0, 0], observed=[20, 0, 0, 0, 0])
    got = hepfit.inspect(model.derive(mask="counts[4]"))
    bare = [(item.bin, item.signal, item.observed) for item in got.without_background]
    assert bare == [(1, 1, 0)]
    assert "Bins with no background: 1" in got.text()
    assert "counts[1]" in got.notes[-1]
