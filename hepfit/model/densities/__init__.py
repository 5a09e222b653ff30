"""Samples that are densities over their channel's axis."""
