"""The factor on a sample where a fit starts."""

from collections.abc import Iterable, Mapping

import numpy as np

from hepfit.workspace import formulas
from hepfit.workspace.calculus import value_of
from hepfit.workspace.functions import Numbers
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import Formula, Modifier, NormFactor, Workspace


def initial_values(workspace: Workspace) -> dict[str, float]:
    """Return where the first measurement starts each parameter."""
    return {item.label: item.init for item in declare(workspace, workspace.measurement())}


def initial_factor(modifiers: Iterable[Modifier], values: Mapping[str, float]) -> Numbers:
    """Multiply a sample's free factors and formulas. A parameter without a value is 1.

    The result is a number, or one for each bin if a formula differs by bin.
    """
    factor = 1.0
    for item in modifiers:
        if isinstance(item, NormFactor):
            factor = factor * values.get(item.name, 1.0)
        elif isinstance(item, Formula):
            program = formulas.parse(item.data, item.name)
            meanings: dict[str, Numbers] = {x: values.get(x, 1.0) for x in formulas.names(program)}
            for name, own in item.parameters.items():
                meanings[name] = [values.get(x, 1.0) for x in own]
            factor = factor * value_of(program, meanings | item.constants)
    return factor if np.ndim(factor) else float(factor)
