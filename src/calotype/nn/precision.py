"""Islands of full precision inside autocast: losses, last layers, sampling grids, softmax over depth."""

import torch
from torch import Tensor, nn


def at_least_fp32(tensor: Tensor) -> Tensor:
    """Return `tensor` in float32, or in float64 if it already is."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def full_precision(like: Tensor) -> torch.autocast:
    """Turn autocast off on `like`'s device. Inputs still need `at_least_fp32`."""
    return torch.autocast(like.device.type, enabled=False)


def for_norm(features: Tensor, channels: int) -> Tensor:
    """A CPU normalises bfloat16 one number at a time unless the `channels` that lie together fill its vectors."""
    return at_least_fp32(features) if features.is_cpu and channels % 16 else features


class FullPrecisionConv2d(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        with full_precision(features):
            return super().forward(at_least_fp32(features))
