"""A folder that keeps finished pieces of work, one JSON file each."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import msgspec

from hepfit.errors import InputError, as_list
from hepfit.files import PathLike, encode_json, read_json, write_file

Entry = TypeVar("Entry")

FORMAT = 1
MANIFEST = "hepfit-store.json"
PARTS = ("entries", "merged")
# A manifest is empty for a moment while another run writes it, and longer over a network.
MANIFEST_SECONDS, POLL_SECONDS = 5.0, 0.01
# A prior that has no name, such as a histogram, is known by this many of its quantiles.
PRIOR_QUANTILES = 32


class Store:
    """Entries by key. `identity` holds all that they depend on, apart from their keys.

    The first run to create the manifest owns the folder. Each entry also carries a digest of the
    identity, so that one which comes from elsewhere is refused however it got there. An option
    that the identity leaves out matches a store that gives it as one of the `defaults`.
    """

    def __init__(
        self,
        folder: PathLike,
        identity: Mapping[str, Any],
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        self.folder = Path(folder)
        self.identity = msgspec.json.decode(encode_json(identity))
        if defaults and (self.folder / MANIFEST).exists():
            spelt_out = _identity(folder).items()
            implied = {key: value for key, value in spelt_out if (key, value) in defaults.items()}
            self.identity = implied | self.identity
        settings = msgspec.json.encode(_settings(self.identity), order="sorted")
        self.stamp = hashlib.sha256(settings).hexdigest()
        self._claim()

    def get(self, key: str, kind: type[Entry]) -> Entry | None:
        """Return an entry, or None if the store lacks it."""
        copies = [path for part in PARTS if (path := self._path(part, key)).exists()]
        if not copies:
            return None
        path = max(copies, key=lambda copy: copy.stat().st_size)
        try:
            return msgspec.convert(self._read(path), kind)
        except msgspec.ValidationError as error:
            raise _damaged(path, error) from None

    def put(self, key: str, entry: object) -> None:
        self._claim()  # the folder may have been emptied, and taken by another run
        content = msgspec.json.decode(encode_json(entry))
        write_file(self._path("entries", key), self._stamped(content))

    def names(self) -> list[str]:
        """Return the key of every entry."""
        return sorted({unquote(path.stem) for path in _entries(self.folder)})

    def merged(self) -> list[str]:
        """Return the keys of the entries that `merge` brought here."""
        return sorted(unquote(path.stem) for path in self.folder.glob("merged/[!.]*.json"))

    def gather(self, paths: Sequence[Path]) -> None:
        """Copy entries here, once all of them are known to belong."""
        for path in paths:
            self._read(path)
        for path in paths:
            content, kept = self._stamped(self._read(path)), self.folder / "merged" / path.name
            # Of two copies of a block of toys, the shorter is the beginning of the longer.
            if not kept.exists() or len(self._stamped(self._read(kept))) < len(content):
                write_file(kept, content)

    def _claim(self) -> None:
        """Make the folder a store of this identity, or refuse one that holds something else."""
        try:
            if not (self.folder / MANIFEST).exists():
                self._check_no_orphans()
                self._create_manifest()
            if differences := _differences(_identity(self.folder), self.identity):
                raise InputError(
                    f"the store {self.folder} was made with another {', '.join(differences)}; "
                    "give each workspace and each choice of settings its own folder"
                )
            for part in PARTS:
                (self.folder / part).mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the store {self.folder}: {error.strerror}") from None

    def _check_no_orphans(self) -> None:
        """Refuse a folder that has lost its manifest, unless its entries prove to be ours."""
        orphans = any(_unstamped(path)[0] != self.stamp for path in _entries(self.folder))
        if orphans and not (self.folder / MANIFEST).exists():  # a run may have begun meanwhile
            raise InputError(
                f"the store {self.folder} has lost its {MANIFEST}, and its pieces may be those of "
                "another workspace or other settings; restore that file, or use a new folder"
            )

    def _create_manifest(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        manifest = self.folder / MANIFEST
        try:
            manifest.touch(exist_ok=False)  # of runs that start together, only one can do this
        except FileExistsError:
            return
        try:
            write_file(manifest, msgspec.json.encode({"format": FORMAT, "identity": self.identity}))
        except BaseException:
            manifest.unlink()
            raise

    def _stamped(self, content: Any) -> bytes:
        fields = content if isinstance(content, dict) else {"list": content}
        return msgspec.json.encode({"identity": self.stamp} | fields)

    def _read(self, path: Path) -> Any:
        stamp, content = _unstamped(path)
        if stamp not in (self.stamp, None):
            raise InputError(f"{path} was made with another workspace or other settings; delete it")
        return content

    def _path(self, part: str, key: str) -> Path:
        return self.folder / part / f"{quote(key, safe='')}.json"


def merge(target: PathLike, sources: PathLike | Sequence[PathLike]) -> int:
    """Gather the stores of separate jobs in one, for a later run to use.

    A piece that several stores hold is kept once, so a second merge does no harm.

    Parameters
    ----------
    target
        The folder of the joint store. It may be new, or hold a store already.
    sources
        The folders that the jobs were given as their `store`.

    Returns
    -------
    int
        The number of pieces that `target` then holds.

    Raises
    ------
    InputError
        If a store is damaged, or the stores differ in their workspace or settings.

    Examples
    --------
    >>> import tempfile
    >>> model = hepfit.load("workspaces/two_bin.json")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     jobs = [f"{folder}/job1", f"{folder}/job2"]
    ...     for seed, job in enumerate(jobs):
    ...         _ = hepfit.cls(model, method="toys", toys=200, seed=seed, store=job)
    ...     hepfit.merge(f"{folder}/all", jobs)
    2
    """
    folders = as_list(sources)
    if not folders:
        raise InputError("name the stores to merge")
    identity = _identity(folders[0])
    for folder in folders:
        if differences := _differences(_identity(folder), identity):
            raise InputError(f"the stores {folders[0]} and {folder} differ in {differences[0]}")
    store = Store(target, identity)
    store.gather([path for folder in (target, *folders) for path in _entries(folder)])
    return len(store.merged())


def _entries(folder: PathLike) -> list[Path]:
    # A hidden file is none, such as the ._ companions that macOS adds to a copy.
    return [path for part in PARTS for path in Path(folder, part).glob("[!.]*.json")]


def _unstamped(path: Path) -> tuple[str | None, Any]:
    """Return an entry's digest, which the first stores lack, and its content."""
    try:
        content = msgspec.json.decode(path.read_bytes())
    except (msgspec.DecodeError, OSError) as error:
        raise _damaged(path, error) from None
    if not isinstance(content, dict):
        return None, content
    stamp = content.pop("identity", None)
    return stamp, content.get("list", content)


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is damaged ({error}); delete it")


