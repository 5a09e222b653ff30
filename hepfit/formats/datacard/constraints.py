"""The constraint, range and start that Combine gives the parameter of each type of line."""

import math
from collections.abc import Collection
from typing import NamedTuple

from hepfit.formats.datacard.card import Card
from hepfit.formats.datacard.rows import Row
from hepfit.workspace.parameters import REACH
from hepfit.workspace.spec import LogNormal, Setting, Shape

UNIFORM = ("lnU", "shapeU")
# The types whose modifiers declare the same parameter as Combine does, with no setting.
_SELF_DECLARING = ({"lnN"}, {"shape"}, {"shapeN"}, {"lnU"}, {"shapeU"}, set(UNIFORM))
# Combine's ranges, in standard deviations. That of a gmN ends where its count is this unlikely.
PARAM_REACH, GMM_REACH, GMM_LEAST = 4.0, 5.0, 0.01
GMN_LEAST_PROBABILITY = 1e-12


class Gaussian(NamedTuple):
    mean: float = 0.0
    below: float = 1.0
    above: float = 1.0


def gaussian(row: Row) -> Gaussian:
    """Read `param MEAN WIDTH`, where the width may be -BELOW/+ABOVE. Other lines have the unit."""
    if row.kind != "param":
        return Gaussian()
    line = row.line
    mean, parts = line.value(2, "the mean"), line.word(3, "the width").split("/", 1)
    widths = [line.value(3, "a width, as in 0.1 or -0.1/+0.2", part) for part in parts]
    below, above = (-widths[0], widths[1]) if len(widths) == 2 else widths * 2
    if min(below, above) <= 0:
        raise line.error(3, "expected a positive width, or two as in -0.1/+0.2")
    return Gaussian(mean, below, above)


def add_constraints(card: Card, rows: dict[str, list[Row]], in_formulas: Collection[str]) -> None:
    """Give each name one parameter, however many rows it has."""
    for name, own in rows.items():
        first = own[0]
        for row in own[1:]:
            if _family(row) != _family(first):
                cause = f"has another constraint on line {first.line.number}, as a {first.kind}"
                raise row.line.error(0, f"{name!r} {cause}")
        if {row.kind for row in own} in _SELF_DECLARING and name not in in_formulas:
            continue
        if first.kind in UNIFORM:
            card.settings[name] = Setting(name, [0.0], [(-1.0, 1.0)])
        elif first.kind == "unif":
            card.settings[name] = _uniform(first)
        elif first.kind == "gmN":
            card.settings[name] = _count(first)
        elif first.kind == "gmM":
            card.settings[name] = _gamma(first)
        else:
            card.settings[name] = _normal(card, own)


def _family(row: Row) -> object:
    """Return what the rows of one parameter must share."""
    if row.kind in ("gmN", "unif"):
        return row.kind, row.arguments
    if row.kind == "gmM":
        return row.kind, {entry.value for entry in row.entries.values()}
    return "uniform" if row.kind in UNIFORM else "gaussian"


def _uniform(row: Row) -> Setting:
    lower, upper = row.arguments
    if lower > upper:
        raise row.line.error(2, "the ends of the range are in falling order")
    return Setting(row.name, [(lower + upper) / 2], [(lower, upper)])


def _count(row: Row) -> Setting:
    """`gmN N`: the parameter is the mean of a Poisson count of N."""
    (count,) = row.arguments
    if not 0 <= count < 1e12:
        raise row.line.error(2, "the number of events must lie between 0 and 1e12")

    def is_likely(mean: float) -> bool:
        log_probability = count * math.log(mean) - mean - math.lgamma(count + 1)
        return log_probability > math.log(GMN_LEAST_PROBABILITY)

    lower, upper = count + 1 if count >= 1 else 0.0, count + 1
    while lower and is_likely(lower):
        lower *= 0.8  # Combine's steps
    while is_likely(upper):
        upper *= 1.2
    return Setting(row.name, [count + 1], [(lower, upper)], auxdata=[count], constraint="poisson")


def _gamma(row: Row) -> Setting:
    """`gmM`: a gamma density of mean 1 and width δ, which is Poisson(τ − 1 | τθ) for τ = 1/δ²."""
    first, *others = row.entries.values()
    for entry in others:
        if entry.value != first.value:
            raise entry.error("a gmM must have the same width in all its columns")
    if not 1e-6 < (width := first.value) <= 1:
        raise first.error("the width of a gmM is relative, as in 0.1, and at most 1")
    bounds = max(GMM_LEAST, 1 - GMM_REACH * width), 1 + GMM_REACH * width
    tau = width**-2
    return Setting(
        row.name, [1.0], [bounds], auxdata=[tau - 1], factors=[tau], constraint="poisson"
    )


def _normal(card: Card, rows: list[Row]) -> Setting:
    """The first row sets the constraint, the last `param` the range, and the last row the start."""
    first, constraint = rows[0], gaussian(rows[0])
    for row in rows:
        if gaussian(row) != constraint:
            card.note(row.line, f"{row.name!r} keeps its constraint of line {first.line.number}")
        if row.is_shape and "U" in row.kind:
            card.note(row.line, f"a {row.kind} has a Gaussian constraint, as in Combine")
    if params := [row for row in rows if row.kind == "param"]:
        bounds = _param_range(card, params[-1])
    elif first.kind == "trG":
        bounds = _truncated_range(rows)
    else:
        reach = REACH[Shape if first.kind == "shape" else LogNormal]
        bounds = -reach, reach
    return Setting(
        first.name,
        inits=[min(max(gaussian(rows[-1]).mean, bounds[0]), bounds[1])],
        bounds=[bounds],
        auxdata=[constraint.mean],
        sigmas=[constraint.above],
        constraint="gaussian",
        sigmas_below=None if constraint.below == constraint.above else [constraint.below],
    )


def _param_range(card: Card, row: Row) -> tuple[float, float]:
    (mean, below, above), line = gaussian(row), row.line
    written = line.bounds(4)
    if written and len(line.words) == 5:
        if not written[0] <= mean <= written[1]:
            raise line.error(4, "the mean lies outside the range")
        return written
    if written:
        card.note(line, "the range is ignored, as in Combine, unless it is one word and the last")
    return mean - PARAM_REACH * below, mean + PARAM_REACH * above


def _truncated_range(rows: list[Row]) -> tuple[float, float]:
    """`trG`: the range ends where a factor 1 + slope × θ reaches 0."""
    zeros = [-1 / e.value for row in rows if row.kind == "trG" for e in row.entries.values()]
    reach = REACH[LogNormal]
    return max([-reach, *(x for x in zeros if x < 0)]), min([reach, *(x for x in zeros if x > 0)])
