"""From files to `Signals`: the points of a grid, or the regions of a search."""
