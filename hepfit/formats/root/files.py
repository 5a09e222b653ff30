"""An open ROOT file: its keys, and the bytes behind them.

uproot takes longer to import than most datacards take to read. So it is opened only for what is not
known here, such as any compression but zlib's.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from hepfit.errors import InputError, require
from hepfit.formats.root.keys import Key, key_of_layouts, read_keys, top_folder
from hepfit.formats.root.layouts import FileLayouts
from hepfit.formats.root.objects import Buffer, Layouts, Object

FOLDERS = (b"TDirectory", b"TDirectoryFile")
LARGEST_OBJECT = 2**30  # bytes when unpacked, which is also the most that ROOT can write
_BLOCK_HEADER = 9  # bytes before a compressed block: its algorithm and its two lengths
_LARGEST_BLOCK = 0xFFFFFF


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
        self.path, self._size = path, path.stat().st_size
        self._stream = path.open("rb")
        self.folders: dict[str, dict[bytes, list[Key]]] = {}
        self.gave_older = False

    def close(self) -> None:
        self._stream.close()
        if "_uproot_file" in vars(self):
            self._uproot_file.close()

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

    def unpacked(self, key: Key) -> bytes:
        """Return the bytes of a key's object."""
        if not 0 < key.unpacked <= LARGEST_OBJECT:
            raise ValueError(f"it is larger than the limit of {LARGEST_OBJECT >> 20} MiB")
        block = self._read(key.start, key.stop - key.start)
        if len(block) < key.stop - key.start:
            raise ValueError("the file is cut short")
        if len(block) == key.unpacked:
            return block
        if block.startswith(b"ZL") and key.unpacked < _LARGEST_BLOCK:
            return zlib.decompressobj().decompress(block[_BLOCK_HEADER:], key.unpacked)
        return bytes(self.uproot_key(key).get_uncompressed_chunk_cursor()[0].raw_data)

    def object(self, key: Key) -> Object:
        """Return a key's object, whose members are read on demand."""
        buffer = Buffer(self.unpacked(key), key.length, self._layouts)
        return Object(buffer, key.classname.decode(), key.length)

    def uproot_key(self, key: Key) -> Any:
        """Return uproot's form of a key, which can read any object."""
        file = self._uproot_file
        from uproot.reading import ReadOnlyKey
        from uproot.source.cursor import Cursor

        chunk, cursor = file.chunk(*key.record), Cursor(key.record[0])
        return ReadOnlyKey(chunk, cursor, {}, file, file, read_strings=True)

    @cached_property
    def _uproot_file(self) -> Any:
        require("uproot", "root")
        import uproot

        return uproot.ReadOnlyFile(str(self.path), handler=uproot.MemmapSource)

    @cached_property
    def _layouts(self) -> Layouts:
        key = key_of_layouts(self._read)
        return FileLayouts(self.unpacked(key), key.length)

    def _read(self, start: int, length: int) -> bytes:
        if not 0 <= start < self._size:
            raise ValueError("the file is cut short, or damaged")
        self._stream.seek(start)
        return self._stream.read(max(min(length, self._size - start), 0))

    def _listing(self, folder: str) -> dict[bytes, list[Key]]:
        if folder not in self.folders:
            if not folder:
                position = top_folder(self._read)
            elif (key := self.key(folder)) and key.classname in FOLDERS:
                position = key.start
            else:
                return {}
            self.folders[folder] = read_keys(self._read, position)
        return self.folders[folder]
