"""Results as CSV, and as a HEPData submission. Nothing here fits."""
