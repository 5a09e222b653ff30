"""Results as text, HTML and files."""

import json
import math
from pathlib import Path

import pytest
from support import counting, modifier, write

import hepfit

FUNCTIONS = ["limit", "cls", "significance", "fit", "interval", "scan", "inspect"]


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_round_trip(spec, name, blind):
    model = hepfit.load(spec, fix="lumi", bounds={"mu": (0, math.inf)}, blind=blind)
    result = getattr(hepfit, name)(model)
    result.save("result.json")
    assert hepfit.load_result("result.json") == result
    # Strict JSON has no NaN and no Infinity.
    document = json.loads(Path("result.json").read_bytes(), parse_constant=pytest.fail)
    assert (document["format"], document["hepfit_version"]) == (1, hepfit.__version__)
    assert document["origin"]["fix"] == {"lumi": None}
    assert [path.name for path in Path().iterdir()] == ["result.json"]


def test_result_records_its_settings(search):
    settings = {"cl": 0.9, "method": "wilks", "asimov": "prefit", "inject": 0.5}
    assert settings.items() <= hepfit.limit(search, **settings).to_dict().items()


def test_results_are_frozen(search):
    with pytest.raises(AttributeError):
        hepfit.cls(search).mu = 2.0


def test_names_stay_text():
    name = "<b>\x1b[2J"
    result = hepfit.fit(hepfit.load(counting(5, 10, 12, modifier(name, "staterror", [1.0]))))
    assert r"<b>\x1b[2J" in repr(result)
    assert "<td" in result._repr_html_()
    assert "&lt;b&gt;" in result._repr_html_()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": None}, "not a hepfit result"),
        ({"format": 99}, "upgrade"),
        ({"CLs_exp": "many"}, "damaged"),
    ],
)
def test_bad_saved_result(search, change, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load_result(write("result.json", hepfit.cls(search).to_dict() | change))


def test_save_to_a_missing_folder(search):
    with pytest.raises(hepfit.InputError, match="cannot write"):
        hepfit.cls(search).save("missing/result.json")
