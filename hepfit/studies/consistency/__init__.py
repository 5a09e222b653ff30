"""Whether the data agree with the model, and the channels with each other."""
