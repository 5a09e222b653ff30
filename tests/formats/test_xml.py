"""HistFactory XML, against pyhf's writer and against workspaces built by hand."""

import json
import re
import shutil
from pathlib import Path

import hist
import numpy as np
import pytest
from cards import histogram, write_root
from pyhf import writexml
from support import EXAMPLES, close, limits, run

import hepfit

TOP = """<!DOCTYPE Combination SYSTEM 'HistFactorySchema.dtd'>
<Combination OutputFilePrefix="out">
  <Input> ./config/channel.xml </Input>
  <Measurement Name="main" Lumi="1" LumiRelErr="0.1">
    <POI>mu</POI>
    <ParamSetting Const="True">Lumi</ParamSetting>
  </Measurement>
</Combination>
"""
CHANNEL = """<!-- R&D; é -->
<Channel Name="SR" InputFile="data/in.root" HistoPath="/SR/">
  <Data HistoName="data" InputFile=""/>
  <Sample Name="signal" HistoName="signal">
    <NormFactor Name="mu" Val="1" Low="0" High="10"/>
  </Sample>
  <Sample Name="background" HistoName="background" NormalizeByTheory="False">
    <StatError Activate="True"/>
    <OverallSys Name="xs" High="1.2" Low="0.9"/>
  </Sample>
</Channel>
"""


def load(*changes, encoding="utf-8", **options):
    texts = [TOP, CHANNEL]
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in "".join(texts)
        texts = [text.replace(old, new) for text in texts]
    for name, text in zip(("top", "channel"), texts, strict=True):
        Path(f"config/{name}.xml").write_text(text, encoding)
    return hepfit.load("config/top.xml", **options)


def parameters(model):
    return dict(zip(model.labels, model.parameters, strict=True))


@pytest.fixture(autouse=True)
def _histograms():
    for folder in ("config", "data"):
        Path(folder).mkdir()
    grid = hist.Hist.new.Reg(2, 0, 1).Reg(3, 0, 1).Double()
    grid[...] = np.arange(1.0, 7).reshape(2, 3)
    signal = histogram(np.array([5.0, 10.0]), edges=[0, 50, 200], label="m [GeV]")
    background = histogram(np.array([100.0, 40.0]), np.array([4.0, 64.0]))
    contents = {"signal": signal, "background": background, "data": [104, 50], "grid": grid}
    write_root(
        "data/in.root",
        {f"SR/{key}": item for key, item in (contents | {"rel": [0.1, 0.3]}).items()},
    )


def test_what_pyhf_exports_gives_the_same_limit():
    spec = json.loads((EXAMPLES / "search.json").read_text(), parse_int=float)
    Path("top.xml").write_bytes(writexml.writexml(spec, Path("config"), Path("data"), "out"))
    want = limits(hepfit.limit(hepfit.load(spec)))
    assert limits(hepfit.limit(hepfit.load("top.xml"))) == close(want, 1e-5)


def test_edges_label_and_the_folder_that_was_used():
    model = load()
    assert (model.edges("SR"), model.axis_label("SR")) == ([0, 50, 200], "m [GeV]")
    assert str(Path.cwd()) in hepfit.fit(model).notes[0]


def test_a_stale_path_is_found_by_its_name():
    want = load().digest
    shutil.move("data/in.root", "config/in.root")
    for stale in ("/gone/in.root", r"C:\old\in.root"):
        assert load("data/in.root", stale).digest == want
    assert "config/in.root was read for the missing C:" in run("inspect", "config/top.xml").stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_encodings(encoding):
    declared = '<?xml version="1.0" encoding="UTF-8"?>\r\n<!DOCTYPE'
    assert load("<!DOCTYPE", declared, encoding=encoding).digest == load().digest


def test_poisson_statistics_and_their_threshold():
    config = '<StatErrorConfig RelErrorThreshold="0.05" ConstraintType="Poisson"/><Data '
    found = parameters(load("<Data ", config))
    assert found["staterror_SR[0]"].fixed
    assert (found["staterror_SR[1]"].constraint, found["staterror_SR[1]"].width) == (
        "poisson",
        close(25, 1e-9),
    )


@pytest.mark.parametrize(("kind", "want"), [("", "gaussian"), ("Poisson", "poisson")])
def test_shapesys_is_relative_and_gaussian_by_default(kind, want):
    element = f'<ShapeSys Name="g" HistoName="rel" ConstraintType="{kind}"/>'
    found = parameters(load('<StatError Activate="True"/>', element))["g[1]"]
    assert (found.constraint, found.sigma) == (want, close(0.3, 1e-9))


def test_constraint_terms():
    def constrained(kind):
        term = f'<ConstraintTerm Type="{kind}" RelativeUncertainty=".5">xs</ConstraintTerm>'
        return parameters(load("</POI>", "</POI>" + term))["xs"]

    assert (constrained("Gamma").constraint, constrained("Gamma").auxdata) == ("gamma", 4)
    assert constrained("LogNormal").spread == 0.5
    assert constrained("Uniform").sigma == 100


def test_settings_of_single_parameters():
    setting = '<ParamSetting Const="True" Val="1.1">alpha_xs gamma_stat_SR_bin_1</ParamSetting>'
    fit = hepfit.fit(load("</POI>", "</POI>" + setting))
    assert fit.fixed == ["lumi", "xs", "staterror_SR[1]"]
    assert fit.mle_parameters["xs"] + fit.mle_parameters["staterror_SR"][1:] == [1.1, 1.1]


def test_luminosity_scales_every_sample():
    cost = hepfit.Cost(load('Lumi="1"', 'Lumi="2"'))
    assert cost.rates(cost.start) == close([210, 100], 1e-12)


def test_a_function_keeps_its_poi():
    function = '<Function Name="f" Expression="g*@0" Dependents="mu[0,9],g"/>'
    function += '<Function Name="g" Expression="mu" Dependents="mu"/><Input>'
    got = hepfit.limit(load("<Input>", function, 'NormFactor Name="mu"', 'NormFactor Name="f"'))
    assert np.square(limits(got)) == close(limits(hepfit.limit(load())), 1e-4)


def test_two_dimensions():
    names = [
        text
        for name in ("data", "signal", "background")
        for text in (f'HistoName="{name}"', 'HistoName="grid"')
    ]
    model = load(*names)
    assert (model.data.counts.T.tolist(), model.edges("SR")) == ([[1, 2, 3, 4, 5, 6]], None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('HistoName="signal"', 'HistoName="sig"', r"line 4: .*in\.root has no histogram 'SR/sig'"),
        ("data/in.root", "data/out.root", "line 4: there is no file data/out.root"),
        ('HistoName="background"', 'HistoName="grid"', "line 7: the histogram has 6 bins"),
        ('High="1.2"', 'High="1,2"', "line 9: High must be a number"),
        ('High="1.2"', 'Hihg="1.2"', "line 9: there is no attribute of <OverallSys> 'Hihg'"),
        ("<OverallSys", "<HistoFactor", "line 9: expected .* not <HistoFactor>"),
        ("</Channel>", "", "line 12, column 1 is not valid XML"),
        ('Name="xs"', 'Name="&name;"', "entity '&name;' is not expanded"),
        ("SYSTEM 'HistFactorySchema.dtd'", "[<!ENTITY a SYSTEM 'data/in.root'>]", "entity 'a'"),
    ],
)
def test_mistakes(old, new, message):
    with pytest.raises(hepfit.InputError) as error:
        load(old, new)
    assert re.search(message, str(error.value))
