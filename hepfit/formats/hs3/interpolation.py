"""A FlexibleInterpVar as a formula: the scale of a peak, say, or a normsys from ROOT 5."""

import math
from collections.abc import Callable

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema

LINEAR, EXPONENTIAL = 0, 1
SMOOTH = 4, 5  # a polynomial between two exponentials; ROOT has changed its number
_POWERS = np.arange(1, 7)


def interpolated(node: schema.Interpolated, term: Callable[[schema.Value], str]) -> str:
    """Apply each variation in turn to the nominal value."""
    where, text = f"function {node.name!r}", f"({node.nom!r})"
    if not len(node.vars) == len(node.high) == len(node.low) == len(node.codes):
        raise InputError(f"{where} needs a high, a low and a code for each variable")
    rows = zip(map(term, node.vars), node.high, node.low, node.codes, strict=True)
    for alpha, high, low, code in rows:
        if code == LINEAR:
            text = f"({text}+{_two_lines(alpha, high - node.nom, low - node.nom)})"
            continue
        if code not in (EXPONENTIAL, *SMOOTH):
            raise InputError(f"{where}: the interpolation code {code} is not read")
        if not (high * node.nom > 0 and low * node.nom > 0):
            raise InputError(f"{where}: its variations must have the sign of its nominal value")
        up, down = math.log(high / node.nom), math.log(low / node.nom)
        if code == EXPONENTIAL:
            text += f"*{two_exponentials(alpha, up, down)}"
        else:
            outside = f"exp({alpha}*({alpha}>=0?{up!r}:{-down!r}))"
            text += f"*(abs({alpha})<1?{_polynomial(alpha, up, down)}:{outside})"
    return f"max({text},0.0)"


def two_exponentials(alpha: str, up: float, down: float) -> str:
    """Write the factor that is e^(α up) above 0, and e^(−α down) below."""
    return f"exp({_two_lines(alpha, up, down)})"


def _two_lines(alpha: str, up: float, down: float) -> str:
    """Write those from 0 to `up` at 1 and to `down` at −1. A fit knows the kink by its `abs`."""
    return f"({(up - down) / 2!r})*{alpha}+({(up + down) / 2!r})*abs({alpha})"


def _polynomial(alpha: str, up: float, down: float) -> str:
    """Write the one that meets e^(α up) at 1 and e^(−α down) at −1, with two derivatives."""
    rows, targets = [], []
    for side, log in ((1.0, up), (-1.0, down)):
        ends = side**_POWERS
        rows += [ends, _POWERS * ends, _POWERS * (_POWERS - 1) * ends]
        targets += [math.expm1(log), log * math.exp(log), log**2 * math.exp(log)]
    coefficients = np.linalg.solve(rows, targets).tolist()
    return "1" + "".join(f"+{alpha}*({own!r}" for own in coefficients) + ")" * len(_POWERS)
