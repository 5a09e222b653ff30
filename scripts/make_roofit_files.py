"""Write the RooWorkspaces of tests/formats/files/roofit/, and what RooFit makes of them.

This needs ROOT, and a checkout of Combine for its classes. The tests need neither.

    python scripts/make_roofit_files.py PATH/TO/HiggsAnalysis-CombinedLimit [BUILD_FOLDER]
"""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import ROOT

FOLDER = Path(__file__).absolute().parent.parent / "tests/formats/files/roofit"
COMBINE_SOURCES = (
    *("AsymPow.cc", "RooSpline1D.cc", "RooParametricHist.cxx", "RooParametricHist2D.cxx"),
    *("RooDoubleCBFast.cc", "HMuMuRooPdfs.cc", "RooBernsteinFast.cc", "GaussExp.cxx"),
    *("HGGRooPdfs.cc", "HZZ2L2QRooPdfs.cc", "HWWLVJRooPdfs.cxx", "RooParametricShapeBinPdf.cc"),
)
DENSITIES = {
    "gaussian": "Gaussian::{}(x, mean[125, 110, 140], sigma[3, 1, 9])",
    "bifurcated": "BifurGauss::{}(x, mean, sigma, wide[5, 1, 9])",
    "one_tail": "CBShape::{}(x, mean, sigma, alpha[1.2, 0.5, 3], n[3, 1.1, 9])",
    "right_tail": "CBShape::{}(x, mean, sigma, -0.8, n)",
    "two_tails": "CrystalBall::{}(x, mean, sigma, wide, alpha, n, alpha2[1.6,0.5,3], n2[5,2,9])",
    "left_tail": "CrystalBall::{}(x, mean, sigma, alpha, n)",
    "fast_tails": "RooDoubleCBFast::{}(x, mean, sigma, alpha, n, alpha2, n2)",
    "voigtian": "Voigtian::{}(x, mean, width[2, 0.1, 9], sigma)",
    "breit_wigner": "BreitWigner::{}(x, mean, width)",
    "exponential": "Exponential::{}(x, slope[-0.04, -1, 0])",
    "polynomial": "Polynomial::{}(x, {{p1[0.02, -1, 1], p2[-0.0001, -1, 1]}})",
    "chebychev": "Chebychev::{}(x, {{c1[-0.5, -1, 1], c2[0.1, -1, 1], c3[0.05, -1, 1]}})",
    "bernstein": "Bernstein::{}(x, {{1, b1[0.4, 0, 5], b2[0.7, 0, 5], b3[0.2, 0, 5]}})",
    "uniform": "Uniform::{}(x)",
    "argus": "ArgusBG::{}(x, 170, curve[-2, -9, 0], 0.5)",
    "lognormal": "Lognormal::{}(x, mean, 1.1)",
    "dijet": "EXPR::{}('pow(1-x/1300., d1)/pow(x/1300., d2)', x, d1[8, 0, 30], d2[3, 0, 9])",
    "mixture": "SUM::{}(f1[0.3, 0, 1]*gaussian, exponential)",
    "recursive": "RSUM::{}(f1*gaussian, f2[0.4, 0, 1]*one_tail, exponential)",
    "nested": "SUM::{}(f2*mixture, bernstein)",
    "product": "PROD::{}(exponential, chebychev)",
    "modified_z": "RooModZPdf::{}(x, p1, p2, power[2.1, 0, 5])",
    "one_exp": "RooExpPdf::{}(x, slope)",
    "two_exps": "RooSumTwoExpPdf::{}(x, slope, steep[-0.15, -1, 0], f1)",
    "power_law": "RooPowerLawPdf::{}(x, curve)",
    "two_powers": "RooSumTwoPowerLawPdf::{}(x, curve, fall[-6, -9, 0], f1)",
    "one_power": "RooPower::{}(x, curve)",
    "power_sum": "PowerSum::{}(x, {{1, f1}}, {{curve, fall}})",
    "second_order": "Polynomial::{}(x, {{p1}}, 2)",
    "slow_tails": "RooDoubleCB::{}(x, mean, sigma, alpha, n, alpha2, n2)",
    "shifted": "Gaussian::{}(x, LinearVar::line(alpha, 2, 124), sigma)",
    "gauss_exp": "GaussExp::{}(x, mean, sigma, alpha)",
    "fermi": "RooFermi::{}(x, mean, wide)",
    "turn_on": "RooErfExpPdf::{}(x, slope, mean, wide)",
    "exp_n": "RooExpNPdf::{}(x, slope, 200)",
    "exp_tail": "RooExpTailPdf::{}(x, wide, p1)",
    "johnson": "Johnson::{}(x, mean, wide, -0.5, alpha)",
    "novosibirsk": "Novosibirsk::{}(x, mean, 12, f1)",
    "bukin": "BukinPdf::{}(x, mean, wide, f1, -0.1, -0.05)",
    "gamma": "Gamma::{}(x, n, wide, 90)",
    "threshold": "DstD0BG::{}(x, 99, 20, curve, f1)",
    "efficiency": "EffProd::{}(exponential, expr::rise('1+erf((x-105)/wide)', x, wide))",
    "amplitudes": "ASUM::{}(p1*rise, expr::decay('exp(slope*(x-100))', x, slope))",
    "choice": "EXPR::{}('x<120 ? 1 : exp(slope*pow(x-120, 2.5)/100)', x, slope)",
    "tests": "EXPR::{}('(x<=120)+(x>120 && !(x==0))*exp(slope*(x-120))', x, slope)",
    "tmath": "EXPR::{}('TMath::Gaus(x,90,20)+TMath::Sq(cosh(x/99))/TMath::Pi()"
    "+TMath::Sign(.1,curve)+TMath::BreitWigner(x,91,wide)', x, curve, wide)",
}
IN_HS3 = ("gaussian", "two_tails", "exponential", "polynomial", "dijet", "mixture", "argus")
IN_HS3 += ("power_sum", "gamma", "efficiency", "amplitudes", "choice")
# Whole models of the events, by the names of their densities. Global observables begin with g_.
MODELS = {
    "shape_only": "SUM::{}(prod::share(mu, 0.07)*gaussian, exponential)",
    "one_density": "EXPR::{}('exp(slope*x)*(1+mu*(x-100)/100)', x, slope, mu)",
    "extended": "ExtendPdf::{}(shape_only, count)",
    "twice": "SUM::{}(signal*gaussian, count*exponential, more[9, 0, 99]*exponential)",
    "on_ratio": "PROD::{}(yields, Gaussian::t1(g_1[130,0,999], expr::q('@0/@1',count,sigma), 9))",
    "in_logarithm": "PROD::{}(yields, Lognormal::t2(g_2[380, 1, 9000], count, 1.1))",
    "two_widths": "PROD::{}(yields, BifurGauss::t3(sigma, g_3[3.1, -9, 19], 0.2, 0.5))",
    "correlated": "PROD::{}(yields, pair)",
    "interpolated": "SUM::{}(prod::varied(signal, flexible)*gaussian, count*exponential)",
}


