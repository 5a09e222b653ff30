"""hepfit's side of timing/parametric.py: `python parametric_hepfit.py TASK PATH BEND`."""

import json
import sys

from protocol import Answer, timed

import hepfit

TOYS = 4000


def limit(path: str) -> Answer:
    def find() -> Answer:
        return {"answer": hepfit.limit(hepfit.load(path), method="asymptotic").observed}

    find()  # the reader imports its library on first use
    return timed(find)


def bias(path: str) -> Answer:
    model = hepfit.load(path)

    def study(toys: int) -> Answer:
        options = {"of": "interval", "method": "wilks", "toys": toys, "workers": 1}
        result = hepfit.coverage(model, [1], truth={"bend": float(sys.argv[3])}, **options)
        return {"answer": result.points[0].pull_mean}

    study(20)
    answer = timed(study, TOYS)
    return answer | {"seconds": answer["seconds"] / TOYS}


if __name__ == "__main__":
    task = {"limit": limit, "bias": bias}[sys.argv[1]]
    print(f"\nANSWER {json.dumps(task(sys.argv[2]))}", flush=True)
