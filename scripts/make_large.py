"""Write a large workspace: N bins with an MC-statistics parameter each, and M shared ones.

python scripts/make_large.py 10000 --shared 1000 -o large.json
"""

import json

import click
import numpy as np

CHANNEL_BINS = 100


def large(bins, shared, density, seed=0):
    """Each systematic acts on a share `density` of the channels, and on one sample there."""
    rng = np.random.default_rng(seed)
    sizes = [min(CHANNEL_BINS, bins - first) for first in range(0, bins, CHANNEL_BINS)]
    acts = rng.random((len(sizes), shared)) < density
    acts[rng.integers(len(sizes), size=shared), np.arange(shared)] = True
    channels, observations = [], []
    for index, size in enumerate(sizes):
        name, x = f"channel_{index}", np.linspace(0, 1, size)
        yields = {
            "signal": np.exp(-(((x - 0.6) / 0.1) ** 2)) * rng.uniform(0.2, 1),
            "falling": 200 * np.exp(-3 * x) * rng.uniform(0.5, 2),
            "flat": np.full(size, rng.uniform(5, 20)),
        }
        modifiers = {"signal": [{"name": "mu", "type": "normfactor", "data": None}]}
        for key in ("falling", "flat"):
            errors = (0.3 * np.sqrt(yields[key])).round(4).tolist()
            modifiers[key] = [{"name": f"stat_{name}", "type": "staterror", "data": errors}]
        for number in np.flatnonzero(acts[index]):
            key = rng.choice(["falling", "flat"])
            modifiers[key].append(systematic(rng, number, yields[key], x))
        samples = [
            {"name": key, "data": values.round(4).tolist(), "modifiers": modifiers[key]}
            for key, values in yields.items()
        ]
        counts = rng.poisson(yields["falling"] + yields["flat"]).tolist()
        channels.append({"name": name, "samples": samples})
        observations.append({"name": name, "data": counts})
    return {
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "main", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def systematic(rng, number, nominal, x):
    """Return a normalisation for an even number, and a smooth shape for an odd one."""
    size = rng.normal(0, 0.02)
    if number % 2 == 0:
        kind, data = "normsys", {"hi": round(1 + size, 4), "lo": round(1 - 0.9 * size, 4)}
    else:
        shift = size * np.cos(rng.uniform(0, 6) + rng.uniform(1, 8) * x)
        hi, lo = ((nominal * (1 + side * shift)).round(4).tolist() for side in (1, -0.9))
        kind, data = "histosys", {"hi_data": hi, "lo_data": lo}
    return {"name": f"alpha_{number}", "type": kind, "data": data}


@click.command(help=__doc__.splitlines()[0])
@click.argument("bins", type=click.IntRange(1))
@click.option("--shared", default=10, help="The number of shared nuisance parameters.")
@click.option("--density", default=1.0, help="The share of channels on which each one acts.")
@click.option("-o", "--output", type=click.File("w"), default="-", help="The file to write.")
def main(bins, shared, density, output):
    output.write(json.dumps(large(bins, shared, density), separators=(",", ":")))


if __name__ == "__main__":
    main()
