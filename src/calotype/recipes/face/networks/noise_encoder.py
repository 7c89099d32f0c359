"""The helper behind `loss.encoding`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import full_precision

_THUMBNAIL = 8


class NoiseEncoder(nn.Module):
    """Finds noise that would draw an image, as a variational autoencoder does. Only training uses it.

    On simple images a generator learns to ignore its noise. One that must redraw each image cannot.
    """

    def __init__(self, noise: int, attributes: int) -> None:
        super().__init__()
        self.dense = nn.Linear(3 * _THUMBNAIL**2 + attributes, 2 * noise)

    def forward(self, images: Tensor, labels: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return `noise` moved towards the images, and each row's KL divergence from standard noise."""
        thumbnails = functional.avg_pool2d(images, images.shape[2] // _THUMBNAIL).flatten(1)
        with full_precision(images):
            mean, log_spread = self.dense(torch.cat([thumbnails, labels], 1)).chunk(2, 1)
        divergence = (mean.square() + (2 * log_spread).exp() - 1) / 2 - log_spread
        return mean + log_spread.exp() * noise, divergence.sum(1)
