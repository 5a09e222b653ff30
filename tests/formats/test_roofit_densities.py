"""Densities of RooFit, Combine and HS3, against RooFit's own values."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import close, read

import hepfit
from hepfit.formats import unbinned
from hepfit.formats.roofit.records import Records

FILES = Path(__file__).parent / "files/roofit"
ANSWERS = read(FILES / "answers.json")["densities"]


def card(*lines, shape="exponential", signal="gaussian", data="events", channels=("SR",)):
    shutil.copy(FILES / "densities.root", ".")
    count = len(channels)
    head = [
        f"shapes data_obs * densities.root w:{data}",
        f"shapes signal * densities.root w:{signal}",
        f"shapes other * densities.root w:{shape} w:{shape}_$SYSTEMATIC",
        "bin " + " ".join(channels),
        "observation" + " -1" * count,
        "bin " + " ".join(f"{name} {name}" for name in channels),
        *(
            "process" + " signal other" * count,
            "process" + " 0 1" * count,
            "rate" + " 30 400" * count,
        ),
    ]
    Path("card.txt").write_text("\n".join([*head, *lines]))
    return "card.txt"


def rates(model, **values):
    theta, labels = model.start.copy(), [parameter.label for parameter in model.parameters]
    for name, value in values.items():
        theta[labels.index(name)] = value
    return model.likelihood.rates(theta.reshape(-1, 1)).total[:, 0]


def shares(model, **values):
    """Return the shares of twelve equal bins."""
    edges, own = np.array(model.workspace.channels[0].edges), rates(model, **values)
    return (np.histogram(edges[:-1] + 1e-9, 12, (100, 160), weights=own)[0] / own.sum()).tolist()


def in_hs3(name, data=None):
    """Return ROOT's export, with a likelihood of one distribution."""
    document = read(FILES / "densities.json")
    extended = {"name": "all", "type": "rate_extended_dist", "distribution": name, "rate": "count"}
    document["distributions"].append(extended)
    document["data"] += [data] if data else []
    own = {"distributions": ["all"], "data": ["bins"]} if data else {}
    document["likelihoods"] = [{"name": "L", "distributions": [name], "data": ["events"], **own}]
    poi = ["count" if data else "mu"]
    document["analyses"] = [{"name": "A", "likelihood": "L", "parameters_of_interest": poi}]
    return document


@pytest.mark.parametrize("name", ANSWERS["shares"])
def test_a_density_is_roofits(name, monkeypatch):
    # Bukin's curvature jumps, so it needs about as many bins as unbinned data really get.
    monkeypatch.setattr(unbinned, "FEWEST_BINS", 240 if name == "bukin" else 120)
    monkeypatch.setattr(unbinned, "BINS_PER_WIDTH", 1e-3)
    ours = shares(hepfit.load(card(shape=name)), r=0)
    assert ours == pytest.approx(ANSWERS["shares"][name], rel=1e-6, abs=1e-12)


