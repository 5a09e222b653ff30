"""Newton steps, iminuit, and the retry ladder that joins them."""
