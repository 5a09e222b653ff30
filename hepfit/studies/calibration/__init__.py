"""Whether limits and intervals cover as often as they claim."""
