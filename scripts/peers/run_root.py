"""RooFit and RooStats, with Minuit2 at strategy 0, on the file that `hist2workspace` wrote."""

from collections.abc import Callable

import ROOT
from protocol import Answer, serve
from ROOT import RooStats

SCAN_POINTS = 20


def load(path: str) -> tuple[ROOT.RooWorkspace, RooStats.ModelConfig, ROOT.RooAbsData]:
    """The workspace owns the model and the data, so the caller must hold on to it."""
    with ROOT.TFile.Open(path) as file:
        workspace = file.Get("combined")
    return workspace, workspace["ModelConfig"], workspace["obsData"]


def hypothesis(model: RooStats.ModelConfig, mu: float) -> RooStats.ModelConfig:
    copy = model.Clone(f"mu_{mu}")
    poi = copy.GetParametersOfInterest()
    poi.first().setVal(mu)
    copy.SetSnapshot(poi)
    return copy


def convert_and_limit(path: str, mu_max: float) -> Answer:
    import subprocess
    from pathlib import Path

    top = Path(path)
    subprocess.run(["hist2workspace", top.name], cwd=top.parent, check=True)
    return find_limit(str(next(top.parent.glob("model_combined_*.root"))), mu_max)


def find_limit(path: str, mu_max: float = 0) -> Answer:
    _workspace, model, data = load(path)
    if mu_max:
        model.GetParametersOfInterest().first().setRange(0, mu_max)
    signal, background = hypothesis(model, 1), hypothesis(model, 0)
    calculator = RooStats.AsymptoticCalculator(data, background, signal)
    calculator.SetOneSided(True)
    inverter = RooStats.HypoTestInverter(calculator)
    inverter.SetConfidenceLevel(0.95)
    inverter.UseCLs(True)
    # Equal ratios between the points resolve the lowest band as well as the highest.
    high = model.GetParametersOfInterest().first().getMax()
    inverter.SetFixedScan(SCAN_POINTS, high / 12, high, True)
    result = inverter.GetInterval()
    result.SetInterpolationOption(RooStats.HypoTestInverterResult.kSpline)
    return {
        "observed": result.UpperLimit(),
        "expected": [result.GetExpectedUpperLimit(band) for band in range(-2, 3)],
    }


def fitter(path: str) -> Callable[[], Answer]:
    workspace, model, data = load(path)
    nll = model.GetPdf().createNLL(
        data, GlobalObservables=model.GetGlobalObservables(), EvalBackend="codegen"
    )
    poi = model.GetParametersOfInterest().first()
    workspace.saveSnapshot("start", nll.getVariables())

    def run() -> Answer:
        workspace.loadSnapshot("start")
        minimizer = ROOT.RooMinimizer(nll)
        minimizer.setPrintLevel(-1)
        minimizer.minimize("Minuit2")
        minimizer.hesse()
        # RooFit's −2 ln L has other constants than pyhf's, so it is left out.
        return {"poi": poi.getVal(), "uncertainty": poi.getError()}

    return run


def thrower(path: str, mu: float) -> Callable[[int], Answer]:
    workspace, model, data = load(path)
    signal, background = hypothesis(model, mu), hypothesis(model, 0)
    statistic = RooStats.ProfileLikelihoodTestStat(model.GetPdf())
    statistic.SetOneSided(True)
    statistic.SetReuseNLL(True)
    workspace.saveSnapshot("start", workspace.allVars())

    def throw(count: int) -> Answer:
        workspace.loadSnapshot("start")
        calculator = RooStats.FrequentistCalculator(data, background, signal)
        calculator.GetTestStatSampler().SetTestStatistic(statistic)
        calculator.GetTestStatSampler().SetGenerateBinned(True)
        calculator.SetToys(count, count)
        result = calculator.GetHypoTest()
        result.SetBackgroundAsAlt(True)
        return {"CLsb": result.CLsplusb(), "CLb": result.CLb()}

    return throw


def configure() -> None:
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
    ROOT.Math.MinimizerOptions.SetDefaultMinimizer("Minuit2")
    ROOT.Math.MinimizerOptions.SetDefaultStrategy(0)
    RooStats.AsymptoticCalculator.SetPrintLevel(-1)
    RooStats.UseNLLOffset(True)


if __name__ == "__main__":
    configure()
    serve(limit=find_limit, fit=fitter, toys=thrower, xml=convert_and_limit)
