"""A compiled workspace, with the choices that shape it."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec.structs import replace as edited
from numpy.typing import ArrayLike

from hepfit.arrays import Bools, Floats, read_only
from hepfit.errors import InputError, unknown
from hepfit.model.compiler import compile_likelihood
from hepfit.model.digests import digest_of
from hepfit.model.hiding import hidden_patterns, read_counts, without_hidden
from hepfit.model.likelihood import Data, Likelihood
from hepfit.model.observations import checked_data, with_counts
from hepfit.model.options import Held, Options, Ranges
from hepfit.model.roles import Roles, with_marks
from hepfit.model.selection import listing_order, named, selected
from hepfit.names import natural_order
from hepfit.results.layout import LayoutSource
from hepfit.workspace.checks import LARGEST, check_model
from hepfit.workspace.masks import named_bins
from hepfit.workspace.parameters import Parameter, declare
from hepfit.workspace.spec import Channel, Measurement, Workspace

# Makes the data of a model whose signal regions are blinded. That takes a fit, so it is handed in.
Filler = Callable[["Model"], Data]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A likelihood with its data, ready for any inference. It never changes.

    `hepfit.load` makes one, and `derive` makes another from it.

    Examples
    --------
    >>> hepfit.load("workspaces/control_region.json")
    <hepfit.Model: 2 channels, 2 bins, 5 parameters, POI 'mu'>
    """

    workspace: Workspace
    options: Options
    unmasked: Likelihood  # predicts the masked bins too
    declared: tuple[Parameter, ...]  # as the workspace has them, in the likelihood's order
    observed: Data | None  # None if no count is known; a masked or blinded one is 0
    lineage: str | None = None  # the digest of a derived model
    filler: Filler | None = None

    @classmethod
    def compile(cls, workspace: Workspace, options: Options, filler: Filler | None = None) -> Self:
        """Check a workspace, and turn it into arrays."""
        check_model(workspace)
        workspace, counts = read_counts(with_marks(workspace, options.layout), options)
        measurement = workspace.measurement(options.measurement)
        likelihood, declared = compile_likelihood(
            workspace.channels, declare(workspace, measurement)
        )
        if likelihood.kernel.has_functions or measurement.constraints:
            from hepfit.model.formulas.compiler import with_formulas

            likelihood = with_formulas(
                likelihood, workspace.channels, measurement.constraints, declared
            )
        auxiliary = _column(parameter.auxdata for parameter in declared)
        observed = None if counts is None else Data(_column(counts), auxiliary)
        return cls(workspace, options, likelihood, tuple(declared), observed, filler=filler)

    def __post_init__(self) -> None:
        # The rest is made on first use, but wrong options are refused at once.
        self._check_formulas()
        _ = self.roles if self.has_control_fit else self.data

    def __repr__(self) -> str:
        return (
            f"<hepfit.Model: {len(self.workspace.channels)} channels, {len(self.masked)} bins, "
            f"{len(self.parameters)} parameters, POI {self.poi!r}>"
        )

    def derive(
        self,
        *,
        data: Data | Mapping[str, ArrayLike] | None = None,
        luminosity: float = 1.0,
        mask: str | Sequence[str] = (),
        validation: str | Sequence[str] = (),
        signal_region: str | Sequence[str] = (),
        poi: str | Sequence[str] | None = None,
        fix: Held = (),
        bounds: Ranges | None = None,
        layout: LayoutSource = None,
    ) -> Self:
        """Return a changed model, without compiling again.

        It has a digest of its own, so that no store mixes its toys with this model's. A blind
        model stays blind unless it is given data, and gets its own Asimov data.

        Parameters
        ----------
        data
            Other observations: one `Data` set, or the counts of some channels by name.
        luminosity
            A factor on every rate. The constraints and the observations stay as they are.
        mask, validation, signal_region, poi, fix, bounds
            As in `load`, on top of what this model has.
        layout
            As in `load`. Its styles replace the present ones, and its roles are added.

        Returns
        -------
        Model

        Raises
        ------
        InputError
            If the data do not fit the model, or a pattern matches nothing.

        Examples
        --------
        >>> model = hepfit.counting(signal=[10], background=[100], observed=[100])
        >>> round(hepfit.fit(model.derive(data={"counts": [120]})).values["mu"], 3)
        2.0
        """
        if not 0 < luminosity < LARGEST:
            raise InputError(f"the luminosity must be a positive factor, not {luminosity}")
        options = self.options.adding(
            mask=mask,
            validation=validation,
            signal_region=signal_region,
            poi=poi,
            fix=fix,
            bounds=bounds,
            layout=layout,
        )
        workspace, observed, likelihood = self.workspace, self.observed, self.unmasked
        if layout is not None:
            workspace = with_marks(workspace, options.layout)
        if data is not None:
            observed = checked_data(data, workspace, observed or self.data, self.blinded)
            workspace = with_counts(workspace, observed.counts[:, 0].tolist())
            options = replace(options, blind=False)
        if luminosity != 1:
            kernel = likelihood.kernel.with_luminosity(likelihood.kernel.luminosity * luminosity)
            likelihood = replace(likelihood, kernel=kernel)
        changed = replace(options, layout=self.options.layout) != self.options
        if not changed and data is None and luminosity == 1:  # styles part no model from its toys
            return replace(self, workspace=workspace, options=options)
        workspace, digest = without_hidden(workspace, options), self.digest
        if (options.mask, options.signal_region) != (self.options.mask, self.options.signal_region):
            digest = digest_of(workspace)  # the old one depends on the counts that are now hidden
        lineage = hashlib.sha256(repr((digest, likelihood.kernel.luminosity, options)).encode())
        if observed is not None:
            hidden = named_bins(workspace, hidden_patterns(workspace, options))[:, None]
            observed = Data(np.where(hidden, 0.0, observed.counts), observed.auxiliary)
            lineage.update(observed.counts.tobytes() + observed.auxiliary.tobytes())
        return replace(
            self,
            workspace=workspace,
            options=options,
            unmasked=likelihood,
            observed=observed,
            lineage=lineage.hexdigest(),
        )

    @cached_property
    def measurement(self) -> Measurement:
        return self.workspace.measurement(self.options.measurement)

    @cached_property
    def poi(self) -> str:
        """The name of the first parameter of interest; empty if there is none."""
        if not self._poi_patterns:
            return ""
        first = self._poi_patterns[0]
        return first if self._named(first) else self.labels[self.poi_indices[0]]

    @property
    def pois(self) -> list[str]:
        """The labels of all the parameters of interest."""
        return [self.labels[index] for index in self.poi_indices]

    @cached_property
    def _poi_patterns(self) -> Sequence[str]:
        return self.measurement.config.pois if self.options.poi is None else self.options.poi

    @cached_property
    def labels(self) -> list[str]:
        """The parameters' names, with an index on those that have one value for each bin."""
        return [parameter.label for parameter in self.declared]

    @cached_property
    def masked(self) -> Bools:
        """The bins that take no part in the likelihood."""
        return self.roles.unfitted

    @cached_property
    def roles(self) -> Roles:
        return Roles.of(self.workspace, self.options)

    @cached_property
    def blinded(self) -> Bools:
        """The bins whose counts blinding has discarded."""
        if self.observed is None or not self.options.blind:
            return read_only(np.full(len(self.masked), self.options.blind))
        return self.roles.signal

    @property
    def has_control_fit(self) -> bool:
        """Whether the model is blind, but has the counts of control regions to expect from."""
        return self.options.blind and bool((self.roles.control & ~self.blinded).any())

    @cached_property
    def known_counts(self) -> Floats:
        """The counts that may be shown, those of validation regions too; NaN for the others."""
        counts = np.nan if self.observed is None else self.observed.counts[:, 0]
        return read_only(np.where(self.roles.mask | self.blinded, np.nan, counts))

    @cached_property
    def likelihood(self) -> Likelihood:
        """What is fitted. Its derivatives by a fixed parameter mean nothing, unless it is a POI."""
        kernel = self.unmasked.kernel
        if self.masked.any():
            kernel = kernel.masking(self.masked)
        if kernel.has_functions:
            kernel = kernel.holding({x.label for x in self.parameters if x.fixed} - {*self.pois})
        return replace(self.unmasked, kernel=kernel)

    @cached_property
    def data(self) -> Data:
        """What is fitted: the observations, with Asimov data in the blinded bins."""
        if self.observed is not None and not (self.blinded & ~self.masked).any():
            counts = np.where(self.masked[:, None], 0.0, self.observed.counts)
            data = Data(counts, self.observed.auxiliary)
        elif self.has_control_fit:
            assert self.filler is not None
            data = self.filler(self)
        else:
            data = self.asimov(self.nominal)
        return Data(read_only(data.counts), read_only(data.auxiliary))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The parameters, with the options applied."""
        options, parameters = self.options, list(self.declared)
        pois = set(self.poi_indices)
        for pattern, bounds in options.bounds.items():
            for index in self.select(pattern):
                parameters[index] = edited(parameters[index], bounds=bounds)
        measured = set(self.unmasked.joint.measured_columns if self.unmasked.joint else ())
        for index, item in enumerate(parameters):
            lower, upper = item.bounds
            if not (item.fixed or (lower <= item.init <= upper and lower <= item.nominal <= upper)):
                init, nominal = (min(max(x, lower), upper) for x in (item.init, item.nominal))
                parameters[index] = item = edited(item, init=init, nominal=nominal)
            if options.stat_only and (item.constraint or index in measured) and index not in pois:
                parameters[index] = edited(item, fixed=True)
        for index, value in self._held.items():
            nominal = parameters[index].nominal if value is None else value
            parameters[index] = edited(parameters[index], fixed=True, nominal=nominal)
        if choices := self.unmasked.choices:
            for name in (item.name for item in choices.indices if item.column in pois):
                raise InputError(f"{name!r} chooses an alternative, so it cannot be a POI")
            parameters = choices.settled(parameters)
        return tuple(parameters)

    def check_whole(self) -> None:
        """Refuse to stand for the workspace, if that does not describe this model in full."""
        lost = "poi", "fix", "bounds", "stat_only", "mask", "validation", "signal_region"
        if any(getattr(self.options, key) for key in lost):
            raise InputError(
                "the options of `load` would be lost; pass what the model was loaded from"
            )
        if self.unmasked.kernel.luminosity != 1:
            raise InputError(
                "the model's luminosity would be lost; derive it last, or `rescale` the workspace"
            )
        own = [parameter.auxdata for parameter in self.declared]
        if self.observed is not None and self.observed.auxiliary[:, 0].tolist() != own:
            raise InputError("the model's auxiliary data would be lost; derive it with them last")

    def check_without_envelope(self, reason: str) -> None:
        """Refuse a model whose fits choose among alternatives, for a method that cannot."""
        for index in self.unmasked.choices.indices if self.unmasked.choices else ():
            if not self.parameters[index.column].fixed:
                raise InputError(
                    f"{index.name!r} chooses among the alternatives of an envelope, but {reason}; "
                    f"take one with --fix {index.name}=0"
                )

    @cached_property
    def _held(self) -> dict[int, float | None]:
        """The parameters that the option `fix` holds, and where."""
        held: dict[int, float | None] = {}
        pois = set(self.poi_indices)
        for pattern, value in self.options.fix.items():
            for index in self.select(pattern):
                parameter = self.declared[index]
                # A wildcard is meant for nuisance parameters.
                is_named = pattern in (parameter.name, parameter.label)
                if parameter.idle or (index in pois and not is_named):
                    continue
                held[index] = held.get(index) if value is None else value
        return held

    @property
    def poi_held(self) -> bool:
        """Whether the user has fixed the parameter of interest."""
        return bool(self.poi) and self.poi_indices[0] in self._held

    def _check_formulas(self) -> None:
        start = self.start
        if self.unmasked.kernel.has_functions:
            undefined = ~np.isfinite(self.unmasked.rates(start).total)
            if undefined.any():
                raise InputError(
                    f"{self.bin_name(int(undefined.argmax()))}: a formula has no finite value "
                    "where the fit starts; give its parameters other initial values"
                )
        if joint := self.unmasked.joint:
            undefined = ~np.isfinite(joint.table.at(start).value)
            if undefined.any():
                raise InputError(
                    f"the constraint {joint.names[int(undefined.argmax())]!r} has no finite value "
                    "where the fit starts; give its parameters other initial values"
                )

    def select(self, pattern: str) -> list[int]:
        """Return the parameters of this name, label or group, or else those that match * and ?."""
        return selected(pattern, self.declared, self.labels, self.workspace.groups)

    def _named(self, name: str) -> list[int]:
        return named(name, self.declared, self.labels)

    @cached_property
    def poi_indices(self) -> list[int]:
        """The positions of the parameters of interest. A pattern gives r2 before r10."""
        found: list[int] = []
        for pattern in self._poi_patterns:
            try:
                own = self.select(pattern)
            except InputError as cause:
                raise self._without_poi(str(cause)) from None
            found += sorted(own, key=lambda index: natural_order(self.labels[index]))
        return list(dict.fromkeys(found))

    @cached_property
    def poi_index(self) -> int:
        """The position of the parameter that a test is about: the first of interest."""
        if not self.poi_indices:
            raise self._without_poi("there is none")
        if len(self._named(self.poi)) > 1:
            raise InputError(
                f"the POI {self.poi!r} has a value per bin; name one, as {self.poi}[0]"
            )
        return self.poi_indices[0]

    def _without_poi(self, cause: str) -> InputError:
        return InputError(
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
        return read_only(np.array(pairs).reshape(-1, 2).T[..., None].copy())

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
        """The parameters in the order for people: the POIs, free factors, then the rest by name."""
        return listing_order(self.parameters, self.poi_indices)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the patched workspace's content, whatever the layout of its file."""
        if self.lineage:
            return self.lineage
        if not self.options.blind or self.observed is None:
            return digest_of(self.workspace)
        content = digest_of(self.workspace).encode() + self.observed.counts.tobytes()
        return hashlib.sha256(content).hexdigest()


def _column(values: Iterable[float]) -> Floats:
    return read_only(np.fromiter(values, float)[:, None])
