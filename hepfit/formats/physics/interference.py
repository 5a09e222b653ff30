"""Combine's interference model: each bin is scaled by cᵀMc, for amplitudes c and a symmetric M."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.files import PathLike, read_json
from hepfit.workspace import formulas
from hepfit.workspace.spec import Setting

_VARIABLE = re.compile(r"\s*(\w+)\s*(?:\[([^\[\]]*)\])?\s*")
_EXPRESSION = re.compile(r"""\s*expr::\w+\(\s*(['"])([^'"]*)\1\s*,(.*)\)\s*""", re.DOTALL)
_ARGUMENT = re.compile(r"(?:[^,\[\]]|\[[^\[\]]*\])+")


class Scaling(msgspec.Struct, frozen=True):
    """An entry of Combine's `scalingData`."""

    channel: str
    process: str
    parameters: list[str]  # the amplitudes, as RooFit's factory takes them
    scaling: list[list[float]]  # for each bin, the lower triangle of M, row by row

    @property
    def where(self) -> str:
        return f"the interference of channel {self.channel!r}, sample {self.process!r}"

    def terms(self, settings: dict[str, Setting]) -> dict[str, Floats]:
        """Return the numbers of each bin by their weights, and add the parameters to `settings`."""
        amplitudes = [_amplitude(text, settings, self.where) for text in self.parameters]
        rows, columns = np.tril_indices(len(amplitudes))
        if not len(rows) or {len(own) for own in self.scaling} != {len(rows)}:
            raise InputError(
                f"{self.where}: with {len(amplitudes)} parameters each bin needs the {len(rows)} "
                "numbers of a lower triangle"
            )
        terms: dict[str, Floats] = {}
        for row, column, own in zip(rows, columns, np.array(self.scaling).T, strict=True):
            weight = f"{amplitudes[row]}*{amplitudes[column]}"
            terms[weight] = terms.get(weight, 0.0) + (own if row == column else 2 * own)
        return terms


def read_scalings(source: PathLike | Sequence[Mapping[str, Any]]) -> list[Scaling]:
    """Read the entries from a JSON file, or from what it would hold."""
    content = read_json(source) if isinstance(source, str | os.PathLike) else source
    try:
        plain = msgspec.to_builtins(content, enc_hook=lambda array: np.asarray(array).tolist())
        return msgspec.convert(plain, list[Scaling])
    except msgspec.ValidationError as error:
        raise InputError(f"the interference matrices: {error}") from None


def _amplitude(text: str, settings: dict[str, Setting], where: str) -> str:
    if not (match := _EXPRESSION.fullmatch(text)):
        return formulas.quoted(_variable(text, settings, where))
    names = [_variable(item, settings, where) for item in _ARGUMENT.findall(match[3])]
    return f"({formulas.with_arguments(match[2], names, where)})"


def _variable(text: str, settings: dict[str, Setting], where: str) -> str:
    """Declare a parameter, unless that has been done, and return its name."""
    refusal = InputError(
        f"{where}: {text.strip()!r} is none of NAME[VALUE], NAME[LO,HI], NAME[START,LO,HI] "
        "and expr::NAME('FORMULA', ...)"
    )
    if not (match := _VARIABLE.fullmatch(text)):
        raise refusal
    name, inside = match.groups()
    if inside is None:
        return name
    try:
        numbers = [float(item) for item in inside.split(",")]
    except ValueError:
        raise refusal from None
    match numbers:
        case [value]:
            setting = Setting(name, [value], [(-math.inf, math.inf)], fixed=True)
        case [low, high]:
            setting = Setting(name, [(low + high) / 2], [(low, high)])
        case [start, low, high]:
            setting = Setting(name, [start], [(low, high)])
        case _:
            raise refusal
    if settings.setdefault(name, setting) != setting:
        raise InputError(f"{where}: {name!r} was declared before, with other numbers")
    return name
