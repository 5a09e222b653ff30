"""The default method: the asymptotic formulas where they hold, and toys where they do not."""

from collections.abc import Callable

from msgspec.structs import replace

from hepfit.errors import ComputationError
from hepfit.inference import hypotheses, intervals, limits
from hepfit.inference.asymptotics import check_level
from hepfit.inference.expectation import Experiment
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile
from hepfit.inference.settings import Settings
from hepfit.inference.statistics import check_mu
from hepfit.inference.validity import Found, objection_to_wilks, of_search
from hepfit.model.model import Model
from hepfit.results.hypotheses import CLs, Limit, Significance
from hepfit.results.intervals import Interval
from hepfit.results.notes import Note


def limit(model: Model, cl: float, settings: Settings) -> Limit:
    check_level(cl)
    experiment = Experiment.for_exclusion(model, settings)
    return limit_of(experiment, cl, settings, curve=True)


def limit_of(experiment: Experiment, cl: float, settings: Settings, curve: bool) -> Limit:
    formulas = limits.limit_of(experiment, "asymptotic", cl, curve)

    def by_toys() -> Limit:
        from hepfit.inference.toys.limits import limit_from

        return limit_from(experiment, formulas, settings)

    return _chosen(formulas, of_search(experiment).objection(), by_toys, settings)


def cls(model: Model, mu: float, settings: Settings) -> CLs:
    check_mu("the tested signal strength", mu)
    experiment = Experiment.for_exclusion(model, settings)
    formulas = hypotheses.cls_at(experiment, float(mu))

    def by_toys() -> CLs:
        from hepfit.inference.toys.hypotheses import cls_from

        return cls_from(experiment, formulas, settings)

    return _chosen(formulas, of_search(experiment).objection(), by_toys, settings)


def significance(model: Model, settings: Settings) -> Significance:
    experiment = Experiment.for_discovery(model, settings)
    formulas = hypotheses.significance_of(experiment)

    def by_toys() -> Significance:
        from hepfit.inference.toys.hypotheses import significance_from

        return significance_from(experiment, formulas, settings)

    # Under the background, what a large signal would do to the likelihood has no bearing.
    objection = of_search(experiment)._replace(widening=1.0).objection()
    return _chosen(formulas, objection, by_toys, settings)


def interval(model: Model, cl: float, settings: Settings) -> Interval:
    check_level(cl)
    profile = Profile.fitted(Fitter.for_intervals(model, settings.minimizer), model.data)
    formulas = intervals.wilks_of(profile, cl)

    def by_toys() -> Interval:
        from hepfit.inference.toys.intervals import interval_from

        return interval_from(profile, formulas, settings)

    return _chosen(formulas, objection_to_wilks(profile), by_toys, settings)


def _chosen(
    formulas: Found, objection: str | None, by_toys: Callable[[], Found], settings: Settings
) -> Found:
    """Return the result of the formulas, or that of toys if there is an objection to it."""
    if objection is None:
        return accepted(formulas, settings)
    _check_toys(settings)
    from hepfit.parallel import announce

    reason = f"{objection}, so the asymptotic formulas do not hold"
    announce(f"{formulas.text()}\nBut {reason}. Throwing toys ...")
    try:
        found = by_toys()
    except ComputationError as error:
        raise ComputationError(f"{reason}, but toys fail too: {error}") from error
    note = Note(f"{reason}, and this result comes from toys", "few-events")
    return replace(found, notes=[note, *found.notes])


def accepted(formulas: Found, settings: Settings) -> Found:
    """Return the result of the formulas, to which there is no objection."""
    _check_toys(settings)
    notes = list(formulas.notes)
    if settings.toys is not None or settings.precision is not None:
        text = "no toys were thrown where the asymptotic formulas hold; --method can ask for them"
        notes.append(Note(text, "choice"))
    return replace(formulas, notes=notes)


def _check_toys(settings: Settings) -> None:
    if settings.toys is not None or settings.precision is not None:
        from hepfit.inference.toys.engine import check_settings

        check_settings(settings)
