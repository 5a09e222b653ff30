"""RooFit's side of timing/parametric.py: `python parametric_root.py TASK PATH BEND`."""

import json
import sys
from pathlib import Path

import ROOT
from protocol import Answer, timed
from run_root import configure, find_limit, load

EVENTS, BINS, TOYS = 10_000, 60, 200


def read(path: str) -> Answer:
    with ROOT.TFile.Open(path) as file:
        keys = [key for key in file.GetListOfKeys() if key.GetClassName() == "RooWorkspace"]
        return {"workspaces": len([key.ReadObj() for key in keys])}


def write(folder: str) -> Answer:
    """The background is an exponential in the fits, and `bend` makes another truth of it."""
    ROOT.RooRandom.randomGenerator().SetSeed(1)
    for name in ("unbinned", "binned"):
        w = ROOT.RooWorkspace("combined")
        x = w.factory("x[100, 160]")
        x.setBins(BINS)
        w.factory("Gaussian::peak(x, expr::mass('125*(1+0.005*scale)', scale[0, -5, 5]), 2)")
        w.factory("EXPR::fall('exp((slope+bend*(x-130))*x)', x, slope[-0.03, -1, 1], bend[0])")
        w.factory("expr::signal('100*mu*pow(1.05, lumi)', mu[0, -9, 9], lumi[0, -5, 5])")
        w.factory(f"SUM::events(signal*peak, count[{EVENTS}, 0, 1e5]*fall)")
        known = (f"Gaussian::{own}_term({own}_0[0, -9, 9], {own}, 1)" for own in ("scale", "lumi"))
        w.factory(f"PROD::model(events, {', '.join(known)})")
        for own in ("scale_0", "lumi_0"):
            w[own].setConstant()
        events = w["events"].generate({x}, EVENTS)
        w.Import(events.binnedClone() if name == "binned" else events, Rename="obsData")
        config = ROOT.RooStats.ModelConfig("ModelConfig", w)
        config.SetPdf("model")
        config.SetObservables("x")
        config.SetParametersOfInterest("mu")
        config.SetNuisanceParameters("scale,lumi,slope,count")
        config.SetGlobalObservables("scale_0,lumi_0")
        w.Import(config)
        w.writeToFile(str(Path(folder) / f"{name}.root"))
    return {}


def limit(path: str) -> Answer:
    return timed(lambda: {"answer": find_limit(path, mu_max=2.5)["observed"]})


def bias(path: str) -> Answer:
    """Draw binned toys with one function, fit them with the other, and find each one's interval."""
    w, config, data = load(path)
    pdf, mu, observed = config.GetPdf(), w["mu"], config.GetGlobalObservables()
    options = {"GlobalObservables": observed, "PrintLevel": -1, "Offset": True}
    w["bend"].setVal(float(sys.argv[3]))
    mu.setVal(1)
    mu.setConstant()
    pdf.fitTo(data, **options)
    mu.setConstant(False)
    w.saveSnapshot("truth", w.allVars())

    def study() -> Answer:
        pulls = []
        for _ in range(TOYS):
            w.loadSnapshot("truth")
            toy = w["events"].generateBinned({w["x"]}, Extended=True)
            for datum in observed:
                centre = w[datum.GetName().removesuffix("_0")].getVal()
                datum.setVal(ROOT.RooRandom.gaussian() + centre)
            w["bend"].setVal(0)
            pdf.fitTo(toy, Minos={mu}, Hesse=False, **options)
            pulls.append((mu.getVal() - 1) * 2 / (mu.getErrorHi() - mu.getErrorLo()))
        return {"answer": sum(pulls) / TOYS}

    answer = timed(study)
    return answer | {"seconds": answer["seconds"] / TOYS}


if __name__ == "__main__":
    configure()
    task = {"read": read, "write": write, "limit": limit, "bias": bias}[sys.argv[1]]
    print(f"\nANSWER {json.dumps(task(sys.argv[2]))}", flush=True)
