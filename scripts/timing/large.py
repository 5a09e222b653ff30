"""Time generated models that are large in one way or another, each job in a process of its own.

python scripts/benchmark.py --large [JOB ...] [--against CHECKOUT]
"""

import itertools
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

SCRIPTS = Path(__file__).parents[1]
# The precision fit: slices of a detector, the bins of each, and the events in all.
SLICES, SLICE_BINS, EVENTS = 48, 60, 1e8


def precision(count: int = 4800) -> Any:
    """Return a measurement whose systematics act on one slice each, but a tenth on all bins."""
    import hepfit

    rng = np.random.default_rng(0)
    place, x = np.divmod(np.arange(SLICES * SLICE_BINS), SLICE_BINS)
    x, y = x / SLICE_BINS, place / SLICES
    shapes = np.array([np.exp(-(((x - 0.4) / 0.3) ** 2)), 1 - x / 2, np.exp(-4 * x), 1 + y])
    yields = EVENTS * np.array([[0.85], [0.07], [0.05], [0.03]]) * shapes
    yields /= shapes.sum(axis=1, keepdims=True)
    builder = hepfit.Builder()
    channel = builder.channel("all", rng.poisson(yields.sum(axis=0)))
    samples = [
        channel.sample(f"process{i}", own, variances=own / 4) for i, own in enumerate(yields)
    ]
    samples[0].normfactor("mu")
    for number in range(count):
        along, across = rng.uniform(0, 8, 2)
        shift = 1e-3 * np.cos(along * x + across * y + rng.uniform(0, 6))
        if number % 10:
            shift = np.where(place == number % SLICES, shift, 0.0)
        for index in rng.permutation(4)[:3]:
            samples[index].histosys(f"alpha{number}", yields[index] * (1 + shift))
    return builder


def unfolding(count: int = 500) -> Any:
    """Return a free factor for each of `count` true bins, which each spill into a few others."""
    import hepfit

    rng, x = np.random.default_rng(0), np.arange(2 * count)
    distance = x - 2 * np.arange(count)[:, None] - 0.5
    response = np.where(abs(distance) < 5, 300 * np.exp(-(distance**2) / 3), 0.0)
    builder = hepfit.Builder(poi="factor0")
    channel = builder.channel("all", rng.poisson(response.sum(axis=0) + 50))
    channel.sample("background", np.full(len(x), 50.0)).normsys("background", 1.1)
    for number, own in enumerate(response):
        channel.sample(f"bin{number}", own).normfactor(f"factor{number}").normsys("lumi", 1.02)
    return builder


def spectrum(true_bins: int = 50, bins: int = 500, systematics: int = 300) -> Any:
    """Return an unfolding whose systematics vary the response and the background in turn."""
    import hepfit

    rng, x = np.random.default_rng(0), (np.arange(bins) + 0.5) / bins
    distance = x[:, None] * true_bins - np.arange(true_bins) - 0.5
    events = np.where(abs(distance) < 2, 2000 * np.exp(-2 * distance**2 - 2 * x[:, None]), 0.0)
    background = 500 * np.exp(-x)
    builder = hepfit.Builder()
    channel = builder.channel("all", rng.poisson(events.sum(axis=1) + background))
    signal = channel.unfold(builder.spectrum("r", 2 * events.sum(axis=0)), events=events)
    other = channel.sample("background", background)
    for number in range(systematics):
        factor = 1 + 3e-3 * np.cos(rng.uniform(0, 30) * x + rng.uniform(0, 6))
        if number % 2:
            signal.histosys(f"alpha{number}", events * factor[:, None])
        else:
            other.histosys(f"alpha{number}", background * factor)
    return builder


def couplings(quadratic: bool, count: int = 12, bins: int = 30) -> Any:
    """Return a spectrum with `count` EFT coefficients, or with as many plain factors."""
    import hepfit

    rng, x = np.random.default_rng(0), np.arange(bins)
    standard, background = 2000 * np.exp(-x / 15), 1000 * np.exp(-x / 10)
    names = [f"c{number}" for number in range(count)]
    # Each bin adds up the squares of four amplitudes, of which the first interferes.
    amplitudes = rng.normal(0, 0.04, (count, bins, 4))
    linear = dict(zip(names, 2 * standard * amplitudes[..., 0], strict=True))
    builder = hepfit.Builder(poi=names[0])
    if quadratic:
        channel = builder.channel("all", rng.poisson(standard + background))
        products = standard * np.einsum("ibk,jbk->ijb", amplitudes, amplitudes)
        terms = {
            (names[i], names[j]): products[i, j] if i == j else 2 * products[i, j]
            for i, j in itertools.combinations_with_replacement(range(count), 2)
        }
        channel.eft("signal", standard, linear=linear, quadratic=terms, mc_stat=False)
    else:
        channel = builder.channel("all", rng.poisson(sum(map(abs, linear.values())) + background))
        for name, own in linear.items():
            channel.sample(name, abs(own)).normfactor(name)
    other = channel.sample("background", background).normsys("background", 1.05)
    for number in range(8):
        other.histosys(f"alpha{number}", background * (1 + 0.02 * np.cos(number * x / 5)))
    return builder


