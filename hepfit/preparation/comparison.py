"""How far a change to a workspace moves its result."""

from contextlib import suppress

from msgspec.structs import replace

from hepfit.errors import ComputationError, HepfitError
from hepfit.inference.api import interval, limit
from hepfit.inference.control import compile_model
from hepfit.model.model import Model
from hepfit.model.options import Options
from hepfit.model.signal import is_searched_for
from hepfit.results.hypotheses import Limit
from hepfit.results.intervals import Interval
from hepfit.results.tables import number
from hepfit.workspace.masks import unobserved
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import Workspace


def blind_model(workspace: Workspace) -> Model:
    """Compile as --blind does. A background-only workspace may lack its POI."""
    first = workspace.measurement()
    names = {name for item in declare(workspace, first) for name in (item.name, item.label)}
    if first.config.poi not in names:
        first = replace(first, config=replace(first.config, poi=""))
    return compile_model(replace(workspace, measurements=[first]), Options(blind=True))


def reported(before: Workspace, after: Workspace, change: str) -> Workspace:
    """Note a change with its effect on the expected result.

    The observed one is left out, so that it cannot sway the choice of a model.
    """
    try:
        if not (model := blind_model(after)).poi:
            return after.noting(change)
        method = _limit if is_searched_for(model) else _interval
        new = method(model)
    except HepfitError as error:
        return after.noting(f"{change}; the results before and after cannot be compared ({error})")
    try:
        effect = movement(method(blind_model(before)), new)
    except HepfitError as error:  # as where the change mends a negative bin
        effect = f"{_stated(new)}, and there was none before ({error})"
    return after.noting(f"{change}; {effect}")


def compared(before: Workspace, after: Workspace) -> list[Limit] | list[Interval]:
    """Return the limits of both workspaces, or their intervals if the POI has no limit."""
    pair = before, after
    models = [compile_model(item, Options(blind=bool(unobserved(item)))) for item in pair]
    if is_searched_for(models[0]):
        with suppress(ComputationError):
            return [_limit(model) for model in models]
        with suppress(ComputationError):  # the data may be too far from the background
            return [_limit(blind_model(item)) for item in pair]
    return [_interval(model) for model in models]


def _limit(model: Model) -> Limit:
    """Use the asymptotic formulas, since the noise of toys would hide a small change."""
    return limit(model, method="asymptotic")


def _interval(model: Model) -> Interval:
    return interval(model, method="wilks")


def _stated(result: Limit | Interval) -> str:
    if isinstance(result, Limit):
        return f"the expected limit is {number(result.expected[2])}"
    return f"the interval of {result.poi} is [{result.lower:.6g}, {result.upper:.6g}]"


def movement(before: Limit | Interval, after: Limit | Interval) -> str:
    """Say in words how two results of one kind differ."""
    if isinstance(before, Limit) and isinstance(after, Limit):
        pairs = {
            "the expected limit moves": (before.expected[2], after.expected[2]),
            "the observed one": (before.observed, after.observed),
        }
        moves = [
            f"{words} from {old:.4g} to {new:.4g} ({new / old - 1:+.2%})"
            for words, (old, new) in pairs.items()
            if old and new
        ]
        return ", and ".join(moves) or "there is no limit to compare"
    assert isinstance(before, Interval)
    assert isinstance(after, Interval)
    first, second = (f"[{item.lower:.6g}, {item.upper:.6g}]" for item in (before, after))
    return f"the interval of {before.poi} moves from {first} to {second}"
