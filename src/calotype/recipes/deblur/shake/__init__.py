"""Camera shake: simulating it, estimating it from a photo, and undoing it."""
