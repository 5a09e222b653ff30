"""The one entry to every picture."""

import os
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepfit.errors import InputError, check_choice
from hepfit.files import FIGURE_FORMATS, PathLike, replacing
from hepfit.plotting import style
from hepfit.plotting.pictures import pictures_of
from hepfit.results.base import Result
from hepfit.results.saved import load_result

# Without a date, the same result gives the same file.
_UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


def plot(
    result: Result | PathLike,
    path: PathLike | None = None,
    *,
    ax: Axes | None = None,
    picture: str | None = None,
    experiment: str | None = None,
    label: str | None = None,
    log: bool | None = None,
    **options: Any,
) -> Axes:
    """Draw a result, and return the axes.

    Parameters
    ----------
    result
        A result, or the path of a saved one.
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
    """
    if isinstance(result, str | os.PathLike):
        result = load_result(result)
    if not (pictures := pictures_of(result)):
        raise InputError(f"there is no picture of a {type(result).__name__.lower()!r} result")
    check_choice("picture", picture := picture or next(iter(pictures)), pictures)
    chosen = pictures[picture]
    if path is not None and Path(path).suffix.lower() not in FIGURE_FORMATS:
        raise InputError(f"cannot draw {path}: its name must end in {', '.join(FIGURE_FORMATS)}")
    target = _new_figure(shown=path is None) if ax is None else ax
    with mpl.rc_context(style.settings(experiment) if ax is None else style.NO_TEX):
        if isinstance(target, Figure):
            target = style.new_axes(target, chosen.size(result, **options))
        axes = chosen.draw(target, result, log, **options) or target
        style.sign(axes, experiment, label)
        if path is not None:
            _save(axes, path)
    return axes


def _new_figure(shown: bool) -> Figure:
    if not shown:
        return Figure()
    # The first figure starts a notebook's back end, whose settings an rc_context would undo.
    import matplotlib.pyplot as plt

    return plt.figure()


def _save(ax: Axes, path: PathLike) -> None:
    figure, suffix = ax.get_figure(root=True), Path(path).suffix.lower()
    assert figure is not None
    with replacing(path) as scratch, scratch.open("wb") as stream:
        figure.savefig(
            stream, format=suffix[1:], dpi=200, bbox_inches="tight", metadata=_UNDATED.get(suffix)
        )
