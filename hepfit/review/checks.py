"""Run every study of a fit, for the report."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from hepfit.errors import ComputationError, InputError
from hepfit.inference.api import limit, significance
from hepfit.inference.asymptotics import check_level
from hepfit.inference.best_fit import BestFit
from hepfit.inference.intervals import scan
from hepfit.inference.records import origin
from hepfit.inference.toys.blocks import check_seed
from hepfit.inference.uncertainties import poi_width
from hepfit.model.model import Model
from hepfit.model.signal import is_searched_for
from hepfit.names import MinimizerName
from hepfit.parallel import Pool
from hepfit.results.base import Result
from hepfit.results.channels import Jackknife
from hepfit.results.impacts import Impacts
from hepfit.results.notes import Note
from hepfit.results.planes import Scan2D
from hepfit.results.report import Finding, Report
from hepfit.results.summary import Summary
from hepfit.review.findings import findings
from hepfit.studies.channels import fitted_groups
from hepfit.studies.consistency.compatibility import compatibility
from hepfit.studies.consistency.goodness import check_toys, gof
from hepfit.studies.consistency.jackknife import jackknife
from hepfit.studies.groups import Groups, assign
from hepfit.studies.measurement.measure import measure
from hepfit.studies.nuisances.correlations import components, correlations
from hepfit.studies.nuisances.planes import scan2d
from hepfit.studies.nuisances.pulls import pulls
from hepfit.studies.predictions.inspection import inspect
from hepfit.studies.predictions.yields import yields
from hepfit.studies.uncertainty.impacts import impacts

# With more channels, a limit without each would take longer than all the rest of the report.
MOST_LIMITS = 50
# The shapes of this many parameters are drawn, which takes about ten seconds.
MOST_SHAPES = 60
# The points of the scan, and of each side of the plane: enough for a picture on the page.
SCAN_POINTS, PLANE_POINTS = 31, 19


def review(
    model: Model,
    original: Model | None,
    groups: Groups | None,
    cl: float,
    toys: int,
    seed: int,
    minimizer: MinimizerName,
    **pool: Any,
) -> Report:
    """Return the report's numbers. A study that fails, or does not apply, is listed as missing."""
    # Below, an InputError means that a study does not apply; a wrong option must not pass for one.
    groups = groups or model.options.layout.systematics
    assign(groups, model.select)
    check_level(cl)
    check_toys(toys)
    check_seed(seed)
    with Pool(**pool):  # this checks the workers and the scheduler
        pass
    results: dict[str, Any] = {
        "yields": yields(model, minimizer=minimizer),
        "inspect": _inspection(model, original),
        "pulls": pulls(model, minimizer=minimizer),
    }
    studies: dict[str, Callable[..., Result]] = {
        "limit": partial(limit, cl=cl, seed=seed, **pool),
        "significance": partial(significance, seed=seed, **pool),
        "scan": partial(scan, points=SCAN_POINTS),
        "correlations": correlations,
        "components": components,
        "impacts": partial(impacts, groups=groups, **pool),
        "jackknife": partial(_jackknife, cl=cl, **pool),
        "compatibility": partial(compatibility, seed=seed, **pool),
        "gof": partial(gof, toys=toys, seed=seed, **pool),
        "scan2d": lambda model, **options: _plane(model, results.get("impacts"), **options, **pool),
    }
    if len(model.pois) > 1:
        studies["measure"] = partial(measure, groups=groups)
    missing, failures = {}, []
    if reason := _without_search(model):
        for name in ("limit", "significance"):
            del studies[name]
            missing[name] = reason
    for name, study in studies.items():
        try:
            results[name] = study(model, minimizer=minimizer)
        except (InputError, ComputationError) as error:
            missing[name] = str(error)
            if isinstance(error, ComputationError):
                failures.append(Finding(section=name, title=f"No {name}", detail=str(error)))
    report = Report(
        origin=origin(model),
        poi=model.poi,
        attention=[],
        missing=missing,
        profile_errors=_profile_errors(model, minimizer),
        **results,
    )
    return msgspec.structs.replace(report, attention=findings(report) + failures)


def _without_search(model: Model) -> str | None:
    """Say why a POI has no limit and no significance, if it has none."""
    if any(model.poi in spectrum.parameters for spectrum in model.measurement.spectra):
        return f"{model.poi} is one bin of a spectrum, which is measured and not searched for"
    if model.poi and not is_searched_for(model):
        return f"{model.poi} is no signal strength, and its value 0 is no hypothesis"
    return None


def _inspection(model: Model, original: Model | None) -> Summary:
    """Keep the variations that have a shape, since the others are flat lines."""
    result = inspect(model, variations="*", original=original)
    shapes = [item for item in result.variations if item.has_shape]
    names, notes = list(dict.fromkeys(item.parameter for item in shapes)), result.notes
    if len(names) > MOST_SHAPES:
        text = (
            f"of {len(names)} systematics with a shape, the {MOST_SHAPES} largest are drawn; "
            "`hepfit inspect --variations` draws any"
        )
        notes = [*notes, Note(text, "missing")]
    drawn = set(names[:MOST_SHAPES])
    kept = [item for item in shapes if item.parameter in drawn]
    return msgspec.structs.replace(result, variations=kept, notes=notes)


def _profile_errors(model: Model, minimizer: MinimizerName) -> tuple[float, float] | None:
    """Return those of `fit`, but free of the POI's upper bound like the rest of the report."""
    best = BestFit.of(model, minimizer)
    return poi_width(best).errors if model.poi and best.sigma[model.poi_index] > 0 else None


def _jackknife(model: Model, cl: float, **options: Any) -> Jackknife:
    if len(fitted_groups(model, None)) <= MOST_LIMITS:
        # Toys for each channel could take longer than all the rest, and only the shifts matter.
        return jackknife(model, cl, method="asymptotic", **options)
    result = jackknife(model, limits=False, **options)
    note = (
        f"with over {MOST_LIMITS} channels the report sets no limits here; `hepfit jackknife` does"
    )
    return msgspec.structs.replace(result, notes=[*result.notes, Note(note, "missing")])


def _plane(model: Model, ranked: Impacts | None, **options: Any) -> Scan2D:
    """Scan the POI against the parameter with the largest impact on it."""
    if not (ranked and ranked.ranking):
        raise InputError("this scans the POI against the first of the impacts, and there is none")
    return scan2d(model, model.poi, ranked.ranking[0].name, points=PLANE_POINTS, **options)
