"""A model that takes any signal: its yield in each bin is a held parameter.

Each row of a batch of fits has its own bounds, so it can have its own signal, and the kernel and
the minimiser need know nothing of that.
"""

import dataclasses
import hashlib
from collections.abc import Collection
from numbers import Real
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import NEGLIGIBLE, Floats, Ints
from hepfit.errors import InputError, listed
from hepfit.formats.reading import Source, read_in_order
from hepfit.inference.control import compile_model
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.model.options import Options
from hepfit.model.signal import depends_on_poi, is_strength
from hepfit.names import unused
from hepfit.results.notes import Note
from hepfit.workspace import spec
from hepfit.workspace.editing import formula_parameters, transformed, uses

# A published signal gets this yield where it has none, so that a factor can give it any other.
TRACE = 1e-9


class OpenModel(NamedTuple):
    """A model whose parameters `columns` are the signal in its `bins`, each in a `unit`."""

    model: Model
    bins: Ints
    columns: Ints
    unit: Floats
    notes: list[Note]


def background_model(workspace: spec.Workspace, options: Options) -> Model:
    """Compile a workspace that may lack its signal, and so the POI that it names."""
    names = formula_parameters(workspace) | {item.name for *_, item in uses(workspace)}
    if options.poi is None and workspace.measurement(options.measurement).config.poi not in names:
        options = options.adding(poi=())
    return compile_model(workspace, options)


def as_model(source: Source) -> Model:
    if isinstance(source, Model):
        return source
    return background_model(read_in_order(source), Options())


def opened(
    model: Model, channels: Collection[str], uncertainty: float, keep_modifiers: bool
) -> OpenModel:
    """Replace a model's signal, if it has one, by any yields in some channels, in its order."""
    _check(model, uncertainty, keep_modifiers)
    taken = {item.name for item in model.parameters}
    taken |= {item.name for item in model.measurement.config.parameters}
    poi = model.poi or unused("mu", taken)
    extra: list[spec.Modifier] = []
    if uncertainty:
        size = spec.Factors(1.0 + float(uncertainty), 1 / (1.0 + float(uncertainty)))
        extra.append(spec.NormSys(unused("signal_uncertainty", taken), size))
    changed, replaced, factors = [], [], []
    for channel in model.workspace.channels:
        own = [sample for sample in channel.samples if model.poi and depends_on_poi(model, sample)]
        samples = [sample for sample in channel.samples if sample not in own]
        replaced += [sample.name for sample in own]
        if channel.name in channels:
            name = unused("signal", {sample.name for sample in samples})
            plain = spec.Sample(name, [1.0] * channel.bins, [spec.NormFactor(poi)])
            signals = [_filled(sample) for sample in own] if keep_modifiers else []
            factor, names = _factor_in_each_bin(channel, signals, taken)
            factors += names
            for sample in signals or [plain]:
                samples.append(replace(sample, modifiers=[*sample.modifiers, factor, *extra]))
        changed.append(replace(channel, samples=samples))
    held = [spec.Setting(name, fixed=True) for name in factors]
    new = _recompiled(model, changed, poi, held)
    columns = np.array([index for name in factors for index in new.select(name)])
    notes = []
    if replaced:
        text = f"the signals take the place of {listed(list(dict.fromkeys(replaced)))}"
        notes.append(Note(text, "input"))
    with_signal = np.repeat([x.name in channels for x in changed], [x.bins for x in changed])
    # Before the options, since one that holds a parameter elsewhere moves the signal too.
    nominal = np.array([[item.nominal] for item in new.declared])
    unit = signal_yields(new, nominal)[with_signal]
    if not (abs(unit) > NEGLIGIBLE).all():
        raise InputError("a factor of 0 empties the signal whose modifiers are to be kept")
    if (luminosity := model.unmasked.kernel.luminosity) != 1:
        new = new.derive(luminosity=luminosity)
    return OpenModel(new, with_signal.nonzero()[0], columns, unit, notes)


def _check(model: Model, uncertainty: float, keep: bool) -> None:
    if not (isinstance(uncertainty, Real) and 0 <= uncertainty < spec.STEEPEST_NORMSYS - 1):
        raise InputError(
            f"the signals' uncertainty is one relative size, as 0.2; not {uncertainty}"
        )
    if len(model.pois) > 1:
        raise InputError(
            f"it is unclear which of the signals of {listed(model.pois)} to replace; choose one "
            "with --poi, and hold the others with --fix"
        )
    if model.poi and not is_strength(model):
        raise InputError(
            f"{model.poi!r} is no plain factor, so its samples cannot be replaced by a signal; "
            "with --poi '' they count as background"
        )
    if keep and not model.poi:
        raise InputError("there is no signal whose modifiers could be kept; add one with --patch")


def _factor_in_each_bin(
    channel: spec.Channel, signals: list[spec.Sample], taken: Collection[str]
) -> tuple[spec.Modifier, list[str]]:
    """Return a modifier that scales each bin on its own, and the names of its parameters."""
    name = unused(f"signal_yields_{channel.name}", taken)
    if not any(type(item) is spec.MCStat for sample in signals for item in sample.modifiers):
        return spec.ShapeFactor(name), [name]
    # The shifts of autoMCStats follow a formula, which is slower, but not a shapefactor.
    names = [unused(f"{name}_bin{index}", taken) for index in range(channel.bins)]
    return spec.Formula(name, "factor", parameters={"factor": names}), names


def _filled(sample: spec.Sample) -> spec.Sample:
    """Give a sample's empty bins a trace, with no uncertainty in shape."""
    empty = np.equal(sample.data, 0)
    return transformed(
        sample,
        lambda yields: list(np.where(empty, TRACE, yields).tolist()),
        lambda errors: list(np.where(empty, 0.0, errors).tolist()),
    )


def _recompiled(
    model: Model, channels: list[spec.Channel], poi: str, held: list[spec.Setting]
) -> Model:
    """Return the model with other samples, but the same options and data."""
    settings = [item for item in model.measurement.config.parameters if item.name != poi]
    measurement = replace(model.measurement, config=spec.Config(poi, [*settings, *held]))
    workspace = replace(model.workspace, channels=channels, measurements=[measurement])
    if model.observed is not None:  # the counts follow below
        empty = [spec.Observation(item.name, [0.0] * item.bins) for item in channels]
        workspace = replace(workspace, observations=empty)
    new = compile_model(workspace, model.options.adding(poi=poi))
    if model.observed is None or new.observed is None:
        return new
    # A workspace holds neither the auxiliary data of a toy nor the open bins of a blinded channel.
    auxiliary = new.observed.auxiliary.copy()
    if model.lineage:
        known = dict(zip(model.labels, model.observed.auxiliary, strict=True))
        for index, label in enumerate(new.labels):
            auxiliary[index] = known.get(label, auxiliary[index])
    lineage = hashlib.sha256((model.digest + new.digest).encode()).hexdigest()
    observed = Data(model.observed.counts, auxiliary)
    return dataclasses.replace(new, observed=observed, lineage=lineage)


def signal_yields(model: Model, theta: Floats) -> Floats:
    """Return the signal of each bin at μ = 1, given the other parameters."""
    points = theta.repeat(2, axis=1)
    points[model.poi_index] = 0.0, 1.0
    # Sample by sample, so that a small signal is not lost in the rounding of its background.
    return np.asarray(np.diff(model.unmasked.rates(points).by_sample).sum(axis=(1, 2)))
