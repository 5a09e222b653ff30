"""Smooth the noisy variations of a workspace."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError, as_list, check_choice, listed
from hepfit.formats.reading import Source, read
from hepfit.formats.writing import checked
from hepfit.preparation.comparison import blind_model, reported
from hepfit.preparation.smoothers import Whittaker, twice_353qh
from hepfit.workspace.editing import map_samples, uses
from hepfit.workspace.mc_errors import mc_errors
from hepfit.workspace.spec import Channel, Modifier, Sample, Templated, Workspace, place
from hepfit.workspace.templates import in_every_bin

Smoothing = Literal["weighted", "353qh"]

FEWEST_BINS = 3
# The weighted method factorises a square matrix of this size in a few seconds.
MOST_BINS = 2000
# A change below this share of a yield is rounding.
ROUNDING = 1e-9


def smooth(
    source: Source, only: str | Sequence[str] = "*", *, method: Smoothing = "weighted"
) -> Workspace:
    """Smooth the ratio of each up and down template to its nominal one, and keep its sum.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    only
        Patterns of the parameters to change.
    method
        "weighted" is Whittaker's smoother, which moves the bins by no more than the sample's MC
        errors allow, and leaves a sample without them alone. "353qh" is "353QH, twice" as in ROOT
        and cabinetry, which knows no errors.

    Returns
    -------
    Workspace
        Its `reading.notes` say what changed, and how far the expected result moved.

    Raises
    ------
    InputError
        If a pattern matches no parameter, or the weighted method meets over 2,000 bins.

    Examples
    --------
    >>> builder = hepfit.Builder(poi="")
    >>> top = builder.channel("SR").sample("top", [100] * 5, variances=[25] * 5)
    >>> _ = top.histosys("scale", [105, 105, 110, 105, 105])
    >>> smoothed = hepfit.smooth(builder, method="353qh").channels[0].samples[0].modifiers[1]
    >>> [round(value) for value in smoothed.data.hi_data]
    [106, 106, 106, 106, 106]
    """
    check_choice("method of smoothing", method, get_args(Smoothing))
    workspace = checked(read(source))
    model = blind_model(workspace)
    names = {model.parameters[i].name for item in as_list(only) for i in model.select(item)}
    skipped: list[str] = []

    def changed(channel: Channel, sample: Sample) -> Sample:
        chosen = [x.name in names and isinstance(x, Templated) for x in sample.modifiers]
        if not any(chosen) or sum(value > 0 for value in sample.data) < FEWEST_BINS:
            return sample
        smoother = twice_353qh if method == "353qh" else _weighted(channel, sample)
        if smoother is None:
            skipped.append(f"{channel.name}/{sample.name}")
            return sample
        pairs = zip(sample.modifiers, chosen, strict=True)
        modifiers = [_smoothed(item, sample, smoother) if own else item for item, own in pairs]
        return replace(sample, modifiers=modifiers)

    result = checked(map_samples(workspace, changed))
    if skipped:
        result = result.noting(f"without MC errors, only 353qh can smooth {listed(skipped)}")
    moved = [
        new.name
        for (*_, old), (*_, new) in zip(uses(workspace), uses(result), strict=True)
        if new != old
    ]
    if not moved:
        return result.noting("smoothing changed nothing")
    what = f"smoothed {len(moved)} variations of {listed(sorted(set(moved)))}"
    return reported(workspace, result, what)


def _weighted(channel: Channel, sample: Sample) -> Whittaker | None:
    nominal = np.array(sample.data)
    errors = mc_errors(sample)[nominal > 0] / nominal[nominal > 0]
    if not errors.any():
        return None
    if len(errors) > MOST_BINS:
        raise InputError(f"{place(channel, sample)} has over {MOST_BINS} bins; use 353qh")
    return Whittaker(np.where(errors > 0, errors, errors[errors > 0].min()))


def _smoothed(old: Modifier, sample: Sample, smoother: Callable[[Floats], Floats]) -> Modifier:
    """A bin without a positive nominal yield has no ratio, and stays."""
    item = in_every_bin(old, sample)
    assert isinstance(item, Templated)
    filled = np.array(sample.data) > 0
    nominal = np.array(sample.data)[filled]

    def side(template: list[float]) -> list[float]:
        values = np.array(template, float)
        ratios = values[filled] / nominal
        new = nominal * smoother(ratios)
        if ratios.min() >= 0:
            new = new.clip(min=0)
        if new.sum() * values[filled].sum() > 0:
            new *= values[filled].sum() / new.sum()
        if abs(new / nominal - ratios).max() < ROUNDING:
            return template
        values[filled] = new
        return list(values.tolist())

    up, down = side(item.data.hi_data), side(item.data.lo_data)
    new = replace(item, data=replace(item.data, hi_data=up, lo_data=down))
    return old if new == item else new
