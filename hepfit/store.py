"""A folder that keeps finished pieces of work, one JSON file each."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import msgspec

from hepfit.errors import InputError
from hepfit.files import PathLike, read_bytes, read_json, write_file

Entry = TypeVar("Entry")

FORMAT = 1
MANIFEST = "hepfit-store.json"


class Store:
    """Entries by key. `identity` holds all that they depend on, apart from their keys."""

    def __init__(self, folder: PathLike, identity: Mapping[str, Any]) -> None:
        self.folder = Path(folder)
        self.identity = msgspec.json.decode(msgspec.json.encode(identity))
        if (self.folder / MANIFEST).exists():
            self._check_same(folder)
        try:
            for part in ("entries", "merged"):
                (self.folder / part).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the store {folder}: {error.strerror}") from None
        if not (self.folder / MANIFEST).exists():
            _write(self.folder / MANIFEST, {"format": FORMAT, "identity": self.identity})

    def _check_same(self, folder: PathLike) -> None:
        """Refuse a store that was made for something else."""
        if differences := _differences(_identity(folder), self.identity):
            raise InputError(
                f"the store {folder} was made with another {', '.join(differences)}; "
                "give each workspace and each choice of settings its own folder"
            )

    def get(self, key: str, kind: type[Entry]) -> Entry | None:
        """Return an entry, or None if the store lacks it."""
        for path in (self._path("merged", key), self._path("entries", key)):
            if path.exists():
                try:
                    return msgspec.json.decode(path.read_bytes(), type=kind)
                except (msgspec.DecodeError, OSError) as error:
                    raise InputError(f"{path} is damaged ({error}); delete it") from None
        return None

    def put(self, key: str, entry: object) -> None:
        _write(self._path("entries", key), entry)

    def merged(self) -> list[str]:
        """Return the keys of the entries that `merge` brought here."""
        return sorted(unquote(path.stem) for path in self.folder.glob("merged/*.json"))

    def _path(self, part: str, key: str) -> Path:
        return self.folder / part / f"{quote(key, safe='')}.json"


def merge(target: PathLike, sources: Sequence[PathLike]) -> int:
    """Gather the stores of separate jobs in `target`, and return how many pieces it then has.

    A piece that several stores hold is kept once.
    """
    if not sources:
        raise InputError("name the stores to merge")
    identity = _identity(sources[0])
    for source in sources:
        if differences := _differences(_identity(source), identity):
            raise InputError(f"the stores {sources[0]} and {source} differ in {differences[0]}")
    store = Store(target, identity)
    for source in (target, *sources):
        for path in [*Path(source).glob("entries/*.json"), *Path(source).glob("merged/*.json")]:
            kept = store.folder / "merged" / path.name
            # Of two copies of a block of toys, the shorter is the beginning of the longer.
            if not kept.exists() or kept.stat().st_size < path.stat().st_size:
                write_file(kept, read_bytes(path))
    return len(store.merged())


def _identity(folder: PathLike) -> dict[str, Any]:
    manifest = read_json(Path(folder, MANIFEST))
    match manifest:
        case {"format": int(version), "identity": dict(identity)}:
            if version > FORMAT:
                raise InputError(f"the store {folder} has format {version}; upgrade hepfit")
            return identity
    raise InputError(f"{folder} is not a hepfit store: its {MANIFEST} is damaged")


def _differences(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    names = []
    for key in first | second:
        pair: Any = first.get(key), second.get(key)
        if all(isinstance(item, dict) for item in pair) and key == "origin":
            names += _differences(*pair)
        elif pair[0] != pair[1]:
            names.append("workspace" if key == "digest" else key)
    return names


def _write(path: Path, entry: object) -> None:
    write_file(path, msgspec.json.encode(entry))


def as_json(options: Any) -> Any:
    """Return options as JSON values that are the same in every run, for a store's identity."""

    def described(value: Any) -> Any:
        if hasattr(value, "dist"):  # a prior from scipy.stats
            return [value.dist.name, value.args, value.kwds]
        return value.tolist() if hasattr(value, "tolist") else repr(value)

    return msgspec.to_builtins(options, enc_hook=described)
