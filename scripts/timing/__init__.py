"""The parts of benchmark.py that run in its own process; those in peers/ are timed."""
