"""Random workspaces with every type of modifier, each made from a seed."""

import copy

import numpy as np
from support import modifier, sample, workspace


def random_workspace(seed):
    """Return a workspace that pyhf accepts too, and whose data are close to its prediction.

    The first two channels share a shapefactor. A normsys and a histosys share the name `both`,
    some variations are one-sided, and some cells carry a staterror, a shapesys and a shapefactor.
    """
    rng = np.random.default_rng(seed)
    shared_bins = int(rng.integers(1, 4))
    sizes = [shared_bins, shared_bins, *rng.integers(2, 6, size=rng.integers(1, 3)).tolist()]
    # The channels are not in alphabetical order, which pyhf's parameters are.
    names = rng.permutation(list("ABCD")).tolist()
    channels = {
        name: _channel(rng, name, index, bins)
        for index, (name, bins) in enumerate(zip(names, sizes, strict=False))
    }
    return workspace(channels, _settings(rng))


def _channel(rng, name, index, bins):
    signal = rng.uniform(2, 12, bins) * (0.2 if index == 0 else 1)
    top, fakes, rare = (rng.uniform(low, 3 * low, bins) for low in (30, 15, 5))
    own = {
        "signal": (signal, [modifier("mu"), modifier("lumi", "lumi")]),
        "top": (top, [modifier("k_top"), _stat(rng, name, top), *_both(rng, top)]),
        "fakes": (fakes, [_stat(rng, name, fakes), _shapesys(rng, name, fakes)]),
        "rare": (rare, [modifier("lumi", "lumi"), _normsys(rng, "held"), _normsys(rng, "moved")]),
    }
    if index < 2:
        own["fakes" if index else "top"][1].append(modifier("shared_shape", "shapefactor"))
    if index == 3:
        own["fakes"][1].append(modifier("own_shape", "shapefactor"))
        del own["rare"]
    samples = [
        sample(key, yields.tolist(), *modifiers, *_systematics(rng, yields))
        for key, (yields, modifiers) in own.items()
    ]
    total = sum(yields for yields, _ in own.values()) + signal * rng.uniform(-1, 0.5)
    return samples, rng.poisson(total).tolist()


def _systematics(rng, yields):
    norms = [_normsys(rng, f"norm_{i}") for i in range(3) if rng.random() < 0.5]
    return norms + [_histosys(rng, f"shape_{i}", yields) for i in range(3) if rng.random() < 0.5]


def _variation(rng, size=None):
    """Return relative shifts up and down; one pair in five points the same way."""
    up = rng.uniform(-0.08, 0.08, size)
    return up, up * rng.uniform(0.5, 1.2, size) * (1 if rng.random() < 0.2 else -1)


def _normsys(rng, name):
    up, down = _variation(rng)
    return modifier(name, "normsys", {"hi": 1 + 2 * up, "lo": 1 + 2 * down})


def _histosys(rng, name, yields):
    hi, lo = ((yields * (1 + shift)).tolist() for shift in _variation(rng, len(yields)))
    return modifier(name, "histosys", {"hi_data": hi, "lo_data": lo})


def _both(rng, yields):
    return _normsys(rng, "both"), _histosys(rng, "both", yields)


def _stat(rng, channel, yields):
    errors = yields * rng.uniform(0.02, 0.1, len(yields))
    return modifier(f"stat_{channel}", "staterror", errors.tolist())


def _shapesys(rng, channel, yields):
    errors = yields * rng.uniform(0.05, 0.3, len(yields))
    return modifier(f"fakes_{channel}", "shapesys", errors.tolist())


def _settings(rng):
    lumi = rng.uniform(0.97, 1.03)
    return [
        {
            "name": "lumi",
            "auxdata": [lumi],
            "sigmas": [rng.uniform(0.01, 0.05)],
            "inits": [lumi],
            "bounds": [[0.5, 1.5]],
        },
        {"name": "held", "fixed": True, "inits": [rng.uniform(-1.5, 1.5)]},
        {"name": "moved", "auxdata": [rng.uniform(-1.5, 1.5)], "bounds": [[-4, 4]]},
        {"name": "k_top", "inits": [rng.uniform(0.8, 1.2)], "bounds": [[0.1, 5]]},
    ]


def random_point(cost, seed):
    """Return values of a cost's parameters, with each α on either side of ±1."""
    rng = np.random.default_rng(seed)
    is_alpha = [name.startswith(("norm_", "shape_", "both", "moved")) for name in cost.names]
    size = len(is_alpha)
    return np.where(is_alpha, rng.uniform(-2.2, 2.2, size), rng.uniform(0.7, 1.3, size))


def shuffled(spec, seed):
    """Return the same model with every list of named things in another order."""
    rng, spec = np.random.default_rng(seed), copy.deepcopy(spec)
    samples = [channel["samples"] for channel in spec["channels"]]
    modifiers = [item["modifiers"] for group in samples for item in group]
    settings = spec["measurements"][0]["config"]["parameters"]
    for items in (spec["channels"], spec["observations"], settings, *samples, *modifiers):
        rng.shuffle(items)
    return spec


def with_signal_scaled(spec, factor):
    spec = copy.deepcopy(spec)
    for channel in spec["channels"]:
        signal = next(item for item in channel["samples"] if item["name"] == "signal")
        templates = [item["data"] for item in signal["modifiers"] if item["type"] == "histosys"]
        for values in (signal["data"], *(side for pair in templates for side in pair.values())):
            values[:] = [value * factor for value in values]
    return spec
