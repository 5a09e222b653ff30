"""Run under ROOT's Python: build each folder's models as hist2workspace does, and sample them.

Each folder gets `root.json`, and ROOT's HS3 export of each measurement where there is one.
"""

import json
import os
import random
import sys
from pathlib import Path

import ROOT

POINTS = 6
HistFactory = ROOT.RooStats.HistFactory


def moved(variable: ROOT.RooRealVar, start: float) -> float:
    # Far from a narrow constraint, ROOT's density underflows.
    reach = min(0.2, 3 * variable.getError() or 0.2)
    if variable.GetName().startswith("alpha_"):
        reach = 1.8
    low, high = max(start - reach, variable.getMin()), min(start + reach, variable.getMax())
    return random.uniform(low, high)


def describe(workspace: ROOT.RooWorkspace) -> dict[str, object]:
    """Return the floating parameters, and −ln L at points where those that matter have moved."""
    pdf, data = workspace["simPdf"], workspace["obsData"]
    floating = [item for item in pdf.getParameters(data) if not item.isConstant()]
    parameters = {x.GetName(): [x.getVal(), x.getMin(), x.getMax()] for x in floating}
    yields = [item for item in workspace.allPdfs() if item.GetName().endswith("_model")]
    observables = pdf.getObservables(data)

    def matters(variable: ROOT.RooRealVar) -> bool:
        start, before = variable.getVal(), [item.expectedEvents(observables) for item in yields]
        variable.setVal(moved(variable, start))
        after = [item.expectedEvents(observables) for item in yields]
        variable.setVal(start)
        return before != after

    varied = list(filter(matters, floating))
    nll, points = pdf.createNLL(data), []
    for _ in range(POINTS):
        point = {x.GetName(): moved(x, parameters[x.GetName()][0]) for x in varied}
        for name, value in point.items():
            workspace[name].setVal(value)
        points.append((point, nll.getVal()))
    for name, (value, *_) in parameters.items():
        workspace[name].setVal(value)
    return {"parameters": parameters, "points": points}


def build(folder: Path) -> None:
    os.chdir(folder)
    random.seed(folder.name)
    answers = {}
    for measurement in HistFactory.ConfigParser().GetMeasurementsFromXML("top.xml"):
        measurement.CollectHistograms()
        workspace = HistFactory.MakeModelAndMeasurementFast(measurement)
        answers[measurement.GetName()] = describe(workspace)
        Path("root.json").write_text(json.dumps(answers))
        try:
            exported = ROOT.RooJSONFactoryWSTool(workspace).exportJSONtoString()
        except Exception as error:
            print(f"{folder.name}: no export: {error}")
        else:
            Path(f"{measurement.GetName()}.hs3.json").write_text(str(exported))


if __name__ == "__main__":
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
    for argument in sys.argv[1:]:
        try:
            build(Path(argument))
        except Exception as error:
            print(f"{argument}: ROOT refuses it: {error}")
