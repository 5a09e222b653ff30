"""The version of hepfit."""

__version__ = "0.1.0"
