"""The typed description of a model, and its checks."""
