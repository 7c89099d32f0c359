"""The local page that tries a model."""
