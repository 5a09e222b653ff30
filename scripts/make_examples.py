"""Write the larger examples in workspaces/. Every number in them is invented."""

import hashlib
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import norm

import hepfit

Json = dict[str, Any]

FOLDER = Path(__file__).resolve().parent.parent / "workspaces"
SEED, BUMP_SEED, GRID_SEED, SPECTRUM_SEED = 7, 1, 3, 2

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
    # Only an up variation, as a comparison with a single other generator gives.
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
            modifiers.append(normsys(source, sizes[name]))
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


def background_only(channels: dict[str, list[Json]], rates: dict[str, Any], seed: int) -> Json:
    """A workspace with data drawn at these rates. Its POI comes with a patch."""
    rng = np.random.default_rng(seed)
    return {
        "channels": [{"name": name, "samples": samples} for name, samples in channels.items()],
        "observations": [
            {"name": name, "data": rng.poisson(rates[name]).tolist()} for name in channels
        ],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def patchset(background: Json, labels: list[str], signals: dict[tuple[int, ...], Json]) -> str:
    """A patch set, one point to a line, from each point's yields by channel."""
    names = [channel["name"] for channel in background["channels"]]
    modifiers = [modifier("mu", "normfactor"), normsys("signal_acceptance", 0.08)]
    lines = []
    for values, yields in signals.items():
        operations = [
            {
                "op": "add",
                "path": f"/channels/{names.index(channel)}/samples/0",
                "value": {"name": "signal", "data": rounded(data), "modifiers": modifiers},
            }
            for channel, data in yields.items()
        ]
        about = {"name": "_".join(["signal", *map(str, values)]), "values": values}
        lines.append("    " + json.dumps({"metadata": about, "patch": operations}))
    metadata = {
        "description": "Invented signals",
        "digests": {
            "sha256": hashlib.sha256(json.dumps(background, sort_keys=True).encode()).hexdigest()
        },
        "labels": labels,
        "references": {"hepdata": "ins0000000"},
    }
    text = layout({"metadata": metadata, "patches": [], "version": "1.0.0"})
    return text.replace("[]", "[\n" + ",\n".join(lines) + "\n  ]")


def normsys(name: str, size: float) -> Json:
    return modifier(name, "normsys", {"hi": rounded(1 + size), "lo": rounded(1 - size)})


def bump_hunt() -> dict[str, str]:
    """A narrow resonance in two falling spectra, whose data hold a weak one at 475 GeV."""
    edges = np.linspace(150, 1050, 37)
    centres = (edges[1:] + edges[:-1]) / 2
    # The events in the first bin, the signal's events per fb, and the resolution in GeV.
    spectra = {"electrons": (2400, 14.0, 22.0), "muons": (2900, 16.0, 30.0)}

    def sigma(mass: int) -> float:
        return 24 * (mass / 300) ** -3.6

    def peak(channel: str, mass: int) -> Any:
        _, acceptance, width = spectra[channel]
        return acceptance * sigma(mass) * np.diff(norm.cdf(edges, mass, width))

    channels, rates = {}, {}
    for name, (first, *_) in spectra.items():
        nominal, tilt = first * (centres / centres[0]) ** -3, 0.1 * np.log(centres / 300)
        shapes = {
            "hi_data": rounded(nominal * (1 + tilt)),
            "lo_data": rounded(nominal * (1 - tilt)),
        }
        modifiers = [modifier(f"{name}_norm", "normfactor"), modifier("slope", "histosys", shapes)]
        channels[name] = [{"name": "continuum", "data": rounded(nominal), "modifiers": modifiers}]
        rates[name] = nominal + 0.55 * peak(name, 475)
    background, masses = background_only(channels, rates, BUMP_SEED), range(250, 941, 15)
    signals = {(mass,): {name: peak(name, mass) for name in spectra} for mass in masses}
    table = [f"{mass},{sigma(mass):.5g},{5 + mass / 100:g}" for mass in masses]
    return {
        "bump_hunt.json": layout(background),
        "bump_hunt.patchset.json": patchset(background, ["mass"], signals),
        "bump_hunt.csv": "\n".join(["mass [GeV],cross section [fb],uncertainty [%]", *table]),
    }


def two_masses() -> dict[str, str]:
    """A heavy particle that decays to an invisible one. Their mass gap picks the signal region."""
    # The background, and the gap in GeV at which half of the signal gets past the region's cut.
    regions = {
        "control": (640.0, None),
        "soft": (120.0, 130),
        "medium": (30.0, 260),
        "hard": (16.0, 500),
    }

    def sigma(parent: int) -> float:
        return 260 * (parent / 400) ** -5.5

    def events(parent: int, child: int) -> Json:
        passed = [
            norm.cdf(np.log((parent - child) / cut) / 0.45) for _, cut in regions.values() if cut
        ]
        shares = -np.diff([*passed, 0])
        return {
            name: [9 * sigma(parent) * x] for name, x in zip(list(regions)[1:], shares, strict=True)
        }

    channels = {}
    for name, (size, cut) in regions.items():
        modifiers = [modifier("background_norm", "normfactor")]
        modifiers += [normsys(f"{name}_extrapolation", 0.05 + cut / 4000)] if cut else []
        channels[name] = [{"name": "background", "data": [size], "modifiers": modifiers}]
    rates = {name: [size] for name, (size, _) in regions.items()}
    background, parents = background_only(channels, rates, GRID_SEED), range(400, 1301, 100)
    children = {
        x: {*range(0, min(x, 801), 100), min(x - 150, 800), min(x - 50, 800)} for x in parents
    }
    signals = {(x, y): events(x, y) for x in parents for y in sorted(children[x])}
    table = [f"{parent},{sigma(parent):.5g},{8 + parent / 100:g}" for parent in parents]
    return {
        "two_masses.json": layout(background),
        "two_masses.patchset.json": patchset(background, ["parent", "child"], signals),
        "two_masses.csv": "\n".join(["parent [GeV],cross section [fb],uncertainty [%]", *table]),
    }


def spectrum() -> Json:
    """A resonance of any mass over three orders of the dijet function. The data hold one."""
    edges = np.linspace(1000, 4000, 61)

    def built(counts: ArrayLike | None) -> hepfit.Builder:
        builder = hepfit.Builder()
        channel = builder.channel("dijet", counts, edges=edges, label="Dijet mass [GeV]")
        peak = "crystal_ball(mass*(1 + 0.01*jet_scale), 0.04*mass, 1.2, 5)"
        channel.density("signal", peak, 300).normfactor("mu").normsys("acceptance", 1.05)
        orders = {"dijet2": "a1, a2", "dijet3": "b1, b2, b3", "dijet4": "c1, c2, c3, c4"}
        shapes = {name: f"dijet(13000, {names})" for name, names in orders.items()}
        channel.envelope("qcd", shapes, 500_000, index="function").normfactor("qcd_norm")
        return builder.parameter("mass", 2400, fixed=True).parameter("jet_scale", 0, sigma=1)

    truth = {"function": 1, "b1": 6, "b2": 7, "b3": 0.5, "mu": 1}
    model = hepfit.load(built(None), blind=True, fix=truth)
    counts = np.random.default_rng(SPECTRUM_SEED).poisson(model.data.counts[:, 0])
    with tempfile.TemporaryDirectory() as folder:
        built(counts).save(path := Path(folder, "spectrum.json"), native=True)
        document: Json = json.loads(path.read_text())
    return document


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
    files = {
        "search.json": layout(search()),
        "search_heavy_signal.patch.json": layout(heavy_signal_patch()),
        "spectrum.json": layout(spectrum()),
    }
    for name, text in (files | bump_hunt() | two_masses()).items():
        (FOLDER / name).write_text(text + "\n")
