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
from support import EXAMPLES, close, limits, modifier, run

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
EDGES = [0, 50, 200]
STAT = '<StatError Activate="True"/>'
SHAPESYS = '<ShapeSys Name="g" HistoName="rel"/>'
HISTOSYS = '<HistoSys Name="xs" HistoNameHigh="up" HistoNameLow="background"/>'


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


def notes(model):
    return "\n".join(model.workspace.reading.notes)


def rates(model, **values):
    cost = hepfit.Cost(model)
    assert values.keys() <= set(cost.names)
    return cost.rates([values.get(*pair) for pair in zip(cost.names, cost.start, strict=True)])


def term(kind, spread=".5", name="xs"):
    attributes = f'Type="{kind}" RelativeUncertainty="{spread}"'
    return f"</POI><ConstraintTerm {attributes}>{name}</ConstraintTerm>"


@pytest.fixture(autouse=True)
def _histograms():
    for folder in ("config", "data"):
        Path(folder).mkdir()
    grid = hist.Hist.new.Reg(2, 0, 1).Reg(3, 0, 1).Double()
    grid[...] = np.arange(1.0, 7).reshape(2, 3)
    signal = histogram(np.array([5.0, 10.0]), edges=EDGES, label="m [GeV]")
    background = histogram(np.array([100.0, 40.0]), np.array([4.0, 64.0]), EDGES)
    contents = {"signal": signal, "background": background, "grid": grid}
    contents |= {"data": histogram(np.array([104.0, 50.0]), edges=EDGES), "none": [0, 0.2]}
    contents |= {"up": histogram(np.array([110.0, 40.0]), edges=EDGES)}
    write_root(
        "data/other.root", {"SR/rel": [0.2, 0.2], "rel": [0.4, 0.4], "SR/background": background}
    )
    write_root(
        "data/in.root",
        {f"SR/{key}": item for key, item in (contents | {"rel": [0.1, 0.3]}).items()},
    )


def test_what_pyhf_exports_gives_the_same_limit_once_roots_defaults_are_met():
    spec = json.loads((EXAMPLES / "search.json").read_text(), parse_int=float)
    for item in (sample for channel in spec["channels"] for sample in channel["samples"]):
        if modifier("lumi", "lumi") not in item["modifiers"]:
            item["modifiers"].append(modifier("lumi", "lumi"))
    Path("top.xml").write_bytes(writexml.writexml(spec, Path("config"), Path("data"), "out"))
    config = '<StatErrorConfig RelErrorThreshold="0" ConstraintType="Gaussian"/></Channel>'
    for path in Path("config").iterdir():
        path.write_text(path.read_text().replace("</Channel>", config))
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


@pytest.mark.parametrize(
    "config",
    ["", "<StatErrorConfig/>", '<StatErrorConfig RelErrorThreshold="0.03" ConstraintType="Pois"/>'],
)
def test_poisson_statistics_and_their_threshold(config):
    found = parameters(load("<Data ", config + "<Data "))
    assert found["staterror_SR[1]"].bounds == pytest.approx((0, 2), abs=1e-9)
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
        return parameters(load("</POI>", term(kind)))["xs"]

    assert (constrained("Gamma").constraint, constrained("Gamma").auxdata) == ("gamma", 4)
    assert constrained("LogNormal").spread == 0.5
    assert constrained("Uniform").sigma == 100


def test_settings_of_single_parameters():
    setting = '<ParamSetting Const="True" Val="1.1">alpha_xs gamma_stat_SR_bin_1</ParamSetting>'
    fit = hepfit.fit(load("</POI>", "</POI>" + setting))
    assert fit.fixed == ["lumi", "xs", "staterror_SR[0]", "staterror_SR[1]"]
    assert fit.mle_parameters["xs"] + fit.mle_parameters["staterror_SR"][1:] == [1.1, 1.1]


def test_a_gamma_constraint_has_roots_largest_count():
    model = load("</POI>", term("Gamma", "0.25"))
    found = parameters(model)["xs"]
    assert (found.width, found.auxdata, found.nominal) == (16, 10, -1.5)
    assert "cut from 16 to 10" in notes(model)


def test_a_gamma_constraint_parts_an_overallsys_from_its_histosys():
    model = load("</POI>", term("Gamma"), STAT, HISTOSYS)
    assert [parameters(model)[name].constraint for name in ("xs", "beta_xs")] == [
        "gaussian",
        "gamma",
    ]
    assert rates(model, mu=0, xs=1) == close([110, 40], 1e-12)
    assert rates(model, mu=0, beta_xs=1) == close([120, 48], 1e-12)


def test_noconstraint_removes_the_overallsys_from_its_own_measurement():
    second = '<Measurement Name="bare"><POI>mu' + term("NoConstraint", "0") + "</Measurement>"
    changes = "</Combination>", second + "</Combination>", STAT, HISTOSYS
    assert rates(load(*changes), mu=0, xs=1) == close([132, 48], 1e-12)
    bare = load(*changes, measurement="bare")
    assert rates(bare, mu=0, xs=1) == close([110, 40], 1e-12)
    assert hepfit.inspect(bare).measurements == ["bare", "main"]
    assert parameters(bare)["lumi"].sigma == 0.1


@pytest.mark.parametrize(
    ("new", "note"),
    [
        (term("gamma"), "not spelt 'Gamma'"),
        (term("NoConstraint"), "it has a RelativeUncertainty"),
        (term("Uniform", name="alpha_xs"), "does nothing to 'alpha_xs'"),
        ('</POI><ParamSetting Const="True">xs</ParamSetting>', "write alpha_xs"),
        ('</POI><ParamSetting Const="true">alpha_xs</ParamSetting>', "not spelt 'True'"),
    ],
)
def test_what_root_skips_is_skipped_with_a_note(new, note):
    model = load("</POI>", new)
    assert model.digest == load().digest
    assert note in notes(model)


