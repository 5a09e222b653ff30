"""Draw CLs against μ from a saved limit. Copy this script, and restyle it.

python scripts/plot_cls.py limit.json limit.pdf
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import mplhep

if len(sys.argv) != 3:
    sys.exit(__doc__)
result = json.loads(Path(sys.argv[1]).read_bytes())
mu, observed, expected = (result["curve"][key] for key in ("mu", "observed", "expected"))

plt.style.use(mplhep.style.ATLAS)
figure, ax = plt.subplots(layout="constrained")
ax.fill_between(mu, expected[0], expected[4], color="#ffdf55", lw=0, label="Expected ±2σ")
ax.fill_between(mu, expected[1], expected[3], color="#4daf4a", lw=0, label="Expected ±1σ")
ax.plot(mu, expected[2], "k--", label="Expected")
if observed:  # a blind analysis has none
    ax.plot(mu, observed, "k-", label="Observed")
ax.axhline(1 - result["cl"], color="#bd1f01")
ax.set(xlabel="μ", ylabel="CLs", xlim=(0, mu[-1]), ylim=(0, 1.05))
ax.legend(reverse=True)
figure.savefig(sys.argv[2])
