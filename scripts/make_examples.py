"""Write workspaces/search.json and its patch. Every number in them is invented."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Json = dict[str, Any]

FOLDER = Path(__file__).resolve().parent.parent / "workspaces"
SEED = 7

# Expected events in bins of rising mass.
BACKGROUNDS = {
    "top_control": {
        "ttbar": [820, 410, 160, 52],
        "wjets": [64, 35, 16, 6.5],
        "single_top": [71, 39, 18, 7.2],
        "diboson": [8.1, 4.9, 2.6, 1.2],
    },
    "w_control": {
        "ttbar": [96, 44, 17, 5.1],
        "wjets": [640, 350, 155, 61],
        "single_top": [14, 7.5, 3.4, 1.3],
        "diboson": [37, 22, 11, 5.4],
    },
    "signal_region": {
        "ttbar": [118, 74, 43, 24, 12.5, 6.4, 3.1, 1.6],
        "wjets": [52, 35, 23, 14, 8.6, 5.1, 2.9, 1.9],
        "single_top": [13, 8.9, 5.8, 3.7, 2.2, 1.3, 0.8, 0.5],
        "diboson": [6.2, 4.6, 3.3, 2.3, 1.6, 1.1, 0.7, 0.5],
    },
}
SIGNAL = [0.4, 1.3, 3.9, 8.2, 9.6, 5.4, 1.7, 0.4]
HEAVY_SIGNAL = [0.05, 0.1, 0.2, 0.5, 1.1, 2.4, 4.1, 3.3]

# The factor on each sample in the truth from which the data are drawn.
TRUTH = {"signal": 0.6, "ttbar": 1.08, "wjets": 0.92}
FREE_FACTORS = {"signal": "mu", "ttbar": "ttbar_norm", "wjets": "wjets_norm"}
MC_WEIGHTS = {"ttbar": 0.1, "wjets": 0.25, "single_top": 0.05, "diboson": 0.03}

# Relative change of a sample's yield at +1σ.
NORMALISATIONS = {
    "lepton_efficiency": dict.fromkeys(["signal", *MC_WEIGHTS], 0.02),
    "b_tagging": {"signal": 0.05, "ttbar": 0.04, "single_top": 0.04, "wjets": -0.03},
    "signal_acceptance": {"signal": 0.08},
    "single_top_cross_section": {"single_top": 0.15},
    "diboson_cross_section": {"diboson": 0.25},
}
# The same, in the signal region alone.
EXTRAPOLATIONS = {"ttbar_extrapolation": {"ttbar": 0.06}, "wjets_extrapolation": {"wjets": 0.1}}
# Relative change at +1σ in the first bin and in the last, and the share of it at −1σ.
SHAPES = {
    "jet_energy_scale": (dict.fromkeys(["signal", *MC_WEIGHTS], (-0.02, 0.09)), -0.85),
    "jet_energy_resolution": (dict.fromkeys(MC_WEIGHTS, (-0.01, 0.04)), -1.0),
    "ttbar_radiation": ({"ttbar": (0.03, -0.12)}, -0.8),
    "wjets_scale": ({"wjets": (-0.04, 0.15)}, -0.9),
    # One-sided, as a comparison with a single other generator is.
    "ttbar_generator": ({"ttbar": (-0.02, 0.14)}, 0.0),
}


def rounded(values: ArrayLike) -> Any:
    return np.round(values, 3).tolist()


def modifier(name: str, kind: str, data: Any = None) -> Json:
    return {"name": name, "type": kind, "data": data}


def sample(channel: str, name: str, yields: list[float]) -> Json:
    nominal = np.array(yields)
    modifiers = [modifier("lumi", "lumi")]
    if name in FREE_FACTORS:
        modifiers.append(modifier(FREE_FACTORS[name], "normfactor"))
    if name in MC_WEIGHTS:
        errors = rounded(np.sqrt(MC_WEIGHTS[name] * nominal))
        modifiers.append(modifier(f"staterror_{channel}", "staterror", errors))
    normalisations = NORMALISATIONS | (EXTRAPOLATIONS if channel == "signal_region" else {})
    for source, sizes in normalisations.items():
        if name in sizes:
            factors = {"hi": rounded(1 + sizes[name]), "lo": rounded(1 - sizes[name])}
            modifiers.append(modifier(source, "normsys", factors))
    for source, (ends, down) in SHAPES.items():
        if name in ends:
            shift = nominal * np.linspace(*ends[name], len(nominal))
            high, low = rounded(nominal + shift), rounded(nominal + down * shift)
            modifiers.append(modifier(source, "histosys", {"hi_data": high, "lo_data": low}))
    return {"name": name, "data": yields, "modifiers": modifiers}


def search() -> Json:
    rng = np.random.default_rng(SEED)
    channels, observations = [], []
    for channel, yields in BACKGROUNDS.items():
        if channel == "signal_region":
            yields = {"signal": SIGNAL} | yields
        samples = [sample(channel, name, values) for name, values in yields.items()]
        rates = sum(TRUTH.get(name, 1) * np.array(values) for name, values in yields.items())
        channels.append({"name": channel, "samples": samples})
        observations.append({"name": channel, "data": rng.poisson(rates).tolist()})
    lumi = {"auxdata": [1.0], "sigmas": [0.017], "inits": [1.0], "bounds": [[0.9, 1.1]]}
    config = {"poi": "mu", "parameters": [{"name": "lumi", **lumi}]}
    return {
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "search", "config": config}],
        "version": "1.0.0",
    }


def heavy_signal_patch() -> list[Json]:
    path = f"/channels/{list(BACKGROUNDS).index('signal_region')}/samples/0"
    return [
        {"op": "test", "path": f"{path}/name", "value": "signal"},
        {"op": "replace", "path": path, "value": sample("signal_region", "signal", HEAVY_SIGNAL)},
    ]


def layout(value: Any, indent: str = "") -> str:
    """JSON with whatever is short, and every list of numbers, on one line."""
    line, inner = json.dumps(value), indent + "  "
    if "{" not in line or (len(indent + line) <= 100 and "hi_data" not in line):
        return line
    if isinstance(value, dict):
        items = (f'{inner}"{key}": {layout(item, inner)}' for key, item in value.items())
    else:
        items = (inner + layout(item, inner) for item in value)
    return "\n".join([line[0], ",\n".join(items), indent + line[-1]])


if __name__ == "__main__":
    (FOLDER / "search.json").write_text(layout(search()) + "\n")
    (FOLDER / "search_heavy_signal.patch.json").write_text(layout(heavy_signal_patch()) + "\n")
