"""The parts of a ROOT file for which uproot's objects are too slow, or cannot be built."""
