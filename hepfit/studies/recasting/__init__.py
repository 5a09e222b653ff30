"""Other signals on a published search."""
