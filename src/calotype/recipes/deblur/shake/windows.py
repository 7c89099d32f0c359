"""Parts of a photo, as the kernel estimator sees them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from calotype.recipes.deblur.shake import fourier
from calotype.recipes.deblur.shake.response import CLIPPED, to_light

ZOOM = 2**0.5
"""From one scale to the next."""


class Cartoon(NamedTuple):
    """How to find the scene with as few edges as will explain the photo (an L0 prior, by half-quadratic splitting)."""

    smoothness: float
    edge_cost: float
    steps: int


BOLD = Cartoon(smoothness=0.004, edge_cost=0.8, steps=6)
DETAILED = Cartoon(smoothness=0.002, edge_cost=0.2, steps=9)


def brightness(images: Tensor, gammas: Tensor | float) -> Tensor:
    """What the estimator sees of N x 3 x H x W in 0..1: the light, and where it is clipped."""
    return torch.stack([to_light(images, gammas).mean(1), (images.amin(1) > CLIPPED).to(images)], 1)


def shrunk(planes: Tensor, scale: float) -> Tensor:
    return planes if scale == 1 else functional.interpolate(planes, scale_factor=scale, mode="bicubic", antialias=True)


class Windows:
    """Equal parts of a photo's `brightness` at one scale, made ready for kernels of up to `side` pixels."""

    def __init__(self, planes: Tensor, side: int) -> None:
        self.height, self.width = (length - length % 2 for length in planes.shape[2:])
        light, clipped = planes[:, :, : self.height, : self.width].split(1, 1)
        extended = fourier.wrapped(light, side)
        self.shape = extended.shape[2], extended.shape[3]
        self.spectrum = torch.fft.rfft2(extended)
        self.gradient_power = fourier.gradient_power(self.shape, light)
        self.seen = 1 - functional.max_pool2d(clipped.clamp(0, 0.5) * 2, 3, 1, 1)
        self.seen[:, :, -1], self.seen[..., -1] = 0, 0
        gradients = self.gradients(extended) * self.seen
        noise = _noise(light)
        energy = gradients.square().mean(1, keepdim=True)
        typical = energy.mean((2, 3), keepdim=True)
        # Faint parts of a photo say as much about the kernel as bold ones, until they sink into the noise.
        self.gain = (_local_mean(energy, side) + 0.1 * typical + 4 * noise.square() + 1e-7).rsqrt()
        self.noise = noise * self.gain
        self.smoothness = 1 + 30 * noise.square() / (typical + 1e-7)
        self.edges = gradients * self.gain
        self.edge_spectrum = torch.fft.rfft2(self.edges, self.shape)

    def gradients(self, extended: Tensor) -> Tensor:
        height, width = self.height, self.width
        neighbours = torch.cat([extended[:, :, :height, 1 : width + 1], extended[:, :, 1 : height + 1, :width]], 1)
        return neighbours - extended[:, :, :height, :width]

    def deconvolved_edges(self, kernels: Tensor, cartoon: Cartoon = BOLD) -> tuple[Tensor, Tensor]:
        """The gradients of a linear deconvolution, and of the cartoon."""
        blur = fourier.transfer_function(kernels, self.shape)
        matched, blur_power = blur.conj() * self.spectrum, fourier.power(blur)
        weight = cartoon.smoothness * self.smoothness
        divisor = blur_power.addcmul(weight, self.gradient_power)
        linear = latent = torch.fft.irfft2(matched * divisor.reciprocal(), self.shape)
        margins = 0, self.shape[1] - self.width, 0, self.shape[0] - self.height
        edge_cost = cartoon.edge_cost * self.smoothness.sqrt() * functional.pad(self.gain, margins, "replicate").pow(-2)
        for _ in range(cartoon.steps):
            weight = 3.5 * weight
            across, down = latent.roll(-1, 3) - latent, latent.roll(-1, 2) - latent
            kept = weight * ((across * across).addcmul_(down, down) * weight > edge_cost)
            across, down = across * kept, down * kept
            pull = torch.fft.rfft2(across.roll(1, 3) - across + down.roll(1, 2) - down)
            divisor = blur_power.addcmul(weight, self.gradient_power)
            latent = torch.fft.irfft2((matched + pull) * divisor.reciprocal(), self.shape)
        return self.gain * self.gradients(linear), self.gain * self.gradients(latent)

    def correlations(self, edges: Tensor, side: int, sharing: Tensor | None) -> tuple[Tensor, Tensor]:
        """Of a scene's `edges` with the windows' own and with themselves: all that a fit of kernels needs.

        `sharing` is N x N: how much each window's evidence counts towards each kernel.
        """
        spectrum = torch.fft.rfft2(edges, self.shape)
        products = (spectrum.conj() * self.edge_spectrum).sum(1), fourier.power(spectrum).sum(1)
        both = fourier.middle(torch.fft.irfft2(torch.stack(products, 1), self.shape), 2 * side - 1)
        if sharing is not None:
            both = (sharing @ both.flatten(1)).view_as(both)
        energy = both[:, 1:, side - 1 : side, side - 1 : side] + 1e-3
        return both[:, :1] / energy, both[:, 1:] / energy


def _noise(light: Tensor) -> Tensor:
    """The spread of white noise, from the median of the finest diagonal detail."""
    diagonal = light[..., ::2, ::2] - light[..., 1::2, ::2] - light[..., ::2, 1::2] + light[..., 1::2, 1::2]
    return diagonal.abs().flatten(1).median(1).values[:, None, None, None] / 1.349


def _local_mean(planes: Tensor, reach: int) -> Tensor:
    rows, columns = (_gaussian_weights(length, reach / 2 + 4, planes) for length in planes.shape[2:])
    return rows @ planes @ columns.T


def _gaussian_weights(length: int, sigma: float, like: Tensor) -> Tensor:
    places = torch.arange(length).to(like)
    return (-((places - places[:, None]) / sigma).square().clamp(max=50) / 2).softmax(1)
