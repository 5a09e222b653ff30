"""The distributions of test statistics from pseudo-experiments, and what inverts them."""
