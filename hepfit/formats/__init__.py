"""Files to workspaces, one module per format."""
