"""Fill the template of the page."""

import base64
import re
from collections.abc import Mapping, Sequence

import jinja2
from markupsafe import Markup

from hepfit.results.labels import Label, printable
from hepfit.results.markup import as_html
from hepfit.results.report import Report
from hepfit.review.sections import Section

# A table with more rows than this is folded away, and so are more tables than this.
OPEN_ROWS, OPEN_TABLES = 30, 6
# Figures are drawn for print, and shown with this many pixels to a point.
PIXELS_PER_POINT = 0.8


def render(report: Report, sections: Sequence[Section], images: Mapping[str, bytes]) -> str:
    """Return the page. `images` holds the SVG of each drawing, by its stem."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hepfit.review", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    return environment.get_template("page.html").render(
        report=report,
        sections=sections,
        images={stem: _image(svg) for stem, svg in images.items()},
        open_rows=OPEN_ROWS,
        open_tables=OPEN_TABLES,
    )


def _shown(value: object) -> object:
    if isinstance(value, Label):
        return Markup(as_html(value))
    return printable(value) if type(value) is str else value


def _image(svg: bytes) -> tuple[str, int]:
    """Return a figure's data, and a width at which all the figures have type of one size."""
    match = re.search(rb'<svg [^>]*width="([\d.]+)pt"', svg)
    assert match
    return base64.b64encode(svg).decode(), round(PIXELS_PER_POINT * float(match[1]))
