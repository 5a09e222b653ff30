"""The factor on a sample where a fit starts."""

import math
from collections.abc import Iterable, Mapping

from hepfit.workspace import formulas
from hepfit.workspace.calculus import evaluate
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import Formula, Modifier, NormFactor, Workspace


def initial_values(workspace: Workspace) -> dict[str, float]:
    """Return where the first measurement starts each parameter."""
    return {item.label: item.init for item in declare(workspace, workspace.measurement())}


def initial_factor(modifiers: Iterable[Modifier], values: Mapping[str, float]) -> float:
    """Multiply a sample's free factors and formulas. A parameter without a value is 1."""
    programs = [
        formulas.parse(item.data, item.name) if isinstance(item, Formula) else (item.name,)
        for item in modifiers
        if isinstance(item, Formula | NormFactor)
    ]
    jets = (evaluate(own, {x: values.get(x, 1.0) for x in formulas.names(own)}) for own in programs)
    return float(math.prod(jet.value for jet in jets))
