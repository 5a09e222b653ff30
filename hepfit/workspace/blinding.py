"""Which counts a blind analysis never reads."""

from dataclasses import dataclass

from msgspec.structs import replace

from hepfit.names import matches
from hepfit.workspace.masks import Mask, channels_with, select_bins, without_counts
from hepfit.workspace.spec import Workspace


@dataclass(frozen=True)
class Blinding:
    """Hides the signal regions, or every count if there are none. Readers take None for "open"."""

    signal_region: tuple[str, ...] = ()  # patterns, beside the workspace's own roles

    def hides(self, channel: str) -> bool:
        """Say whether a format that has no roles must leave a channel's observation unread."""
        patterns = self.signal_region or ["*"]
        return any(matches(channel, pattern) for pattern in patterns)

    def patterns(self, workspace: Workspace) -> list[str]:
        """Return the patterns of what is hidden."""
        return [*self.signal_region, *channels_with(workspace, "signal")] or ["*"]

    def bins(self, workspace: Workspace) -> Mask:
        return select_bins(workspace, self.patterns(workspace))

    def open_channels(self, workspace: Workspace) -> list[str]:
        """Return the channels of which some count is not hidden."""
        if self.patterns(workspace) == ["*"]:
            return []
        hidden, channels = self.bins(workspace), (x for x in workspace.channels if x.samples)
        return [item.name for item in channels if len(hidden.get(item.name, ())) < item.bins]

    def applied(self, workspace: Workspace) -> Workspace:
        """Drop the observations that are hidden whole, and put 0 for any other hidden count."""
        if not (kept := self.open_channels(workspace)):
            return replace(workspace, observations=[])
        zeroed = without_counts(workspace, self.patterns(workspace)).observations
        return replace(workspace, observations=[item for item in zeroed if item.name in kept])