def small_channels(count: int = 1000) -> Any:
    """Return many channels of two bins."""
    import hepfit

    rng, builder = np.random.default_rng(0), hepfit.Builder()
    for number in range(count):
        channel = builder.channel(f"channel{number}", rng.poisson([53, 32]))
        channel.sample("signal", [3, 2]).normfactor("mu")
        other = channel.sample("background", [50, 30], variances=[4, 3])
        other.normsys(f"alpha{number % 10}", 1.05)
    return builder


def report(hepfit: Any, model: Any) -> float:
    with TemporaryDirectory() as folder:
        return float(hepfit.report(model, Path(folder, "report.html"), workers=1).gof.p_value)


def feldman_cousins(hepfit: Any, model: Any) -> float:
    return float(hepfit.interval(model, method="feldman-cousins", workers=1).upper)


def channels(bins: int, shared: int, density: float) -> Any:
    from make_large import large

    return large(bins, shared, density)


MODELS: dict[str, Callable[[], Any]] = {
    "precision": precision,
    "sparse": lambda: channels(10_000, 5000, 0.013),
    "sparse-few-bins": lambda: channels(1000, 5000, 0.013),
    "factors": unfolding,
    "spectrum": spectrum,
    "bins": lambda: channels(100_000, 10, 1.0),
    "channels": small_channels,
    "eft": lambda: couplings(quadratic=True),
    "eft-plain": lambda: couplings(quadratic=False),
}
# Each is timed from the description of the model on, and gives a number to compare.
TASKS: dict[str, Callable[[Any, Any], float]] = {
    "fit": lambda hepfit, model: hepfit.fit(model).twice_nll,
    "measure": lambda hepfit, model: hepfit.measure(model).parameters[0].upper,
    "yields": lambda hepfit, model: float(len(hepfit.yields(model).channels)),
    "impacts": lambda hepfit, model: hepfit.impacts(model, refit=0, workers=1).uncertainty,
    "toys": lambda hepfit, model: hepfit.cls(model, method="toys", toys=128, workers=1).CLs_obs,
    "limit": lambda hepfit, model: hepfit.limit(model, method="asymptotic").observed,
    "toy-limit": lambda hepfit, model: hepfit.limit(model, method="toys", workers=1).observed,
    "toy-limit-2": lambda hepfit, model: hepfit.limit(model, method="toys", workers=2).observed,
    "feldman-cousins": feldman_cousins,
    "load": lambda hepfit, model: float(len(model.parameters)),
    "ranking": lambda hepfit, model: hepfit.impacts(model, workers=1).uncertainty,
    "gof": lambda hepfit, model: hepfit.gof(model, toys=256, workers=1).p_value,
    "report": report,
}
JOBS = [
    *(f"precision:{task}" for task in ("fit", "yields", "impacts")),
    *(
        f"{model}:{task}"
        for model in ("sparse", "sparse-few-bins", "factors")
        for task in ("fit", "yields", "toys")
    ),
    "bins:toys",
    "spectrum:fit",
    "spectrum:measure",
    *(f"{x}:{task}" for task in ("fit", "limit", "toys", "ranking") for x in ("eft", "eft-plain")),
    "channels:report",
]


def measure(job: str) -> dict[str, float]:
    """Do a job in this process."""
    import hepfit

    model, task = job.rsplit(":", 1)
    start = time.perf_counter()
    answer = TASKS[task](hepfit, hepfit.load(MODELS[model]() if model in MODELS else model))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {"seconds": time.perf_counter() - start, "GB": peak, "answer": answer}


def _cell(job: str, checkout: Path, timeout: float) -> str:
    paths = os.pathsep.join(map(str, (checkout.resolve(), SCRIPTS)))
    environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-m", "timing.large", job]
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired:
        return f"over {timeout:g} s"
    if done.returncode:
        return f"failed with status {done.returncode}"
    return "{seconds:.3g} s, {GB:.2f} GB, gives {answer:.8g}".format(**json.loads(done.stdout))


def compare(jobs: Sequence[str], against: Path | None, timeout: float) -> None:
    """Print a Markdown table of this checkout's times, and those of another."""
    checkouts = [SCRIPTS.parent, *([against] if against else [])]
    print("| Job |", *(f"{path.name} |" for path in checkouts))
    print("|---|" + "---|" * len(checkouts))
    for job in jobs or JOBS:
        print(f"| {job} |", *(f"{_cell(job, path, timeout)} |" for path in checkouts), flush=True)


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
