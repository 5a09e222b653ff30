"""A family of scipy.stats given by its name, with parameters that are linear in μ."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from scipy import stats

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_TERM = re.compile(
    rf"(?P<sign>^[+-]?|[+-])(?:(?:(?P<before>{_NUMBER})\*?)?mu"
    rf"(?:\*(?P<after>{_NUMBER})|/(?P<divisor>{_NUMBER}))?|(?P<constant>{_NUMBER}))"
)
MOST_CHARACTERS = 200


class Linear(NamedTuple):
    """slope · μ + offset."""

    slope: float
    offset: float

    @classmethod
    def parse(cls, name: str, value: str | float) -> Self:
        """Read a sum of numbers and multiples of mu."""
        text = re.sub(r"\s*([-+*/]|mu)\s*", r"\1", str(value)[: MOST_CHARACTERS + 1].lower())
        text = text.strip().replace("μ", "mu").replace("−", "-")
        slope = offset = 0.0
        for term in _TERM.finditer(text):
            sign = -1 if term["sign"] == "-" else 1
            if term["constant"]:
                offset += sign * float(term["constant"])
            else:
                factor = float(term["before"] or 1) * float(term["after"] or 1)
                slope += sign * factor / (float(term["divisor"] or 1) or math.nan)
        short = bool(text) and len(str(value)) <= MOST_CHARACTERS
        if not short or _TERM.sub("", text) or not math.isfinite(slope + offset):
            raise InputError(
                f"cannot read {name}={str(value)[:40]}: write a number, or a short sum that is "
                "linear in mu, as 0.5*mu+3"
            )
        return cls(slope, offset)

    def __str__(self) -> str:
        text = ""
        if self.slope:
            text += f"{self.slope:+.12g}*mu".replace("+1*", "").replace("-1*", "-")
        if self.offset:
            text += f"{self.offset:+.12g}"
        return text.lstrip("+") or "0"


@dataclass(frozen=True)
class Named:
    """A function from μ to a frozen distribution, which can say what it is."""

    name: str
    parameters: dict[str, Linear]

    @classmethod
    def parse(cls, name: str, given: Mapping[str, str | float], background: float) -> Self:
        """Read a family. Unless it is given, μ is a Poisson's mean or a continuous location."""
        kinds = stats.rv_continuous | stats.rv_discrete
        known = {key: item for key, item in vars(stats).items() if isinstance(item, kinds)}
        check_choice("family in scipy.stats", name := name.lower(), known)
        continuous = isinstance(known[name], stats.rv_continuous)
        shapes = (known[name].shapes or "").replace(",", " ").split()
        allowed = [*shapes, "loc", "scale"] if continuous else [*shapes, "loc"]
        for key in given:
            check_choice(f"parameter of {name}", key, allowed)
        parameters = {key: Linear.parse(key, value) for key, value in given.items()}
        if not any(item.slope for item in parameters.values()) and (
            continuous or name == "poisson"
        ):
            parameters.setdefault("loc" if continuous else "mu", Linear(1.0, 0.0))
        if missing := [key for key in shapes if key not in parameters]:
            raise InputError(f"{name} needs a value for {' and '.join(missing)}, as {missing[0]}=2")
        if not any(item.slope for item in parameters.values()):
            example = f"{(shapes or ['loc'])[-1]}=mu"
            raise InputError(f"no parameter of {name} depends on mu; write one as {example}")
        if background:
            if name != "poisson":
                raise InputError("only poisson takes a background; write it in, as loc=mu+3")
            parameters["mu"] = Linear(parameters["mu"].slope, parameters["mu"].offset + background)
        return cls(name, parameters)

    def __call__(self, mu: Floats) -> Any:
        values = {key: slope * mu + offset for key, (slope, offset) in self.parameters.items()}
        return getattr(stats, self.name)(**values)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={item}' for key, item in self.parameters.items())})"
