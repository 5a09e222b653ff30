"""The parts of a ROOT file that are read by the thousand, without uproot's objects."""
