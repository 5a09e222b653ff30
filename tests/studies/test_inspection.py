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
