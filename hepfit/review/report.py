"""From a model to its report: the numbers, the figures and the page."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepfit.errors import InputError, check_choice, check_loaded
from hepfit.files import FIGURE_FORMATS, PathLike, check_writable, write_file
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.plotting.figures import plot
from hepfit.results.layout import LayoutSource
from hepfit.results.report import Report
from hepfit.results.styling import styled
from hepfit.review.checks import review
from hepfit.review.page import render
from hepfit.review.sections import Drawing, sections
from hepfit.studies.groups import Groups

if TYPE_CHECKING:
    from distributed import Client


def report(
    model: Model,
    path: PathLike | None = None,
    *,
    layout: LayoutSource = None,
    groups: Groups | None = None,
    original: Model | None = None,
    cl: float = 0.95,
    toys: int = 500,
    seed: int = 0,
    minimizer: MinimizerName = "newton",
    figures: PathLike | None = None,
    figure_format: str = "pdf",
    experiment: str | None = None,
    label: str | None = None,
    workers: int | None = None,
    scheduler: str | Client | None = None,
) -> Report:
    """Run every check of a fit, and write them to `path` as one self-contained HTML page.

    Parameters
    ----------
    model
        What `load` returns.
    path
        The page, whose name ends in .html. Without it, none is written.
    layout
        As in `load`, in place of the model's. Its `systematics` stand in for `groups`.
    groups
        The groups of parameters for the breakdown of the uncertainty, as in `impacts`.
    original
        The model before an edit such as `smooth`, for the pictures of the variations.
    cl
        The confidence level of the limits.
    toys, seed
        For the goodness of fit.
    minimizer
        As for `fit`.
    figures, figure_format
        A folder in which to save each figure too, as "pdf", "png" or "svg".
    experiment, label
        What is written above every figure, as in `plot`.
    workers, scheduler
        The number of processes, or the address of a Dask cluster.

    Returns
    -------
    Report
        Each study's result under its name, what deserves `attention`, and why any is `missing`.

    Raises
    ------
    InputError
        If an option is wrong, or a file cannot be written.
    ComputationError
        If the fit itself fails.

    Examples
    --------
    >>> result = hepfit.report(hepfit.load("workspaces/two_bin.json"), toys=20, workers=1)
    >>> list(result.missing)
    ['jackknife', 'compatibility']
    """
    check_loaded(model, Model)
    check_choice("format of figures", figure_format, [suffix[1:] for suffix in FIGURE_FORMATS])
    if path is not None:
        _check_page(path)
    if figures is not None:
        _make_folder(figures)
    if layout is not None:
        model = model.derive(layout=layout)
    pool = {"workers": workers, "scheduler": scheduler}
    result = review(model, original, groups, cl, toys, seed, minimizer, **pool)
    parts = list(sections(styled(result)))
    drawings = [drawing for part in parts for drawing in part.drawings]
    style = {"experiment": experiment, "label": label}
    if path is not None:
        with tempfile.TemporaryDirectory() as folder:
            images = {
                item.stem: _draw(item, folder, "svg", style).read_bytes() for item in drawings
            }
        write_file(path, render(styled(result), parts, images))
    if figures is not None:
        for drawing in drawings:
            _draw(drawing, figures, figure_format, style)
    return result


def _draw(drawing: Drawing, folder: PathLike, suffix: str, style: dict[str, Any]) -> Path:
    path = Path(folder, f"{drawing.stem}.{suffix}")
    plot(drawing.result, path, **style, **drawing.options)
    return path


def _check_page(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write the report to {path}: its name must end in .html")
    check_writable(path)


def _make_folder(path: PathLike) -> None:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from None
    check_writable(Path(path, "figure"))
