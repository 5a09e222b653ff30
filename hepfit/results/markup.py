"""Names and labels in HTML. A formula is drawn, so that a page needs no script or font."""

import functools
from html import escape

from hepfit.results.labels import DRAWING, typeset

# The units of the outlines, to one em.
EM = 100
_COMMANDS = {1: "M", 2: "L", 3: "Q", 4: "C", 79: "Z"}  # by matplotlib's codes


def as_html(text: str) -> str:
    return typeset(text, escape, _drawn)


@functools.cache
def _drawn(formula: str) -> str:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import TextPath

    font = FontProperties(family="DejaVu Sans", math_fontfamily="dejavusans")
    with DRAWING:
        outline = TextPath((0, 0), f"${formula}$", size=EM, prop=font)
    points, steps = [(0.0, 0.0)], []
    for numbers, code in outline.iter_segments(simplify=False):
        own = [] if _COMMANDS[int(code)] == "Z" else [(x, -y) for x, y in numbers.reshape(-1, 2)]
        steps.append(_COMMANDS[int(code)] + " ".join(f"{x:.1f},{y:.1f}" for x, y in own))
        points += own
    (left, right), (top, bottom) = ((min(x), max(x)) for x in zip(*points, strict=True))
    width, height = right - left + EM / 20, bottom - top
    return (
        f'<svg role="img" aria-label="{escape(formula)}" fill="currentColor" '
        f'viewBox="{left:.1f} {top:.1f} {width:.1f} {height:.1f}" '
        f'style="width:{width / EM:.3f}em;height:{height / EM:.3f}em;'
        f'vertical-align:{-bottom / EM:.3f}em"><path d="{"".join(steps)}"/></svg>'
    )
