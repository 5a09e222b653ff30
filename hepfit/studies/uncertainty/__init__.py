"""What makes up the uncertainty of the POI: impacts, and the breakdown."""
