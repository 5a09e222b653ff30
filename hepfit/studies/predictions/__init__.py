"""What a model holds and predicts: its summary, and its yields."""
