"""Random HistFactory XML, and what ROOT makes of it."""
