"""Draw the pictures of the manual into docs/images. Run it in the checkout."""

import io
from pathlib import Path

from PIL import Image

import hepfit
from hepfit.results.base import Outcome

EXAMPLES, IMAGES = Path("workspaces"), Path("docs/images")
DOTS_PER_INCH = 130


def results() -> dict[str, Outcome]:
    """Return what the commands beside each picture give."""
    search = hepfit.load(EXAMPLES / "search.json")
    regions = search.derive(validation="signal_region[:4]", signal_region="signal_region[4:]")
    signals = hepfit.load_grid(
        EXAMPLES / "two_masses.json", EXAMPLES / "two_masses.patchset.json", units="GeV"
    )
    return {
        "limit": hepfit.limit(search),
        "regions": hepfit.yields(regions, background_only=True),
        "exclusion": hepfit.grid(signals, cross_sections=EXAMPLES / "two_masses.csv"),
        "belt": hepfit.belt("poisson", observed=5, background=1.2),
    }


def main() -> None:
    for name, result in results().items():
        path, content = IMAGES / f"{name}.png", io.BytesIO()
        figure = hepfit.plot(result, path).get_figure(root=True)
        figure.savefig(content, dpi=DOTS_PER_INCH, bbox_inches="tight")
        # With a palette, the file is a third of the size.
        Image.open(content).convert("RGB").quantize().save(path, optimize=True)


if __name__ == "__main__":
    main()
