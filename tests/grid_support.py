"""Small signal grids whose answers are known."""

import functools
import hashlib
import json

from support import EXAMPLES, counting, modifier, sample, workspace

import hepfit


def example(name):
    return EXAMPLES / f"{name}.json", EXAMPLES / f"{name}.patchset.json"


@functools.cache
def example_grid(name):
    signals = hepfit.load_grid(*example(name), units="GeV")
    return hepfit.grid(
        signals, cross_sections=EXAMPLES / f"{name}.csv", method="asymptotic", workers=1
    )


def background(b=100.0, n=110):
    return workspace({"SR": ([sample("background", [b])], [n])})


def signal(s, channel=0):
    value = sample("signal", s if isinstance(s, list) else [s], modifier("mu"))
    return {"op": "add", "path": f"/channels/{channel}/samples/0", "value": value}


def patchset(base, patches, labels=("m",)):
    """Build a patch set from {values: operations}."""
    digest = hashlib.sha256(json.dumps(base, sort_keys=True).encode()).hexdigest()
    return {
        "metadata": {"digests": {"sha256": digest}, "labels": list(labels)},
        "patches": [
            {"metadata": {"name": "_".join(map(str, ["p", *key])), "values": list(key)}, "patch": x}
            for key, x in patches.items()
        ],
        "version": "1.0.0",
    }


def counting_grid(signals, b=100.0, n=110, **options):
    """Test {masses: signal events} in one bin."""
    points = {key: counting(s, b, n) for key, s in signals.items()}
    return hepfit.grid(hepfit.load_grid(points), workers=1, **options)
