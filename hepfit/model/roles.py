"""The part that each bin plays: whether it is fitted, and whether its count is known."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Bools, read_only
from hepfit.errors import InputError
from hepfit.model.options import Options
from hepfit.results.layout import Layout
from hepfit.workspace.editing import map_samples
from hepfit.workspace.masks import channels_with, named_bins
from hepfit.workspace.spec import Role, Workspace


@dataclass(frozen=True, eq=False)
class Roles:
    """Flags over the bins. The roles of the options, the layout and the workspace add up."""

    mask: Bools  # not fitted, and without a count
    validation: Bools  # not fitted
    signal: Bools  # without a count if the model is blind

    @classmethod
    def of(cls, workspace: Workspace, options: Options) -> Self:
        validation = [*options.validation, *channels_with(workspace, "validation")]
        signal = [*options.signal_region, *channels_with(workspace, "signal")]
        roles = cls(
            *(read_only(named_bins(workspace, own)) for own in (options.mask, validation, signal))
        )
        if roles.unfitted.all():
            raise InputError("every bin is masked or a validation region, so no data are left")
        return roles

    @cached_property
    def unfitted(self) -> Bools:
        return read_only(self.mask | self.validation)

    @cached_property
    def control(self) -> Bools:
        """The fitted bins outside the signal regions."""
        return read_only(~(self.unfitted | self.signal))

    def names(self) -> list[Role]:
        """Return each bin's role. One that has both is a signal region which is not fitted."""
        others = np.where(self.validation, "validation", "control")
        return list(np.where(self.signal, "signal", others).tolist())


def with_marks(workspace: Workspace, layout: Layout) -> Workspace:
    """Mark the samples that the layout calls signal. It cannot take a channel's role away."""
    for channel in workspace.channels:
        own = layout.channels.get(channel.name)
        if own and own.role == "control" and channel.role not in (None, "control"):
            raise InputError(
                f"the layout makes {channel.name!r} a control region, but the workspace makes it "
                f"a {channel.role} region; remove one of the two roles"
            )
    if not any(sample.signal for sample in layout.samples.values()):
        return workspace
    return map_samples(
        workspace, lambda _, item: replace(item, signal=item.signal or layout.marks(item.name))
    )
