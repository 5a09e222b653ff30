"""What a result records of its model and its fits: the origin, and the notes."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import listed, unknown
from hepfit.inference.control import blinding_notes
from hepfit.inference.fitter import Fitter
from hepfit.model.model import Model
from hepfit.results.base import Origin, optional
from hepfit.results.layout import Layout
from hepfit.results.notes import Note

# A parameter this close to a bound rests on it. The per-bin ones never quite reach theirs.
ON_BOUND = 1e-6

# The parts of an uncertainty that exist without any group, and can have labels too.
MC_STATISTICS, OTHER_SYSTEMATICS = "MC statistics", "other systematics"
PARTS = ("statistical", "systematic", MC_STATISTICS, OTHER_SYSTEMATICS)

BLIND = Note("the model is blind, so this describes Asimov data in place of what it hides", "blind")


def record(fitter: Fitter, notes: Sequence[Note] = ()) -> dict[str, Any]:
    """Return the fields that every result of an inference has."""
    model = fitter.model
    return {
        "origin": origin(model),
        "poi": model.poi,
        "notes": list(dict.fromkeys([*input_notes(model), *notes, *blinding_notes(model)])),
        "minimizer": fitter.minimizer.name,
    }


def origin(model: Model) -> Origin:
    """Return what a result records of its model."""
    options = model.options
    return Origin(
        digest=model.digest,
        measurement=model.measurement.name,
        fix={key: value if value is None else float(value) for key, value in options.fix.items()},
        bounds={key: (optional(lo), optional(hi)) for key, (lo, hi) in options.bounds.items()},
        stat_only=options.stat_only,
        blind=options.blind,
        mask=list(options.mask),
        mass=None if options.mass is None else float(options.mass),
        per_signal=options.per_signal,
        other_pois=model.pois[1:],
        validation=list(options.validation),
        signal_region=list(options.signal_region),
        control_fit=model.has_control_fit,
        layout=None if options.layout == Layout() else options.layout,
    )


def input_notes(model: Model) -> list[Note]:
    """Return what there is to say about the model's files, its layout among them."""
    notes = [Note(text, "input") for text in model.workspace.reading.notes]
    return notes + label_notes(model, model.options.layout.parameters)


def label_notes(model: Model, names: Collection[str]) -> list[Note]:
    """Return a note for each name with a label that is no parameter, group or spectrum."""
    if not names:
        return []
    known = [*model.labels, *model.options.layout.systematics, *model.workspace.groups]
    known += [item.name for item in model.measurement.spectra]
    return [
        Note(f"a label of the layout is not used: {unknown('parameter', name, known)}", "input")
        for name in names
        if name not in known and name not in PARTS
    ]


def fit_notes(fitter: Fitter, theta: Floats, best: Floats | None = None) -> list[Note]:
    """Return the notes on a result that rests on fits to the model's data, (parameters, fits)."""
    model = fitter.model
    notes = [BLIND, *blinding_notes(model)] if (model.blinded & ~model.masked).any() else []
    return notes + envelope_notes(model, theta) + bound_notes(fitter, theta, best)


def envelope_notes(model: Model, theta: Floats) -> list[Note]:
    """Name the alternatives that some fits have chosen."""
    notes = []
    for index in model.likelihood.choices.indices if model.likelihood.choices else ():
        if not model.parameters[index.column].fixed:
            numbers = sorted(set(index.chosen(theta).tolist()))
            chosen = ", ".join(f"{index.names[number]} ({number})" for number in numbers)
            text = f"of the alternatives of {index.name}, the fits take {chosen}"
            notes.append(Note(text, "choice"))
    return notes


def bound_notes(fitter: Fitter, theta: Floats, best: Floats | None = None) -> list[Note]:
    """Name the parameters that rest on a bound in any of some fits, (parameters, fits).

    Those that do not in the `best` fit, if that is given, get a note that says so.
    """
    names = _resting(fitter, theta)
    at_best = names if best is None else _resting(fitter, best)
    texts = [f"a bound holds {listed(at_best)}"] if at_best else []
    if others := [name for name in names if name not in at_best]:
        where = "not at the best fit but in a refit, as at the end of an interval"
        texts.append(f"a bound holds {listed(others)}, {where}")
    return [Note(f"{x}, and so shapes this result; --bounds moves it", "bound") for x in texts]


def _resting(fitter: Fitter, theta: Floats) -> list[str]:
    model, (lower, upper) = fitter.model, fitter.bounds
    # A range that an inference gave the POI is part of the method, and no bound of the model's.
    own = (fitter.bounds == model.bounds) & (lower < upper)
    resting = own & (abs(theta - fitter.bounds) < ON_BOUND)
    if choices := model.likelihood.choices:
        resting &= ~choices.unused(theta)
    at_zero = abs(fitter.bounds[..., 0]) < ON_BOUND
    resting = resting.any(axis=-1)
    names = [
        model.labels[index]
        for side, index in np.argwhere(resting).tolist()
        if not (at_zero[side, index] and _ends_at_zero(fitter, index))
    ]
    return list(dict.fromkeys(names))


def _ends_at_zero(fitter: Fitter, index: int) -> bool:
    """Whether 0 is where a parameter's meaning ends: the first POI, or a count in one bin."""
    parameter = fitter.model.parameters[index]
    per_bin = parameter.index is not None or parameter.channel is not None
    return per_bin or parameter.constraint == "poisson" or index in fitter.model.poi_indices[:1]
