"""Compare hepfit's likelihood with hist2workspace's, on random XML and on ROOT's HS3 export of it.

    python scripts/compare_xml.py 0:300 --python /path/to/the/python/of/ROOT

The same parameters must float, from the same values and within the same ranges, and −ln L must
change alike between random points. A refusal is counted apart, since it gives no wrong number.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from histfactory.models import RandomModel

import hepfit

# ROOT reads some attributes in single precision, and exports errors with seven digits.
TOLERANCE = 1e-5
# Where a yield is within a thousandth of its shift from 0, hepfit rounds the floor's corner.
CORNER = 1e-3


def counterpart(name: str, model: hepfit.Model, shape: tuple[int, ...]) -> str:
    """Return hepfit's label for one of ROOT's parameters."""
    index = ""
    if match := re.fullmatch(r"(gamma_.*)_bin_([\d_]+)", name):
        position = np.ravel_multi_index(list(map(int, match[2].split("_"))), shape)
        name, index = match[1], f"[{position}]"
    short = re.sub("^(alpha|beta|gamma)_", "", re.sub("^gamma_stat", "staterror", name))
    labels = [own + index for own in (name, name.replace("beta_", "alpha_"), short, short.lower())]
    return next((label for label in labels if label in model.labels), name + index)


def difference(model: hepfit.Model, answer: dict[str, Any], shape: tuple[int, ...]) -> str | None:
    """Say how a model differs from ROOT's, if it does."""
    cost, parameters = hepfit.Cost(model), dict(zip(model.labels, model.parameters, strict=True))
    labels = {name: counterpart(name, model, shape) for name in answer["parameters"]}
    if extra := set(cost.names) - set(labels.values()):
        return f"only hepfit floats {sorted(extra)}"
    if missing := {labels[name] for name in answer["points"][0][0]} - set(cost.names):
        return f"only ROOT floats {sorted(missing)}"

    def ours(name: str, value: float) -> float:
        own = parameters[labels[name]]
        return (value - 1) * math.sqrt(own.width) if own.constraint == "gamma" else value

    for name, numbers in answer["parameters"].items():
        if labels[name] in cost.names:
            own = parameters[labels[name]]
            want = [ours(name, number) for number in numbers]
            if not np.allclose([own.init, *own.bounds], want, TOLERANCE, TOLERANCE):
                return f"{name} has the start and range {own.init, *own.bounds}, not {want}"
    pairs = []
    for point, nll in answer["points"]:
        values = dict(zip(cost.names, cost.start, strict=True))
        values |= {labels[name]: ours(name, value) for name, value in point.items()}
        if cost.rates(list(values.values())).min() > 0:
            pairs.append((cost(list(values.values())) / 2, nll))
    if len(pairs) < 2:
        return "too few points have positive rates"
    got, want = np.transpose(pairs)
    floored = any(sample.floored for item in model.workspace.channels for sample in item.samples)
    allowed = TOLERANCE * (1 + np.ptp(want)) + (CORNER if floored else 0)
    return None if np.ptp(got - want) < allowed else f"−ln L is off by {np.ptp(got - want):.2g}"


def compare(folder: Path, written: RandomModel, tally: Counter[tuple[str, str]]) -> None:
    if not (folder / "root.json").exists():
        tally["XML", "refused by ROOT"] += 1
        return
    for name, answer in json.loads((folder / "root.json").read_text()).items():
        sources: dict[str, tuple[str, str | None]] = {"XML": ("top.xml", name)}
        if written.exportable:
            sources["HS3"] = f"{name}.hs3.json", None
        for kind, (file, measurement) in sources.items():
            if not (folder / file).exists():
                tally[kind, "not written by ROOT"] += 1
                continue
            try:
                remark = difference(
                    hepfit.load(folder / file, measurement=measurement), answer, written.shape
                )
                verdict = "differ" if remark else "agree"
            except hepfit.InputError as error:
                verdict, remark = "refused", str(error)
            tally[kind, verdict] += 1
            if remark:
                print(f"{folder.name} {name} {kind} {verdict}: {remark}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", help="FIRST:END")
    parser.add_argument("--python", default=sys.executable, help="a Python that imports ROOT")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the files for the next run")
    options = parser.parse_args()
    models = {seed: RandomModel(seed) for seed in range(*map(int, options.seeds.split(":")))}
    tally: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        home = (options.keep or Path(temporary)).absolute()
        new = [seed for seed in models if not (home / str(seed)).exists()]
        for seed in new:
            models[seed].write(home / str(seed))
        if new:
            script = Path(__file__).parent / "histfactory" / "in_root.py"
            command = [options.python, script, *(home / str(seed) for seed in new)]
            with (home / "root.log").open("w") as log:
                subprocess.run(command, stdout=log, stderr=log, check=True)
        for seed, model in models.items():
            compare(home / str(seed), model, tally)
    for (kind, verdict), count in sorted(tally.items()):
        print(f"{kind}: {count} {verdict}")
    sys.exit(any(verdict == "differ" for _, verdict in tally))


if __name__ == "__main__":
    main()
