"""Read text and JSON, and write files so that a failure leaves nothing half-written."""

import gzip
import io
import json
import os
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from hepfit.errors import InputError

PathLike = str | os.PathLike[str]

MAX_BYTES = 512 * 2**20
MAX_TEXT = 64 * 2**20  # of a datacard or an XML file
# Parsed, a number takes 32 bytes and an object 200, however short it is in the file.
MOST_VALUES, MOST_CONTAINERS = 50_000_000, 10_000_000
TOO_DEEP = "it is nested too deeply; any depth up to 100 is read"
FIGURE_FORMATS = (".pdf", ".png", ".svg")


def encode_json(content: object) -> bytes:
    """Return compact JSON. A note becomes its text, and a NumPy scalar its number."""
    return msgspec.json.encode(
        content, enc_hook=lambda item: str(item) if isinstance(item, str) else item.item()
    )


def describe(path: PathLike) -> str:
    """Name a source for a message."""
    return "standard input" if path == "-" else os.fspath(path)


def read_bytes(path: PathLike, limit: int = MAX_BYTES) -> bytes:
    """Return the content of a file, gzipped or not. The path "-" is standard input."""
    try:
        with _standard_input() if path == "-" else Path(path).open("rb") as stream:
            content = _within(stream, limit)
        if content.startswith(b"\x1f\x8b"):
            content = _within(gzip.GzipFile(fileobj=io.BytesIO(content)), limit)
        return content
    except (OSError, EOFError, zlib.error, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise InputError(f"cannot read {describe(path)}: {cause}")


def _standard_input() -> AbstractContextManager[BinaryIO]:
    if sys.stdin is None:
        raise ValueError("it is closed")
    return nullcontext(sys.stdin.buffer)


def _within(stream: BinaryIO | gzip.GzipFile, limit: int) -> bytes:
    # One read would reserve the whole limit, which a batch system counts against the job.
    content = io.BytesIO()
    while piece := stream.read(2**20):
        if content.tell() + len(piece) > limit:
            raise ValueError(f"it holds more than the limit of {limit >> 20} MiB")
        content.write(piece)
    return content.getvalue()


def as_text(content: bytes, errors: str = "replace") -> str:
    """Decode any Unicode encoding. A stray byte, as in a Latin-1 comment, becomes U+FFFD."""
    return content.decode(json.detect_encoding(content), errors)


def read_json(path: PathLike) -> Any:
    """Parse a JSON file, gzipped or not. The path "-" is standard input."""
    return parse_json(read_bytes(path), path)


def parse_json(content: bytes, path: PathLike) -> Any:
    """Parse the content of a JSON file."""
    try:
        _check_size(content)
        return json.loads(content, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}"
        # The numbers may be blinded counts.
        excerpt = re.sub(r"\d+", "#", error.doc[max(error.pos - 20, 0) : error.pos + 20])
        cause = f"{cause}, near {excerpt!r}" if error.doc.strip() else "it is empty"
    except UnicodeDecodeError as error:
        cause = f"byte {error.start} is not Unicode text; save the file as UTF-8"
    except RecursionError:
        cause = TOO_DEEP
    except ValueError as error:
        cause = str(error)
    raise InputError(f"cannot read {describe(path)}: {cause}")


def _check_size(content: bytes) -> None:
    for marks, most, what in (
        (b",", MOST_VALUES, "values"),
        (b"[{", MOST_CONTAINERS, "lists and objects"),
    ):
        if len(content) > most and sum(map(content.count, marks)) > most:
            raise ValueError(f"it holds more than the limit of {most:,} {what}")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = f"the object named {record['name']!r}" if "name" in record else "an object"
        raise ValueError(f"{owner} has the key {key!r} more than once")
    return record


def write_file(path: PathLike, content: str | bytes) -> None:
    """Write a file whole or not at all. Text is UTF-8, and a name that ends in .gz is gzipped."""
    target = Path(path)
    content = content.encode() if isinstance(content, str) else content
    if target.suffix.lower() in (".gz", ".tgz"):
        content = gzip.compress(content, mtime=0)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            target.write_bytes(content)
            return
        target = Path(os.path.realpath(target))
        with _scratch_beside(target, content) as scratch:
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def _scratch_beside(target: Path, content: bytes) -> Iterator[Path]:
    """Give a hidden file with the content. A batch system's SIGTERM waits until it is gone."""
    import signal

    caught: set[int] = set()
    with ExitStack() as exits:
        exits.callback(lambda: signal.raise_signal(*caught) if caught else None)
        if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            with suppress(ValueError):  # only the main thread may do this
                signal.signal(signal.SIGTERM, lambda number, _: caught.add(number))
                exits.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        scratch = target.with_name(f".{os.urandom(8).hex()}.part")
        exits.callback(scratch.unlink, missing_ok=True)
        scratch.write_bytes(content)
        yield scratch


def check_writable(path: PathLike) -> None:
    """Refuse a path that `write_file` could not write, or a file that its owner protects."""
    target = Path(path)
    try:
        with suppress(FileNotFoundError):
            target.stat()  # this raises for a name that is too long, where `exists` may not
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise InputError(f"cannot write {os.fspath(path)!r}: it is a folder, not a file's name")
        if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise InputError(f"cannot write {path}: it is read-only")
        if not target.exists() or target.is_file():
            # Only a trial finds a full disk, or a network's own permissions.
            with _scratch_beside(Path(os.path.realpath(target)), b"\n"):
                pass
    except FileNotFoundError:
        raise InputError(f"cannot write {path}: its folder is missing") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def figure_format(path: PathLike) -> str:
    """Return the format that the name of a picture's file asks for."""
    if (suffix := Path(path).suffix.lower()) not in FIGURE_FORMATS:
        raise InputError(f"cannot draw {path}: its name must end in {', '.join(FIGURE_FORMATS)}")
    return suffix[1:]


def check_not_input(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse to write over a file that was read, under any name. "-" is standard input."""
    for source in inputs if path != "-" else ():
        with suppress(OSError):
            read = os.fstat(0) if source == "-" else Path(source).stat()
            if Path(path).is_file() and os.path.samestat(Path(path).stat(), read):
                raise InputError(f"will not write {path}: it is one of the inputs")


def first_file(paths: Iterable[Path]) -> Path | None:
    """Return the first of some paths that is a file, however odd the others are."""
    return next(filter(os.path.isfile, paths), None)
