"""Draw the limits against mass from a saved grid. Copy this script, and restyle it.

python scripts/plot_masses.py grid.json masses.pdf
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import mplhep
import numpy as np

if len(sys.argv) != 3:
    sys.exit(__doc__)
result = json.loads(Path(sys.argv[1]).read_bytes())
if not result["ranges"]:
    sys.exit("This needs a grid in one mass.")
axis = result["axes"][0]
points = sorted(result["points"], key=lambda point: point["values"][axis])
mass = [point["values"][axis] for point in points]
# With a table of cross sections, the limits on μ become limits on σ.
theory = [point["theory"] for point in points if point["theory"]]
scale = np.array([item["signal"] for item in theory] or 1.0)
# A limit that does not exist is null, which becomes a NaN and is not drawn.
observed = np.array([point["observed"] for point in points], dtype=float) * scale
expected = np.array([point["expected"] for point in points], dtype=float).T * scale

plt.style.use(mplhep.style.ATLAS)
figure, ax = plt.subplots(layout="constrained")
ax.fill_between(mass, expected[0], expected[4], color="#ffdf55", lw=0, label="Expected ±2σ")
ax.fill_between(mass, expected[1], expected[3], color="#4daf4a", lw=0, label="Expected ±1σ")
ax.plot(mass, expected[2], "k--", label="Expected")
if not result["origin"]["blind"]:
    ax.plot(mass, observed, "k.-", label="Observed")
if theory:
    down, value, up = ([item[key] for item in theory] for key in ("down", "value", "up"))
    ax.fill_between(mass, down, up, color="#bd1f01", alpha=0.3, lw=0)
    ax.plot(mass, value, color="#bd1f01", label="Theory")
else:
    ax.axhline(1, color="#bd1f01")
quantity = f"σ [{result['cross_section_unit']}]".removesuffix(" []") if theory else "μ"
ax.set_xlabel(f"{result['labels'][axis]} [{result['units'][axis]}]".removesuffix(" []"))
ax.set_ylabel(f"{100 * result['cl']:g}% CL limit on {quantity}")
ax.set(yscale="log", xlim=(mass[0], mass[-1]))
ax.legend(reverse=True)
figure.savefig(sys.argv[2])
