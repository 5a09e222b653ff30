"""A report's results to one HTML page. Nothing here fits."""
