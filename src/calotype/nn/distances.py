"""FID and KID: distances between two sets of images, by their features in a pretrained network."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.errors import CalotypeError
from calotype.nn.backbones import load_backbone, normalise_for
from calotype.nn.precision import full_precision

PIXELS = "pixels"
"""The name of the stand-in for a backbone that needs no download."""

_PIXEL_GRID = 16
_KERNEL_BLOCK = 2048


class ImageFeatures:
    """Turns images into the vectors that `frechet_distance` and `kernel_distance` compare.

    Scores are comparable only under one backbone and size. The default's are near the usual FID, but not equal to
    it: that one takes TensorFlow's weights of Inception.
    """

    def __init__(self, backbone: str = "timm/inception_v3.tv_in1k", size: int = 299) -> None:
        """Load `backbone`, which sees images at `size` x `size`.

        It is a timm model on the Hugging Face hub, a weights file named after one, or "pixels" for a 16 x 16
        thumbnail, which needs no download.
        """
        self._size = size
        self._network = None if backbone == PIXELS else load_backbone(backbone, features_only=True)

    def __call__(self, images: Tensor) -> Tensor:
        """Return N x D float32 rows on the CPU, for `images` of N x 3 (or 1) x H x W in 0..1 on any device."""
        images = images.detach().float().clamp(0, 1)
        if self._network is None:
            return thumbnails(images)
        return stages_of(self._network.to(images.device), images, self._size)[-1].mean((2, 3)).cpu()


def stages_of(backbone: nn.Module, images: Tensor, size: int) -> list[Tensor]:
    """The maps of `backbone`, in float32, for images in 0..1 that it sees at `size`."""
    with full_precision(images):
        images = functional.interpolate(images.float(), size, mode="bilinear", antialias=max(images.shape[2:]) > size)
        maps: list[Tensor] = backbone(normalise_for(backbone, images))
    return maps


def thumbnails(images: Tensor) -> Tensor:
    return averaged(images, _PIXEL_GRID)


def averaged(maps: Tensor, side: int) -> Tensor:
    """Each image's maps on a grid of `side` x `side`, as one row."""
    # On the CPU, because MPS pools only by whole factors.
    return functional.adaptive_avg_pool2d(maps.cpu().float(), side).flatten(1)


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Return the FID between two sets of features, `first` and `second`, each N x D. Lower is closer.

    It is higher for smaller sets, so compare equal counts. It takes no matrix root, and so stays exact with fewer
    images than features. Features that are not finite give NaN.
    """
    first, second = _checked(first), _checked(second)
    if not (first.isfinite().all() and second.isfinite().all()):
        return math.nan
    # Each root R has the set's covariance as its R'R.
    left, right = (
        torch.linalg.qr(each - each.mean(0), mode="r").R / (len(each) - 1) ** 0.5 for each in (first, second)
    )
    spread = left.square().sum() + right.square().sum() - 2 * torch.linalg.svdvals(left @ right.T).sum()
    return float((first.mean(0) - second.mean(0)).square().sum() + spread)


def kernel_distance(first: Tensor, second: Tensor) -> float:
    """Return the KID between two sets of features, `first` and `second`, each N x D. Lower is closer.

    This is the squared discrepancy under a cubic kernel, over all pairs. It is unbiased, so it suits small sets,
    and may be a little below 0.
    """
    first, second = _checked(first), _checked(second)
    across = _kernel_sum(first, second) / (len(first) * len(second))
    return float(_mean_within(first) + _mean_within(second) - 2 * across)


def _checked(features: Tensor) -> Tensor:
    if features.ndim != 2 or len(features) < 2:
        raise CalotypeError(
            f"FID and KID need a row of features for each of at least 2 images, not {list(features.shape)}."
        )
    return features.cpu().double()


def _mean_within(features: Tensor) -> Tensor:
    diagonal = (features.square().mean(1) + 1).pow(3).sum()
    return (_kernel_sum(features, features) - diagonal) / (len(features) * (len(features) - 1))


def _kernel_sum(first: Tensor, second: Tensor) -> Tensor:
    blocks = [
        (rows @ columns.T / first.shape[1] + 1).pow(3).sum()
        for rows in first.split(_KERNEL_BLOCK)
        for columns in second.split(_KERNEL_BLOCK)
    ]
    return torch.stack(blocks).sum()
