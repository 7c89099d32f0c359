"""The training engine. It names no recipe."""
