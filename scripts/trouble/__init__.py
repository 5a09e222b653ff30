"""Troublesome workspaces, and an independent check of what hepfit makes of them."""