def save(workspace, name):
    """A ROOT file records the path that it was written to, so that is only its name."""
    workspace.writeToFile(name)
    shutil.move(name, FOLDER / name)


def load_combine(checkout):
    lines = [f'#include "{checkout}/src/{name}"' for name in COMBINE_SOURCES]
    headers = "".join(
        (checkout / f"interface/{Path(x).stem}.h").read_text() for x in COMBINE_SOURCES
    )
    classes = re.findall(r"^\s*ClassDef\w*\(\s*(\w+)", headers, re.MULTILINE)
    classes = [f"{name}<3>" if name == "RooBernsteinFast" else name for name in classes]
    lines += ["#ifdef __CLING__", *(f"#pragma link C++ class {x}+;" for x in classes)]
    if not Path("combine.C").exists():  # compiling takes a minute
        Path("combine.C").write_text("\n".join([*lines, "#endif", ""]))
    if not ROOT.gSystem.CompileMacro("combine.C", "k"):
        sys.exit("Combine's classes did not compile")


def histogram(name, values, edges, errors=None):
    axes = [item for own in edges for item in (len(own) - 1, np.array(own, dtype=float))]
    result = (ROOT.TH1D if len(edges) == 1 else ROOT.TH2D)(name, "", *axes)
    ROOT.SetOwnership(result, False)
    for index, value in np.ndenumerate(np.array(values, dtype=float)):
        cell = result.GetBin(*(i + 1 for i in index))
        result.SetBinContent(cell, value)
        result.SetBinError(cell, errors * value if errors else value**0.5)
    return result