@pytest.mark.parametrize(
    "name",
    [
        *("gaussian", "two_tails", "exponential", "polynomial", "dijet", "mixture", "argus"),
        *("power_sum", "gamma", "efficiency", "amplitudes", "choice"),
    ],
)
def test_a_density_of_hs3_is_roofits(name):
    axis = {"name": "x", "min": 100, "max": 160, "nbins": 12}
    data = {"name": "bins", "type": "binned", "axes": [axis], "contents": [0] * 12}
    ours = shares(hepfit.load(in_hs3(name, data)))
    assert ours == pytest.approx(ANSWERS["shares"][name], rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("source", [FILES / "densities.root", in_hs3("model")], ids=["root", "hs3"])
def test_fine_bins_give_the_unbinned_likelihood(source):
    model = hepfit.load(source, measurement="events" if isinstance(source, Path) else None)
    assert disagreement(model, ANSWERS["points"]) < 0.005
    assert any("unbinned" in note for note in model.workspace.reading.notes)


def disagreement(model, points, **others):
    """Return how much the difference from RooFit's −ln L varies between some points."""
    cost, gaps = hepfit.Cost(model), []
    for point in points:
        values = point["at"] | others
        assert sorted(values) == sorted(cost.names)
        gaps.append(cost([values[x] for x in cost.names]) * 0.5 / cost.errordef - point["nll"])
    return np.ptp(gaps)


@pytest.mark.parametrize("form", ["root", "hs3"])
@pytest.mark.parametrize("name", [name for name in ANSWERS["models"] if name != "counting"])
def test_a_whole_model_is_roofits(name, form):
    if form == "root":
        model = hepfit.load(FILES / "densities.root", measurement=f"{name}_config:events")
    else:
        model = hepfit.load(in_hs3(name))
    total = {f"{name}_events": 430} if name in ("shape_only", "one_density") else {}
    assert disagreement(model, ANSWERS["models"][name], **total) < 0.005


def test_poisson_terms_of_the_data_are_channels():
    model = hepfit.load(FILES / "densities.root", measurement="counting_config:counts")
    assert {x.name: x.data for x in model.workspace.observations} == {"on": [452], "off": [190]}
    assert disagreement(model, ANSWERS["models"]["counting"]) < 1e-9
    assert hepfit.fit(model).values["mu"] == close((452 - 380) / 30, 1e-5)


def test_a_blind_model_does_not_take_its_total_from_the_data():
    with pytest.raises(hepfit.InputError, match="states no yields"):
        hepfit.read(in_hs3("shape_only"), blind=True)


def test_a_second_density_of_the_events_is_no_constraint():
    with pytest.raises(hepfit.InputError, match=r"'window' is a RooGaussian, a second factor"):
        hepfit.read(FILES / "densities.root", measurement="two_factors_config:events")
    document = in_hs3("model")
    (known,) = (item for item in document["distributions"] if item["name"] == "known")
    known["x"] = "x"
    with pytest.raises(hepfit.InputError, match="'known', a gaussian_dist, is not read"):
        hepfit.read(document)


def test_data_of_another_range_are_refused():
    with pytest.raises(hepfit.InputError, match="100 to 160, but in the data set from 110 to 150"):
        hepfit.read(FILES / "densities.root", measurement="narrow")


def test_a_card_may_ask_for_integrals_over_the_bins():
    model = hepfit.load(card(shape="integrated", data="binned"))
    assert shares(model, r=0) == pytest.approx(ANSWERS["shares"]["gaussian"], rel=1e-6, abs=1e-12)
    with pytest.raises(hepfit.InputError, match="only for data in its own bins"):
        hepfit.read(card(shape="integrated"))


def test_halving_the_bins_moves_no_result(monkeypatch):
    def results():
        model = hepfit.load(
            card("n rateParam SR other 1 [0,3]", "sigma param 3 0.3"), fix={"mean": 125}
        )
        limit = hepfit.limit(model, method="asymptotic")
        significance = hepfit.significance(model, method="asymptotic")
        return model.workspace.channels[0].bins, [limit.observed, significance.observed]

    bins, before = results()
    monkeypatch.setattr(unbinned, "BINS_PER_WIDTH", 2 * unbinned.BINS_PER_WIDTH)
    more, after = results()
    assert more == close(2 * bins, 0.01)
    assert after == close(before, 5e-3)


def test_a_narrow_peak_gets_bins_of_its_own():
    edges = np.array(hepfit.read(card("sigma param 0.02 0.001")).channels[0].edges)
    widths = np.diff(edges)
    assert widths[abs(edges[1:] - 125) < 0.06].max() < 0.02 / 190
    assert len(widths) < 6000


def test_a_card_takes_binned_data_at_the_centres():
    model = hepfit.load(card(shape="gaussian", data="binned"))
    heights = np.exp(-0.5 * ((np.arange(102.5, 160, 5) - 125) / 3) ** 2)
    assert shares(model, r=0) == pytest.approx(heights / heights.sum(), rel=1e-9, abs=1e-12)


def test_a_card_says_where_the_centres_miss_a_yield():
    def is_noted(signal):
        path = card(shape="uniform", data="binned", signal=signal)
        return any("miss its yield" in note for note in hepfit.read(path).reading.notes)

    assert not is_noted("uniform")
    assert is_noted("gaussian")  # whose σ is 0.6 bins: 2 exp(−2π²σ²) is 0.16%


def test_a_blind_card_has_the_same_bins():
    path = card()
    assert hepfit.read(path, blind=True).channels == hepfit.read(path).channels


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([], {"shape": "landau"}, "line 3.*'landau' is a RooLandau, which is not read"),
        ([], {"shape": "yields"}, "add up to 430, and Combine needs 1"),
        ([], {"shape": "model"}, "line 3.*'known' is not a density of the observable"),
        (["jes shape - 1"], {}, "line 10.*analytic density"),
        (["index discrete"], {}, "line 10.*no index of a RooMultiPdf 'index'"),
    ],
)
def test_refusals(lines, options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.read(card(*lines, **options))


def test_an_unknown_type_or_key_of_hs3_is_refused():
    text = json.dumps(in_hs3("model"))
    with pytest.raises(hepfit.InputError, match="'exponential' is a landau_dist"):
        hepfit.read(json.loads(text.replace("exponential_dist", "landau_dist")))
    with pytest.raises(hepfit.InputError, match=r"'exponential'.*offset"):
        hepfit.read(json.loads(text.replace('"c":', '"offset": 1, "c":')))


def test_a_very_deep_function_is_refused():
    document = in_hs3("model")
    chain = [{"name": f"f{i}", "type": "sum", "summands": [f"f{i + 1}"]} for i in range(5000)]
    document["functions"] = [x for x in document["functions"] if x["name"] != "signal"] + chain
    document["functions"].append({"name": "signal", "type": "sum", "summands": ["f0"]})
    with pytest.raises(hepfit.InputError, match="over 100 functions deep"):
        hepfit.read(document)


def test_an_envelope_is_the_lowest_of_its_alternatives():
    def minimum(*lines, **options):
        path = card(*lines, data="binned", **options)
        return hepfit.fit(hepfit.load(path, fix={"mean": 125, "sigma": 3})).twice_nll

    free = "n rateParam SR other 1 [0,3]"
    # RooMultiPdf counts the observable among the parameters.
    counts = {"exponential": 2, "chebychev": 4, "dijet": 3}
    alone = {name: minimum(free, shape=name) + count for name, count in counts.items()}
    assert minimum("index discrete", shape="envelope") == close(min(alone.values()), 1e-7)
    assert minimum(shape="envelope") == close(alone["chebychev"], 1e-7)
    assert "no `discrete` line" in hepfit.read("card.txt").reading.notes[0]


def test_each_process_has_a_norm_of_its_own():
    path = card("index discrete", shape="envelope", data="binned", channels=("A", "B"))
    names = {parameter.name for parameter in hepfit.load(path).parameters}
    assert {"shapeBkg_other_A__norm", "shapeBkg_other_B__norm"} <= names


def test_a_template_is_spread_over_the_fine_bins():
    counts = hepfit.read(card(data="binned")).observations[0].data
    want = close((np.array(counts) / sum(counts)).tolist(), 1e-9)
    for model, poi in (
        (hepfit.load(card(shape="template")), "r"),
        (hepfit.load(FILES / "densities.root", measurement="TemplateConfig:events"), "mu"),
    ):
        assert shares(model, **{poi: 0}) == want


def with_histograms(*inner):
    """Return 100 events of a flat density and of the sum "both", which is among `inner`."""
    axes = [{"name": "x", "edges": [0, 1, 2]}]
    histograms = [
        {"name": name, "type": "histogram_dist", "data": {"axes": axes, "contents": contents}}
        for name, contents in {"falling": [3, 1], "rising": [1, 9]}.items()
    ]
    flat = {"name": "flat", "type": "uniform_dist", "x": ["x"]}
    outer = {"name": "all", "type": "mixture_dist", "summands": ["flat", "both"]}
    values = [{"name": "s", "value": 20}, {"name": "f", "value": 0.25}]
    return {
        "metadata": {"hs3_version": "0.2"},
        "distributions": [*histograms, flat, *inner, {**outer, "coefficients": ["s", 80]}],
        "data": [{"name": "counts", "type": "binned", "axes": axes, "contents": [30, 70]}],
        "likelihoods": [{"name": "L", "distributions": ["all"], "data": ["counts"]}],
        "analyses": [{"name": "A", "likelihood": "L", "parameters_of_interest": ["s"]}],
        "parameter_points": [{"name": "default_values", "parameters": values}],
    }


def mixture(name, *summands):
    return {"name": name, "type": "mixture_dist", "summands": list(summands), "coefficients": ["f"]}


def test_histograms_in_a_sum_within_a_sum():
    inner = mixture("both", "falling", "rest"), mixture("rest", "flat", "rising")
    model = hepfit.load(with_histograms(*inner))
    for f in (0.25, 0.6):
        first = 20 * 0.5 + 80 * (f * 0.75 + (1 - f) * (f * 0.5 + (1 - f) * 0.1))
        assert rates(model, f=f).tolist() == pytest.approx([first, 100 - first])


@pytest.mark.parametrize(
    ("both", "message"),
    [
        (mixture("both", "both", "rising"), "'all' depends on itself"),
        (
            {"name": "both", "type": "product_dist", "factors": ["rising", "flat"]},
            "'rising' is a histogram, which is read only by itself or in a sum",
        ),
    ],
)
def test_histograms_that_are_not_read(both, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load(with_histograms(both))


class Node(dict):
    """Stands in for an object of a class that ROOT alone cannot write."""

    def __init__(self, classname, name, **members):
        super().__init__(members)
        self.classname, self.name = classname, name


@pytest.mark.parametrize("classname", ["RooTwoSidedCBShape", "HggTwoSidedCBPdf"])
def test_atlass_crystal_ball(classname):
    numbers = {"m0": 0.9, "sigma": 0.2, "alphaLo": 1.1, "nLo": 3, "alphaHi": 1.7, "nHi": 6}
    proxies = {key: {"_arg": Node("RooConstVar", key, _value=x)} for key, x in numbers.items()}
    binning = Node("RooUniformBinning", "", _xlo=0, _xhi=2)
    x = Node("RooRealVar", "x", _value=1, _binning=binning, _boolAttrib=[])
    records = Records()
    records.add(Node(classname, "both", m={"_arg": x}, **proxies), "")
    model = hepfit.load(with_histograms(records.distributions["both"]))
    t = ((np.arange(20_000) + 0.5) / 10_000 - 0.9) / 0.2
    alpha, n = np.where(t < 0, 1.1, 1.7), np.where(t < 0, 3, 6)
    tail = np.exp(-(alpha**2) / 2) / (1 + alpha / n * (abs(t) - alpha)) ** n
    halves = np.where(abs(t) > alpha, tail, np.exp(-(t**2) / 2)).reshape(2, -1).sum(axis=1)
    assert rates(model, s=0) == pytest.approx(80 * halves / halves.sum(), rel=1e-6)
