"""The one entry to every picture."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepfit.errors import InputError, check_choice
from hepfit.files import PathLike, figure_format, write_file
from hepfit.plotting import style
from hepfit.plotting.pictures import Picture, checked_options, pictures_of
from hepfit.results.base import Outcome
from hepfit.results.collections import Several, by_name

# Without a date, the same result gives the same file.
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def plot(
    result: Several,
    path: PathLike | None = None,
    *,
    ax: Axes | None = None,
    picture: str | None = None,
    experiment: str | None = None,
    label: str | None = None,
    log: bool | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    **options: Any,
) -> Axes:
    """Draw a result, and return the axes.

    Parameters
    ----------
    result
        A result, or the path of a saved one. Several are overlaid: give a list, or a mapping from
        their names in the legend.
    path
        A PDF, PNG or SVG file to write. With neither this nor `ax`, the picture is a new pyplot
        figure, which a notebook shows.
    ax
        Axes to draw on. They keep their own style.
    picture
        Which picture, where the result has several. `options` go to that picture.
    experiment
        A name to write above the axes. ALICE, ATLAS, CMS, DUNE and LHCb bring mplhep's styles.
    label
        Text after that name, as "Internal".
    log
        Whether the vertical axis is logarithmic. By default the picture chooses.
    xlabel, ylabel
        Text in place of the axes' own labels.
    """
    results = by_name(result)
    first, *others = results.values()
    chosen = _choose(list(results.values()), picture)
    draw = chosen.overlay if others else chosen.draw
    if draw is None:
        raise InputError(f"the picture {chosen.name!r} shows one result; draw each on its own")
    shown, options = results if others else first, checked_options(draw, options)
    if path is not None:
        figure_format(path)
    experiment = experiment or getattr(first, "experiment", None)
    target = _new_figure(shown=path is None) if ax is None else ax
    with mpl.rc_context(style.settings(experiment) if ax is None else style.NO_TEX):
        if isinstance(target, Figure):
            target = style.new_axes(target, chosen.size(shown, **options))
        earlier = target.figure.axes
        draw(target, shown, log, **options)
        style.sign(target, experiment, label or getattr(first, "label", None))
        if xlabel is not None:  # under any panel of ratios
            panels = [target, *(panel for panel in target.figure.axes if panel not in earlier)]
            style.relabel(min(panels, key=lambda panel: panel.get_position().y0).xaxis, xlabel)
        if ylabel is not None:
            style.relabel(target.yaxis, ylabel)
        if path is not None:
            _save(target, path)
    return target


def _choose(results: Sequence[Outcome], name: str | None) -> Picture:
    """Return the named picture, or the first that all the results have."""
    first, *others = map(pictures_of, results)
    kinds = " and ".join(dict.fromkeys(repr(type(item).__name__.lower()) for item in results))
    if not (shared := [key for key in first if all(key in other for other in others)]):
        raise InputError(f"there is no picture of a {kinds} result")
    able = [key for key in shared if not others or first[key].overlay]
    check_choice("picture", name := name or (able or shared)[0], shared)
    return first[name]


def _new_figure(shown: bool) -> Figure:
    if not shown:
        return Figure()
    # The first figure starts a notebook's back end, whose settings an rc_context would undo.
    import matplotlib.pyplot as plt

    return plt.figure()


def _save(ax: Axes, path: PathLike) -> None:
    figure, form, content = ax.get_figure(root=True), figure_format(path), io.BytesIO()
    assert figure is not None
    figure.savefig(content, format=form, dpi=200, bbox_inches="tight", metadata=_UNDATED.get(form))
    write_file(path, content.getvalue())
