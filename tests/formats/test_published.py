"""Other people's datacards, XML and HS3, against what Combine and ROOT print for them."""

import pytest
from support import ROOT, close, limits, read

import hepfit

CORPUS = ROOT.parent / "shared" / "corpus"
if not CORPUS.is_dir():
    pytest.skip("the published models are not in ../shared/corpus", allow_module_level=True)

CARDS = CORPUS / "datacards"


def limit(path, **options):
    return limits(hepfit.limit(hepfit.load(path, **options), method="asymptotic"))


@pytest.mark.parametrize("path", sorted(CARDS.glob("counting/*.txt")), ids=lambda path: path.stem)
def test_counting_cards_give_limits(path):
    assert sorted(expected := limit(path)[1:]) == expected


def test_combines_limit():
    got = limit(CARDS / "counting/realistic-counting-experiment.txt")
    assert [got[0], *got[2:5]] == close([1.6281, 1.4329, 2.3281, 3.9800], 0.01)
    assert [got[1], got[5]] == close([0.9640, 6.6194], 0.025)


SIGNED = {"bounds": {"r": (-5, 5)}, "mass": 200}


@pytest.mark.parametrize(
    ("card", "options", "want"),
    [
        ("counting/datacard", SIGNED, (0.260, 1.004, 1.265)),
        ("counting/datacard-5-multi-signal", {"per_signal": True}, (0.882, 0.749, 0.795)),
        (
            "counting/datacard-5-multi-signal",
            {"per_signal": True, "poi": "r_qqH_hgg"},
            (4.683, 2.746, 3.464),
        ),
        ("mssm-htautau-2016/template-analysis_shapeInterp", SIGNED, (0.619, 0.601, 0.608)),
        ("mssm-htautau-2016/template-analysis_shapeNInterp", SIGNED, (0.603, 0.606, 0.607)),
    ],
)
def test_combines_fits(card, options, want):
    got = hepfit.interval(hepfit.load(CARDS / f"{card}.txt", **options), method="wilks")
    assert got.best_fit == pytest.approx(want[0], abs=0.01)
    assert [got.best_fit - got.lower, got.upper - got.best_fit] == close(want[1:], 0.01)


def test_combines_fit_with_large_yields():
    got = hepfit.interval(
        hepfit.load(CARDS / "opendata-ttbar/templ_datacard_largeYields.txt"), method="wilks"
    )
    # Its files hold some histograms twice. Reading the newer ones gives 0.973.
    assert [got.lower, got.best_fit, got.upper] == close(
        [0.975 - 0.083, 0.975, 0.975 + 0.091], 5e-4
    )


def test_combines_scan():
    want = read(CORPUS / "published.json")["profile_scans"]["values"]["cms-ttgamma-1l"][
        "obs_combine"
    ]
    got = hepfit.scan(hepfit.load(CARDS / "cms-ttgamma-1l/cms-ttg-1l.txt"), want["r"][::3])
    assert got.twice_delta_nll == close(want["nll"][::3], 0.01)


@pytest.mark.parametrize("kind", ["correlated", "uncorrelated"])
def test_twins(kind):
    stem = CORPUS / f"hs3/simplemodel_{kind}-background"
    assert limit(f"{stem}_hs3.json") == close(limit(f"{stem}_hifa.json"), 1e-8)


def test_roots_best_fit_of_four_tops():
    """ROOT 6.38 gives this. Its defaults are not pyhf's, so the twin in JSON gives 2.0175."""
    model = hepfit.load(CORPUS / "xml/atlas-4top/combination.xml")
    assert hepfit.fit(model).mle_parameters[model.poi] == close([2.02015], 2e-4)


@pytest.mark.parametrize(
    ("name", "measurement", "want"),
    [
        ("example", "GaussExample", 1.1154),
        ("example", "LogNormExample", 1.1149),
        ("examples/example_DataDriven", None, 0.9444),
        ("examples/example_Expression", None, 1.1154),
        ("examples/example_ShapeSys", None, 1.1098),
        ("examples/example_ShapeSys2D", None, 1.1183),
    ],
)
def test_roots_best_fits(name, measurement, want):
    """The values are those of ROOT 6.40, with Minuit's tolerance at 1e-5."""
    model = hepfit.load(CORPUS / f"xml/root-examples/config/{name}.xml", measurement=measurement)
    assert hepfit.fit(model).mle_parameters["SigXsecOverSM"] == close([want], 2e-4)