def histfactory():
    """Two channels with every modifier: one with bins of several widths, and one with two axes."""
    factory, random = ROOT.RooStats.HistFactory, np.random.default_rng(1)
    measurement = factory.Measurement("measurement")
    measurement.SetPOI("mu")
    measurement.SetLumi(1.0)
    measurement.SetLumiRelErr(0.03)
    measurement.AddGammaSyst("theory", 0.4)
    measurement.AddLogNormSyst("scale", 0.3)
    measurement.AddConstantParam("alpha_held")
    measurement.AddPreprocessFunction("squared", "k*k+0.1", "k[1,0,3]")
    for name, edges in {"SR": [[0, 1, 3, 7]], "CR": [[0, 1, 2], [0, 2, 4, 6]]}.items():
        shape = [len(own) - 1 for own in edges]
        signal, top, fake = (random.uniform(size, 2 * size, shape) for size in (4, 30, 10))
        channel = factory.Channel(name)
        channel.SetData(histogram(f"{name}_data", random.poisson(signal + top + fake), edges))
        channel.SetStatErrorConfig(0.05, "Poisson" if name == "SR" else "Gaussian")
        samples = [factory.Sample(own) for own in ("signal", "top", "fake")]
        for sample, values in zip(samples, (signal, top, fake), strict=True):
            sample.SetHisto(histogram(f"{name}_{sample.GetName()}", values, edges, 0.1))
        samples[0].AddNormFactor("mu", 1, 0, 10)
        samples[0].AddOverallSys("theory", 0.9, 1.15)
        samples[0].AddOverallSys("held", 0.9, 1.1)
        samples[1].AddNormFactor("squared", 1, 0, 10)
        samples[1].AddOverallSys("scale", 0.8, 1.1)
        samples[1].AddOverallSys("jes", 0.95, 1.04)
        samples[1].ActivateStatError()
        varied = factory.HistoSys()
        varied.SetName("jes")
        varied.SetHistoHigh(histogram(f"{name}_up", top * random.uniform(1, 1.1, shape), edges))
        varied.SetHistoLow(histogram(f"{name}_down", top * random.uniform(0.9, 1, shape), edges))
        samples[1].AddHistoSys(varied)
        if name == "SR":
            samples[2].AddShapeFactor("free")
        else:
            own = factory.ShapeSys()
            own.SetName("fakes")
            own.SetConstraintType(factory.Constraint.Poisson)
            own.SetErrorHist(histogram("errors", random.uniform(0.1, 0.3, shape), edges))
            samples[2].AddShapeSys(own)
        for sample in samples:
            channel.AddSample(sample)
        measurement.AddChannel(channel)
    workspace = factory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement)
    save(workspace, "histfactory.root")
    return likelihood(workspace, "obsData")


def likelihood(workspace, data, config="ModelConfig"):
    """Return −ln L at some points about the start."""
    config, random = workspace[config], np.random.default_rng(2)
    pdf = config.GetPdf()
    observed = [x for x in pdf.getVariables() if x.GetName().startswith("g_")]
    nll = pdf.createNLL(
        workspace[data], **({"GlobalObservables": set(observed)} if observed else {})
    )
    free = [item for item in pdf.getParameters(workspace[data]) if not item.isConstant()]
    starts, points = [item.getVal() for item in free], []
    for _ in range(4):
        for item, start in zip(free, starts, strict=True):
            item.setVal(start * (1 + 0.05 * random.normal()) if start else random.normal())
        points.append({"at": {x.GetName(): x.getVal() for x in free}, "nll": nll.getVal()})
    for item, start in zip(free, starts, strict=True):
        item.setVal(start)
    return points


