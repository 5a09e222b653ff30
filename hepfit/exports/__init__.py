"""Results as CSV, and as a HEPData submission. Nothing here fits."""

from hepfit.exports.api import export

__all__ = ["export"]
