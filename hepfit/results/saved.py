"""Read a saved result."""

import importlib
import pkgutil
from collections.abc import Iterator

import msgspec

from hepfit import results
from hepfit.errors import InputError
from hepfit.files import PathLike, describe, read_json
from hepfit.results.base import FORMAT, Outcome


def load_result(path: PathLike) -> Outcome:
    """Read a result that `save`, `-o` or `--json` wrote.

    Parameters
    ----------
    path
        A JSON file, gzipped or not, from this or an earlier hepfit. "-" is standard input.

    Returns
    -------
    Outcome
        The result, of the type that was saved.

    Raises
    ------
    InputError
        If the file is no result, is damaged, or has a later format.

    Examples
    --------
    >>> import tempfile
    >>> result = hepfit.fit(hepfit.load("workspaces/two_bin.json"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(f"{folder}/fit.json")
    ...     hepfit.load_result(f"{folder}/fit.json") == result
    True
    """
    document = read_json(path)
    version = document.get("format") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{describe(path)} is not a hepfit result: it has no format number")
    if version > FORMAT:
        raise InputError(f"{describe(path)} has format {version}; upgrade hepfit to read it")
    for module in pkgutil.iter_modules(results.__path__):
        importlib.import_module(f"{results.__name__}.{module.name}")
    kinds = {kind.__struct_config__.tag: kind for kind in _descendants(Outcome)}
    if (tag := str(document.get("kind"))) not in kinds:
        raise InputError(f"{describe(path)} holds the unknown kind of result {tag!r}")
    try:
        return msgspec.convert(document, kinds[tag], str_keys=True)
    except msgspec.ValidationError as error:
        raise InputError(f"{describe(path)} is a damaged result: {error}") from None


def _descendants(kind: type[Outcome]) -> Iterator[type[Outcome]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
