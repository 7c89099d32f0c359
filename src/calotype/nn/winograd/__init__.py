"""Faster float32 convolutions on the CPU."""

from calotype.nn.winograd.routing import fast_convolutions

__all__ = ["fast_convolutions"]
