"""Simplified likelihoods, and many signals on one search."""

import json
import tarfile
import tomllib
import tracemalloc

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy import optimize, stats
from support import ROOT

import hepfit
from hepfit.cli.group import cli
from hepfit.errors import ComputationError
from hepfit.formats.signal_tables import read_signals
from hepfit.studies.recasting.points import Recaster
from hepfit.workspace.moments import expansion

SEARCH = {
    "background": [50.0, 20.0, 4.0],
    "observed": [55, 16, 5],
    "covariance": [[36.0, 9.0, -1.0], [9.0, 16.0, 1.5], [-1.0, 1.5, 2.0]],
}
THIRD = [60.0, -20.0, 2.0]
SIGNALS = np.array([[5.0, 6.0, 2.0], [0.0, 0.0, 9.0], [2e-4, 1e-4, 0.0], [40.0, 0.0, 1.0]])


def full(signal=None, uncertainty=0.0, tilt=False):
    """A control region and two signal bins. The signal, if any, is that of these three bins."""
    builder = hepfit.Builder()
    control, region = builder.channel("CR", [210]), builder.channel("SR", [22, 7], role="signal")
    control.sample("top", [200]).normfactor("k").normsys("theory", 1.05)
    region.sample("top", [20, 5], variances=[1, 0.3]).normfactor("k").normsys("theory", 1.2)
    region.sample("fakes", [3, 2]).histosys("jes", [4, 2.2], [2.5, 1.7])
    for channel, own in [] if signal is None else [(control, signal[:1]), (region, signal[1:])]:
        sample = channel.sample("new", own).normfactor("mu")
        if uncertainty:
            sample.normsys("new", 1 + uncertainty)
        if tilt and channel is region:
            sample.histosys("jes", own * [1.3, 0.9], own * [0.8, 1.05])
    return builder


def split(signals):
    return {"SR": signals[:, 1:], "CR": signals[:, 0]}


def assert_same(result, index, model):
    test, limit = (function(model, method="asymptotic") for function in (hepfit.cls, hepfit.limit))
    if model.options.blind:
        assert result.CLs_obs[index] is result.observed[index] is None
    else:
        assert result.CLs_obs[index] == pytest.approx(test.CLs_obs, rel=1e-3, abs=1e-9)
        assert result.observed[index] == pytest.approx(limit.observed, rel=1e-3)
    assert result.CLs_exp[index] == pytest.approx(test.CLs_exp, rel=1e-3, abs=1e-9)
    assert result.expected[index] == pytest.approx(limit.expected, rel=1e-3)


def test_the_expansion_has_the_moments():
    mean, covariance = np.array(SEARCH["background"]), np.array(SEARCH["covariance"])
    a, b, c, mixing = expansion(mean, covariance, np.array(THIRD))
    rho = mixing @ mixing.T
    assert a + c == pytest.approx(mean)
    assert np.outer(b, b) * rho + 2 * np.outer(c, c) * rho**2 == pytest.approx(covariance)
    assert 6 * b**2 * c + 8 * c**3 == pytest.approx(THIRD)


@pytest.mark.parametrize("third", [None, THIRD])
def test_the_likelihood_is_that_of_the_paper(third):
    moments = map(np.array, (SEARCH["background"], SEARCH["covariance"], third or [0.0] * 3))
    a, b, c, mixing = expansion(*moments)
    prior = stats.multivariate_normal(cov=mixing @ mixing.T)

    def profiled(mu):
        def nll(theta):
            rates = np.maximum(mu * SIGNALS[0] + a + b * theta + c * theta**2, 1e-9)
            return -stats.poisson.logpmf(SEARCH["observed"], rates).sum() - prior.logpdf(theta)

        return optimize.minimize(nll, np.zeros(3)).fun

    model = hepfit.counting(SIGNALS[0], **SEARCH, third_moments=third)
    result = hepfit.reinterpret(model, {"counts": SIGNALS[0]})
    assert result.log_likelihood_ratio == [pytest.approx(profiled(0) - profiled(1), abs=1e-6)]


