"""Combine's datacards, as people type them."""

import contextlib
import math
from pathlib import Path

import numpy as np
import pytest
from cards import histogram, write_root
from closed_forms import Counting, OnOff
from hypothesis import given, settings
from hypothesis import strategies as st
from support import close, limits, run, run_json

import hepfit

HEAD = """\
imax 1  number of channels
jmax 1  number of backgrounds
kmax *
------------
bin          SR
observation  41
------------
bin      SR   SR
process  sig  bkg
process  0    1
rate     12   20
"""
CARD = (
    HEAD
    + """\
lumi  lnN    1.05  0.9/1.2   5% on the signal
cr    gmN 40 -     0.5       # from the sideband, naïvely
k     rateParam SR b* 1 [0.5,2]
k     param 1 0.1
theory group = lumi
theory group += k
"""
)
SHAPES = """\
shapes * * in_$CHANNEL.root $PROCESS $PROCESS_$SYSTEMATIC
shapes sig * in_$CHANNEL.root sig$MASS
bin SR
observation 30
bin SR SR
process sig bkg
process 0 1
rate -1 30
"""


def load(text, **options):
    Path("card.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return hepfit.load("card.txt", **options)


def rates(model, **values):
    cost = hepfit.Cost(model)
    return cost.rates([values.get(n, x) for n, x in zip(cost.names, cost.start, strict=True)])


@pytest.fixture
def shapes():
    nominal = histogram(np.array([20.0, 10.0]), np.array([4.0, 25.0]), [0, 50, 200], "m [GeV]")
    templates = {"sig125": [1, 4], "sig12.5": [2, 2], "bkg": nominal, "data_obs": [18, 12]}
    templates |= {"bkg_jesUp": [24, 12], "bkg_jesDown": [14, 13], "bkg_oddUp": [1, 2, 3]}
    write_root("in_SR.root", templates)


def test_plain_counting():
    assert limits(hepfit.limit(load(HEAD))) == close(Counting(12, 20, 41).cls_limits(0.95), 1e-5)


def test_gmn_is_a_control_region():
    got = hepfit.limit(load(HEAD + "cr gmN 40 - 0.5"))
    assert limits(got) == close(OnOff(s=12, b=20, tau=2, n=41, m=40).cls_limits(0.95), 1e-5)


def test_gmn_of_no_events():
    fit = hepfit.fit(load(HEAD.replace("12   20", "12 0") + "cr gmN 0 - 3", fix={"r": 0}))
    assert fit.mle_parameters["cr"] == close([41 / 4], 1e-5)


def test_lnu_is_a_free_factor_within_its_range():
    fit = hepfit.fit(load(HEAD + "u lnU - 3", fix={"r": 0}))
    assert fit.mle_parameters["u"] == close([math.log(41 / 20, 3)], 1e-5)
    assert hepfit.fit(load(HEAD + "u lnU - 1.5", fix={"r": 0})).at_bound == ["u"]


def test_abcd():
    model = load(
        "bin B C D A\nobservation 50 100 500 16\nbin B C D A A\nprocess b b b b s\n"
        "process 1 1 1 1 0\nrate 1 1 1 1 3\nalpha rateParam A b (@0*@1/@2) beta,gamma,delta\n"
        "beta rateParam B b 40\ngamma rateParam C b 90\ndelta rateParam D b 400\n"
    )
    fit = hepfit.fit(model)
    assert fit.mle_parameters["r"] == close([2], 1e-5)
    assert fit.uncertainties["r"] == close([math.sqrt(16 + 2 + 1 + 0.2) / 3], 1e-4)


def test_formulas_use_formulas_constants_and_the_mass():
    text = "g extArg 3\nf rateParam SR sig @0*@1/100 g,MH\nh rateParam SR bkg TMath::Sqrt(@0) f"
    assert rates(load(HEAD + text, mass=300)) == close([12 * 9 + 20 * 3], 1e-12)


def test_a_group_can_be_fixed():
    assert hepfit.fit(load(CARD, fix="theory")).fixed == ["k", "lumi"]


def test_edits():
    text = "a lnN 1.1 1.2\nb lnN 1.3 1.4\nnuisance edit rename bkg * a c\n"
    model = load(HEAD + text + "nuisance edit drop s.* SR b\nnuisance edit freeze a")
    assert rates(model, b=1, c=2) == close([12 + 20 * 1.4 * 1.2**2], 1e-12)
    assert hepfit.fit(model).fixed == ["a"]


def test_drop_takes_no_factor_away():
    text = "CMS_a lnN 1.1 1.2\nCMS_k rateParam SR bkg 2\nnuisance edit drop bkg SR CMS_.*"
    assert rates(load(HEAD + text), CMS_a=1) == close([12 * 1.1 + 20 * 2], 1e-12)
    assert rates(load(HEAD + "n gmN 40 - 0.5\nnuisance edit drop bkg SR n")) == close([32], 1e-12)


def test_only_a_parameter_of_a_formula_cannot_be_renamed():
    text = "a lnN 1.1 1.2\narea extArg 2\nk rateParam SR bkg 3*@0 {}\nnuisance edit rename a c"
    assert rates(load(HEAD + text.format("area")), c=1) == close([12 * 1.1 + 20 * 6 * 1.2], 1e-12)
    with pytest.raises(hepfit.InputError, match="there is no parameter 'a'"):
        load(HEAD + text.format("a"))


def test_a_strength_for_each_signal():
    Path("card.txt").write_text(
        "bin a b\nobservation 30 20\nbin a a b b\nprocess x bkg y bkg\nprocess 0 1 -1 1\n"
        "rate 10 10 5 15\n"
    )
    got = run_json("fit", "card.txt", "--per-signal", "--poi", "r_y")
    assert got["mle_parameters"] == {"r_y": close([1], 1e-5), "r_x": close([2], 1e-5)}


@pytest.mark.usefixtures("shapes")
class TestShapes:
    def test_variations_edges_and_label(self):
        model = load(SHAPES + "jes shape - 1", mass=125)
        assert rates(model, r=0, jes=1) == close([24, 12], 1e-12)
        assert rates(model, r=1, jes=-1) == close([15, 17], 1e-12)
        assert model.edges("SR") == [0, 1, 2]
        assert hepfit.load(hepfit.read("card.txt", mass=12.5)).data.counts.T.tolist() == [[18, 12]]

    def test_optional_shape_falls_back_to_lnn(self):
        model = load(SHAPES + "jes shape? 1.5 1", mass=125)
        assert rates(model, jes=1) == close([25.5, 18], 1e-12)

    def test_mc_statistics_choose_by_effective_events(self):
        model = load(SHAPES + "SR autoMCStats 10", mass=125)
        kinds = {item.name: item.constraint for item in model.parameters if item.channel}
        assert kinds == {
            "prop_binSR_bin0": "gaussian",
            "prop_binSR_bin1_sig": "poisson",
            "prop_binSR_bin1_bkg": "poisson",
        }
        assert rates(model, r=2, prop_binSR_bin0=1)[0] == close(22 + math.hypot(2, 2), 1e-12)

    @pytest.mark.parametrize(
        ("text", "mass", "message"),
        [
            ("", None, r"line 2, column 31: \$MASS needs a value"),
            ("", 130, "line 2.*in_SR.root has no histogram 'sig130'"),
            ("pdf shape - 1", 125, "line 9, column 13: .*in_SR.root has no histogram 'bkg_pdfUp'"),
            ("odd shape - 1", 125, "'bkg_oddUp' in in_SR.root has 3 bins"),
            ("jes shape 1 1", 125, "line 9, column 11: no `shapes` line names variations"),
            ("SR autoMCStats 0 0 0\njes shape - 1", 125, "line 9, column 20: .*hist-mode 1 or 2"),
        ],
    )
    def test_mistakes(self, text, mass, message):
        with pytest.raises(hepfit.InputError, match=message):
            load(SHAPES + text, mass=mass)

    def test_a_rate_must_match_its_histogram(self):
        with pytest.raises(hepfit.InputError, match=r"line 8, column 9: .* sums to 30"):
            load(SHAPES.replace("-1 30", "-1 35"), mass=125)

    def test_a_blind_model_reads_no_observation(self):
        write_root("in_SR.root", {"sig1": [1, 4], "bkg": [20, 10]})
        assert hepfit.limit(load(SHAPES, mass=1, blind=True)).observed is None

    def test_the_root_file_is_not_overwritten(self):
        load(SHAPES, mass=125)
        done = run("fit", "card.txt", "--mass", 125, "-o", "in_SR.root")
        assert (done.returncode, load(SHAPES, mass=125).poi) == (2, "r")

    def test_a_damaged_root_file(self):
        Path("in_SR.root").write_bytes(Path("in_SR.root").read_bytes()[:700])
        with pytest.raises(hepfit.InputError, match=r"cannot read 'sig125' in in_SR\.root"):
            load(SHAPES, mass=125)


@pytest.mark.parametrize(
    "content",
    [
        CARD.replace("  ", "\t"),
        CARD.replace("\n", "\r\n"),
        CARD.replace("\n", "\r"),
        CARD.replace("\n", " # note\n\n"),
        CARD.replace("  ", "\N{NO-BREAK SPACE}"),
        "Combination of a.txt  b.txt\n" + CARD.rstrip(),
        CARD.replace("process  sig  bkg\nprocess  0    1", "process 0 1\nprocess sig bkg"),
        CARD.replace("[0.5,2]", "[ .5, 2e0 ]"),
        *(CARD.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "latin-1")),
    ],
)
def test_how_a_card_is_saved_changes_nothing(content):
    assert load(content).digest == load(CARD).digest


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.05", "1,05", "line 12, column 14: expected a number or -, not '1,05'"),
        ("1.05", "-1.05", "line 12, column 14: a factor must be positive"),
        ("0.9/1.2   5% on the signal", "", "line 12, column 18: the line has 1 entries"),
        ("5% on the signal", "1.3", "line 12, column 30: the line has 3 entries"),
        ("lnN", "lnn", "line 12, column 7: there is no type 'lnn'.*'lnN'"),
        ("gmN 40", "gmN 80", "line 13, column 20: 80 events times 0.5 is not the rate"),
        ("SR b*", "CR b*", "line 14, column 17: there is no channel 'CR'"),
        ("1 0.1", "1 0.1 [2,0.5]", "line 15, column 19: .*falling"),
        ("k     param 1 0.1", "f rateParam * * @0*@1 k", "line 15, column 17: @1 is not among"),
        ("k     param 1 0.1", "f rateParam * * @0 lummi", "line 15, column 20: .* 'lummi'"),
        ("k     param 1 0.1", "f rateParam * * 2*@0 f", "line 15, .*depends on itself"),
        ("= lumi", "= lum", "line 16, column 16: there is no parameter 'lum'"),
        ("jmax 1", "jmax 2", "line 2, column 6: jmax is 2, but the card has 1"),
        ("kmax *", "kmax 2", "line 3, column 6: kmax is 2, but the card has 3"),
        ("observation", "obsevation", "line 6, column 1: .*write 'observation'"),
        ("12   20", "12   nan", "line 11, column 15: expected a rate"),
        ("sig  bkg", "sig  sig", "line 9, column 15: .* twice"),
        ("kmax *", "x lnN 1.1 -", "line 3, column 3: a lnN line must come after"),
        (
            "theory group = lumi",
            "pdfindex discrete",
            "line 16.*no index of a RooMultiPdf 'pdfindex'",
        ),
        ("kmax *", "shapes * * w.root w:$PROCESS", "line 3, column 12: there is no file w.root"),
        ("kmax *", "shapes * * gone.root $PROCESS", "line 3, column 12: there is no file gone"),
        ("rate ", "rat ", "line 11, column 1"),
    ],
)
def test_a_mistake_names_its_place(old, new, message):
    with pytest.raises(hepfit.InputError, match=f"card.txt, {message}"):
        load(CARD.replace(old, new, 1))


