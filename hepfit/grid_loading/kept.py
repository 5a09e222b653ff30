"""A workspace that has been read, kept until a worker compiles it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from hepfit.errors import InputError
from hepfit.loading import collector_paused
from hepfit.workspace.spec import Workspace, savable


@dataclass(frozen=True)
class Kept:
    """Returns a workspace when called, or raises the error that took its place."""

    workspace: Workspace | bytes | InputError

    @classmethod
    def of(cls, source: Callable[[], Workspace]) -> Self:
        try:
            return cls(source())
        except InputError as error:
            return cls(InputError(str(error)))

    def __call__(self) -> Workspace:
        if isinstance(self.workspace, InputError):
            raise self.workspace
        if isinstance(self.workspace, bytes):
            with collector_paused():
                return msgspec.msgpack.decode(self.workspace, type=Workspace)
        return self.workspace

    def __reduce__(self) -> tuple[type[Self], tuple[Any]]:
        content = self.workspace
        if isinstance(content, Workspace):  # it travels many times faster so than as a pickle
            content = msgspec.msgpack.encode(content, enc_hook=savable)
        return type(self), (content,)
