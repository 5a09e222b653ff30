"""A compiled workspace, with the choices that shape it."""

import copy
import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.errors import InputError, matches, unknown
from hepfit.model.compiler import compile_likelihood
from hepfit.model.likelihood import Data, Likelihood
from hepfit.model.rates import Rates
from hepfit.workspace.checks import check_model, observed_counts
from hepfit.workspace.masks import select_bins, without_counts
from hepfit.workspace.parameters import Parameter, declare
from hepfit.workspace.spec import Channel, Reading, Workspace


@dataclass(frozen=True)
class Options:
    """The choices that shape a model. `hepfit.load` explains each."""

    measurement: str | None = None
    poi: str | None = None
    fix: Mapping[str, float | None] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    stat_only: bool = False
    blind: bool = False
    mask: Sequence[str] = ()
    mass: float | None = None
    per_signal: bool = False


class Model:
    """A likelihood with its data, ready for any inference. Make one with `hepfit.load`."""

    def __init__(self, workspace: Workspace, options: Options) -> None:
        check_model(workspace)
        mask = select_bins(workspace, options.mask)
        workspace = without_counts(workspace, mask) if mask else workspace
        self.workspace, self.options = workspace, options
        self.masked: Bools = np.array(
            [i in mask.get(item.name, ()) for item in workspace.channels for i in range(item.bins)]
        )
        self.measurement = workspace.measurement(options.measurement)
        counts = None if options.blind else np.array(observed_counts(workspace))[:, None]
        compiled = compile_likelihood(workspace.channels, declare(workspace, self.measurement))
        self.unmasked: Likelihood = compiled[0]  # predicts the masked bins too
        kernel = replace(self.unmasked.kernel, mask=self.masked.nonzero()[0])
        self.likelihood = replace(self.unmasked, kernel=kernel) if mask else self.unmasked
        self.parameters: list[Parameter] = compiled[1]
        self.labels = [parameter.label for parameter in self.parameters]
        self.poi = self.measurement.config.poi if options.poi is None else options.poi
        self._apply_options()
        self._check_formulas()
        auxiliary = _column(parameter.auxdata for parameter in self.parameters)
        self.data = self.asimov(self.nominal) if counts is None else Data(counts, auxiliary)

    def __repr__(self) -> str:
        return (
            f"<hepfit.Model: {len(self.workspace.channels)} channels, {self.likelihood.kernel.bins}"
            f" bins, {len(self.parameters)} parameters, POI {self.poi!r}>"
        )

    def with_data(self, data: Data) -> Self:
        """Return the same model, had these data been observed."""
        model = copy.copy(self)
        model.data, model.options = data, replace(self.options, blind=False)
        content = self.digest.encode() + data.counts.tobytes() + data.auxiliary.tobytes()
        model.digest = hashlib.sha256(content).hexdigest()  # so that no store mixes the two
        return model

    def at_luminosity(self, factor: float) -> Self:
        """Return the model with every rate times `factor`, and the same constraints and data."""
        model = copy.copy(self)
        model.likelihood, model.unmasked = (
            replace(item, kernel=replace(item.kernel, luminosity=item.kernel.luminosity * factor))
            for item in (self.likelihood, self.unmasked)
        )
        return model

    def _apply_options(self) -> None:
        options = self.options
        poi = self.poi_index if self.poi else None
        for pattern, (lower, upper) in options.bounds.items():
            if not lower < upper:
                raise InputError(f"the bounds of {pattern!r}, {lower:g} and {upper:g}, must rise")
            for index in self.select(pattern):
                self.parameters[index].bounds = (float(lower), float(upper))
        for index, parameter in enumerate(self.parameters):
            if not parameter.fixed:
                lower, upper = parameter.bounds
                parameter.init = min(max(parameter.init, lower), upper)
                parameter.nominal = min(max(parameter.nominal, lower), upper)
            if options.stat_only and parameter.constraint and index != poi:
                parameter.fixed = True
        self.poi_held = False
        for pattern, value in options.fix.items():
            if value is not None and not math.isfinite(value):
                raise InputError(f"cannot fix {pattern!r} at {value}")
            for index in self.select(pattern):
                parameter = self.parameters[index]
                # A wildcard is meant for nuisance parameters.
                if parameter.idle or (index == poi and pattern not in (parameter.name, self.poi)):
                    continue
                parameter.fixed = True
                self.poi_held |= index == poi
                if value is not None:
                    parameter.nominal = float(value)

    def _check_formulas(self) -> None:
        if self.unmasked.kernel.factors:
            undefined = ~np.isfinite(Rates(self.unmasked.kernel, self.start).total)
            if undefined.any():
                raise InputError(
                    f"{self.bin_name(int(undefined.argmax()))}: a formula has no finite value "
                    "where the fit starts; give its parameters other initial values"
                )

    def select(self, pattern: str) -> list[int]:
        """Return the parameters of this name, label or group, or else those that match * and ?."""
        names = [
            (item.name, label) for item, label in zip(self.parameters, self.labels, strict=True)
        ]
        group = set(self.workspace.groups.get(pattern, ()))
        found = (
            [index for index, pair in enumerate(names) if pattern in pair]
            or [index for index, (name, _) in enumerate(names) if name in group]
            or [
                index
                for index, pair in enumerate(names)
                if any(matches(name, pattern) for name in pair)
            ]
        )
        if not found:
            raise unknown("parameter", pattern, sorted({name for name, _ in names}))
        return found

    @cached_property
    def poi_index(self) -> int:
        """The position of the parameter of interest."""
        found = [
            index
            for index, parameter in enumerate(self.parameters)
            if self.poi in (parameter.name, self.labels[index])
        ]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"the POI {self.poi!r} has a value per bin; name one, as {self.poi}[0]"
            )
        cause = unknown("parameter", self.poi, sorted({item.name for item in self.parameters}))
        raise InputError(
            f"measurement {self.measurement.name!r} needs its parameter of interest, but {cause}. "
            "Choose one with --poi, add the signal with --patch, or fit without one by --poi ''"
        )

    @cached_property
    def nominal(self) -> Floats:
        """The pre-fit point, as (parameters, 1)."""
        return _column(parameter.nominal for parameter in self.parameters)

    @cached_property
    def start(self) -> Floats:
        """Where a fit starts, as (parameters, 1)."""
        return _column(item.nominal if item.fixed else item.init for item in self.parameters)

    @cached_property
    def bounds(self) -> Floats:
        """The lower and upper bounds as (2, parameters, 1). They meet for a fixed parameter."""
        pairs = [(item.nominal,) * 2 if item.fixed else item.bounds for item in self.parameters]
        return np.array(pairs).reshape(-1, 2).T[..., None].copy()

    def asimov(self, theta: Floats) -> Data:
        """Return the Asimov data of one parameter point."""
        data = self.likelihood.asimov(theta)
        if data.counts.min() < 0:
            raise InputError(
                f"{self.bin_name(int(data.counts.argmin()))}: the expected rate is negative, "
                "so these parameter values give no Asimov data"
            )
        return data

    def edges(self, channel: str) -> list[float] | None:
        """Return the edges of a channel's bins, where its histograms gave them."""
        return self._channel(channel).edges

    def axis_label(self, channel: str) -> str | None:
        """Return the label of a channel's axis, where its histograms gave one."""
        return self._channel(channel).label

    def _channel(self, name: str) -> Channel:
        channels = {item.name: item for item in self.workspace.channels}
        if name not in channels:
            raise unknown("channel", name, channels)
        return channels[name]

    def bin_name(self, index: int) -> str:
        """Name a bin for a message."""
        for channel in self.workspace.channels:
            if index < channel.bins:
                break
            index -= channel.bins
        return f"channel {channel.name!r}, bin {index}"

    def by_name(self, values: Sequence[Any]) -> dict[str, list[Any]]:
        """Group one value for each parameter by name, as pyhf does."""
        groups: dict[str, list[Any]] = {}
        for index in self.listing:
            groups.setdefault(self.parameters[index].name, []).append(values[index])
        return groups

    @cached_property
    def listing(self) -> list[int]:
        """The parameters in the order for people: the POI, free factors, then the rest by name."""

        def rank(index: int) -> tuple[bool, bool, bool, str]:
            item = self.parameters[index]
            per_bin = item.index is not None or item.channel is not None
            return item.name != self.poi, per_bin, bool(item.constraint), item.name

        return sorted(range(len(self.parameters)), key=rank)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the patched workspace's content, whatever the layout of its file."""
        content = msgspec.structs.replace(self.workspace, reading=Reading())
        return hashlib.sha256(msgspec.msgpack.encode(content)).hexdigest()


def _column(values: Iterable[float]) -> Floats:
    return np.fromiter(values, float)[:, None]