def _identity(folder: PathLike) -> dict[str, Any]:
    path, deadline = Path(folder, MANIFEST), time.monotonic() + MANIFEST_SECONDS
    if not path.is_file():
        raise InputError(f"{folder} is not a hepfit store: it has no {MANIFEST}")
    while not path.stat().st_size and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    match read_json(path):
        case {"format": int(version), "identity": dict(identity)}:
            if version > FORMAT:
                raise InputError(f"the store {folder} has format {version}; upgrade hepfit")
            return identity
    raise InputError(f"{folder} is not a hepfit store: its {MANIFEST} is damaged")


def _settings(identity: Mapping[str, Any]) -> dict[str, Any]:
    """Return an identity without what is unset, which a store from before that option lacks.

    A layout only styles the result: what it does to the model is in the origin's other fields.
    """
    settings = {key: value for key, value in identity.items() if value is not None}
    if isinstance(origin := settings.get("origin"), dict):
        settings["origin"] = {
            key: value
            for key, value in origin.items()
            if key != "layout" and value is not False and value not in (None, [], {})
        }
    return settings


def _differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    first, second = _settings(first), _settings(second)
    names = []
    for key in first | second:
        pair: Any = first.get(key), second.get(key)
        if key == "origin" and all(isinstance(item, dict) for item in pair):
            names += _differences(*pair)
        elif pair[0] != pair[1]:
            names.append("workspace" if key == "digest" else key)
    return names


def as_json(options: Any) -> Any:
    """Return options as JSON values that are the same in every run, for a store's identity."""

    def described(value: Any) -> Any:
        if hasattr(value, "ppf"):
            return _prior(value)
        return value.tolist() if hasattr(value, "tolist") else repr(value)

    return msgspec.to_builtins(options, enc_hook=described)


def _prior(distribution: Any) -> list[Any]:
    """Describe a distribution of scipy.stats by its name, or one of the user's by its shape."""
    import scipy.stats

    family: Any = getattr(distribution, "dist", distribution)
    if family is not distribution and type(family) is type(getattr(scipy.stats, family.name, None)):
        return [distribution.dist.name, distribution.args, distribution.kwds]
    levels = [(index + 0.5) / PRIOR_QUANTILES for index in range(PRIOR_QUANTILES)]
    return ["quantiles", distribution.ppf(levels)]
