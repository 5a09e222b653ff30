"""How far a change to a workspace moves its result."""

from contextlib import suppress

from msgspec.structs import replace

from hepfit.errors import ComputationError
from hepfit.inference.api import interval, limit
from hepfit.inference.control import compile_model
from hepfit.model.model import Model
from hepfit.model.options import Options
from hepfit.model.signal import is_searched_for
from hepfit.results.hypotheses import Limit
from hepfit.results.intervals import Interval
from hepfit.workspace.masks import unobserved
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import Workspace


def blind_model(workspace: Workspace) -> Model:
    """Compile without data. A background-only workspace gets its POI by a patch, so may lack it."""
    first = workspace.measurement()
    names = {name for item in declare(workspace, first) for name in (item.name, item.label)}
    if first.config.poi not in names:
        first = replace(first, config=replace(first.config, poi=""))
    return Model.compile(
        replace(workspace, measurements=[first], observations=[]), Options(blind=True)
    )


def compared(before: Workspace, after: Workspace) -> list[Limit] | list[Interval]:
    """Return the limits of both workspaces, or their intervals if the POI has no limit.

    They come from the asymptotic formulas, since the noise of toys would hide a small change.
    """
    pair = before, after
    models = [compile_model(item, Options(blind=bool(unobserved(item)))) for item in pair]
    if is_searched_for(models[0]):
        with suppress(ComputationError):
            return [limit(model, method="asymptotic") for model in models]
        with suppress(ComputationError):  # the data may be too far from the background
            return [limit(blind_model(item), method="asymptotic") for item in pair]
    return [interval(model, method="wilks") for model in models]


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
