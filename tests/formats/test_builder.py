"""The builder, and the files that it writes."""

import hist
import numpy as np
import pyhf
import pytest
import uproot
from cards import histogram, write_root
from closed_forms import Counting, OnOff
from support import close, limits, read

import hepfit


def test_counting():
    got = hepfit.limit(hepfit.counting(12, 20, 41))
    assert limits(got) == close(Counting(12, 20, 41).cls_limits(0.95), 1e-5)
    got = hepfit.limit(hepfit.counting(12, 20, 41, uncertainty=20 / 40**0.5))
    assert limits(got) == close(OnOff(s=12, b=20, tau=2, n=41, m=40).cls_limits(0.95), 1e-5)
    assert hepfit.limit(hepfit.counting([3, 4], [20, 10])).observed is None


@pytest.fixture
def builder():
    filled = hist.Hist.new.Var([0, 1, 5], label="m [GeV]").Weight()
    filled.fill([0.5] * 50 + [2] * 8 + [9], weight=[2] * 50 + [5] * 8 + [1])
    builder = hepfit.Builder()
    channel = builder.channel("SR", np.histogram([0.1] * 99 + [3] * 45, [0, 1, 5]))
    channel.sample("signal", np.array([3, 9])).normfactor("mu").shapesys("theory", [0.3, 1])
    channel.sample("top", filled).normsys("xs", 1.1).histosys("jes", [104, 43]).normfactor("k")
    builder.channel("CR", 300).sample("top", 310, variances=90).normfactor("k")
    return builder.parameter("k", 1.1, bounds=(0, 5))


def test_variances_edges_and_label_come_from_the_histograms(builder):
    model = hepfit.load(builder)
    widths = [item.sigma for item in model.parameters if item.name == "staterror_SR"]
    assert widths == close([50**-0.5, 8**-0.5], 1e-12)
    assert (model.edges("SR"), model.axis_label("SR")) == ([0, 1, 5], "m [GeV]")


def test_what_is_saved_is_pyhfs_likelihood(builder):
    builder.save("model.json")
    saved = pyhf.Workspace(read("model.json"))
    theirs, cost = saved.model(), hepfit.Cost(hepfit.load(builder))
    want = -2 * theirs.logpdf(theirs.config.suggested_init(), saved.data(theirs))[0]
    assert cost(cost.start) == close(want, 1e-10)


def test_what_pyhf_lacks_is_saved_in_the_extension(builder):
    builder.channel("VR", 20).sample("other", 5).formula("k^2 + c")
    builder.parameter("c", 2, sigma=0.5, bounds=(-np.inf, np.inf)).save("model.json.gz")
    again = hepfit.load("model.json.gz")
    assert hepfit.fit(again).twice_nll == close(hepfit.fit(hepfit.load(builder)).twice_nll, 1e-12)
    assert (again.workspace.version, again.edges("SR")) == ("hepfit-1", [0, 1, 5])


def test_pyhfs_version_admits_no_extension(builder):
    builder.save("model.json", native=True)
    with pytest.raises(hepfit.InputError, match="`edges` is unknown to pyhf"):
        hepfit.load(read("model.json") | {"version": "1.0.0"})


def test_root_histograms():
    write_root("in.root", {"b": histogram(np.array([10.0, 5]), np.array([1.0, 4]), [0, 2, 3], "x")})
    builder = hepfit.Builder()
    with uproot.open("in.root") as file:
        builder.channel("SR", [11, 5]).sample("b", file["b"]).normfactor("mu")
    (channel,) = builder.workspace.channels
    assert (channel.edges, channel.label) == ([0, 2, 3], "x")
    assert channel.samples[0].modifiers[0].data == [1, 2]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.channel("A", [1, 2]).sample("s", [1]), "sample 's' has 1 bins"),
        (lambda b: b.channel("A", "many"), "expected numbers or a histogram"),
        (lambda b: b.channel("A", ([1], [0, 1])).sample("s", ([1], [0, 2])), "other bin edges"),
        (lambda b: b.channel("A", 1, edges=[1, 0]).sample("s", 1), "rising edges"),
        (lambda b: b.channel("A", 1).sample("s", 1, variances=-1), "variance is negative"),
        (lambda b: b.parameter("kk", 1), "no parameter 'kk'"),
    ],
)
def test_mistakes(builder, mistake, message):
    with pytest.raises(hepfit.InputError, match=message):
        (mistake(builder), hepfit.load(builder))


def test_none_is_no_bound():
    builder = hepfit.Builder().parameter("mu", bounds=(None, 5))
    region = builder.channel("SR", observed=4)
    region.sample("signal", 3).normfactor("mu")
    region.sample("background", 10)
    assert hepfit.fit(hepfit.load(builder)).mle_parameters["mu"] == close([-2], 1e-4)


def test_a_mark_of_signal_is_kept_by_the_extension_alone(tmp_path):
    builder = hepfit.Builder()
    channel = builder.channel("SR", [12])
    channel.sample("ggH", [2]).normfactor("mu")
    channel.sample("VBF", [1], signal=True)
    channel.sample("background", [9])
    builder.save(tmp_path / "native.json", native=True)
    samples = hepfit.load(tmp_path / "native.json").workspace.channels[0].samples
    assert [item.signal for item in samples] == [False, True, False]
    plain = read(tmp_path / "native.json")["channels"][0]["samples"][2]
    assert plain == {"name": "background", "data": [9], "modifiers": []}
    assert "marks of signal" in hepfit.write(builder, tmp_path / "pyhf.json")[0]
    pyhf.Workspace(read(tmp_path / "pyhf.json"))
    with pytest.raises(hepfit.InputError, match="sample 'VBF': the key `signal` is unknown"):
        hepfit.load(read(tmp_path / "native.json") | {"version": "1.0.0"})
