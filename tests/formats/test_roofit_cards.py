"""Datacards whose shapes and parameters are in a RooWorkspace."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import uproot
from support import close, read

import hepfit
from hepfit.formats.roofit.stacking import stacked
from hepfit.workspace.factors import initial_factor
from hepfit.workspace.spec import Formula

FILES = Path(__file__).parent / "files/roofit"
ANSWERS = read(FILES / "answers.json")["templates"]
EDGES = np.array([0.0, 1, 3, 7])


def card(*lines, data="w:data_obs", signal="w:signal", top="w:top", rate=-1, file="templates.root"):
    shutil.copy(FILES / "templates.root", ".")
    varied = "w:top" if top == "w:free" else top
    head = [
        f"shapes data_obs SR {file} {data}",
        f"shapes signal SR {file} {signal}",
        f"shapes top SR {file} {top} {varied}_$SYSTEMATIC",
        *("bin SR", "observation -1", "bin SR SR", "process signal top", "process 0 1"),
        f"rate -1 {rate}",
    ]
    Path("card.txt").write_text("\n".join([*head, *lines]))
    return "card.txt"


def background(path, mass=None, **values):
    """Return the yields of the bins without signal."""
    model = hepfit.load(path, mass=mass)
    theta = model.start.copy()
    labels = [parameter.label for parameter in model.parameters]
    for name, value in {"r": 0.0, **values}.items():
        theta[labels.index(name)] = value
    return model.likelihood.rates(theta.reshape(-1, 1)).total[:, 0].tolist()


@pytest.mark.parametrize("data", ["w:data_obs", "w:events"])
def test_a_data_hist_is_a_histogram(data):
    ours = hepfit.Cost(hepfit.load(card("jes shape - 0.5", data=data)))
    contents = {"data": [55, 38, 16], "signal": [2, 6, 3], "top": [50, 30, 12]}
    contents |= {"top_jesUp": [56, 31, 11], "top_jesDown": [46, 29, 12.5]}
    with uproot.recreate("plain.root") as file:
        for name, values in contents.items():
            file[name] = np.array(values, dtype=float), EDGES
    plain = card("jes shape - 0.5", data="data", signal="signal", top="top", file="plain.root")
    for point in ([1.0, 0.0], [0.3, 1.4]):
        assert ours(point) == close(hepfit.Cost(hepfit.load(plain))(point), 1e-12)


def test_a_hist_pdf_varies_in_shape_alone_and_takes_its_norm():
    path = card("jes shape - 1", top="w:pdf_top", rate=2)
    assert background(path) == close([100, 60, 24], 1e-12)
    want = 2 * 50 * np.array([56, 31, 11]) / 98
    assert background(path, jes=1, shapeBkg_top_SR__norm=50) == close(want.tolist(), 1e-9)
    assert "shapeBkg_top_SR__norm" in hepfit.Cost(hepfit.load(path)).names


def test_a_parametric_hist_has_a_formula_for_each_bin():
    want = np.array([50 * 1.1**0.7 * 1.1, 30 * 1.2**-1 * 1.05, 9])
    values = {"a": 0.7, "b": -1, "t1": 0.2, "third": 9}
    assert background(card(top="w:free", rate=1), **values) == close(want.tolist(), 1e-12)
    shares = background(card(top="w:unsummed", rate=80), **values)
    assert shares == close((80 * want / want.sum()).tolist(), 1e-12)


def test_a_parametric_hist_morphs_as_in_combine():
    path = card("jes shape - 1", top="w:free", rate=1)
    yields = np.array(background(path, jes=0.3, a=0.7))
    assert (yields / yields.sum()).tolist() == close(ANSWERS["morphed"], 1e-12)
    assert background(path, jes=1) == close([56, 31, 11], 1e-9)


def test_two_axes_are_matched_by_name():
    path = card(data="w:plane_data", signal="w:plane_signal", top="w:plane", rate=1)
    assert background(path) == close((75 * np.array(ANSWERS["plane"])).tolist(), 1e-12)
    assert hepfit.read(path).observations[0].data == [11, 15, 14, 18, 17, 21]


@pytest.mark.parametrize("name", ANSWERS["functions"])
def test_a_function_has_roofits_value(name):
    path = card(f"{name} rateParam SR top templates.root:w")
    assert background(path, mass=126.5)[0] == close(50 * ANSWERS["functions"][name], 1e-12)


def test_a_variable_keeps_its_range_unless_the_card_constrains_it():
    lines = ["theta extArg elsewhere/templates.root:w", "f rateParam SR top 1+@0 theta"]

    def setting(*more):
        workspace = hepfit.read(card(*lines, *more))
        return next(x for x in workspace.measurement().config.parameters if x.name == "theta")

    assert (setting().inits, setting().bounds, setting().constraint) == ([0.3], [(-5, 5)], None)
    assert "the one beside the card" in hepfit.read(card(*lines)).reading.notes[0]
    constrained = setting("theta param 0 0.1")
    assert (constrained.inits, constrained.sigmas) == ([0], [0.1])


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["akima rateParam SR top templates.root:w"], {}, "line 10.*RooSpline1D.*AKIMA"),
        (["cubic rateParam SR top templates.root:w"], {}, "depend on MH; .*--mass"),
        (["nothing extArg templates.root:w"], {}, "line 10.*no object 'nothing'"),
        (["SR autoMCStats 10"], {}, "only for TH1"),
        (["jer shape - 1"], {}, "no histogram 'w:top_jerUp'"),
        ([], {"top": "w:tpo"}, "line 3.*no object 'tpo'.*'top'"),
        ([], {"top": "v:top"}, "no RooWorkspace 'v'; choose from 'w'"),
        ([], {"top": "w:coarse"}, "function of y, but its channel of x"),
        ([], {"top": "w:pdf_top"}, "rate of a density must be positive"),
    ],
)
def test_refusals(lines, options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.read(card(*lines, **options))


def test_a_mass_cannot_move_away_from_the_splines_that_were_taken_at_it():
    path = card("relative rateParam SR top templates.root:w")
    assert "only --mass can change it" in hepfit.read(path, mass=125).reading.notes[0]
    with pytest.raises(hepfit.InputError, match="no parameter 'MH'"):
        hepfit.load(path, mass=125, fix={"MH": 126})


def test_a_mass_outside_a_spline_is_refused():
    with pytest.raises(hepfit.InputError, match="runs from 110 to 140, but MH is 145"):
        hepfit.read(card("cubic rateParam SR top templates.root:w"), mass=145)


@pytest.mark.parametrize("seed", range(20))
def test_stacked_formulas_keep_their_values(seed):
    random = np.random.default_rng(seed)
    values = dict(zip("abcd", random.uniform(0.5, 2, 4), strict=True))

    def text(depth):
        if not depth or random.random() < 0.2:
            return random.choice([*values, "2.5", "0.3"])
        form = random.choice(["{}+{}", "({}-{})", "{}*{}", "{}/exp({}/9)", "max({},{})", "-{}"])
        return form.format(text(depth - 1), text(depth - 1))

    texts = [text(random.integers(4)) for _ in range(6)]
    want = [initial_factor([Formula("own", own)], values) for own in texts]
    assert initial_factor([stacked("all", texts, "")], values).tolist() == close(want, 1e-9)


def test_the_order_of_terms_makes_no_new_form():
    formula = stacked("all", ["2*1.1^a*(t+0.5*u)", "(u*0.7+t)*(1.2^b*3)"], "")
    assert len(formula.constants) == 3
    assert list(formula.parameters.values()) == [["a", "b"]]


@pytest.mark.parametrize(("name", "rate"), [("steps", 1), ("bare_steps", 1000)])
def test_a_step_function_is_roofits(name, rate):
    yields = np.array(background(card(top=f"w:{name}", rate=rate), a=0.7))
    assert yields / yields.sum() == close(ANSWERS["steps"], 1e-12)
    assert yields.sum() == close(50 * 1.1**0.7 + 30 + 12 if rate == 1 else rate, 1e-12)


def test_the_norm_of_a_step_function_cancels():
    top = hepfit.read(card(top="w:steps", rate=1)).channels[0].samples[1]
    assert top.modifiers == [
        Formula("steps", own.data, own.constants, own.parameters)
        for own in hepfit.read(card(top="w:free", rate=1)).channels[0].samples[1].modifiers
    ]


def test_choices_are_stacked():
    formula = stacked("f", ["a > 1 ? 2*a : 3", "b > 5 ? 7*b : 4"], "here")
    assert initial_factor([formula], {"a": 2.0, "b": 2.0}).tolist() == [4, 4]
