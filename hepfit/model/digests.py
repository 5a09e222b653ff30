"""The digest that ties results and stored toys to the content of a workspace."""

import hashlib

import msgspec
from msgspec.structs import replace

from hepfit.workspace.editing import map_samples
from hepfit.workspace.plugins import Plugin
from hepfit.workspace.spec import Reading, Workspace, savable


def digest_of(workspace: Workspace) -> str:
    """Return the SHA-256 of a workspace, whatever the file that it was read from."""
    content = replace(workspace, reading=Reading())
    if any(sample.signal for channel in content.channels for sample in channel.samples):
        # The marks change no likelihood, so they must not part a model from its toys.
        content = map_samples(content, lambda _, sample: replace(sample, signal=False))
    return hashlib.sha256(msgspec.msgpack.encode(content, enc_hook=_fingerprint)).hexdigest()


def _fingerprint(item: object) -> object:
    return item.fingerprint() if isinstance(item, Plugin) else savable(item)
