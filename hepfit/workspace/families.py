"""The named shapes of densities, each written out as a formula. They are RooFit's, unnormalised."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

# Far beyond what data can determine.
MOST_COEFFICIENTS = 40
# Where a Crystal Ball's α and n start: a tail as detectors give it.
USUAL_TAIL = 1.5, 3.0


class Axis(NamedTuple):
    """The name of a density's variable, as a formula takes it, and its range."""

    x: str
    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    @property
    def length(self) -> float:
        return self.high - self.low

    @property
    def share(self) -> str:
        """The formula that runs from 0 to 1 over the range."""
        return f"(({self.x} - {self.low!r})/{self.length!r})"


class Curve(NamedTuple):
    """A formula of x, and the terms of its integral where that has a closed form.

    Each term is differenced over a bin alone, so that a tail keeps its relative precision.
    """

    formula: str
    integral: Sequence[str] = ()


class Family(NamedTuple):
    """A named shape. `curve` is given the axis, and each argument in brackets."""

    arguments: str
    counts: Sequence[int]
    curve: Callable[..., Curve]
    # Where arguments that are plain names start, the last for all further ones. It is given the
    # axis, the term's number in its sum (from 1, since equal terms would stay equal) and the count.
    starts: Callable[[Axis, int, int], list[float]]


def _side(
    distance: str, width: str, sign: str, tail: Sequence[str] = (), open_end: bool = False
) -> tuple[str, list[str]]:
    """Return −ln of one side of a peak, which is 0 on the other side, and its integral's terms.

    At t = `distance` widths from the peak the side is exp(−t²/2), and from t = α on it is
    exp(−α²/2) (1 + α(t − α)/n)^−n. Where t is exactly 0, its slope counts on the closed side alone.
    """
    t = f"max(0, {distance})" if open_end else f"max({distance}, 0)"
    core = f"min({t}, abs{tail[0]})" if tail else t
    exponent = f"0.5*{core}^2"
    integral = [f"{sign}{width}*{-math.sqrt(math.pi / 2)!r}*erfc({core}*{math.sqrt(0.5)!r})"]
    if tail:
        alpha, n = f"abs{tail[0]}", tail[1]
        log = f"log(1 + {alpha}/{n}*max(0, {distance} - {alpha}))"
        exponent += f" + {n}*{log}"
        scale = f"{sign}{width}*{n}/{alpha}*exp(-0.5*{alpha}^2)"
        integral.append(f"{scale}*{log}*exprel((1 - {n})*{log})")
    return exponent, integral


def _peak(
    axis: Axis, mean: str, widths: Sequence[str], left: Sequence[str], right: Sequence[str]
) -> Curve:
    below = _side(f"({mean} - {axis.x})/{widths[0]}", widths[0], "-", left)
    above = _side(f"({axis.x} - {mean})/{widths[-1]}", widths[-1], "", right, open_end=True)
    return Curve(f"exp(-({below[0]} + {above[0]}))", [*below[1], *above[1]])


def _gaussian(axis: Axis, mean: str, sigma: str) -> Curve:
    integral = _peak(axis, mean, [f"abs{sigma}"], (), ()).integral
    return Curve(f"exp(-0.5*(({axis.x} - {mean})/{sigma})^2)", integral)


def _crystal_ball(axis: Axis, mean: str, sigma: str, alpha: str, n: str) -> Curve:
    """A negative α mirrors the shape, as a negative width does."""
    return _peak(axis, mean, [f"(abs{sigma}*{alpha}/abs{alpha})"], (alpha, n), ())


def _double_crystal_ball(axis: Axis, mean: str, *others: str) -> Curve:
    return _peak(axis, mean, [f"abs{sigma}" for sigma in others[:-4]], others[-4:-2], others[-2:])


def _voigtian(axis: Axis, mean: str, width: str, sigma: str) -> Curve:
    return Curve(f"voigt({axis.x} - {mean}, abs{sigma}, abs{width})")


def _exponential(axis: Axis, slope: str) -> Curve:
    """Taken from the middle of the range, it stays far from overflow."""
    return Curve(f"exp({slope}*({axis.x} - {axis.middle!r}))")


def _power_law(axis: Axis, power: str) -> Curve:
    return Curve(f"exp({power}*log({axis.x}/{axis.middle!r}))")


def _bernstein(axis: Axis, *coefficients: str) -> Curve:
    u, order = axis.share, len(coefficients) - 1
    basis = [f"({math.comb(order, k)}*{u}^{k}*(1 - {u})^{order - k})" for k in range(order + 1)]
    return Curve(" + ".join(map("*".join, zip(coefficients, basis, strict=True))))


def _chebychev(axis: Axis, *coefficients: str) -> Curve:
    """As the product over its zeros, a polynomial of any order keeps its precision."""
    terms = ["1"]
    for order, coefficient in enumerate(coefficients, 1):
        zeros = (math.cos(math.pi * (k + 0.5) / order) for k in range(order))
        factors = "*".join(f"(2*{axis.share} - {1 + zero!r})" for zero in zeros)
        terms.append(f"{coefficient}*({2 ** (order - 1)}*{factors})")
    return Curve(" + ".join(terms))


def _dijet(axis: Axis, energy: str, first: str, *others: str) -> Curve:
    """(1 − z)^p₁ / z^(p₂ + p₃ ln z + …), with z = x/√s, over its value in the middle."""
    z, middle = f"{axis.x}/{energy}", f"{axis.middle!r}/{energy}"
    terms = [f"{first}*log((1 - {z})/(1 - {middle}))"]
    for power, p in enumerate(others, 1):
        terms.append(f"{p}*(log({z})^{power} - log({middle})^{power})")
    return Curve(f"exp({' - '.join(terms)})")


def _peak_starts(axis: Axis, number: int, count: int) -> list[float]:
    tails = min(count - 2, 4) // 2
    widths = count - 1 - 2 * tails
    return [axis.middle, *[number * axis.length / 10] * widths, *USUAL_TAIL * tails]


_ANY = range(1, MOST_COEFFICIENTS + 1)

FAMILIES = {
    "gaussian": Family("mean, sigma", [2], _gaussian, _peak_starts),
    "crystal_ball": Family("mean, sigma, alpha, n", [4], _crystal_ball, _peak_starts),
    "double_crystal_ball": Family(
        "mean, sigma, [sigma_right,] alpha_left, n_left, alpha_right, n_right",
        [6, 7],
        _double_crystal_ball,
        _peak_starts,
    ),
    "voigtian": Family("mean, width, sigma", [3], _voigtian, _peak_starts),
    "exponential": Family("slope", [1], _exponential, lambda axis, k, _: [-(k**2) / axis.length]),
    "power_law": Family("power", [1], _power_law, lambda _, k, __: [-float(k**2)]),
    "bernstein": Family("c0, c1, ...", _ANY, _bernstein, lambda *_: [1.0]),
    "chebychev": Family("a1, a2, ...", _ANY, _chebychev, lambda *_: [0.0]),
    "dijet": Family(
        "sqrt_s, p1, p2, ...", _ANY[1:], _dijet, lambda axis, *_: [2 * axis.high, 5.0, 5.0, 0.0]
    ),
}
