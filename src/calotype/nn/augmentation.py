"""Changes to a batch of square images, N x 3 x S x S, that gradients pass through. The caller draws the numbers."""

import torch
from torch import Tensor


def mirror(images: Tensor, draws: Tensor) -> Tensor:
    """Mirror half of the images. `draws` holds one uniform number in [0, 1) for each."""
    return where_samples(draws < 0.5, images.flip(3), images)


def where_samples(chosen: Tensor, images: Tensor, others: Tensor) -> Tensor:
    """`torch.where` with one choice for each sample. For finite images `lerp` is as exact, and on a CPU much faster."""
    return others.lerp(images, chosen.view(-1, 1, 1, 1).to(others.dtype))


def shift(images: Tensor, draws: Tensor) -> Tensor:
    """Move each image by up to a sixteenth of its side, reflecting it at the edges.

    `draws` is N x 2, uniform in [0, 1): down and across.
    """
    count, channels, side, _ = images.shape
    reach, last = side // 16, side - 1
    offsets = (draws * (2 * reach + 1)).long() - reach
    moved = torch.arange(side, device=images.device) + offsets[:, :, None]
    reflected = last - (last - moved.abs()).abs()
    rows, columns = reflected.unbind(1)
    sources = rows[:, :, None] * side + columns[:, None]
    pixels = images.permute(0, 2, 3, 1).flatten(1, 2)
    pixels = pixels.gather(1, sources.view(count, -1, 1).expand(-1, -1, channels))
    return pixels.view(count, side, side, channels).permute(0, 3, 1, 2)


def recolour(images: Tensor, brightness: float, contrast: float, hue: float) -> Tensor:
    """`hue` is a part of the circle. Each pixel keeps its largest and smallest channel value as it turns."""
    images = images + brightness
    images = torch.lerp(images.mean((2, 3), keepdim=True), images, contrast)
    red, green, blue = images.unbind(1)
    top = torch.maximum(torch.maximum(red, green), blue)
    chroma = top - torch.minimum(torch.minimum(red, green), blue)
    if_not_red = torch.where(top == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = torch.where(top == red, green - blue, if_not_red) / chroma.clamp(min=1e-12)
    turned = [(sixths + 6 * hue + start) % 6 for start in (5, 3, 1)]
    planes = [top - chroma * torch.minimum(angle, 4 - angle).clamp(0, 1) for angle in turned]
    return torch.stack(planes, -1).permute(0, 3, 1, 2)
