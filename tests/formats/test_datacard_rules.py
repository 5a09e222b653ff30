"""Each construct of a datacard means what Combine's parser and model builder make of it."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
import uproot
from cards import asymmetric, histogram, write_root
from scipy import stats
from support import close

import hepfit

INF = math.inf
# One process in each bin, so that the rates show each column.
COUNTS = """\
bin a b c+d
observation 10 20 40
bin a b c+d
process sig tt ttH
process 0 1 2
rate 10 20 40
"""
SHAPES = """\
shapes * * h.root $PROCESS $PROCESS_$SYSTEMATIC
bin SR
observation -1
bin SR SR
process sig bkg
process 0 1
rate -1 -1
"""


def load(text, **options):
    Path("card.txt").write_text(text)
    return hepfit.load("card.txt", **options)


def point(cost, values):
    assert values.keys() <= set(cost.names)
    return [values.get(name, x) for name, x in zip(cost.names, cost.start, strict=True)]


def rates(model, **values):
    cost = hepfit.Cost(model)
    return cost.rates(point(cost, values))


def factors(lines, **values):
    return rates(load(COUNTS + lines), **values) / [10, 20, 40]


def parameter(lines, name, **options):
    return next(item for item in load(COUNTS + lines, **options).parameters if item.name == name)


def notes(text):
    Path("card.txt").write_text(text)
    return " ".join(hepfit.read("card.txt").reading.notes)


@pytest.mark.parametrize(
    ("lines", "init", "bounds"),
    [
        ("k rateParam b tt 2", 2, (-INF, INF)),
        ("k extArg 2\nf rateParam b tt @0 k", 2, (-INF, INF)),
        ("k extArg 3\nk extArg 2 [0,5]\nk rateParam b tt 4 [1,9]", 2, (0, 5)),
        ("q rateParam a sig 1\nk rateParam b tt 3\nk rateParam a sig 2", 2, (-INF, INF)),
        ("k rateParam b tt 3 [2,4]\nk param 1 0.5", 1, (-1, 3)),
        ("k rateParam b tt 1\nk param 1 -0.1/+0.5 [0,9]", 1, (0, 9)),
        ("k rateParam b tt 1\nk param 1 0.5 [0, 9]", 1, (-1, 3)),
        ("k rateParam b tt 1\nk param 1 0.5\nk param 2 0.25", 2, (1, 3)),
        ("k[nofloat] lnN - 1.1 -", 0, (-7, 7)),
        ("k lnN - 1.1 -\nk param 0 1", 0, (-4, 4)),
        ("k shape? - 1.1 -", 0, (-7, 7)),
        ("k lnU - 2 -\nk lnU - - 3", 0, (-1, 1)),
        ("k trG 0.01 0.5 -0.25", 0, (-2, 4)),
        ("k unif -1 2 - 0.1 -", 0.5, (-1, 2)),
        ("k gmM - 0.1 0.1", 1, (0.5, 1.5)),
        ("k gmM - 0.4 -", 1, (0.01, 3)),
        ("k gmN 0 - 25 -", 1, (0, 1.2**19)),
        ("k gmN 100 - 0.2 -", 101, (101 * 0.8**4, 101 * 1.2**4)),
        ("k lnN - 1/1 -\nf rateParam b tt 1+@0 k", 0, (-7, 7)),
    ],
)
def test_where_a_parameter_starts_and_ends(lines, init, bounds):
    got = parameter(lines, "k")
    assert (got.init, *got.bounds, got.fixed) == pytest.approx((init, *bounds, False))


@pytest.mark.parametrize(
    ("lines", "log_density"),
    [
        ("k gmM - 0.2 -", stats.gamma(25, scale=0.04).logpdf),
        ("k trG - 0.2 -", stats.norm.logpdf),
        ("k unif 0 2 - 0.2 -", lambda x: 0.0),
        ("k lnN - 1.2 -\nk lnN - 1.1 -", stats.norm.logpdf),
        ("k lnN - 1.2 -\nk param 1 3", stats.norm.logpdf),
        ("k param 1 3\nk lnN - 1.2 -", stats.norm(1, 3).logpdf),
        ("k param 1 3\nk param 2 1\nk rateParam b tt 1", stats.norm(1, 3).logpdf),
    ],
)
def test_constraints(lines, log_density):
    cost = hepfit.Cost(load(COUNTS + lines))

    def gap(k):
        at = point(cost, {"k": k})
        counts = stats.poisson.logpmf([10, 20, 40], cost.rates(at)).sum()
        return cost(at) / 2 + counts + log_density(k)

    assert gap(0.7) == pytest.approx(gap(1.4), abs=1e-9)


UP = math.exp(math.hypot(math.log(1.2), math.log(1.1)))
X = "x lnN 1.1 1.2 0.8\n"
EDIT = X + "nuisance edit "


@pytest.mark.parametrize(
    ("lines", "values", "want"),
    [
        ("x trG 0.1 - -0.2", {"x": 2}, [1.2, 1, 0.6]),
        ("x unif 0 3 - 0.5 1", {"x": 2}, [1, 2, 3]),
        ("x gmM 0.2 - 0.2", {"x": 1.3}, [1.3, 1, 1.3]),
        ("8TeV lnN - 1.2 -", {"theta8TeV": 1}, [1, 1.2, 1]),
        (
            X + "x lnN - 0.7/1.1 2",
            {"x": 0.2},
            [1.1**0.2, asymmetric(0.2, 0.7 / 1.2, 1.32), 1.6**0.2],
        ),
        ("k rateParam * tt* 3\nk rateParam b tt 3", {}, [1, 9, 3]),
        ("k rateParam [ab]* * 3", {}, [3, 3, 1]),
        ("r rateParam b tt 5", {"r": 2}, [2, 2, 1]),
        ("k extArg 3\nf rateParam b tt 2 k", {}, [1, 2, 1]),
        ("k extArg 3\nf rateParam b tt TMath::Max(@0,4/2)*min(@0,1./2) k", {}, [1, 1.5, 1]),
        ("k param 2 1\nk rateParam b tt 1\nnuisance edit rename k q", {"q": 3}, [1, 3, 1]),
        (EDIT + "add tt.* * y lnN 1.3", {"y": 1}, [1, 1.3, 1.3]),
        (EDIT + "add tt b x lnN 1.1 addq", {"x": 1}, [1.1, UP, 0.8]),
        (EDIT + "add tt b x lnN 0.9/1.1 overwrite", {"x": -1}, [1 / 1.1, 0.9, 1.25]),
        (EDIT + "drop * c+d x", {"x": 1}, [1.1, 1.2, 1]),
        (EDIT + "drop ttH|tt * x", {"x": 1}, [1.1, 1, 1]),
        (EDIT + "drop tt|ttH * x", {"x": 1}, [1.1, 1, 0.8]),
        (EDIT + "drop * * .*\ny lnN 2 2 2", {"y": 1}, [2, 2, 2]),
        (EDIT + "drop zz a x ifexists", {"x": 1}, [1.1, 1.2, 0.8]),
        (EDIT + "flip * * x p2n", {"x": 1}, [1 / 1.1, 1 / 1.2, 0.8]),
        (EDIT + "flip * * x n2p", {"x": 1}, [1.1, 1.2, 1.25]),
        ("y lnN 2 1.1 -\n" + EDIT + "merge tt * x y", {"x": 1, "y": 1}, [2.2, UP, 0.8]),
        (EDIT + "split tt * x y z 2 3", {"x": 1, "y": 1, "z": 2}, [1.1, 18, 0.8]),
        (EDIT + "changepdf x trG", {"x": 1}, 1 + np.log([1.1, 1.2, 0.8]).round(6)),
        ("y lnN 2 2 2\n" + EDIT + "rename x y", {"y": 1}, [2.2, 2.4, 1.6]),
        ("y lnN 2 2 2\n" + EDIT + "rename tt * x y", {"y": 1}, [2, 1.2, 2]),
    ],
)
def test_factors(lines, values, want):
    assert factors(lines, **values) == close(want, 1e-12)


def test_changepdf_takes_the_constraint_away():
    assert parameter(EDIT + "changepdf x lnU", "x").constraint is None


@pytest.mark.parametrize(
    ("lines", "fixed"),
    [
        ("k extArg 2 [const]\nf rateParam b tt @0 k", ["k"]),
        (EDIT + "freeze x.*", ["x"]),
        ("xk rateParam b tt 1\n" + EDIT + "freeze x.*", ["xk"]),
        (EDIT + "freeze x.*\nxk rateParam b tt 1", ["x"]),
        (EDIT + "freeze y ifexists", []),
    ],
)
def test_what_is_frozen(lines, fixed):
    assert [item.name for item in load(COUNTS + lines).parameters if item.fixed] == fixed


@pytest.mark.parametrize(
    ("lines", "note"),
    [
        ("k rateParam * tt 1\nk rateParam b tt 1", "line 8: 'k' multiplies a process twice"),
        ("k rateParam b tt 1 [0,2]\nk param 1 1", "line 7: .* this range is ignored"),
        ("k rateParam b tt 1\nk param 1 1 [0, 2]", "line 8: the range is ignored"),
        ("k rateParam b tt 1\nk rateParam a sig 2", "line 8: 'k' keeps its definition of line 7"),
        (X + "x param 0 2", "line 8: 'x' keeps its constraint of line 7"),
        ("xk rateParam b tt 1\n" + EDIT + "freeze x.*", "'x' is not frozen"),
        ("n gmN 40 - 0.5 -\nnuisance edit freeze n", r"frozen at N \+ 1"),
        (EDIT + "drop tt|ttH * x", "misses 'ttH'"),
        (EDIT + "drop zz * x", "this edit does nothing"),
        (EDIT + "add tt * y shape 1", "adds no entry of 1"),
        ("y lnN 2 2 2\n" + EDIT + "rename tt * x y", "'y' loses its own entries"),
        ("lumi", "a line of one word"),
    ],
)
def test_a_surprise_gets_a_note(lines, note):
    assert re.search(note, notes(COUNTS + lines))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("k extArg 1\nf rateParam b tt 1/2*@0 k", "ROOT divides integers"),
        ("k extArg 1\nf rateParam b tt @0*(-(1+2)/max(1,2)) k", "ROOT divides integers"),
        ("k rateParam b tt 3 [0,2]", "outside the range"),
        ("k rateParam b tt 1 (0,2)", r"no parameter '\(0'"),
        ("k extArg 1 0,2", "expected a range"),
        (X + "x rateParam b tt 1", "'x' is a lnN already"),
        (X + "x lnU 2 - -", "another constraint on line 7"),
        ("x gmM 0.1 0.2 -", "the same width"),
        ("x trG 0.9/1.1 - -", "takes one number"),
        ("x gmN 40 - 0.5 -\ny gmN 20 - 1 -", "has a gmN already"),
        (EDIT + "drop zz a x", "no column has such"),
        (EDIT + "drop tt b y", "no nuisance parameter above this line matches 'y'"),
        ("nuisance edit freeze x\n" + X, "no parameter above this line"),
        (EDIT + "rename x.* y", r"no nuisance line 'x\.\*'"),
        ("y param 1 2\n" + EDIT + "rename x y", "another constraint"),
        (EDIT + "add tt b x lnN 1.1", "addq or overwrite"),
        (EDIT + "add tt b x lnN 0.9 addq", "opposite ways"),
        (EDIT + "merge * * x x.*", "would then empty"),
        (EDIT + "flip * * x", "p2n"),
        (EDIT + "changepdf x shape", "cannot become a shape"),
        (EDIT + "remove x", "no edit 'remove'"),
        ("x dFD 2 0.1 - -", "does not have"),
    ],
)
def test_what_cannot_be_meant_is_refused(lines, message):
    with pytest.raises(hepfit.InputError, match=f"card.txt, line [789], column .*{message}"):
        load(COUNTS + lines)


def test_signals_are_marked():
    workspace = load(COUNTS).workspace
    assert [item.samples[0].signal for item in workspace.channels] == [True, False, False]


class TestTemplates:
    NOMINAL, UP, DOWN = np.array([20.0, 10.0]), np.array([36.0, 4.0]), np.array([14.0, 13.0])

    @pytest.fixture(autouse=True)
    def _histograms(self):
        own = {"bkg": self.NOMINAL, "bkg_jUp": self.UP, "bkg_jDown": self.DOWN}
        write_root("h.root", {"sig": [1, 4], "data_obs": [18, 12], "nlo": [12, -2], **own})

    @pytest.mark.parametrize(
        ("line", "want"),
        [
            # At θ = 2 the templates of equal area give (34, −4), and the area grows by (4/3)².
            ("", np.array([30, 0]) * 16 / 9),
            ("SR autoMCStats 10", np.array([34, 0]) * 16 / 9),
            ("SR autoMCStats -1", np.array([34, 0]) * 16 / 9),
            ("SR autoMCStats 10 0 2", [52, 0]),
        ],
    )
    def test_the_floor_and_the_area(self, line, want):
        got = rates(load(SHAPES + f"j shape - 1\n{line}"), r=0, j=2)
        assert got == pytest.approx(want, abs=1e-9)

    def test_mode_two_takes_the_area_from_a_shapen(self):
        text = SHAPES + "j shapeN - 1\nSR autoMCStats 10 0 2"
        assert rates(load(text), r=0, j=1) == close([27, 3], 1e-12)
        assert "changes no area" in notes(text)

    @pytest.mark.parametrize(("line", "want"), [("", [10, 0]), ("* autoMCStats 0", [12, 0])])
    def test_a_negative_bin(self, line, want):
        got = rates(load(SHAPES.replace("bkg", "nlo") + line))
        assert got == close(np.add(want, [1, 4]), 1e-12)

    @pytest.mark.parametrize(("line", "factor"), [("", 1.005), ("* autoMCStats -1", 1)])
    def test_a_rounded_rate(self, line, factor):
        text = SHAPES.replace("-1 -1", "-1 30.15") + line
        assert rates(load(text), r=0) == close(self.NOMINAL * factor, 1e-12)
        assert ("sum stands" in notes(text)) == bool(line)

    @pytest.mark.parametrize(("line", "factor"), [("", 1.02), ("* autoMCStats -1", 1)])
    def test_a_gmn(self, line, factor):
        model = load(SHAPES + f"n gmN 10 - 3.06\n{line}")
        assert rates(model, r=0, n=10) == close(self.NOMINAL * factor, 1e-12)

    def test_shapeu_is_free_between_its_templates(self):
        model = load(SHAPES + "j shapeU - 1\nj lnU 2 -")
        assert rates(model, j=1) == close([38, 12], 1e-12)
        assert [(x.constraint, x.bounds) for x in model.parameters if x.name == "j"] == [
            (None, (-1, 1))
        ]

    @pytest.mark.parametrize(("kind", "reach"), [("shape", 4), ("shape?", 7), ("shape2", 7)])
    def test_only_a_plain_shape_ends_at_four(self, kind, reach):
        model = load(SHAPES + f"j {kind} - 1")
        assert [x.bounds for x in model.parameters if x.name == "j"] == [(-reach, reach)]

    def test_a_shape_on_two_lines_acts_twice(self):
        got = rates(load(SHAPES + "j shape - 1\nj shape - 1"), r=0, j=-1)
        assert got == close((2 * self.DOWN / 0.9 - self.NOMINAL) * 0.81, 1e-12)

    @pytest.mark.parametrize("words", ["j k", "bkg SR j k"])
    def test_a_renamed_shape_keeps_its_histograms(self, words):
        model = load(SHAPES + f"j shape - 1\nnuisance edit rename {words}")
        assert rates(model, r=0, k=1) == close(self.UP, 1e-12)

    def test_a_dropped_shape_needs_no_histograms(self):
        model = load(SHAPES + "j shape 1 1\nnuisance edit drop sig SR j")
        assert rates(model, j=1) == close([37, 8], 1e-12)

    def test_the_group_of_automcstats(self):
        model = load(SHAPES + "j shape - 1\n* autoMCStats 10", fix="autoMCStats")
        assert {item.name for item in model.parameters if not item.fixed} == {"r", "j"}

    @pytest.mark.parametrize("lines", ["j shapeU - 1", "j shape - 1\nSR autoMCStats 5 1 2"])
    def test_the_native_format_keeps_the_model(self, lines):
        model = load(SHAPES + lines + "\nk rateParam SR bkg 1")
        hepfit.write("card.txt", "native.json")
        assert rates(hepfit.load("native.json"), j=0.6) == close(rates(model, j=0.6), 1e-15)

    def test_the_first_listed_cycle_is_read(self):
        with uproot.update("h.root") as file:
            file["bkg"] = histogram(np.array([5.0, 5.0]))
        assert rates(load(SHAPES), r=0) == close(self.NOMINAL, 1e-12)
        assert "written twice" in notes(SHAPES)
        newer = "shapes bkg * h.root bkg;2\n" + SHAPES
        assert rates(load(newer), r=0) == close([5, 5], 1e-12)

    def test_two_files_of_one_name_are_ambiguous(self):
        Path("cards").mkdir()
        Path("cards/card.txt").write_text(SHAPES)
        assert hepfit.load("cards/card.txt").poi == "r"
        write_root("cards/h.root", {"sig": [1]})
        with pytest.raises(hepfit.InputError, match="which Combine would take"):
            hepfit.load("cards/card.txt")
