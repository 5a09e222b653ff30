"""A derived model equals one that is loaded that way, and shares nothing stale with its parent."""

import dataclasses

import numpy as np
import pytest
from support import close, limits

import hepfit


@pytest.mark.parametrize(
    "change",
    [
        {"mask": "control*"},
        {"fix": {"lumi": 1.02}},
        {"bounds": {"background_norm": (0.5, 0.9)}},
        {"poi": "background_norm"},
    ],
)
@pytest.mark.parametrize("blind", [False, True])
def test_derived_equals_loaded(spec, change, blind):
    parent = hepfit.load(spec, blind=blind)
    derived, loaded = parent.derive(**change), hepfit.load(spec, blind=blind, **change)
    assert hepfit.fit(derived).values == pytest.approx(hepfit.fit(loaded).values, nan_ok=True)
    assert np.array_equal(derived.data.counts, loaded.data.counts)
    assert derived.digest not in (parent.digest, parent.derive(luminosity=2).digest)
    assert derived.digest == parent.derive(**change).digest


def test_blind_model_gets_its_own_asimov_data():
    model = hepfit.counting([5], [50]).derive(luminosity=4)
    assert limits(hepfit.limit(model))[1:] == close(
        hepfit.limit(hepfit.counting([20], [200])).expected, 1e-6
    )
    assert hepfit.fit(model).values["mu"] == close(1, 1e-6)


def test_a_store_refuses_a_derived_model():
    model, options = hepfit.counting([5], [5], [5]), {"method": "toys", "toys": 200, "workers": 1}
    hepfit.cls(model, store="toys", **options)
    with pytest.raises(hepfit.InputError, match="another workspace"):
        hepfit.cls(model.derive(luminosity=2), store="toys", **options)


def test_other_data():
    model = hepfit.counting([10, 5], [100, 20], [100, 20])
    want = hepfit.limit(hepfit.counting([10, 5], [100, 20], [120, 15]))
    for data in ({"counts": [120, 15]}, hepfit.Data(np.array([120, 15]), model.data.auxiliary)):
        assert limits(hepfit.limit(model.derive(data=data))) == close(limits(want), 1e-9)
        assert model.derive(data=data).workspace.observations[0].data == [120, 15]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": {"count": [1]}}, "no channel 'count'"),
        ({"data": {"counts": [1, 2]}}, "length 2, but need 1"),
        ({"data": {"counts": [-1]}}, "bin 0 is negative"),
        ({"data": {"counts": [np.nan]}}, "not finite"),
        ({"data": [1]}, "{channel: counts}"),
        ({"luminosity": 0}, "positive factor"),
        ({"fix": "nothing"}, "no parameter 'nothing'"),
    ],
)
def test_bad_changes(change, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.counting([5], [5], [5]).derive(**change)


def test_a_model_never_changes(search):
    with pytest.raises(dataclasses.FrozenInstanceError):
        search.poi = "other"
    for array in (search.data.counts, search.start, search.nominal, search.bounds, search.masked):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_what_no_workspace_holds_is_not_lost_in_silence(tmp_path):
    model = hepfit.counting(signal=[10], background=[100], observed=[120], uncertainty=[5])
    moved = hepfit.Data(model.data.counts, 1.1 * model.data.auxiliary + 0.1)
    for change, lost in (({"luminosity": 2}, "luminosity"), ({"data": moved}, "auxiliary data")):
        with pytest.raises(hepfit.InputError, match=f"{lost} would be lost"):
            hepfit.write(model.derive(**change), tmp_path / "model.json")
        with pytest.raises(hepfit.InputError, match=f"{lost} would be lost"):
            hepfit.load(model.derive(**change))
    again = hepfit.load(model.derive(data={"counts": [130]}))
    assert hepfit.fit(again).values["mu"] == pytest.approx(3.0, abs=1e-4)
