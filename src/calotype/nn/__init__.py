"""Tensor code that belongs to no one method: losses, metrics, backbones and faster CPU convolutions."""
