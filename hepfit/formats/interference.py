"""Combine's interference model: each bin is scaled by cᵀMc, for amplitudes c and a symmetric M."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError, listed
from hepfit.files import PathLike, read_json
from hepfit.formats.builder.sums import factor
from hepfit.workspace import formulas
from hepfit.workspace.editing import map_samples
from hepfit.workspace.spec import (
    Channel,
    Formula,
    MCStat,
    Sample,
    Setting,
    StatError,
    Templated,
    Workspace,
)
from hepfit.workspace.strengths import with_pois

# The physics options, as `text2workspace.py --PO` takes them.
FILE_OPTION, POIS_OPTION = "scalingData=", "POIs="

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

    def formula(self, settings: dict[str, Setting]) -> Formula:
        """Return the factor on each bin, and add its parameters to `settings`."""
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
        text, constants = factor(terms)
        return Formula("interference", text, {key: own.tolist() for key, own in constants.items()})


class InterferenceModel(NamedTuple):
    """What Combine's physics options ask for, in place of a workspace's own strengths."""

    path: str
    formulas: dict[tuple[str, str], Formula]  # by channel and process
    settings: dict[str, Setting]
    pois: list[str]

    @classmethod
    def of(cls, options: Sequence[str]) -> Self:
        """Read "scalingData=FILE", and any "POIs=NAME[START,LO,HI]:..."."""
        paths = [x.removeprefix(FILE_OPTION) for x in options if x.startswith(FILE_OPTION)]
        lists = [x.removeprefix(POIS_OPTION) for x in options if x.startswith(POIS_OPTION)]
        if len(paths) != 1 or len(paths) + len(lists) < len(options):
            raise InputError(f"one {FILE_OPTION}FILE goes with {POIS_OPTION}, and with no map")
        settings: dict[str, Setting] = {}
        pois = [_variable(text, settings, "the POIs") for own in lists for text in own.split(":")]
        found = {(x.channel, x.process): x.formula(settings) for x in read_scalings(paths[0])}
        pois = pois or [name for item in found.values() for name in floating(item, settings)]
        return cls(paths[0], found, settings, list(dict.fromkeys(pois)))

    def applied(self, workspace: Workspace) -> Workspace:
        """Scale the samples that have matrices. As in Combine, the others are not scaled."""
        unused, varied = dict(self.formulas), []

        def scaled(channel: Channel, sample: Sample) -> Sample:
            if not (formula := unused.pop((channel.name, sample.name), None)):
                return sample
            if any(isinstance(item, Templated | MCStat | StatError) for item in sample.modifiers):
                varied.append(f"{channel.name}/{sample.name}")
            return replace(sample, modifiers=[*sample.modifiers, formula])

        workspace = map_samples(with_pois(workspace, self.pois, self.settings), scaled)
        missing = listed(["/".join(place) for place in unused])
        if len(unused) == len(self.formulas):
            raise InputError(f"{self.path} scales no process of the workspace, but only {missing}")
        if unused:
            workspace = workspace.noting(f"{self.path} also scales {missing}, which is not here")
        if varied:
            workspace = workspace.noting(
                f"the interference scales the shape variations and MC errors of {listed(varied)} "
                "with the yields; Combine may leave them unscaled"
            )
        files = [*workspace.reading.files, str(Path(self.path).absolute())]
        return replace(workspace, reading=replace(workspace.reading, files=files))


def floating(formula: Formula, settings: Mapping[str, Setting]) -> list[str]:
    """Return the parameters of a formula that were declared with a range."""
    return [x for x in formulas.names_in(formula.data) if x in settings and not settings[x].fixed]


def read_scalings(source: PathLike | Sequence[Mapping[str, Any]]) -> list[Scaling]:
    """Read the entries from a JSON file, or from what it would hold."""
    if isinstance(source, str | os.PathLike) and os.fspath(source).endswith((".pkl", ".pkl.gz")):
        raise InputError(f"{source} is a pickle, which could run code; save the list as JSON")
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
