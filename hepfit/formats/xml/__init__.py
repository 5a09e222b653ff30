"""HistFactory's XML, with its ROOT files."""
