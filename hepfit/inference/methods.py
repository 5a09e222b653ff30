"""The methods of `limit`, `cls`, `significance` and `interval`.

Each is imported when it runs, since toys and posteriors take longer to import than a limit takes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from hepfit.errors import InputError, check_choice
from hepfit.inference.settings import Settings
from hepfit.results.base import Outcome

if TYPE_CHECKING:
    from hepfit.model.model import Model
    from hepfit.results.hypotheses import CLs, Limit, Significance
    from hepfit.results.intervals import Interval

Found = TypeVar("Found", covariant=True)

# These cannot change a result that has no use for them, so no method refuses them.
HARMLESS = ("seed", "workers")


@dataclass(frozen=True)
class Method(Generic[Found]):
    """A way to reach a result. Pass your own as the `method` of `limit` or its siblings.

    Parameters
    ----------
    name
        What messages call it. A result's `method` is whatever `run` puts there.
    run
        Takes the model, a number and the `Settings`. The number is the confidence level of a
        limit or an interval, or else the tested signal strength, which is 0 for a significance.
    options
        The settings that it uses. It refuses the others, so that none is silently ignored.

    Examples
    --------
    >>> def before_the_data(model, cl, settings):
    ...     return hepfit.limit(model, cl, method="asymptotic", asimov="prefit")
    >>> model = hepfit.load("workspaces/search.json")
    >>> hepfit.limit(model, method=hepfit.Method("pre-fit", before_the_data)).asimov
    'prefit'
    """

    name: str
    run: Callable[[Model, float, Settings], Found]
    options: tuple[str, ...] = ()

    def result(self, model: Model, number: float, settings: Settings) -> Found:
        """Call `run`, and refuse what is no result."""
        found = self.run(model, number, settings)
        if not isinstance(found, Outcome):
            raise InputError(
                f"the method {self.name!r} must return a result, such as a hepfit.Limit, "
                f"but gave {type(found).__name__}"
            )
        return found


def choose(
    methods: Mapping[str, Method[Found]], method: str | Method[Found], settings: Settings
) -> Method[Found]:
    """Look a method up, and refuse a setting that it would have to ignore."""
    if not isinstance(method, Method):
        check_choice("method", method, methods)
        method = methods[method]
    for option in settings.given():
        if option not in (*method.options, *HARMLESS):
            takers = [repr(name) for name, item in methods.items() if option in item.options]
            hint = f"; it belongs to the method {' or '.join(takers)}" if takers else ""
            raise InputError(f"the method {method.name!r} has no option {option!r}{hint}")
    return method


def _auto_limit(model: Model, cl: float, settings: Settings) -> Limit:
    from hepfit.inference.auto import limit

    return limit(model, cl, settings)


def _auto_interval(model: Model, cl: float, settings: Settings) -> Interval:
    from hepfit.inference.auto import interval

    return interval(model, cl, settings)


def _auto_cls(model: Model, mu: float, settings: Settings) -> CLs:
    from hepfit.inference.auto import cls

    return cls(model, mu, settings)


def _auto_significance(model: Model, _: float, settings: Settings) -> Significance:
    from hepfit.inference.auto import significance

    return significance(model, settings)


def _asymptotic_limit(model: Model, cl: float, settings: Settings) -> Limit:
    from hepfit.inference.limits import limit

    return limit(model, cl, settings, "asymptotic")


def _wilks_limit(model: Model, cl: float, settings: Settings) -> Limit:
    from hepfit.inference.limits import limit

    return limit(model, cl, settings, "wilks")


def _toy_limit(model: Model, cl: float, settings: Settings) -> Limit:
    from hepfit.inference.toys.limits import limit

    return limit(model, cl, settings)


def _bayesian_limit(model: Model, cl: float, settings: Settings) -> Limit:
    from hepfit.inference.bayes.limits import limit

    return limit(model, cl, settings)


def _wilks_interval(model: Model, cl: float, settings: Settings) -> Interval:
    from hepfit.inference.intervals import wilks_interval

    return wilks_interval(model, cl, settings)


def _feldman_cousins(model: Model, cl: float, settings: Settings) -> Interval:
    from hepfit.inference.toys.intervals import feldman_cousins

    return feldman_cousins(model, cl, settings)


def _credible_interval(model: Model, cl: float, settings: Settings) -> Interval:
    from hepfit.inference.bayes.intervals import credible_interval

    return credible_interval(model, cl, settings)


def _asymptotic_cls(model: Model, mu: float, settings: Settings) -> CLs:
    from hepfit.inference.hypotheses import cls

    return cls(model, mu, settings)


def _toy_cls(model: Model, mu: float, settings: Settings) -> CLs:
    from hepfit.inference.toys.hypotheses import cls

    return cls(model, mu, settings)


def _asymptotic_significance(model: Model, _: float, settings: Settings) -> Significance:
    from hepfit.inference.hypotheses import significance

    return significance(model, settings)


def _toy_significance(model: Model, _: float, settings: Settings) -> Significance:
    from hepfit.inference.toys.hypotheses import significance

    return significance(model, settings)


def _by_name(*methods: Method[Found]) -> dict[str, Method[Found]]:
    return {method.name: method for method in methods}


_ASIMOV = ("asimov", "inject", "minimizer")
_WHERE = ("workers", "scheduler", "store")
# Another ensemble or criterion asks for something that the formulas cannot give.
_AUTO = ("toys", "precision", "seed", "minimizer", *_WHERE)
_TOYS = (*_AUTO, "ensemble")
_BAYES = ("prior", "integration", "precision", "seed", "minimizer")

# The first of each table is the default.
LIMITS = _by_name(
    Method("auto", _auto_limit, (*_AUTO, "asimov", "inject")),
    Method("asymptotic", _asymptotic_limit, _ASIMOV),
    Method("wilks", _wilks_limit, _ASIMOV),
    Method("toys", _toy_limit, (*_TOYS, "asimov", "inject", "criterion")),
    Method("bayes", _bayesian_limit, (*_BAYES, "asimov", "inject", "toys", "bands", *_WHERE)),
)
INTERVALS = _by_name(
    Method("auto", _auto_interval, _AUTO),
    Method("wilks", _wilks_interval, ("minimizer",)),
    Method("feldman-cousins", _feldman_cousins, _TOYS),
    Method("bayes", _credible_interval, (*_BAYES, "credible")),
)
TESTS = _by_name(
    Method("auto", _auto_cls, (*_AUTO, "asimov", "inject")),
    Method("asymptotic", _asymptotic_cls, _ASIMOV),
    Method("toys", _toy_cls, (*_TOYS, "asimov", "inject")),
)
DISCOVERIES = _by_name(
    Method("auto", _auto_significance, (*_AUTO, "asimov", "inject")),
    Method("asymptotic", _asymptotic_significance, _ASIMOV),
    Method("toys", _toy_significance, (*_TOYS, "asimov", "inject")),
)
