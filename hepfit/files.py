"""Read text and JSON, and write files so that a failure leaves nothing half-written."""

import gzip
import io
import json
import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from hepfit.errors import InputError

PathLike = str | os.PathLike[str]

MAX_BYTES = 512 * 2**20
FIGURE_FORMATS = (".pdf", ".png", ".svg")


def describe(path: PathLike) -> str:
    """Name a source for a message."""
    return "standard input" if path == "-" else os.fspath(path)


def read_bytes(path: PathLike) -> bytes:
    """Return the content of a file, gzipped or not. The path "-" is standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        if len(content) <= MAX_BYTES:
            return content
        cause = f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB"
    except (OSError, EOFError, zlib.error, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise InputError(f"cannot read {describe(path)}: {cause}")


def as_text(content: bytes) -> str:
    """Decode any Unicode encoding. A stray byte, as in a Latin-1 comment, becomes U+FFFD."""
    return content.decode(json.detect_encoding(content), errors="replace")


def read_json(path: PathLike) -> Any:
    """Parse a JSON file, gzipped or not. The path "-" is standard input."""
    return parse_json(read_bytes(path), path)


def parse_json(content: bytes, path: PathLike) -> Any:
    """Parse the content of a JSON file."""
    try:
        return json.loads(content, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}"
        excerpt = error.doc[max(error.pos - 20, 0) : error.pos + 20]
        cause = f"{cause}, near {excerpt!r}" if error.doc.strip() else "it is empty"
    except UnicodeDecodeError as error:
        cause = f"byte {error.start} is not Unicode text; save the file as UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError as error:
        cause = str(error)
    raise InputError(f"cannot read {describe(path)}: {cause}")


def check_not_input(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse to write over a file that was read."""
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise InputError(f"will not write {path}: the model is read from that file")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = f"the object named {record['name']!r}" if "name" in record else "an object"
        raise ValueError(f"{owner} has the key {key!r} more than once")
    return record


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path to write, which replaces `path` once it is complete."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            yield target
            return
        target = target.resolve()
        scratch = target.with_name(f".{os.urandom(8).hex()}.part")
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def check_writable(path: PathLike) -> None:
    """Refuse a path that `replacing` could not write."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not target.exists() or target.is_file():
        folder = target.resolve().parent
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"cannot write {path}: its folder is missing or read-only")


def first_file(paths: Iterable[Path]) -> Path | None:
    """Return the first of some paths that is a file, however odd the others are."""
    return next(filter(os.path.isfile, paths), None)
