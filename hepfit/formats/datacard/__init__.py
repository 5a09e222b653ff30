"""Combine's datacards."""
