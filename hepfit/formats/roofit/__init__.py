"""RooWorkspaces, read without ROOT and turned into the records of HS3."""
