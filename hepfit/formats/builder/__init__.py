"""Build a workspace in Python, from arrays and histograms. `model.py` has the `Builder`."""
