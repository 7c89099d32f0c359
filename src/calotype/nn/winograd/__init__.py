"""Faster float32 convolutions on the CPU. `routing` is the way in."""
