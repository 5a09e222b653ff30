"""Valid workspaces that resemble real trouble, each made from a seed."""

import copy

import numpy as np

TROUBLES = ("empty", "one-sided", "huge", "degenerate", "spread", "far")


def troubles(seed):
    """Return the kinds of trouble in a seed's workspace: two of them, on average."""
    drawn = np.random.default_rng([seed, 0]).random(len(TROUBLES))
    return [name for name, value in zip(TROUBLES, drawn, strict=True) if value < 1 / 3]


def troublesome(seed):
    """Return a seed's workspace."""
    rng, kinds = np.random.default_rng([seed, 1]), troubles(seed)
    level = 10 ** rng.uniform(-1, 7.5 if rng.random() < 0.3 else 3)
    strength = 10 ** rng.uniform(-1, 1)
    channels, observations = [], []
    for name in ("SR", "CR", "VR")[: rng.integers(1, 4)]:
        bins = rng.integers(1, 4)
        yields = [_yields(rng, kinds, level, bins) for _ in range(rng.integers(1, 4))]
        yields[0][sum(yields) == 0] = 1e-6
        samples = [
            _background(rng, kinds, name, index, nominal) for index, nominal in enumerate(yields)
        ]
        signal = np.zeros(bins)
        if name == "SR" or rng.random() < 0.4:
            signal = strength * np.sqrt(sum(yields) + 1) * rng.uniform(0.1, 2, bins)
            modifiers = [_modifier("mu"), *_systematics(rng, kinds, signal, 0.15)]
            samples.append(_sample("signal", signal, modifiers))
        channels.append({"name": name, "samples": samples})
        observations.append({"name": name, "data": _counts(rng, kinds, sum(yields), signal)})
    measurement = {"name": "main", "config": {"poi": "mu", "parameters": []}}
    return {
        "channels": channels,
        "observations": observations,
        "measurements": [measurement],
        "version": "1.0.0",
    }


def rewritten(workspace, signal_scale, rng):
    """Return the same likelihood, with the signal rescaled and every list shuffled."""
    workspace = copy.deepcopy(workspace)
    rng.shuffle(workspace["channels"])
    rng.shuffle(workspace["observations"])
    for channel in workspace["channels"]:
        rng.shuffle(channel["samples"])
        for sample in channel["samples"]:
            rng.shuffle(sample["modifiers"])
            if sample["name"] == "signal":
                shapes = [
                    item["data"] for item in sample["modifiers"] if item["type"] == "histosys"
                ]
                for yields in (
                    sample["data"],
                    *(side for pair in shapes for side in pair.values()),
                ):
                    yields[:] = [signal_scale * value for value in yields]
    return workspace


def _yields(rng, kinds, level, bins):
    decades = rng.uniform(-7, 1, bins) if "spread" in kinds else rng.uniform(-1, 0.5, bins)
    yields = (level * 10**decades).clip(1e-6, 1e8)
    return yields * (rng.random(bins) > 0.25 * ("empty" in kinds))


def _background(rng, kinds, channel, index, nominal):
    modifiers = _systematics(rng, kinds, nominal, 0.3)
    errors = nominal * 10 ** rng.uniform(-2.5, 0.3 if "huge" in kinds else -0.7, len(nominal))
    if (choice := rng.random()) < 0.3:
        modifiers.append(_modifier(f"stat_{channel}", "staterror", errors.tolist()))
    elif choice < 0.45:
        modifiers.append(_modifier(f"shape_{channel}_{index}", "shapesys", errors.tolist()))
    if "degenerate" in kinds:
        # Two factors on one sample, or more factors than the bins can tell apart.
        names = [f"k_{index}", "k_all", f"k_{channel}"]
        modifiers += [_modifier(name) for name in names if rng.random() < 0.4]
    elif index == 0 and rng.random() < 0.2:
        modifiers.append(_modifier("k_0"))
    return _sample(f"background_{index}", nominal, modifiers)


def _systematics(rng, kinds, nominal, share):
    modifiers = []
    for index in range(3):
        if rng.random() < share:
            hi, lo = _factors(rng, kinds, None)
            modifiers.append(_modifier(f"alpha_{index}", "normsys", {"hi": hi, "lo": lo}))
        if rng.random() < share:
            hi, lo = ((nominal * side).tolist() for side in _factors(rng, kinds, len(nominal)))
            data = {"hi_data": hi, "lo_data": lo}
            modifiers.append(_modifier(f"alpha_{index + 1}", "histosys", data))
    return modifiers


def _factors(rng, kinds, size):
    """Return the factors of an up and a down variation."""
    huge = "huge" in kinds and rng.random() < 0.4
    up = rng.normal(size=size) * (1.2 if huge else 0.1)
    down = -up * rng.uniform(0.7, 1.3, size)
    if "one-sided" in kinds and rng.random() < 0.6:
        down *= rng.choice([-1.0, 0.0])
    return np.exp(up), np.exp(down)


def _counts(rng, kinds, background, signal):
    mean = background + signal * rng.choice([0, 0, 1])
    if "far" in kinds:
        mean = mean * np.exp(rng.normal(size=len(mean)) * rng.choice([0.1, 0.7]))
    counts = rng.poisson(mean)
    if "empty" in kinds:
        counts[(rng.random(len(mean)) < 0.5) & (mean < 30)] = 0
    return counts.tolist()


def _sample(name, data, modifiers):
    return {"name": name, "data": data.tolist(), "modifiers": modifiers}


def _modifier(name, kind="normfactor", data=None):
    return {"name": name, "type": kind, "data": data}