def test_settings_of_auxiliary_data_and_beyond_a_range():
    settings = '<ParamSetting Val="0.5">nom_alpha_xs</ParamSetting>'
    settings += '<ParamSetting Val="3" Const="True">gamma_stat_SR_bin_1</ParamSetting>'
    found = parameters(load("</POI>", "</POI>" + settings))
    assert (found["xs"].auxdata, found["staterror_SR[1]"].bounds) == (0.5, (2, 2))


def test_a_gamma_below_the_threshold_takes_its_value():
    setting = '</POI><ParamSetting Val="1.05">gamma_stat_SR_bin_0</ParamSetting>'
    assert rates(load("</POI>", setting), mu=0) == close([105, 40], 1e-12)


def test_the_uncertainty_of_lumi_reaches_every_sample():
    model = load('Const="True">Lumi', 'Const="False">Lumi')
    assert rates(model, lumi=1.1) == close([115.5, 55], 1e-12)
    assert "NormalizeByTheory" in notes(model)


@pytest.mark.parametrize(
    ("sample", "own", "want"),
    [
        ("", "", 0.1),
        ('InputFile="data/other.root"', "", 0.2),
        ('InputFile="data/other.root"', 'HistoPath=""', 0.4),
        ('InputFile="data/other.root"', 'InputFile="data/in.root"', 0.1),
    ],
)
def test_the_nearest_file_and_folder_hold(sample, own, want):
    model = load('NormalizeByTheory="False"', sample, STAT, SHAPESYS.replace("/>", f" {own}/>"))
    assert parameters(model)["g[0]"].sigma == close(want, 1e-9)


def test_a_shared_shapesys_has_its_first_constraint_once():
    other = SHAPESYS.replace("rel", "none")
    model = load('High="10"/>', 'High="10"/>' + SHAPESYS, STAT, other)
    assert hepfit.Cost(model).names == ["mu", "xs", "g[1]"]
    assert (parameters(model)["g[1]"].sigma, parameters(model)["g[1]"].bounds[1]) == (0.3, 2)
    assert rates(model, **{"g[1]": 1.5}) == close([105, 75], 1e-12)
    assert "'g' is declared in different ways" in notes(model)


def test_channels_whose_poisson_constraints_root_would_mix():
    poisson = SHAPESYS.replace("/>", ' ConstraintType="Poisson"/>')
    Path("config/cr.xml").write_text(
        CHANNEL.replace('Name="SR"', 'Name="CR"').replace(STAT, poisson.replace("rel", "none"))
    )
    with pytest.raises(hepfit.InputError, match="ROOT would mix"):
        load("</Input>", "</Input><Input>cr.xml</Input>", STAT, poisson)


def test_repeated_modifiers():
    factor = '<NormFactor Name="k" Low="0" High="3"/>'
    model = load(STAT, 2 * (factor + SHAPESYS + HISTOSYS.replace("xs", "jes")))
    assert rates(model, mu=0, k=2, jes=1, **{"g[1]": 0.5}) == close([480, 80], 1e-12)


def test_one_name_for_each_kind_of_parameter():
    elements = '<NormFactor Name="lumi" Low="0" High="3"/><ShapeFactor Name="xs"/>'
    model = load(STAT, elements + '<NormFactor Name="xs" Low="0" High="3"/>')
    names = {"mu", "Lumi", "lumi", "xs", "alpha_xs", "gamma_xs[0]", "gamma_xs[1]"}
    assert set(model.labels) == names
    assert parameters(model)["gamma_xs[0]"].bounds == (0, 1000)
    assert parameters(model)["Lumi"].sigma == 0.1


def test_luminosity_scales_every_sample():
    cost = hepfit.Cost(load('Lumi="1"', 'Lumi="2"'))
    assert cost.rates(cost.start) == close([210, 100], 1e-12)


def test_a_function_keeps_its_poi():
    function = '<Function Name="f" Expression="g*@0" Dependents="mu[0,9],g"/>'
    function += '<Function Name="g" Expression="mu" Dependents="mu"/><Input>'
    got = hepfit.limit(
        load("<Input>", function, 'NormFactor Name="mu"', 'NormFactor Name="f"'),
        method="asymptotic",
    )
    assert np.square(limits(got)) == close(limits(hepfit.limit(load(), method="asymptotic")), 1e-4)


def test_two_dimensions():
    names = [
        text
        for name in ("data", "signal", "background")
        for text in (f'HistoName="{name}"', 'HistoName="grid"')
    ]
    setting = '</POI><ParamSetting Const="True">gamma_stat_SR_bin_1_0</ParamSetting>'
    model = load(*names, "</POI>", setting)
    assert parameters(model)["staterror_SR[3]"].bounds == (1, 1)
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
        (">Lumi<", ">Lumi\n  alpha_xs<", "line 6: ROOT would skip 'Lumi', since a line break"),
        (STAT, SHAPESYS + '<ShapeFactor Name="g"/>', "line 8: ROOT would give this <ShapeFactor>"),
        ("</Channel>", "", "line 12, column 1 is not valid XML"),
        ('Name="xs"', 'Name="&name;"', "entity '&name;' is not expanded"),
        ("SYSTEM 'HistFactorySchema.dtd'", "[<!ENTITY a SYSTEM 'data/in.root'>]", "entity 'a'"),
    ],
)
def test_mistakes(old, new, message):
    with pytest.raises(hepfit.InputError) as error:
        load(old, new)
    assert re.search(message, str(error.value))
