"""Read a saved result."""

import msgspec

from hepfit.errors import InputError
from hepfit.files import PathLike, describe, read_json
from hepfit.results.base import FORMAT, Result
from hepfit.results.fits import Fit, Interval, Scan
from hepfit.results.hypotheses import CLs, Limit, Significance
from hepfit.results.summary import Summary

Saved = CLs | Fit | Interval | Limit | Scan | Significance | Summary


def load_result(path: PathLike) -> Result:
    """Read a result that `save`, `-o` or `--json` wrote."""
    document = read_json(path)
    version = document.get("format") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{describe(path)} is not a hepfit result: it has no format number")
    if version > FORMAT:
        raise InputError(f"{describe(path)} has format {version}; upgrade hepfit to read it")
    try:
        result: Result = msgspec.convert(document, Saved)
    except msgspec.ValidationError as error:
        raise InputError(f"{describe(path)} is a damaged result: {error}") from None
    return result
