"""An open ROOT file: uproot unpacks its keys, and says how its classes are laid out."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from hepfit.errors import InputError, require
from hepfit.formats.root.keys import Key, read_keys, uproot_key
from hepfit.formats.root.objects import Buffer, Layouts, Object, read_layouts

FOLDERS = (b"TDirectory", b"TDirectoryFile")
LARGEST_OBJECT = 2**30  # bytes when unpacked, which is also the most that ROOT can write


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    """Turn whatever a damaged file raises into a refusal that starts with `what`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"{what}: {cause}") from None


class RootFile:
    def __init__(self, path: Path) -> None:
        require("uproot", "root")
        import uproot

        self.path, self.file = path, uproot.ReadOnlyFile(str(path), handler=uproot.MemmapSource)
        self.folders: dict[str, dict[bytes, list[Key]]] = {}
        self.gave_older = False

    def close(self) -> None:
        self.file.close()

    def key(self, name: str) -> Key | None:
        """Return the key that ROOT's `Get` takes: the first that the file lists with this name.

        ROOT lists the newest cycle first, but uproot the oldest.
        """
        folder, _, last = name.rpartition("/")
        stem, _, cycle = last.partition(";")
        keys = self._listing(folder.strip("/")).get(stem.encode(), [])
        if cycle:
            return next((key for key in keys if str(key.cycle) == cycle), None)
        if len(keys) > 1 and any(abs(key.cycle) > abs(keys[0].cycle) for key in keys):
            self.gave_older = True
        return keys[0] if keys else None

    def names(self, classname: str) -> list[str]:
        """Return the names of the objects of one class in the top folder."""
        keys = self._listing("").items()
        return [name.decode() for name, own in keys if own[0].classname == classname.encode()]

    def object(self, key: Key) -> Object:
        """Return a key's object, whose members are read on demand."""
        if not 0 < key.unpacked <= LARGEST_OBJECT:
            raise ValueError(f"it is larger than the limit of {LARGEST_OBJECT >> 20} MiB")
        own = uproot_key(self.file, key)
        content = bytes(own.get_uncompressed_chunk_cursor()[0].raw_data)
        buffer = Buffer(content, own.fKeylen, self._layouts)
        return Object(buffer, key.classname.decode(), own.fKeylen)

    @cached_property
    def _layouts(self) -> Layouts:
        return read_layouts(self.file)

    def _listing(self, folder: str) -> dict[bytes, list[Key]]:
        if folder not in self.folders:
            if not folder:
                position = self.file.fBEGIN + self.file.fNbytesName
            elif (key := self.key(folder)) and key.classname in FOLDERS:
                position = key.start
            else:
                return {}
            self.folders[folder] = read_keys(self.file, position)
        return self.folders[folder]
