"""Compare hepfit's likelihood with hep-combine's on random datacards.

    pip install hep-combine
    python scripts/compare_cards.py --cards 400

Each card has a few of the constructs in `random_cards.py`. Both programs give the change in −ln L
between random points. hep-combine is unofficial: where the two differ, Combine's source decides.
"""

import argparse
import math
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import hep_combine
import numpy as np
from random_cards import CONSTRUCTS, random_card
from scipy.optimize import minimize

import hepfit

POINTS = 4
# Combine holds templates in single precision, and hepfit rounds the corner of a floor.
TOLERANCE = 2e-3
# Where hep-combine 2.0.1 departs from Combine's source.
DEPARTURES = {
    "key cycles": "it reads the highest cycle, and ROOT the first that the file lists",
    "negative bin": "under autoMCStats it skips such a bin, and Combine floors it first",
    "floor with autoMCStats": "as for a negative bin",
    "shapeN + autoMCStats mode 2": "it lets the area change, and Combine restores it",
    "short alternative": "it lets top|topW match topW, and Combine does not",
    "edit rename onto": "it keeps the entries that Combine clears",
    "edit rename all onto": "it replaces the line of the new name, and Combine keeps both",
}


def random_points(model: hepfit.Model, seed: int) -> list[dict[str, float]]:
    """Return the start, and points within about one standard deviation of it."""
    rng, points = np.random.default_rng(seed), []
    for step in range(POINTS + 1):
        point = {}
        for item in model.parameters:
            width = 0.3 if item.kind == "mcstat" else 1.3
            shift = width * min(item.sigma or 0.2, 0.2 * abs(item.init) or 1.0) * rng.uniform(-1, 1)
            moves = step > 0 and not item.fixed
            point[item.name] = float(np.clip(item.init + shift * moves, *item.bounds))
        points.append(point)
    return points


def profiled(cost: hepfit.Cost, point: dict[str, float], names: set[str]) -> float:
    """Return −ln L at a point, minimised over some of its parameters."""
    values = np.array([point[name] for name in cost.names])
    own = [index for index, name in enumerate(cost.names) if name in names]
    if not own:
        return cost(values) / 2

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        values[own] = x
        return cost(values), cost.grad(values)[own]

    return minimize(objective, np.zeros(len(own)), jac=True, method="BFGS").fun / 2


def compare(path: Path, seed: int) -> str:
    """Return "agree", or what stands in the way."""
    try:
        peer = hep_combine.Model.load(str(path))
    except (ValueError, RuntimeError):
        peer = None
    try:
        model = hepfit.load(path)
    except hepfit.InputError:
        return "hepfit refuses" if peer else "both refuse"
    if peer is None:
        return "hep-combine refuses"
    free = {item.name for item in model.parameters if not item.fixed}
    # hep-combine profiles the Barlow-Beeston parameters by itself, and does not list them.
    hidden = free - set(peer.names)
    if not all(re.fullmatch(r"prop_bin\w+_bin\d+", name) for name in hidden):
        return "differ"
    # hep-combine counts events where hepfit has a factor with a Poisson constraint.
    events = {item.name: item.width for item in model.parameters if item.kind == "mcstat"}
    cost, gaps = hepfit.Cost(model), []
    for point in random_points(model, seed):
        fixed = {name: point[name] * events.get(name, 1.0) for name in free - hidden}
        own = profiled(cost, point, hidden)
        if math.isfinite(own):
            try:
                gaps.append(peer.fit(fixed=fixed, include_covariance=False).nll - own)
            except RuntimeError:  # its likelihood is 0 there
                return "differ"
    return "agree" if np.ptp(gaps) < TOLERANCE else "differ"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cards", type=int, default=400)
    parser.add_argument("--keep", type=Path, help="a folder for the cards, one for each seed")
    options = parser.parse_args()
    total: Counter[str] = Counter()
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as temporary:
        for seed in range(options.cards):
            path, constructs = random_card(seed, (options.keep or Path(temporary)) / str(seed))
            outcome = compare(path, seed)
            known = any(set(key.split(" + ")) <= set(constructs) for key in DEPARTURES)
            if outcome == "differ" and known:
                outcome = "known to differ"
            total[outcome] += 1
            for name in constructs:
                outcomes[name][outcome] += 1
            if outcome in ("differ", "hepfit refuses"):
                print(f"seed {seed}: {outcome} ({', '.join(constructs)})")
    for name, counts in [*((name, outcomes[name]) for name in CONSTRUCTS), ("all cards", total)]:
        print(f"{name:24}", ", ".join(f"{count} {key}" for key, count in counts.most_common()))
    for name, reason in DEPARTURES.items():
        print(f"hep-combine is known to differ on {name}: {reason}")


if __name__ == "__main__":
    main()
