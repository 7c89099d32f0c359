"""Between 8-bit arrays and image tensors, and sheets of several images."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.precision import at_least_fp32


def from_pixels(pixels: Tensor) -> Tensor:
    """Turn uint8 N x H x W x C into float N x C x H x W in 0..1, in channels-last layout."""
    return pixels.permute(0, 3, 1, 2) / 255


def signed_from_pixels(pixels: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Turn uint8 N x H x W x C into N x C x H x W in -1..1."""
    return from_pixels(pixels.to(dtype)) * 2 - 1


def from_signed(images: Tensor) -> Tensor:
    """Bring images in -1..1 to 0..1."""
    return (images / 2 + 0.5).clamp(0, 1)


def to_pixels(images: Tensor) -> np.ndarray:
    """Turn float ... x C x H x W in 0..1 into a uint8 array of ... x H x W x C."""
    levels = at_least_fp32(images.detach()).nan_to_num().mul_(255).round_().clamp_(0, 255)
    return levels.to(torch.uint8).movedim(-3, -1).contiguous().cpu().numpy()


def sheet(*rows: Tensor, gap: int = 2) -> Tensor:
    """Lay batches of images in 0..1 (N x 1 or 3 x H x W) out as the rows of one 3 x H x W picture."""
    framed = [functional.pad(at_least_fp32(row).expand(-1, 3, -1, -1), (0, gap, 0, gap), value=1) for row in rows]
    strips = [torch.cat(row.unbind(), 2) for row in framed]
    width = max(strip.shape[2] for strip in strips)
    whole = torch.cat([functional.pad(strip, (0, width - strip.shape[2]), value=1) for strip in strips], 1)
    return whole[:, : whole.shape[1] - gap, : width - gap]