EDITS = [
    "add * * lumi lnN 1.1 addq",
    "merge * * x lumi",
    "split * * lumi x y 1.1 2",
    "flip * * lumi p2n",
    "changepdf lumi trG",
    "rename bkg * lumi k",
    "drop * * cr",
]
WORDS = [
    *CARD.split(),
    *[
        "\n",
        "",
        "0",
        "-1",
        "1e29",
        "1e-300",
        "1e999",
        "0/1",
        "[0,0]",
        "[",
        "(@0)",
        "1/@0",
        "r",
        "r,k",
    ],
    *["shape", "shape?", "lnU", "extArg", "autoMCStats", "edit", "freeze", "rename", "FAKE", "\0"],
    *["gmM", "trG", "unif -1 1", "shapeU", "[const]", "max(@0,1)", "\nx trG 0.1 -0.5\n"],
    *(f"\nnuisance edit {words}\n" for words in EDITS),
]


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from(WORDS)), min_size=1, max_size=3))
def test_a_garbled_card_loads_or_is_refused(edits):
    words = CARD.replace("\n", " \n ").split(" ")
    places = [index for index, word in enumerate(words) if word]
    for place, word in edits:
        words[places[-1 - place % len(places)]] = word
    with contextlib.suppress(hepfit.InputError):
        assert np.isfinite(rates(load(" ".join(words)))).all()
