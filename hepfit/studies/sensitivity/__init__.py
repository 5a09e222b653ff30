"""What an experiment can find before it has data."""
