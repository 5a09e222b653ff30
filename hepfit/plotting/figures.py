"""The one entry to every picture."""

import io
import warnings
from collections.abc import Sequence
from contextlib import ExitStack

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepfit.errors import InputError, check_choice
from hepfit.files import PathLike, figure_format, write_file
from hepfit.plotting import style
from hepfit.plotting.pictures import Picture, checked_options, pictures_of
from hepfit.results.base import Outcome
from hepfit.results.collections import Several, by_name
from hepfit.results.fits import Scan
from hepfit.results.labels import DRAWING, Label
from hepfit.results.layout import LayoutSource, read_layout
from hepfit.results.misspellings import misspelt
from hepfit.results.styling import layout_of, styled

# Without a date, the same result gives the same file.
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def plot(
    result: Several,
    path: PathLike | None = None,
    *,
    ax: Axes | None = None,
    picture: str | None = None,
    layout: LayoutSource = None,
    experiment: str | None = None,
    label: str | None = None,
    log: bool | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    channel: str | None = None,
    top: int | None = None,
    points: bool | None = None,
    channels: bool | None = None,
    expected: bool | None = None,
    name: str | None = None,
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
        Which picture, where the result has several.
    layout
        A layout file, or its content, in place of the one with which the first result was made.
    experiment
        A name to write above the axes. ALICE, ATLAS, CMS, DUNE and LHCb bring mplhep's styles.
    label
        Text after that name, as "Internal".
    log
        Whether the vertical axis is logarithmic. By default the picture chooses.
    xlabel, ylabel
        Text in place of the axes' own labels. Like `label` and `name`, it may hold mathematics
        between two `$`.
    channel
        For yields and posterior predictions: the channels to show.
    top
        For pulls, impacts and posterior samples: how many parameters to show.
    points, channels
        For a grid: False hides the tested points of a plane, or the limits of channels.
    expected
        For local p-values: True adds each signal's median p₀.
    name
        For a scan: its name in the legend.

    Returns
    -------
    matplotlib.axes.Axes
        The main axes of the picture.

    Raises
    ------
    InputError
        If the result has no such picture, the picture has no use for an option that was given,
        or the file cannot be written.

    Warns
    -----
    UserWarning
        If a name in the layout seems misspelt.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> result = hepfit.limit(hepfit.load("workspaces/search.json"))
    >>> hepfit.plot(result, ax=Figure().add_subplot(), xlabel="σ/σ(SM)").get_xlabel()
    'σ/σ(SM)'
    """
    named = by_name(result)
    look = layout_of(next(iter(named.values()))) if layout is None else read_layout(layout)
    for fault in misspelt(look, named, is_new=layout is not None):
        warnings.warn(fault, stacklevel=2)
    results = {
        Label.of(look.results[key], key) if key in look.results else key: styled(item, look)
        for key, item in named.items()
    }
    label, xlabel, ylabel = (
        text and Label.of(text) for text in (label or look.label, xlabel, ylabel)
    )
    first, *others = results.values()
    chosen = _choose(list(results.values()), picture)
    draw = chosen.overlay if others else chosen.draw
    if draw is None:
        raise InputError(f"the picture {chosen.name!r} shows one result; draw each on its own")
    offered = {
        "channel": channel,
        "top": top,
        "points": points,
        "channels": channels,
        "expected": expected,
        "name": name,
    }
    options = checked_options(draw, {key: x for key, x in offered.items() if x is not None})
    if name is not None and isinstance(first, Scan):
        options["name"] = Label.of(name)
    shown = results if others else first
    if path is not None:
        figure_format(path)
    experiment = experiment or look.experiment or getattr(first, "experiment", None)
    with DRAWING, ExitStack() as settings:
        target = _new_figure(shown=path is None) if ax is None else ax
        settings.enter_context(
            mpl.rc_context(style.settings(experiment) if ax is None else style.NO_TEX)
        )
        if isinstance(target, Figure):
            target = style.new_axes(target, chosen.size(shown, **options))
        earlier = target.figure.axes
        draw(target, shown, log, **options)
        style.sign(target, experiment, label or getattr(first, "label", None))
        panels = [target, *(panel for panel in target.figure.axes if panel not in earlier)]
        style.write_collisions(panels, look)
        if xlabel is not None:  # under any panel of ratios
            style.relabel(min(panels, key=lambda panel: panel.get_position().y0).xaxis, xlabel)
        if ylabel is not None:
            style.relabel(target.yaxis, ylabel)
        if ax is None:
            assert isinstance(target.figure, Figure)
            for panel in panels:
                style.write_decades(panel)
            style.enclose(target.figure)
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
