"""Exact Neyman constructions for one observable."""
