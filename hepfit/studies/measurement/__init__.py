"""Measurements of several parameters of interest."""
