"""The up and down templates of the systematics, for their pictures."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.model.model import Model
from hepfit.results.summary import Templates, Variation
from hepfit.workspace.mc_errors import mc_errors
from hepfit.workspace.spec import Normalising, Sample, Templated, Workspace
from hepfit.workspace.templates import in_every_bin


def variations_of(model: Model, patterns: Sequence[str], original: Model | None) -> list[Variation]:
    """Return what the parameters that match do to each sample, with the largest effects first."""
    names = {model.parameters[i].name for pattern in patterns for i in model.select(pattern)}
    found = list(_variations(model.workspace, names))
    if original is not None:
        before = {_key(item): item for item in _variations(original.workspace, names)}
        found = [_with_original(item, before.get(_key(item))) for item in found]
    return sorted(found, key=lambda item: -item.weight)


def _key(item: Variation) -> tuple[str, str, str]:
    return item.parameter, item.channel, item.sample


def _with_original(item: Variation, before: Variation | None) -> Variation:
    if before is None or before.templates == item.templates:
        return item
    if len(before.templates.nominal) != len(item.templates.nominal):
        raise InputError(f"the original has other bins in channel {item.channel!r}; rebin it alike")
    return replace(item, original=before.templates)


def _variations(workspace: Workspace, names: set[str]) -> Iterator[Variation]:
    for channel in workspace.channels:
        spread = np.sqrt(np.sum([sample.data for sample in channel.samples], axis=0).clip(min=1))
        for sample in channel.samples:
            shapes = {item.name for item in sample.modifiers if isinstance(item, Templated)}
            errors = mc_errors(sample).tolist()
            for name, sides in _sides(sample, names).items():
                if weight := np.linalg.norm((sides - sample.data) / spread, axis=1).max():
                    up, down = sides.tolist()
                    yield Variation(
                        parameter=name,
                        channel=channel.name,
                        sample=sample.name,
                        templates=Templates(nominal=list(sample.data), up=up, down=down),
                        errors=errors,
                        has_shape=name in shapes,
                        weight=float(weight),
                    )


def _sides(sample: Sample, names: set[str]) -> dict[str, Floats]:
    """Return the up and down yields of each parameter: its templates times its factors."""
    sides: dict[str, Floats] = {}
    chosen = [in_every_bin(item, sample) for item in sample.modifiers if item.name in names]
    for item in chosen:
        if isinstance(item, Templated):
            sides[item.name] = np.array([item.data.hi_data, item.data.lo_data])
    for item in chosen:
        if isinstance(item, Normalising):
            factors = np.array([[item.data.hi], [item.data.lo]])
            sides[item.name] = factors * sides.get(item.name, np.array(sample.data))
    return sides
