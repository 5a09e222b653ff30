"""Write workspaces/unfolding.json. Every number in it is invented."""

from pathlib import Path

import numpy as np
from scipy.stats import norm

import hepfit

PATH = Path(__file__).resolve().parent.parent / "workspaces" / "unfolding.json"
TRUE_EDGES = np.array([0, 40, 80, 120, 180, 260, 400.0])
EDGES = np.array([0, 20, 40, 60, 80, 100, 120, 150, 180, 220, 260, 330, 400.0])
TRUTH = np.array([9000, 14000, 9500, 6200, 2300, 600.0])
EFFICIENCY = np.array([0.2, 0.24, 0.28, 0.31, 0.33, 0.34])
LUMINOSITY = 140.0


def events(scale: float = 1.0, resolution: float = 1.0) -> np.ndarray:
    """Return the predicted events, as (reconstructed, true)."""
    true = np.linspace(TRUE_EDGES[:-1], TRUE_EDGES[1:], 21)
    width = resolution * (16 + 0.08 * true)
    below = norm.cdf(EDGES[:, None, None], scale * true, width).mean(axis=1)
    return (np.diff(below, axis=0) * EFFICIENCY * TRUTH).round(1)


def unfolding() -> hepfit.Builder:
    background = (12 * np.diff(EDGES) * np.exp(-EDGES[:-1] / 90)).round(1)
    expected = events() @ [1.08, 1.06, 1.0, 0.93, 0.85, 0.8] + background
    builder = hepfit.Builder()
    spectrum = builder.spectrum(
        "pt",
        TRUTH,
        edges=TRUE_EDGES,
        luminosity=LUMINOSITY,
        label="pT [GeV]",
        title="dσ/dpT [fb/GeV]",
    )
    observed = np.random.default_rng(4).poisson(expected)
    channel = builder.channel("reco", observed, edges=EDGES, label="Reconstructed pT [GeV]")
    signal = channel.unfold(spectrum, events=events()).normsys("luminosity", 1.02)
    signal.histosys("energy_scale", events(scale=1.01), events(scale=0.99))
    signal.histosys("resolution", events(resolution=1.05), events(resolution=0.95))
    channel.sample("background", background).normsys("background", 1.1).normsys("luminosity", 1.02)
    return builder.regularise(spectrum, tau=2.5)


if __name__ == "__main__":
    unfolding().save(PATH)
