"""Results to figures. Nothing here fits."""