def shares(pdf, x, bins=12, pieces=100):
    """Return each bin's share of a density, by Gauss-Legendre's rule on many pieces."""
    nodes, weights = np.polynomial.legendre.leggauss(3)
    step, observables = (x.getMax() - x.getMin()) / (bins * pieces), ROOT.RooArgSet(x)
    sums = np.zeros(bins * pieces)
    for piece in range(len(sums)):
        for node, weight in zip(nodes, weights, strict=True):
            x.setVal(x.getMin() + step * (piece + (1 + node) / 2))
            sums[piece] += weight * pdf.getVal(observables)
    return (sums.reshape(bins, -1).sum(axis=1) / sums.sum()).tolist()


def densities():
    """Each density, and a search for a peak in unbinned data with its ModelConfig."""
    w = ROOT.RooWorkspace("w")
    x = w.factory("x[100, 160]")
    x.setBins(12)
    for name, text in DENSITIES.items():
        w.factory(text.format(name))
    w.Import(ROOT.RooBernsteinFast[3]("fast_bernstein", "", x, [w["b1"], w["b2"], w["b3"]]))
    w.factory("Landau::landau(x, mean, sigma)")
    w.factory("SUM::yields(prod::signal(mu[1, 0, 9], 30)*gaussian, count[400, 0, 900]*exponential)")
    w.factory("PROD::model(yields, Gaussian::known(measured[3, 1, 9], sigma, 0.3))")
    w["mean"].setConstant()
    w["measured"].setConstant()
    ROOT.RooRandom.randomGenerator().SetSeed(3)
    events = w["yields"].generate({x}, 430)
    w.Import(events, Rename="events")
    w.Import(events.binnedClone("binned"))
    narrow = ROOT.RooRealVar("x", "", 110, 150)
    w.Import(ROOT.RooDataSet("narrow", "", {narrow}))
    w.factory("HistPdf::template(x, binned)")
    alternatives = ROOT.RooArgList(w["exponential"], w["chebychev"], w["dijet"])
    index = ROOT.RooCategory("index", "")
    envelope = ROOT.RooMultiPdf("envelope", "", index, alternatives)
    index.setIndex(1)
    w.Import(envelope, RecycleConflictNodes=True)
    w.factory("envelope_norm[1, 0, 3]")
    w.factory("SUM::with_template(signal*gaussian, count*template)")
    other = ROOT.RooStats.ModelConfig("TemplateConfig", w)
    other.SetPdf("with_template")
    other.SetParametersOfInterest("mu")
    w.Import(other)
    config = ROOT.RooStats.ModelConfig("ModelConfig", w)
    config.SetPdf("model")
    config.SetParametersOfInterest("mu")
    config.SetObservables("x")
    config.SetGlobalObservables("measured")
    w.Import(config)
    likelihoods = models(w)
    bins = histogram("bins", np.ones(12), [np.linspace(100, 160, 13)])
    inner = w["gaussian"], x, ROOT.RooArgList(w["mean"], w["sigma"])
    w.Import(
        ROOT.RooParametricShapeBinPdf("integrated", "", *inner, bins), RecycleConflictNodes=True
    )
    save(w, "densities.root")
    exported = ROOT.RooWorkspace("w")
    for name in (*IN_HS3, *MODELS):
        exported.Import(w[name], RecycleConflictNodes=True)
    exported.Import(w["model"], RecycleConflictNodes=True)
    exported.Import(w["events"])
    ROOT.RooJSONFactoryWSTool(exported).exportJSON(str(FOLDER / "densities.json"))
    return {
        "shares": {name: shares(w[name], x) for name in (*DENSITIES, "fast_bernstein")},
        "points": likelihood(w, "events"),
        "models": likelihoods,
    }


