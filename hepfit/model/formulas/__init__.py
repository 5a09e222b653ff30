"""Formulas of parameters, compiled once and evaluated as arrays."""