@pytest.mark.parametrize(
    ("covariance", "third", "message"),
    [
        ([[1, 0, 0], [0, -1, 0], [0, 0, 1]], None, "variance of bin 1 is negative"),
        ([[1, 0, 0], [0, 1, 0.5], [0, 0, 1]], None, "not symmetric in bins 1 and 2"),
        ([[1, 0, 2], [0, 1, 0], [2, 0, 1]], None, "correlation of bins 0 and 2"),
        (1.9 * np.eye(3) - 0.9, None, "combination of bins 0, 1, 2"),
        (np.eye(3), [0, 0, 3], "third moment of bin 2"),
        ([[1, -0.9, 0], [-0.9, 1, 0], [0, 0, 1]], [2, 2, 0], "covariance of bins 0 and 1"),
        (np.eye(2), None, "3 by 3 numbers, not 2 by 2"),
        (np.diag([1, np.nan, 1]), None, "bin 1 is not finite"),
    ],
)
def test_impossible_moments_are_refused(covariance, third, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.counting([1] * 3, [9] * 3, [9] * 3, covariance=covariance, third_moments=third)


def test_a_singular_covariance_is_one_systematic():
    builder = hepfit.Builder()
    channel = builder.channel("SR", [55, 16, 5])
    channel.sample("signal", SIGNALS[0]).normfactor("mu")
    channel.sample("background", [50, 20, 4]).histosys("all", [55, 22, 4])
    covariance = np.outer([5, 2, 0], [5, 2, 0])
    models = (
        hepfit.load(builder),
        hepfit.counting(SIGNALS[0], **SEARCH | {"covariance": covariance}),
    )
    one, two = (hepfit.limit(model, method="asymptotic").observed for model in models)
    assert one == pytest.approx(two, rel=1e-5)


@pytest.mark.parametrize("third", [None, THIRD])
def test_toys_bayes_and_files(third, tmp_path):
    document = SEARCH | {"signal": [5, 6, 0], "third_moments": third}
    (path := tmp_path / "search.json").write_text(json.dumps(document))
    hepfit.write(hepfit.read(path), tmp_path / "saved.json", native=True)
    model = hepfit.load(tmp_path / "saved.json")
    formulas = hepfit.cls(hepfit.counting(**document), method="asymptotic").CLs_obs
    assert hepfit.cls(model, method="asymptotic").CLs_obs == pytest.approx(formulas)
    toys = hepfit.cls(model, method="toys", toys=2000, workers=1)
    assert toys.CLs_obs == pytest.approx(formulas, abs=0.04)
    excess = model.derive(data={"counts": [90, 60, 5]})
    bayes, wilks = (hepfit.interval(excess, method=name) for name in ("bayes", "wilks"))
    assert (bayes.lower, bayes.upper) == pytest.approx((wilks.lower, wilks.upper), rel=0.05)


def test_every_point_of_a_simplified_likelihood_equals_its_own_model():
    result = hepfit.reinterpret(SEARCH | {"third_moments": THIRD}, {"counts": SIGNALS}, True)
    for index, signal in enumerate(SIGNALS):
        assert_same(result, index, hepfit.counting(signal, **SEARCH, third_moments=THIRD))


@pytest.mark.parametrize(("uncertainty", "blind"), [(0.0, False), (0.2, False), (0.0, True)])
def test_every_point_of_a_full_model_equals_its_own_model(uncertainty, blind):
    background = hepfit.load(full(), poi="", blind=True) if blind else full()
    result = hepfit.reinterpret(background, split(SIGNALS), True, uncertainty=uncertainty)
    for index, signal in enumerate(SIGNALS):
        assert_same(result, index, hepfit.load(full(signal, uncertainty), blind=blind))


def test_signals_keep_the_modifiers_of_a_published_one():
    published = full(np.array([0.0, 3.0, 1.0]), 0.1, tilt=True)
    result = hepfit.reinterpret(published, split(SIGNALS), True, keep_modifiers=True)
    for index, signal in enumerate(SIGNALS):
        assert_same(result, index, hepfit.load(full(signal, 0.1, tilt=True)))


def test_a_channel_may_be_blinded_in_part():
    def blinded(signal):
        builder = hepfit.Builder()
        region = builder.channel("SR", [55, 16, 5])
        region.sample("top", [40, 20, 4]).normfactor("k")
        region.sample("new", signal).normfactor("mu")
        return hepfit.load(builder, blind=True, signal_region="SR[1:]")

    result = hepfit.reinterpret(blinded(SIGNALS[0]), {"SR": SIGNALS[:2]}, True)
    for index, signal in enumerate(SIGNALS[:2]):
        assert_same(result, index, blinded(signal))


def test_a_derived_model_keeps_its_changes():
    def changed(signal):
        return hepfit.load(full(signal), fix="jes").derive(data={"SR": [45, 11]}, luminosity=2)

    result = hepfit.reinterpret(changed(SIGNALS[1]), split(SIGNALS[:1]), True)
    assert_same(result, 0, changed(SIGNALS[0]))


def test_a_failed_point_leaves_the_others():
    signals = np.array([SIGNALS[0], [np.nan, 1, 1], [0, 0, 0], SIGNALS[1], [0, 0, -1e6]])
    search = {"background": SEARCH["background"], "observed": SEARCH["observed"]}
    result = hepfit.reinterpret(search, {"counts": signals}, True)
    assert sorted(result.failures) == [1, 2, 4]
    assert result.CLs_obs[1:3] == [None, pytest.approx(1)]
    assert result.expected[2] == [None] * 5
    assert_same(result, 3, hepfit.counting(SIGNALS[1], **search))


def test_points_with_few_events_are_named():
    search = {"background": [100, 1], "observed": [100, 1]}
    result = hepfit.reinterpret(search, {"counts": [[20, 0], [0, 3], [0, 4]]})
    (note,) = result.notes
    assert note.kind == "few-events"
    assert note.startswith("at 2 of the points (1, 2)")
    assert [line.split(",")[-1] for line in result.csv().splitlines()][1:] == ["", "yes", "yes"]
    other = hepfit.reinterpret(search, {"counts": [[1, 0], [90, 0], [1, 0]]})
    assert hepfit.best_search([result, other]).few_events == [2]


def test_each_cause_of_failure_is_named():
    notes = hepfit.reinterpret(SEARCH, {"counts": [[0, 0, 0], [np.nan] * 3]}, True).notes
    first, second = (note for note in notes if note.kind == "missing")
    assert "point 0: no rate" in first
    assert "point 1: a yield is missing" in second


@pytest.mark.parametrize("threshold", [0, 1000])
def test_signals_keep_the_mc_statistics_of_a_datacard(threshold, tmp_path):
    uproot, hist = pytest.importorskip("uproot"), pytest.importorskip("hist")

    def card(signal):
        contents = {"data_obs": [33, 9], "top": [30, 11], "new": signal}
        contents |= {"new_jesUp": signal * [1.2, 1.2], "new_jesDown": signal * [0.9, 0.9]}
        with uproot.recreate(tmp_path / "shapes.root") as file:
            for name, values in contents.items():
                histogram = hist.Hist.new.Reg(2, 0, 2).Weight()
                histogram[...] = np.column_stack([values, np.square(values) / 25])
                file[name] = histogram
        (tmp_path / "card.txt").write_text(
            "shapes * * shapes.root $PROCESS $PROCESS_$SYSTEMATIC\nbin SR\nobservation -1\n"
            "bin SR SR\nprocess new top\nprocess 0 1\nrate -1 -1\n"
            f"lumi lnN 1.1 1.1\njes shape 1 -\n* autoMCStats {threshold}\n"
        )
        return hepfit.load(tmp_path / "card.txt")

    signals = np.array([[12.0, 2.0], [1.0, 15.0]])
    published = card(np.array([4.0, 6.0]))
    result = hepfit.reinterpret(published, {"SR": signals}, True, keep_modifiers=True)
    for index, signal in enumerate(signals):
        assert_same(result, index, card(signal))


def test_the_command_takes_the_best_of_saved_searches(tmp_path):
    paths = [str(tmp_path / name) for name in ("jets.json", "leptons.json")]
    for path, signals in zip(paths, ([5, 20], [15, 10]), strict=True):
        hepfit.reinterpret({"background": [50], "observed": [52]}, {"counts": signals}).save(path)
    result = json.loads(CliRunner().invoke(cli, ["best-search", *paths, "--json"]).stdout)
    assert result["labels"] == {"search": ["leptons", "jets"]}


@pytest.mark.parametrize(
    ("options", "what"),
    [({"asimov": "prefit"}, "Asimov"), ({"cl": 0.9}, "level"), ({"labels": {"m": [2]}}, "'m'")],
)
def test_unlike_searches_are_not_compared(options, what):
    signals, usual = {"counts": SIGNALS[:1]}, {"labels": {"m": [1]}}
    results = [hepfit.reinterpret(SEARCH, signals, **own) for own in (usual, options)]
    with pytest.raises(hepfit.InputError, match=what):
        hepfit.best_search(results)


def test_workers_and_a_store_give_the_same_points(tmp_path, monkeypatch):
    signals = {"counts": np.random.default_rng(1).uniform(0, 9, (520, 3))}
    search = {"background": SEARCH["background"], "observed": SEARCH["observed"]}
    first = hepfit.reinterpret(search, signals, workers=2, store=tmp_path / "store")
    first.save(tmp_path / "result.json")
    assert hepfit.load_result(tmp_path / "result.json") == first

    def fail(*_):
        raise ComputationError("no fit is needed")

    monkeypatch.setattr(Recaster, "_together", fail)
    assert hepfit.reinterpret(search, signals, workers=1, store=tmp_path / "store") == first
    assert not first.failures


def test_the_best_search_is_chosen_by_its_expectation():
    lucky, better = ({"background": [50], "observed": [count]} for count in (30, 70))
    results = {
        "lucky": hepfit.reinterpret(lucky, {"counts": [10, 12, 10]}),
        "better": hepfit.reinterpret(better, {"counts": [11, 11, np.nan]}),
    }
    best = hepfit.best_search(results)
    assert best.labels["search"] == ["better", "lucky", "lucky"]
    assert best.CLs_obs[0] == results["better"].CLs_obs[0] > results["lucky"].CLs_obs[0]


def test_independent_searches_combine():
    other = {"background": [30.0], "observed": [28], "covariance": [[9.0]]}
    both = hepfit.combine(SEARCH | {"signal": [1] * 3}, other | {"signal": [1]})
    joint = hepfit.reinterpret(both, {"ws1_counts": SIGNALS[0], "ws2_counts": [4]})
    parts = (hepfit.reinterpret(x, {"counts": s}) for x, s in [(SEARCH, SIGNALS[0]), (other, [4])])
    total = sum(part.log_likelihood_ratio[0] for part in parts)
    assert joint.log_likelihood_ratio == [pytest.approx(total, abs=1e-7)]


def test_a_simplified_likelihood_is_its_own_simplification():
    result = hepfit.simplify(hepfit.counting(SIGNALS[0], **SEARCH, third_moments=THIRD))
    assert result.background == pytest.approx(SEARCH["background"], rel=2e-3)
    assert np.diag(result.covariance) == pytest.approx(np.diag(SEARCH["covariance"]), rel=0.03)
    assert result.third_moments == pytest.approx(THIRD, rel=0.08)
    assert result.simplified_limits == pytest.approx(result.full_limits, rel=0.01)


def test_the_control_regions_give_the_moments(tmp_path):
    builder = hepfit.Builder()
    builder.channel("CR", [400]).sample("top", [100]).normfactor("k")
    region = builder.channel("SR", [90, 30])
    region.sample("top", [20, 5]).normfactor("k")
    region.sample("new", [9, 9]).normfactor("mu")
    with pytest.raises(hepfit.InputError, match="measures k"):
        hepfit.simplify(hepfit.load(builder))
    result = hepfit.simplify(hepfit.load(builder, signal_region="SR"))
    assert result.background == pytest.approx([80, 20])
    assert result.covariance == pytest.approx(np.outer([4, 1], [4, 1]), rel=0.02)
    result.save(tmp_path / "simple.json")
    limit = hepfit.limit(hepfit.load(tmp_path / "simple.json"), method="asymptotic")
    assert limit.observed == pytest.approx(result.full_limits[-1], rel=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "m,SR[0],SR[1],CR\n300,6.5,2,1\n",
        "\ufeff# a scan\r\nm;CR[0];SR[1];SR[0];\r\n300;1;2;6,5;\r\n;;;;\r\n",
        "Scan 3, at 13 TeV\n\n# m,SR[0],SR[1],CR\n300,6.5,2,1\nMade with a generator\n",
        "m,SR[0],SR[1],CR\n-,-,-,-\n300,6.5,2,1\n",
        "m  SR[0]  SR[1]  CR\n 300  6.5  2  1e0 \n",
    ],
)
def test_the_command_reads_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "signals.csv").write_bytes(text.encode())
    hepfit.write(full(SIGNALS[0]), tmp_path / "search.json", native=True)
    paths = [str(tmp_path / name) for name in ("search.json", "signals.csv")]
    result = json.loads(CliRunner().invoke(cli, ["reinterpret", *paths, "--json"]).stdout)
    model = hepfit.load(full(np.array([1, 6.5, 2])))
    assert result["CLs_obs"] == [pytest.approx(hepfit.cls(model, method="asymptotic").CLs_obs)]
    assert result["labels"] == {"m": ["300"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SR[0],CR\n1,2", r"no column for SR\[1\]"),
        ("SR[0],SR[1],cr\n1,2,3", "no bin 'cr'"),
        ("SR[1],SR[2]\n1,2", r"no bin 'SR\[2\]'"),
        ("CR,CR[0]\n1,2", "twice"),
        ("m,CR\n1,2\n1,x", "line 3, column 'CR'"),
        ("m,CR\n1,2,5", "line 2: it does not split into 2 cells"),
        ("m,CR\na,2\nb,#REF!", "line 3, column 'CR'"),
        ("m,SR[0],SR[1]\na,2,1\nb,crashed,", "line 3.*'crashed' is not a number"),
        ("m;CR\n1;2\n1;1.200", "line 3.*decimals or thousands"),
        ("m\tCR\n1,5\t1,250", "line 2.*decimals or thousands"),
    ],
)
def test_a_doubtful_table_is_refused(text, message, tmp_path):
    (path := tmp_path / "signals.csv").write_text(text)
    with pytest.raises(hepfit.InputError, match=message):
        read_signals(path, {"CR": 1, "SR": 2})


