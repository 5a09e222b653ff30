"""The report: every check of a fit, what stands out, and the page that shows it."""
