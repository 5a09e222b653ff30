"""hep-combine, on a datacard."""

import json
import sys
from collections.abc import Callable

import hep_combine
from protocol import Answer, serve, strengths

BANDS = ("minus_2sigma", "minus_1sigma", "median", "plus_1sigma", "plus_2sigma")


def find_limit(path: str) -> Answer:
    mass = json.loads(sys.argv[3])["mass"]
    result = hep_combine.Model.load(path, mass=f"{mass:g}").limits()
    return {"observed": result["observed"], "expected": [result["expected"][x] for x in BANDS]}


def measurer(path: str) -> Callable[[], Answer]:
    model, pois = (
        hep_combine.Model.load(path, mass=f"{json.loads(sys.argv[3])['mass']:g}"),
        strengths(),
    )

    def run() -> Answer:
        rows = model.multidim_singles(pois=pois, float_other_pois=True)["intervals"]
        return {"intervals": [(row["best"], row["lo_68"], row["hi_68"]) for row in rows]}

    return run


if __name__ == "__main__":
    serve(limit=find_limit, measure=measurer)
