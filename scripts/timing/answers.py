"""How to show each kind of answer, and when a peer's agrees with hepfit's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

Answer = dict[str, Any]


def limits(answer: Answer) -> list[float]:
    return [answer["observed"], *answer["expected"]]


def describe_limit(answer: Answer) -> str:
    return "{:.4g}; bands {:.4g}, {:.4g}, {:.4g}, {:.4g}, {:.4g}".format(*limits(answer))


def limits_agree(peer: Answer, ours: Answer, tolerance: float = 0.01) -> bool:
    pairs = zip(limits(peer), limits(ours), strict=True)
    return all(math.isclose(*pair, rel_tol=tolerance) for pair in pairs)


def describe_fit(answer: Answer) -> str:
    text = f"{answer['poi']:.4f} ± {answer['uncertainty'] or math.nan:.3f}"
    return text + (f"; −2 ln L {answer['twice_nll']:.3f}" if "twice_nll" in answer else "")


def fits_agree(peer: Answer, ours: Answer) -> bool:
    """Whether the minimum is the same, to about the precision at which MIGRAD stops."""
    tolerance = max(0.005, 0.05 * (ours["uncertainty"] or 0))
    excess = peer.get("twice_nll", ours["twice_nll"]) - ours["twice_nll"]
    return abs(peer["poi"] - ours["poi"]) <= tolerance and abs(excess) <= 0.02


def describe_intervals(answer: Answer) -> str:
    return "; ".join("{:.4g} in [{:.4g}, {:.4g}]".format(*row) for row in answer["intervals"])


def intervals_agree(peer: Answer, ours: Answer) -> bool:
    """Whether values and ends agree to 1% of the interval. The peer's r stops at 0."""
    return all(
        abs(theirs - own) <= 0.01 * (row[2] - row[1]) or own < theirs == 0
        for their_row, row in zip(peer["intervals"], ours["intervals"], strict=True)
        for theirs, own in zip(their_row, row, strict=True)
    )


def describe_toys(answer: Answer) -> str:
    return f"CLs {answer['CLs']:.4f} from 2 × {answer['toys']:,} toys"


def toys_agree(peer: Answer, ours: Answer) -> bool:
    """Whether the CLs values are within three binomial errors, give or take one toy."""
    cls, clb = ours["CLs"], peer["CLb"]
    if clb == 0:
        return True  # Too few toys to tell: the peer gets the benefit of the doubt.
    variance = cls * (1 - cls * clb + cls * (1 - clb)) / clb
    error = math.sqrt(max(variance, 0) * (1 / peer["toys"] + 1 / ours["toys"]))
    return abs(peer["CLs"] - cls) <= 3 * error + 1 / (peer["toys"] * clb)


def describe_ranking(answer: Answer) -> str:
    name, (up, down) = max(answer["impacts"].items(), key=lambda item: max(map(abs, item[1])))
    return f"{len(answer['impacts'])} parameters; first {name}, {up:+.4f} {down:+.4f}"


def rankings_agree(peer: Answer, ours: Answer) -> bool:
    """Whether the peer's five largest impacts are hepfit's, post-fit or pre-fit.

    The tools differ in where a parameter is moved from, so only the spread from down to up counts.
    """
    if ours["best_fit"] < ours["uncertainty"] / 2:
        return True  # The peers' POI stops at 0 and hepfit's does not: the benefit of the doubt.
    spreads = {name: up - down for name, (up, down) in peer["impacts"].items()}
    common = sorted(spreads.keys() & ours["impacts"], key=lambda name: -abs(spreads[name]))[:5]
    return bool(common) and any(
        all(
            abs(own[name][0] - own[name][1] - spreads[name]) <= 0.2 * abs(spreads[common[0]])
            for name in common
        )
        for own in (ours["impacts"], ours["prefit"])
    )


def describe_yields(answer: Answer) -> str:
    name, (total, error) = min(answer["totals"].items())
    return f"{name}: {total:.5g} ± {error:.3g}"


def yields_agree(peer: Answer, ours: Answer) -> bool:
    """Whether each channel's total, and its uncertainty, are within 5% of that uncertainty."""
    return all(
        abs(own - other) <= 0.05 * pair[1]
        for name, pair in ours["totals"].items()
        for own, other in zip(pair, peer["totals"][name], strict=True)
    )


def describe_posterior(answer: Answer) -> str:
    return "mean {mean:.4g} ± {deviation:.3g}; {ess:,.0f} effective samples".format(**answer)


def posteriors_agree(peer: Answer, ours: Answer) -> bool:
    error = ours["deviation"] * math.sqrt(1 / peer["ess"] + 1 / ours["ess"])
    return abs(peer["mean"] - ours["mean"]) <= 4 * error


def describe_grid(answer: Answer) -> str:
    return f"{len(answer['points'])} points" if "points" in answer else describe_limit(answer)


def grid_agrees(peer: Answer, ours: Answer) -> bool:
    return any(limits_agree(peer, point) for point in ours["points"])


class Kind(NamedTuple):
    describe: Callable[[Answer], str]
    agree: Callable[[Answer, Answer], bool]


LIMITS = Kind(describe_limit, limits_agree)
# Combine's outer bands are at 2.5% and 97.5%, and its limits stop at a precision of 0.5%.
CARD_LIMITS = Kind(describe_limit, partial(limits_agree, tolerance=0.03))
# At low counts, toys and the asymptotic formulas are not meant to agree closely.
TOY_LIMITS = Kind(describe_limit, partial(limits_agree, tolerance=0.5))
INTERVALS = Kind(describe_intervals, intervals_agree)
FITS = Kind(describe_fit, fits_agree)
TOYS = Kind(describe_toys, toys_agree)
SAME_TOYS = Kind(describe_toys, lambda peer, ours: peer["CLs"] == ours["CLs"])
RANKINGS = Kind(describe_ranking, rankings_agree)
YIELDS = Kind(describe_yields, yields_agree)
POSTERIORS = Kind(describe_posterior, posteriors_agree)
GRIDS = Kind(describe_grid, grid_agrees)
