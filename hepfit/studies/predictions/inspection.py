"""Summarise a model, and point out bins and templates that may be mistakes."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
from msgspec import UNSET

from hepfit.arrays import NEGLIGIBLE
from hepfit.errors import as_list, check_loaded, listed
from hepfit.inference.records import input_notes, origin
from hepfit.model.model import Model
from hepfit.model.signal import cells_of, is_searched_for, is_signal, prefit_cells
from hepfit.results.base import optional
from hepfit.results.notes import Note
from hepfit.results.summary import BareBin, ChannelSummary, ParameterSummary, Summary, Suspect
from hepfit.studies.channels import channel_bins
from hepfit.studies.predictions.variations import variations_of
from hepfit.workspace.spec import Channel, HistoSys, Modifier, Normalising, Sample, Templated

# Shifts the same way are ignored unless both exceed this share of the yield.
LEAST_SHIFT = 0.005
# A variation is huge if it multiplies a yield by as much as the first, or as little as the second.
HUGE_UP, HUGE_DOWN = 2.0, 0.1


def inspect(
    model: Model, *, variations: str | Sequence[str] = (), original: Model | None = None
) -> Summary:
    """Summarise a model without fitting it, and point out what may be a mistake.

    Parameters
    ----------
    model
        What `load` returns.
    variations
        Patterns of the parameters whose up and down templates the result is to hold, for `plot`.
    original
        The model before an edit such as `smooth`. Its templates are then drawn too.

    Returns
    -------
    Summary
        The `channels` and `parameters`, the `suspects` among the templates, and the bins
        `without_background`.

    Raises
    ------
    InputError
        If `model` has not been loaded.

    Examples
    --------
    >>> summary = hepfit.inspect(hepfit.counting(signal=[3, 1], background=[20, 0]))
    >>> [(item.bin, item.signal) for item in summary.without_background]
    [(1, 1.0)]
    """
    check_loaded(model, Model)
    if original is not None:
        check_loaded(original, Model)
    channels = model.workspace.channels
    edges = [bins.start for bins in channel_bins(model).values()]
    expected = np.add.reduceat(model.unmasked.rates(model.nominal).total[:, 0], edges)
    observed = np.add.reduceat(model.known_counts, edges)
    ordered = (model.parameters[index] for index in model.listing)
    groups = [list(group) for _, group in groupby(ordered, lambda item: item.name)]
    suspects = [suspect for channel in channels for suspect in _suspects(channel)]
    notes = input_notes(model)
    if bare := sorted(_without_background(model), key=lambda item: -item.signal):
        places = listed([f"{item.channel}[{item.bin}]" for item in bare])
        text = (
            f"there is no background in {places}, so a single event there rules out the "
            "background alone; give each such bin a background, or merge it with a neighbour"
        )
        notes.append(Note(text, "few-events"))
    return Summary(
        origin=origin(model),
        poi=model.poi,
        other_pois=model.pois[1:],
        measurements=[
            *(item.name for item in model.workspace.measurements),
            *model.workspace.reading.other_measurements,
        ],
        notes=notes,
        channels=[
            ChannelSummary(
                name=channel.name,
                bins=channel.bins,
                samples=[sample.name for sample in channel.samples],
                expected=float(expected[index]),
                observed=optional(observed[index]),
            )
            for index, channel in enumerate(channels)
        ],
        parameters=[
            ParameterSummary(
                name=group[0].name,
                kind=group[0].kind,
                size=len(group),
                floating=sum(not item.fixed for item in group),
                constraint=group[0].constraint,
            )
            for group in groups
        ],
        suspects=sorted(suspects, key=lambda item: -item.weight),
        without_background=bare,
        variations=variations_of(model, as_list(variations), original) if variations else [],
    )


def _without_background(model: Model) -> Iterator[BareBin]:
    if not is_searched_for(model):
        return  # the measurement of a mass needs no background
    cells, signal_cells = prefit_cells(model), cells_of(model, partial(is_signal, model))
    signal, background = (cells.sum(axis=1, where=own) for own in (signal_cells, ~signal_cells))
    # A sample that depends on the POI may be background all the same, as with a factor 1 − f.
    null = model.nominal.copy()
    null[list(model.poi_indices)] = 0.0
    is_empty = np.fmax(background, model.unmasked.rates(null).total[:, 0]) < NEGLIGIBLE
    bare = (signal > NEGLIGIBLE) & is_empty & ~model.masked
    for name, bins in channel_bins(model).items():
        for index in (np.flatnonzero(bare[bins]) + bins.start).tolist():
            yield BareBin(
                channel=name,
                bin=index - bins.start,
                signal=float(signal[index]),
                background=float(background[index]),
                observed=optional(model.known_counts[index]),
            )


def _suspects(channel: Channel) -> Iterator[Suspect]:
    """Yield the worst bin of each problem of each variation."""
    totals = [sum(column) for column in zip(*(item.data for item in channel.samples), strict=True)]
    for sample in channel.samples:
        for modifier in sample.modifiers:
            worst: dict[str, Suspect] = {}
            for index, nominal, hi, lo in _variations(sample, modifier):
                if not nominal or not (problem := _problem(hi / nominal, lo / nominal, nominal)):
                    continue
                total = sum(totals) if index is None else totals[index]
                weight = max(abs(hi - nominal), abs(lo - nominal)) / math.sqrt(max(total, 1.0))
                if problem not in worst or weight > worst[problem].weight:
                    worst[problem] = Suspect(
                        problem=problem,
                        channel=channel.name,
                        sample=sample.name,
                        modifier=modifier.name,
                        kind=modifier.kind,
                        bin=index,
                        up=hi / nominal - 1,
                        down=lo / nominal - 1,
                        weight=weight,
                    )
            yield from worst.values()


def _variations(
    sample: Sample, modifier: Modifier
) -> Iterator[tuple[int | None, float, float, float]]:
    """Yield the bin, and the yields at α = 0, +1 and −1."""
    if isinstance(modifier, Normalising):
        total = sum(sample.data)
        yield None, total, total * modifier.data.hi, total * modifier.data.lo
    elif isinstance(modifier, HistoSys) and modifier.data.bins is not UNSET:
        data = modifier.data
        nominal = (sample.data[index] for index in modifier.data.bins)
        yield from zip(modifier.data.bins, nominal, data.hi_data, data.lo_data, strict=True)
    elif isinstance(modifier, Templated):
        templates = sample.data, modifier.data.hi_data, modifier.data.lo_data
        yield from zip(range(len(sample.data)), *templates, strict=True)


def _problem(hi: float, lo: float, nominal: float) -> str | None:
    if min(hi, lo) < 0 < nominal:
        return "negative"
    if max(hi, lo) >= HUGE_UP or min(hi, lo) <= HUGE_DOWN:
        return "huge"
    if (hi - 1) * (lo - 1) > 0 and min(abs(hi - 1), abs(lo - 1)) > LEAST_SHIFT:
        return "one-sided"
    return None
