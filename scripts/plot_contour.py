"""Draw the exclusion contours from a saved grid. Copy this script, and restyle it.

python scripts/plot_contour.py grid.json contour.pdf
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import mplhep
import numpy as np

# The legend's entry and the style of each contour.
STYLES = {
    "observed": ("Observed", {"color": "#bd1f01", "lw": 3}),
    "observed_theory_down": ("Observed, theory ±1σ", {"color": "#bd1f01", "ls": ":"}),
    "observed_theory_up": (None, {"color": "#bd1f01", "ls": ":"}),
    "expected": ("Expected", {"color": "black", "ls": "--", "lw": 2}),
    "expected_minus_1": ("Expected ±1σ", {"color": "#e0a800"}),
    "expected_plus_1": (None, {"color": "#e0a800"}),
}

if len(sys.argv) != 3:
    sys.exit(__doc__)
result = json.loads(Path(sys.argv[1]).read_bytes())
if not result["contours"]:
    sys.exit("This needs a grid in two masses.")

plt.style.use(mplhep.style.ATLAS)
figure, ax = plt.subplots(layout="constrained")
for name, contour in result["contours"].items():
    label, style = STYLES[name]
    for piece, line in enumerate(contour["lines"]):
        ax.plot(*np.array(line).T, label=None if piece else label, **style)
x, y = ([point["values"][axis] for point in result["points"]] for axis in result["axes"])
ax.plot(x, y, ".", color="grey", markersize=4, label="Tested points")
for axis, set_label in zip(result["axes"], (ax.set_xlabel, ax.set_ylabel), strict=True):
    set_label(f"{result['labels'][axis]} [{result['units'][axis]}]".removesuffix(" []"))
ax.set(xlim=(min(x), max(x)), ylim=(min(y), max(y) + 0.6 * (max(y) - min(y))))
ax.legend(title=f"{100 * result['cl']:g}% CL", loc="upper left")
figure.savefig(sys.argv[2])
