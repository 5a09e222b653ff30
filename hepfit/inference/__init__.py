"""Test statistics, their distributions, limits and intervals."""
