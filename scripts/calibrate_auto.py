"""Compare the formulas with toys on generated searches, to see where `auto` may keep the formulas.

    python scripts/calibrate_auto.py FIRST_SEED LAST_SEED [RECORDS.jsonl]

A limit agrees if it is within 20% of the toys'; a significance, within 20% of Z or 0.2σ; and an end
of the 68% interval, within 20% of the width that the interval has away from a bound.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import hepfit
from hepfit.inference.expectation import Experiment
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile
from hepfit.inference.validity import Shape, of_measurement, of_search

AGREEMENT = 0.2
# Enough for errors of about 3%, which is small beside what counts as a disagreement.
TOYS: dict[str, Any] = {"toys": 150, "workers": 1}


def search(seed: int) -> hepfit.Model:
    """Return a search of 1 to 8 bins, whose data have a signal in one case of three."""
    random = np.random.default_rng(seed)

    def log_uniform(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    def spread(low: float, high: float) -> dict[str, float]:
        size = 1 + log_uniform(low, high)
        return {"hi": size, "lo": size ** -random.uniform(0.5, 1.5)}

    def modifier(name: str, kind: str, data: Any = None) -> dict[str, Any]:
        return {"name": name, "type": kind, "data": data}

    bins = int(random.choice([1, 1, 2, 3, 5, 8]))
    background = log_uniform(3, 1000) * np.exp(-random.uniform(0, 3) * np.arange(bins) / bins)
    signal = np.exp(random.uniform(-1, 2) * np.arange(bins) / bins)
    signal /= np.sqrt((signal**2 / background).sum())  # μ = 1 is 1σ without systematics
    on_signal, on_background = [modifier("mu", "normfactor")], []
    if random.random() < 0.7:
        on_signal.append(modifier("efficiency", "normsys", spread(0.03, 0.6)))
    if random.random() < 0.25:
        on_signal.append(modifier("signal_mc", "shapesys", list(signal * log_uniform(0.03, 0.4))))
    if random.random() < 0.7:
        on_background.append(modifier("theory", "normsys", spread(0.02, 0.8)))
    if random.random() < 0.6:
        errors = background * log_uniform(0.02, 0.5) * np.linspace(0.5, 1, bins + 1)[1:]
        on_background.append(modifier("mc", random.choice(["shapesys", "staterror"]), list(errors)))
    if random.random() < 0.4:
        tilt = log_uniform(0.03, 0.4) * np.linspace(-1, 1, bins + 1)[1:]
        down = 1 - tilt * random.uniform(-0.3, 1.2)
        templates = {"hi_data": list(background * (1 + tilt)), "lo_data": list(background * down)}
        on_background.append(modifier("shape", "histosys", templates))
    channels, means = [], {"SR": background}
    if random.random() < 0.4:
        on_background.append(modifier("k", "normfactor"))
        means["CR"] = np.array([background.sum() * log_uniform(0.2, 20)])
        sample = {"name": "b", "data": list(means["CR"]), "modifiers": on_background[-1:]}
        channels.append({"name": "CR", "samples": [sample]})
    samples = [
        {"name": "s", "data": list(signal), "modifiers": on_signal},
        {"name": "b", "data": list(background), "modifiers": on_background},
    ]
    workspace = {
        "channels": [{"name": "SR", "samples": samples}, *channels],
        "observations": [{"name": name, "data": list(mean)} for name, mean in means.items()],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    model = hepfit.load(json.loads(json.dumps(workspace)))
    truth = {"mu": float(random.choice([0, 0, 3]))}
    return hepfit.draw_toys(model, 1, at=truth, ensemble="hybrid", seed=seed).model(0)


def compare(model: hepfit.Model) -> dict[str, Any]:
    """Return what the rule sees, and how far the formulas lie from toys."""
    shape = of_search(Experiment(model, None, 0.0, "newton"))
    profile = Profile.fitted(Fitter.for_intervals(model, "newton"), model.data)
    limit = hepfit.limit(model, method="asymptotic")
    toys = hepfit.limit(model, method="toys", **TOYS)
    pairs = (limit.observed, toys.observed), (limit.expected[2], toys.expected[2])
    z = hepfit.significance(model, method="asymptotic").observed or 0.0
    toy_z = hepfit.significance(model, method="toys", **TOYS | {"toys": 500}).observed or 0.0
    wilks = hepfit.interval(model, method="wilks")
    unified = hepfit.interval(model, method="feldman-cousins", **TOYS)
    width = max(wilks.upper - wilks.lower, limit.expected[2] or 0.0)
    moves = wilks.lower - unified.lower, wilks.upper - unified.upper
    return {
        "limit": [shape, max(abs(a / b - 1) if a and b else float(a != b) for a, b in pairs)],
        "significance": [shape._replace(widening=1.0), abs(z - toy_z) / max(toy_z, 1.0)],
        "interval": [of_measurement(profile), max(map(abs, moves)) / width],
    }


def main(first: int, last: int, path: Path | None) -> None:
    records = []
    for seed in range(first, last + 1):
        try:
            records.append({"seed": seed} | compare(search(seed)))
        except hepfit.HepfitError as error:
            print(f"seed {seed}: {error}", flush=True)
        if path:
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
    for name in ("limit", "significance", "interval"):
        kept = [item[name][1] for item in records if not Shape(*item[name][0]).objection()]
        agree = sum(difference <= AGREEMENT for difference in kept)
        print(f"{name}: formulas for {len(kept)} of {len(records)}, of which {agree} agree")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]) if sys.argv[3:] else None)
