"""The operators and functions of formulas. A new one is an entry of `FUNCTIONS`, and no more."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Numbers = Any  # a number, or an array of any shape

# Added to a square root, this keeps its derivatives finite at 0.
LEAST_ROOT = 1e-40
# Within this of 0, so many terms of a series give (e^x − 1)/x and its derivatives to 1e-13.
SERIES_REACH, SERIES_TERMS = 0.1, 9


class Function(NamedTuple):
    """A function of arrays. Its derivatives are given its value f, and then its arguments."""

    arguments: int
    value: Callable[..., Numbers]
    slopes: Callable[..., list[Numbers]]  # by each argument
    # By each pair (i, j) of arguments with i ≤ j. Those that always vanish are left out.
    curvatures: Callable[..., dict[tuple[int, int], Numbers]] = lambda *_: {}
    monotonic: bool = False  # strictly, in each argument, between its poles


def _of_one(
    value: Callable[[Numbers], Numbers],
    slope: Callable[[Numbers, Numbers], Numbers],
    curvature: Callable[[Numbers, Numbers], Numbers],
    monotonic: bool = True,
) -> Function:
    return Function(
        1, value, lambda f, x: [slope(f, x)], lambda f, x: {(0, 0): curvature(f, x)}, monotonic
    )


def _chosen(f: Numbers, x: Numbers, _: Numbers) -> list[Numbers]:
    first = np.asarray(f == x, dtype=float)
    return [first, 1 - first]


def _scaled_power(factor: Numbers, x: Numbers, y: Numbers) -> Numbers:
    """Return factor × x^y, which is 0 where the factor is, even if the power is infinite."""
    return factor * x ** (y if np.all(factor) else np.where(factor == 0, 0.0, y))


def _log_base(x: Numbers) -> Numbers:
    """0^y does not change with y."""
    return np.log(np.where(x == 0, 1.0, x))


def _erf(x: Numbers) -> Numbers:
    from scipy.special import erf

    return erf(x)


def _erf_slope(_: Numbers, x: Numbers) -> Numbers:
    return 2 / math.sqrt(math.pi) * np.exp(-x * x)


def _erfc(x: Numbers) -> Numbers:
    from scipy.special import erfc

    return erfc(x)


def _exprel(x: Numbers, order: int = 0) -> Numbers:
    """Return (e^x − 1)/x, or a derivative of it: the integral of t^order e^(xt) from 0 to 1."""
    result = np.expm1(x) / x
    for power in range(1, order + 1):
        result = (np.exp(x) - power * result) / x
    if not np.any(near := abs(x) < SERIES_REACH):
        return result
    series = [1 / (math.factorial(k) * (k + order + 1)) for k in reversed(range(SERIES_TERMS))]
    return np.where(near, np.polyval(series, x), result)


def _voigt(x: Numbers, sigma: Numbers, width: Numbers, highest: int = 0) -> list[Numbers]:
    """Return the complex Voigt profile, and its derivatives by x up to the `highest`.

    It is a function of x + i width/2, and obeys the heat equation ∂/∂σ = σ ∂²/∂x².
    """
    from scipy.special import wofz

    scale = 1 / (sigma * math.sqrt(2))
    z = (x + 0.5j * width) * scale
    w = [wofz(z)]
    for order in range(highest):
        w.append(-2 * (z * w[-1] + (order * w[-2] if order else -1j / math.sqrt(math.pi))))
    return [own * scale ** (order + 1) / math.sqrt(math.pi) for order, own in enumerate(w)]


def _voigt_slopes(_: Numbers, x: Numbers, sigma: Numbers, width: Numbers) -> list[Numbers]:
    _, first, second = _voigt(x, sigma, width, 2)
    return [first.real, sigma * second.real, -first.imag / 2]


def _voigt_curvatures(
    _: Numbers, x: Numbers, sigma: Numbers, width: Numbers
) -> dict[tuple[int, int], Numbers]:
    second, third, fourth = _voigt(x, sigma, width, 4)[2:]
    return {
        (0, 0): second.real,
        (0, 1): sigma * third.real,
        (0, 2): -second.imag / 2,
        (1, 1): second.real + sigma**2 * fourth.real,
        (1, 2): -sigma * third.imag / 2,
        (2, 2): -second.real / 4,
    }


# Cheaper forms for a second argument that depends on no parameter. A power needs no logarithm.
BY_FIRST = {
    "pow": Function(
        2,
        lambda x, y: x**y,
        lambda _, x, y: [_scaled_power(y, x, y - 1), 0.0],
        lambda _, x, y: {(0, 0): _scaled_power(y * (y - 1), x, y - 2)},
    ),
    "/": Function(2, np.divide, lambda _, __, y: [1 / y, 0.0]),
}

FUNCTIONS: dict[str, Function] = {
    "pow": Function(
        2,
        lambda x, y: x**y,
        lambda f, x, y: [_scaled_power(y, x, y - 1), f * _log_base(x)],
        lambda f, x, y: {
            (0, 0): _scaled_power(y * (y - 1), x, y - 2),
            (0, 1): x ** (y - 1) * (1 + y * _log_base(x)),
            (1, 1): f * _log_base(x) ** 2,
        },
    ),
    "min": Function(2, np.minimum, _chosen),
    "max": Function(2, np.maximum, _chosen),
    "sqrt": _of_one(
        np.sqrt, lambda f, _: 0.5 / (f + LEAST_ROOT), lambda f, _: -0.25 / (f + LEAST_ROOT) ** 3
    ),
    "exp": _of_one(np.exp, lambda f, _: f, lambda f, _: f),
    "log": _of_one(np.log, lambda _, x: 1 / x, lambda _, x: -1 / x**2),
    "log10": _of_one(
        np.log10, lambda _, x: 1 / (math.log(10) * x), lambda _, x: -1 / (math.log(10) * x**2)
    ),
    "abs": Function(1, abs, lambda _, x: [np.sign(x)]),
    "sin": _of_one(np.sin, lambda _, x: np.cos(x), lambda f, _: -f, monotonic=False),
    "cos": _of_one(np.cos, lambda _, x: -np.sin(x), lambda f, _: -f, monotonic=False),
    "tan": _of_one(
        np.tan, lambda f, _: 1 + f * f, lambda f, _: 2 * f * (1 + f * f), monotonic=False
    ),
    "atan": _of_one(
        np.arctan, lambda _, x: 1 / (1 + x * x), lambda _, x: -2 * x / (1 + x * x) ** 2
    ),
    "asin": _of_one(np.arcsin, lambda f, _: 1 / np.cos(f), lambda f, x: x / np.cos(f) ** 3),
    "acos": _of_one(np.arccos, lambda f, _: -1 / np.sin(f), lambda f, x: -x / np.sin(f) ** 3),
    "sinh": _of_one(np.sinh, lambda _, x: np.cosh(x), lambda f, _: f),
    "cosh": _of_one(np.cosh, lambda _, x: np.sinh(x), lambda f, _: f, monotonic=False),
    "asinh": _of_one(np.arcsinh, lambda f, _: 1 / np.cosh(f), lambda f, x: -x / np.cosh(f) ** 3),
    "tanh": _of_one(np.tanh, lambda f, _: 1 - f * f, lambda f, _: -2 * f * (1 - f * f)),
    "erf": _of_one(_erf, _erf_slope, lambda f, x: -2 * x * _erf_slope(f, x)),
    "erfc": _of_one(_erfc, lambda f, x: -_erf_slope(f, x), lambda f, x: 2 * x * _erf_slope(f, x)),
    "exprel": _of_one(_exprel, lambda _, x: _exprel(x, 1), lambda _, x: _exprel(x, 2)),
    "voigt": Function(3, lambda *x: _voigt(*x)[0].real, _voigt_slopes, _voigt_curvatures),
}


def _test(holds: Callable[[Numbers, Numbers], Numbers]) -> Function:
    return Function(2, lambda x, y: np.asarray(holds(x, y), dtype=float), lambda *_: [0.0, 0.0])


# These give 1 or 0.
TESTS = {
    "||": _test(np.logical_or),
    "&&": _test(np.logical_and),
    "==": _test(np.equal),
    "!=": _test(np.not_equal),
    "<": _test(np.less),
    "<=": _test(np.less_equal),
    ">": _test(np.greater),
    ">=": _test(np.greater_equal),
}
# `test ? this : that`. The calculus takes the derivatives from the branch that is chosen.
CHOICE = "?:"

OPERATIONS: dict[str, Function] = FUNCTIONS | TESTS
OPERATIONS |= {
    CHOICE: Function(3, np.where, lambda _, test, *__: [0.0, test != 0, test == 0]),
    "+": Function(2, np.add, lambda *_: [1.0, 1.0], monotonic=True),
    "-": Function(2, np.subtract, lambda *_: [1.0, -1.0], monotonic=True),
    "*": Function(2, np.multiply, lambda _, x, y: [y, x], lambda *_: {(0, 1): 1.0}, True),
    "/": Function(
        2,
        np.divide,
        lambda f, _, y: [1 / y, -f / y],
        lambda f, _, y: {(0, 1): -1 / (y * y), (1, 1): 2 * f / (y * y)},
        monotonic=True,
    ),
}