def test_a_row_with_only_its_label_is_a_point_without_yields(tmp_path):
    (path := tmp_path / "signals.csv").write_text("name,CR\na,\nb,2\nc,\n")
    table = read_signals(path, {"CR": 1})
    assert table.labels == {"name": ["a", "b", "c"]}
    np.testing.assert_array_equal(table.signals["CR"], [[np.nan], [2], [np.nan]])


def test_a_point_without_yields_fails_the_command_but_is_saved(tmp_path):
    search, table, output = (tmp_path / name for name in ("search.json", "in.csv", "out.json"))
    search.write_text('{"background": [50], "observed": [52]}')
    table.write_text("name,counts\nnone,0\nlost,\nfine,20\n")
    arguments = ["reinterpret", str(search), str(table), "--limits", "-o", str(output)]
    with pytest.raises(ComputationError, match="one point failed, 1: a yield is missing"):
        cli.main(arguments, standalone_mode=False)
    assert len(hepfit.load_result(output)) == 3


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("share;CR\n0,25;3\n1;4\n", {"share": ["0.25", "1"]}),
        ('share,CR\n"0,25","3,5"\n', {"share": ["0.25"]}),
        ('masses,CR\n"500,100",3\n', {"masses": ["500,100"]}),
        (",m,CR\n0,5,3\n1,6,4\n", {"m": ["5", "6"]}),
        (",m,CR\n17,5,3\n40,6,4\n", {"m": ["5", "6"], "column 1": ["17", "40"]}),
    ],
)
def test_labels_are_those_of_a_clean_table(text, labels, tmp_path):
    (path := tmp_path / "signals.csv").write_text(text)
    assert list(read_signals(path, {"CR": 1}).labels.items()) == list(labels.items())


