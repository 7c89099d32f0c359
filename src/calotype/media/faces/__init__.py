"""Finding faces, and following them through a clip."""