def models(w):
    """Give each whole model its ModelConfig, and return their likelihoods."""
    covariance = ROOT.TMatrixDSym(2)
    covariance[0, 0], covariance[1, 1], covariance[0, 1], covariance[1, 0] = 400, 0.09, 3, 3
    data = [w.factory("g_4[410, -900, 1900]"), w.factory("g_5[3.1, -9, 19]")]
    pair = ROOT.RooMultiVarGaussian("pair", "", [w["count"], w["sigma"]], data, covariance)
    w.Import(pair, RecycleConflictNodes=True)
    alphas = [w.factory(f"pull{code}[0, -5, 5]") for code in (0, 1, 4)]
    flexible = ROOT.RooStats.HistFactory.FlexibleInterpVar(
        "flexible", "", alphas, 1.5, [1.2, 1.3, 1.0], [1.7, 1.9, 1.6]
    )
    for alpha, code in zip(alphas, (0, 1, 4), strict=True):
        flexible.setInterpCode(alpha, code)
    w.Import(flexible, RecycleConflictNodes=True)
    counters = "Poisson::on(n_on[0, 999], sum::all(signal, count)), Poisson::off(n_off[0, 999], "
    texts = {**MODELS, "counting": f"PROD::{{}}({counters}prod::half(count, 0.5)))"}
    texts["two_factors"] = "PROD::{}(yields, Gaussian::window(x, mean, 20))"
    for name, text in texts.items():
        config = ROOT.RooStats.ModelConfig(f"{name}_config", w)
        config.SetPdf(w.factory(text.format(name)))
        config.SetParametersOfInterest("mu")
        w.Import(config)
    for variable in w.allVars():
        if variable.GetName().startswith("g_"):
            variable.setConstant()
    w["n_on"].setVal(452)
    w["n_off"].setVal(190)
    counts = ROOT.RooDataSet("counts", "", {w["n_on"], w["n_off"]})
    counts.add({w["n_on"], w["n_off"]})
    w.Import(counts)
    found = {name: likelihood(w, "events", f"{name}_config") for name in MODELS}
    return {**found, "counting": likelihood(w, "counts", "counting_config")}