def test_only_a_patch_set_in_memory_may_lack_digests(tmp_path):
    background, path = (ROOT / f"workspaces/bump_hunt{end}.json" for end in ("", ".patchset"))
    patches = json.loads(path.read_text())
    del patches["metadata"]["digests"]
    one, two = (hepfit.load_grid(background, x).points[0].model() for x in (patches, path))
    assert one.digest == two.digest
    (tmp_path / "set.json").write_text(json.dumps(patches))
    with pytest.raises(hepfit.InputError, match="no digests"):
        hepfit.load_grid(background, tmp_path / "set.json")


def test_dask_gives_the_same_points():
    distributed = pytest.importorskip("distributed")
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(processes=False, n_workers=1, **options) as client:
        remote = hepfit.reinterpret(SEARCH, {"counts": SIGNALS}, scheduler=client)
    assert remote == hepfit.reinterpret(SEARCH, {"counts": SIGNALS}, workers=1)


@pytest.mark.parametrize("name", ["cms-sus-20-004", "buckley-90"])
@pytest.mark.parametrize("kind", ["symmetric", "third_moments"])
def test_published_simplified_likelihoods(name, kind):
    if not (path := ROOT.parent / "shared" / "corpus" / "simplified" / f"{name}.json").exists():
        pytest.skip("the published models are not in ../shared/corpus")
    search = json.loads(path.read_text())
    points = [point for point in search.pop("points") if "reference" in point]
    if kind == "symmetric":
        del search["third_moment"]
    result = hepfit.reinterpret(search, {"counts": [point["signal"] for point in points]}, True)
    for point, observed, bands in zip(points, result.observed, result.expected, strict=True):
        found = {"observed": observed, "median": bands[2]}
        assert found == pytest.approx(point["reference"][kind], rel=2e-3)


