"""hep-combine, on a datacard."""

import json
import sys

import hep_combine
from protocol import Answer, serve

BANDS = ("minus_2sigma", "minus_1sigma", "median", "plus_1sigma", "plus_2sigma")


def find_limit(path: str) -> Answer:
    mass = json.loads(sys.argv[3])["mass"]
    result = hep_combine.Model.load(path, mass=f"{mass:g}").limits()
    return {"observed": result["observed"], "expected": [result["expected"][x] for x in BANDS]}


if __name__ == "__main__":
    serve(limit=find_limit)
