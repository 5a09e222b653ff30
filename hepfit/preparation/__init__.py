"""From one workspace to another: rebin, symmetrise, prune, rescale, combine and convert."""