def test_spey_finds_the_back_end_and_gets_the_same_numbers(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEY_CHECKUPDATE", "OFF")
    spey = pytest.importorskip("spey")
    # An editable installation may be older than the entry point.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    target = project["entry-points"]["spey.backend.plugins"]["hepfit"]
    (folder := tmp_path / "plugin-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (folder / "entry_points.txt").write_text(f"[spey.backend.plugins]\nhepfit = {target}\n")
    monkeypatch.syspath_prepend(tmp_path)
    spey.reset_backend_entries()
    theirs = spey.get_backend("hepfit")(full(), {"CR": [5], "SR": [6, 2]})
    model = hepfit.load(full(SIGNALS[0]))
    test, limit = (function(model, method="asymptotic") for function in (hepfit.cls, hepfit.limit))
    assert 1 - theirs.exclusion_confidence_level()[0] == pytest.approx(test.CLs_obs, rel=1e-4)
    assert theirs.poi_upper_limit() == pytest.approx(limit.observed, rel=1e-3)
    median = theirs.poi_upper_limit(expected=spey.ExpectationType.aposteriori)
    assert median == pytest.approx(limit.expected[2], rel=1e-3)
    bounds = theirs.backend.config().suggested_bounds  # with these, spey makes the fit itself
    assert theirs.likelihood(par_bounds=bounds) == pytest.approx(theirs.likelihood(), abs=1e-3)
    for likelihood in (theirs.likelihood, theirs.asimov_likelihood):
        assert -np.log(likelihood(return_nll=False)) == pytest.approx(likelihood())
    for maximum in (theirs.maximize_likelihood, theirs.maximize_asimov_likelihood):
        assert -np.log(maximum(return_nll=False)[1]) == pytest.approx(maximum()[1])


def test_migrad_gives_the_same_numbers(monkeypatch):
    model = hepfit.counting(signal=[6], background=[50], observed=[52], uncertainty=[5])
    signals = {"counts": [6, 12]}
    usual = hepfit.reinterpret(model, signals, limits=True), hepfit.simplify(model)
    monkeypatch.delattr("hepfit.minimize.ladder.descend")  # no Newton step may be taken
    points = hepfit.reinterpret(model, signals, limits=True, minimizer="migrad", workers=1)
    simple = hepfit.simplify(model, minimizer="migrad")
    assert points.observed == pytest.approx(usual[0].observed, rel=1e-3)
    assert points.CLs_obs == pytest.approx(usual[0].CLs_obs, rel=1e-3)
    assert simple.full_limits == pytest.approx(usual[1].full_limits, rel=1e-3)


def test_searches_that_differ_in_blinding_are_not_compared():
    models = [hepfit.load(full(SIGNALS[0]), signal_region="SR", blind=x) for x in (False, True)]
    results = [hepfit.reinterpret(model, {"SR": [6, 2]}) for model in models]
    with pytest.raises(hepfit.InputError, match="in its blinding"):
        hepfit.best_search(results)


def test_a_signal_that_is_impossible_at_one_keeps_its_limits():
    result = hepfit.reinterpret(SEARCH | {"third_moments": THIRD}, {"counts": [0, -50, 0]}, True)
    model = hepfit.counting([0, -50, 0], **SEARCH, third_moments=THIRD)
    assert (result.CLs_obs, "negative" in result.failures[0]) == ([None], True)
    want = hepfit.limit(model, method="asymptotic").observed
    assert result.observed == [pytest.approx(want, rel=1e-3)]


@pytest.mark.parametrize("fix", [{"s*": 1.1}, {"jes": 1.0}])
def test_a_held_parameter_does_not_rescale_the_signals(fix):
    published = hepfit.load(full(SIGNALS[0], tilt=True), fix=fix)
    result = hepfit.reinterpret(published, split(2 * SIGNALS[:1]), True, keep_modifiers=True)
    assert_same(result, 0, hepfit.load(full(2 * SIGNALS[0], tilt=True), fix=fix))


def test_the_uncertainty_is_one_number():
    with pytest.raises(hepfit.InputError, match="one relative size"):
        hepfit.reinterpret(SEARCH, {"counts": SIGNALS[:2]}, uncertainty=[0.1, 0.2])


@pytest.mark.parametrize("third", [None, 1.0])
def test_searches_with_the_same_background_stay_independent(third):
    def search(*observed):
        size = len(observed)
        moments = {"covariance": 9 * np.eye(size), "third_moments": third and [third] * size}
        return hepfit.counting([5] * size, [30] * size, observed, **moments)

    both = hepfit.load(hepfit.combine(search(33), search(25), search(31)))
    want = hepfit.limit(search(33, 25, 31), method="asymptotic").observed
    assert hepfit.limit(both, method="asymptotic").observed == pytest.approx(want, rel=1e-5)


def test_a_search_without_a_limit_beats_one_without_numbers():
    lost, empty = (hepfit.reinterpret(SEARCH, {"counts": [x] * 3}, True) for x in (np.nan, 0))
    assert hepfit.best_search({"lost": lost, "empty": empty}).CLs_obs == [1.0]


def test_the_picture_shows_the_excluded_points():
    labels = {"name": list("abcd"), "m": [1, 2, 3, 4], "width": [5, 6, 7, 8]}
    result = hepfit.reinterpret(SEARCH, {"counts": SIGNALS}, labels=labels)
    allowed, excluded = hepfit.plot(result, ax=Figure().add_subplot()).lines
    want = [[m, m + 4] for m, value in enumerate(result.CLs_obs, 1) if value < 0.05]
    assert (excluded.get_xydata().tolist(), len(allowed.get_xdata())) == (want, 4 - len(want))
    best = hepfit.best_search({"a": hepfit.reinterpret(SEARCH, {"counts": SIGNALS})})
    observed = hepfit.plot(best, ax=Figure().add_subplot()).lines[1]
    assert observed.get_ydata()[0] == best.CLs_obs[0]


def test_results_are_exported():
    pytest.importorskip("hepdata_lib")
    scan = hepfit.reinterpret(SEARCH, {"counts": SIGNALS}, labels={"m": [1, 2, 3, 4]})
    simple = hepfit.simplify(hepfit.load(full(SIGNALS[0])))
    hepfit.export({"scan": scan, "simple": simple}, "all.tar.gz")
    with tarfile.open("all.tar.gz") as archive:
        tables = {
            name: yaml.safe_load(archive.extractfile(f"{name}.yaml"))["dependent_variables"][0]
            for name in ("scan_points", "simple_covariance")
        }
    found = {name: [x["value"] for x in table["values"]] for name, table in tables.items()}
    assert found["scan_points"] == pytest.approx(scan.CLs_obs, rel=1e-4)
    assert found["simple_covariance"] == pytest.approx(np.ravel(simple.covariance), rel=1e-4)


def test_memory_grows_only_by_the_results():
    def peak(count):
        signals = {"counts": np.full((count, 1), 10.0)}
        tracemalloc.start()
        hepfit.reinterpret({"background": [50], "observed": [52]}, signals, workers=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert (peak(1500) - peak(500)) / 1000 < 800  # bytes for each point
