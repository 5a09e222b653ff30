"""What a fit does to the parameters: pulls, correlations, and scans of two."""
