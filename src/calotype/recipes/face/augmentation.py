"""Random changes to the images that the discriminator sees. Images are N x 3 x S x S in -1..1."""

import torch
from torch import Tensor

from calotype.engine.contract.context import Context

_NOISE = 0.02


def mirror(images: Tensor, context: Context) -> Tensor:
    return torch.where(context.rand(1, 1, 1) < 0.5, images.flip(3), images)


def shift(images: Tensor, context: Context) -> Tensor:
    """Move each image by up to a sixteenth of its side, reflecting it at the edges. Gradients pass through."""
    count, _, side, _ = images.shape
    reach, last = side // 16, side - 1
    offsets = (context.rand(2, 1) * (2 * reach + 1)).long() - reach
    rows, columns = (last - (last - (torch.arange(side, device=images.device) + offsets).abs()).abs()).unbind(1)
    sources = (rows[:, :, None] * side + columns[:, None]).view(count, -1, 1).expand(-1, -1, 3)
    pixels = images.permute(0, 2, 3, 1).flatten(1, 2).gather(1, sources)
    return pixels.view(count, side, side, 3).permute(0, 3, 1, 2)


def jitter(images: Tensor, context: Context) -> Tensor:
    """The paper's brightness, contrast and hue, drawn once for the batch, and then pixel noise."""
    brightness, contrast, hue = context.random.uniform((-0.02, 0.75, -0.03), (0.02, 1.003, 0.03)).tolist()
    noise = context.randn(*images.shape[2:], 3).permute(0, 3, 1, 2)
    return recolour(images, brightness, contrast, hue) + _NOISE * noise


def recolour(images: Tensor, brightness: float, contrast: float, hue: float) -> Tensor:
    """`hue` is a part of the circle. Each pixel keeps its largest and smallest channel value as it turns."""
    images = images + brightness
    images = torch.lerp(images.mean((2, 3), keepdim=True), images, contrast)
    red, green, blue = images.unbind(1)
    top = torch.maximum(torch.maximum(red, green), blue)
    chroma = top - torch.minimum(torch.minimum(red, green), blue)
    sixths = torch.where(
        top == red, green - blue, torch.where(top == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    ) / chroma.clamp(min=1e-12)
    turned = [(sixths + 6 * hue + start) % 6 for start in (5, 3, 1)]
    planes = [top - chroma * torch.minimum(angle, 4 - angle).clamp(0, 1) for angle in turned]
    return torch.stack(planes, -1).permute(0, 3, 1, 2)
