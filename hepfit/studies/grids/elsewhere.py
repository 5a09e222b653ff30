"""The look-elsewhere effect: how often the background gives so large an excess at some point."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_count, check_loaded
from hepfit.files import PathLike
from hepfit.inference.expectation import Experiment
from hepfit.inference.hypotheses import significance_of
from hepfit.inference.toys.blocks import check_seed, divided
from hepfit.inference.toys.engine import check_failures, failures
from hepfit.inference.validity import advised
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.parallel import Pool
from hepfit.results.elsewhere import Elsewhere, Local
from hepfit.results.hypotheses import Significance
from hepfit.results.notes import Note
from hepfit.results.points import rank
from hepfit.store import Store
from hepfit.studies.grids import shared_toys, trials
from hepfit.studies.grids.axes import axes_of
from hepfit.studies.grids.shared_toys import BLOCK, Background, Task
from hepfit.studies.grids.signals import Signal, Signals, all_done, at_each
from hepfit.studies.grids.summaries import joint_result

if TYPE_CHECKING:
    from distributed import Client

# The significance of every toy at every point is kept, which then takes nearly a gigabyte.
MOST_FITS = 10**8

FEW_EVENTS = Note(
    "few events carry the sensitivity, so the local p-value is rough, as are the global ones but "
    "for that from toys. `hepfit significance` gives the local one from toys",
    "few-events",
)


class _Search(Experiment):
    """Expects each signal without a fit of it, which makes no sense if it is long excluded."""

    def fitted_background(self) -> Floats:
        if self.observed is None:
            raise InputError(
                "the look-elsewhere effect needs the observations, but the model is blind"
            )
        return self.observed.anchor(0.0)

    def truth(self, mu: float) -> Floats:
        """Add the signal to the pre-fit background, or to the fitted one if that is a function."""
        if self.model.likelihood.shapes:
            return self.fitter.with_mu(self.fitted_background(), mu)
        return super().truth(mu)


class _Tested(NamedTuple):
    result: Significance
    background: Background


def elsewhere(
    signals: Signals,
    *,
    toys: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    store: PathLike | None = None,
    minimizer: MinimizerName = "newton",
) -> Elsewhere:
    """Test the background at every point, and give the global significance of the largest excess.

    With N points and a smallest local p-value p, the global p-value is bounded by N p, by
    1 − (1 − p)^N and, for one mass, by Gross and Vitells's p + ⟨U⟩ exp(−(q₀ − ½)/2), where ⟨U⟩ is
    the mean number of upcrossings of q₀ = ½ (arXiv:1005.1891). Toys measure it directly.

    Parameters
    ----------
    signals
        The points, from `load_grid`.
    toys
        The number of background toys, each of which is fitted at every point. With 0, the
        upcrossings are counted in the data.
    seed, workers, scheduler, store, minimizer
        As in `limit`.

    Returns
    -------
    Elsewhere
        The local significances of the `points`, the `largest`, and its global one by each of the
        `methods`.

    Raises
    ------
    InputError
        If the models are blind, or have different data in a channel that they share.
    ComputationError
        If the fit of the data fails at a point, or those of over a tenth of the toys do.

    Examples
    --------
    >>> files = "workspaces/bump_hunt.json", "workspaces/bump_hunt.patchset.json"
    >>> result = hepfit.elsewhere(hepfit.load_grid(*files), toys=0, workers=1)
    >>> round(result.largest.significance, 1), round(result.methods["sidak"].significance, 1)
    (3.1, 1.7)
    """
    check_loaded(signals, Signals, "load_grid")
    seed = check_seed(seed)
    points = sorted(signals.points, key=lambda point: rank(point.values))
    toys = check_count("the number of toys", toys, 0, MOST_FITS // len(points))
    with Pool(workers, scheduler) as pool:
        tested = all_done(points, at_each(points, partial(_test, minimizer), _Tested, pool))
        pairs = list(zip(points, tested, strict=True))
        about = joint_result([(signal.name, item.result) for signal, item in pairs])
        identity = {key: about[key] for key in ("origin", "poi", "minimizer")}
        identity["seed"] = seed
        kept = Store(store, identity | {"work": "elsewhere"}) if store else None
        backgrounds = [item.background for item in tested]
        thrown = _throw(points, backgrounds, toys, seed, minimizer, pool, kept)
    failed = int(failures(thrown).sum())
    check_failures(failed, toys, "use --toys 0 for the bounds alone")
    local = [_local(signal, item.result) for signal, item in pairs]
    axes = axes_of([point.values for point in points])
    observed = np.array([item.significance for item in local])
    mean, methods = trials.global_p_values(observed, thrown, in_line=len(axes.indices) == 1)
    return Elsewhere(
        **identity,
        notes=about["notes"],
        labels=signals.labels,
        units=signals.units,
        axes=axes.indices,
        log_axes=axes.logarithmic,
        points=local,
        largest=local[observed.argmax()],
        methods=methods,
        upcrossings=mean,
        level=trials.LEVEL,
        toys=toys,
        failed_toys=failed,
    )


def _test(minimizer: MinimizerName, model: Model) -> _Tested:
    search = _Search(model, "prefit", 1.0, minimizer)
    background = Background.of(search.fitter, search.fitted_background())
    result = advised(significance_of(search), search, search.inject or 1.0)
    notes = [FEW_EVENTS if note.kind == FEW_EVENTS.kind else note for note in result.notes]
    return _Tested(replace(result, notes=notes), background)


def _local(signal: Signal, result: Significance) -> Local:
    return Local(
        name=signal.name,
        values=signal.values,
        significance=result.observed or 0.0,
        p_value=result.p_value or 0.0,
        expected=result.expected,
    )


def _throw(
    signals: Sequence[Signal],
    backgrounds: Sequence[Background],
    toys: int,
    seed: int,
    minimizer: MinimizerName,
    pool: Pool,
    store: Store | None,
) -> Floats:
    """Return the significance of each toy at each point, as (points, toys)."""
    tasks, keys = [], []
    # hepfit 0.1 drew other toys if a parameter took no part, and all points must share their toys.
    revision = "" if all(item.sampler.active.all() for item in backgrounds) else "-active"
    for point, sources in enumerate(shared_toys.sources(signals, backgrounds) if toys else ()):
        for block in divided(toys, BLOCK, seed):
            tasks.append(Task(signals[point], backgrounds[point].theta, sources, block))
            keys.append(f"{point}-{block.number}-{block.size}{revision}")
    function = partial(shared_toys.significances, minimizer)
    # JSON holds the NaN of a failed fit as null.
    blocks = pool.resume(function, tasks, "Toys", store, keys, list[float | None])
    roots = [root for block in blocks for root in block]
    return np.array(roots, dtype=float).reshape(len(signals), toys)
