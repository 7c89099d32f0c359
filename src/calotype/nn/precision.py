"""Islands of full precision inside autocast: losses, last layers, sampling grids, softmax over depth."""

import torch
from torch import Tensor


def at_least_fp32(tensor: Tensor) -> Tensor:
    """Return `tensor` in float32, or in float64 if it already is."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def full_precision(like: Tensor) -> torch.autocast:
    """Turn autocast off on `like`'s device. Inputs still need `at_least_fp32`."""
    return torch.autocast(like.device.type, enabled=False)