def templates():
    """Shapes for datacards, and functions for their lines."""
    w, edges, rows = ROOT.RooWorkspace("w"), [0, 1, 3, 7], [0, 5, 10]
    x, y = w.factory("x[0, 7]"), w.factory("y[0, 10]")
    x.setBinning(ROOT.RooBinning(3, np.array(edges, dtype=float)))
    y.setBins(2)
    contents = {
        "data_obs": [55, 38, 16],
        "signal": [2, 6, 3],
        "top": [50, 30, 12],
        "top_jesUp": [56, 31, 11],
        "top_jesDown": [46, 29, 12.5],
    }
    for name, values in contents.items():
        own = ROOT.RooDataHist(name, "", [x], histogram(f"h_{name}", values, [edges]))
        w.Import(own)
        w.Import(ROOT.RooHistPdf(f"pdf_{name}", "", {x}, own))
    w.Import(ROOT.RooDataHist("coarse", "", [y], histogram("coarse", [1, 2], [rows])))
    w.factory("pdf_top_norm[92, 0, 500]")
    events = ROOT.RooDataSet("events", "", {x}, WeightVar="weight")
    for value, weight in ((0.5, 50), (0.9, 5), (2.9, 38), (3.1, 16)):
        x.setVal(value)
        events.add({x}, weight)
    w.Import(events)

    w.factory("expr::first('50*pow(1.1, @0)*(@1+0.5*@2)', a[0, -9, 9], t0[1, 0, 5], t1[0, -5, 5])")
    w.factory("expr::second('(0.25*t1+t0)*30*pow(1.2, b)', b[0, -9, 9], t0, t1)")
    bins = ROOT.RooArgList(w["first"], w["second"], w.factory("third[12, 0, 99]"))
    for name in ("free", "unsummed"):
        shape = ROOT.RooParametricHist(name, "", x, bins, histogram(name, [1, 1, 1], [edges]))
        w.Import(shape, RecycleConflictNodes=True)
    w.factory("sum::free_norm(first, second, third)")

    w.factory("expr::steps_norm('(@0+@1)+@2', first, second, third)")
    heights = ROOT.RooArgList(
        w.factory("expr::height0('@1/1.0/@0', steps_norm, first)"),
        w.factory("expr::height1('@0/2.0/@1', second, steps_norm)"),
    )
    limits = ROOT.TArrayD(len(edges), np.array(edges, dtype=float))
    for name in ("steps", "bare_steps"):
        shape = ROOT.RooParametricStepFunction(name, "", x, heights, limits, 3)
        w.Import(shape, RecycleConflictNodes=True)

    cells = ROOT.RooArgList(*(w.factory(f"cell{i}[{10 + i}, 0, 99]") for i in range(6)))
    plane = histogram("plane", [[1, 2], [3, 4], [5, 6]], [edges, rows])
    w.Import(ROOT.RooParametricHist2D("plane", "", x, y, cells, plane), RecycleConflictNodes=True)
    w.factory("sum::plane_norm(cell0, cell1, cell2, cell3, cell4, cell5)")
    w.Import(ROOT.RooDataHist("plane_signal", "", [x, y], plane))
    turned = histogram("turned", [[11, 14, 17], [15, 18, 21]], [rows, edges])
    w.Import(ROOT.RooDataHist("plane_data", "", [y, x], turned))

    mass, knots = w.factory("MH[125, 100, 150]"), np.array([110.0, 120, 124, 130, 140])
    for name, kind in {"cubic": "CSPLINE", "linear": "LINEAR", "akima": "AKIMA"}.items():
        values = np.array([3.0, 2.4, 2.3, 1.6, 1.5])
        spline = ROOT.RooSpline1D(name, "", mass, len(knots), knots, values, kind)
        w.Import(spline, RecycleConflictNodes=True)
    many = np.linspace(110, 140, 31)
    spline = ROOT.RooSpline1D("long", "", mass, len(many), many, np.exp(-many / 50), "CSPLINE")
    w.Import(spline, RecycleConflictNodes=True)
    points = histogram("points", [3, 1, 2, 5], [[110, 120, 130, 140, 150]])
    points = ROOT.RooDataHist("points", "", [mass], points)
    w.Import(ROOT.RooHistFunc("joined", "", {mass}, points, 1), RecycleConflictNodes=True)
    w.factory("expr::relative('long*MH/100', long, MH)")
    w.factory("AsymPow::asymmetric(0.8, 1.1, theta[0.3, -5, 5])")
    w.factory("PolyVar::quadratic(theta, {0.5, t0}, 1)")
    w.factory("prod::times(cubic, asymmetric, 2)")
    save(w, "templates.root")

    mass.setVal(126.5)
    names = "cubic", "linear", "long", "joined", "relative", "asymmetric", "quadratic", "times"
    functions = {name: w[name].getVal() for name in names}
    shape = w["free"].Clone("morphed")
    shape.addMorphs(w["top_jesUp"], w["top_jesDown"], w["theta"], 1.0)
    w["a"].setVal(0.7)
    return {
        "functions": functions,
        "steps": at_centres(w["steps"], {x: edges}),
        "morphed": at_centres(shape, {x: edges}),
        "plane": at_centres(w["plane"], {x: edges, y: rows}),
    }


def at_centres(pdf, axes):
    """Return each bin's share of a density that is constant in it."""
    result = []
    for cell in np.ndindex(*(len(edges) - 1 for edges in axes.values())):
        volume = 1
        for index, (variable, edges) in zip(cell, axes.items(), strict=True):
            variable.setVal((edges[index] + edges[index + 1]) / 2)
            volume *= edges[index + 1] - edges[index]
        result.append(volume * pdf.getVal())
    return (np.array(result) / sum(result)).tolist()


def main():
    checkout = Path(sys.argv[1]).absolute()
    FOLDER.mkdir(exist_ok=True)
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.WARNING)
    os.chdir(sys.argv[2] if sys.argv[2:] else tempfile.mkdtemp())
    load_combine(checkout)
    answers = {"histfactory": histfactory(), "densities": densities(), "templates": templates()}
    (FOLDER / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
