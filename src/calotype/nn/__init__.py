"""Layers, losses and metrics that two or more recipes use."""
