"""A workspace as arrays: rates, likelihood and derivatives, over a batch axis."""
