"""Compile a changed workspace so that it keeps all that was decided about a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as edited

from hepfit.arrays import Floats, Ints
from hepfit.errors import as_list
from hepfit.inference.fitter import Fitter
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.workspace.spec import Observation, Workspace


class Counterpart(NamedTuple):
    """A model with the same bins as another, and some new parameters."""

    model: Model
    source: Ints  # for each parameter, the other model's that it stands for; −1 if none

    def theta(self, theta: Floats) -> Floats:
        """Translate the other model's parameter points."""
        return np.where(self.source[:, None] < 0, self.model.start, theta[self.source])

    def data(self, data: Data) -> Data:
        """Translate the other model's data. A new parameter has no auxiliary datum."""
        auxiliary = np.where(self.source[:, None] < 0, 0.0, data.auxiliary[self.source])
        return Data(data.counts, auxiliary)


def counterpart(
    fitter: Fitter, workspace: Workspace, poi: str | Sequence[str], copied: int = -1
) -> Counterpart:
    """Compile a workspace with the data, the luminosity and the bounds of a fitter's model.

    New parameters are copies of the parameter `copied`, or by default as the workspace has them.
    """
    old = fitter.model
    pois = tuple(as_list(poi))
    options = replace(old.options, poi=pois, fix={}, bounds={}, stat_only=False, blind=False)
    empty = [Observation(item.name, [0.0] * item.bins) for item in workspace.channels]
    new = Model.compile(edited(workspace, observations=empty), options)
    places = {label: index for index, label in enumerate(old.labels)}
    source = [places.get(label, copied) for label in new.labels]
    declared = list(new.declared)
    for place, index in enumerate(source):
        if index >= 0:
            lower, upper = fitter.bounds[:, index, 0].tolist()
            declared[place] = edited(
                old.parameters[index],
                name=declared[place].name,
                bounds=(lower, upper),
                fixed=lower == upper,
            )
    found = Counterpart(replace(new, declared=tuple(declared)), np.array(source))
    luminosity = old.likelihood.kernel.luminosity
    return found._replace(
        model=found.model.derive(data=found.data(old.data), luminosity=luminosity)
    )
