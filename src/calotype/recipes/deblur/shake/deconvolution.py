"""Deconvolution by a given kernel, with a learnt image prior.

Each stage solves for the image that best explains the photo while staying near the last stage's, and a small U-Net
then removes that solution's noise and ringing. It learns with wrong kernels too, and so to distrust them.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.deblur.layers import Block, unshuffled
from calotype.recipes.deblur.shake import fourier
from calotype.recipes.deblur.shake.kernel_batches import spread
from calotype.recipes.deblur.shake.response import CLIPPED, to_levels, to_light

STRIDE = 8

_INPAINTING_STEPS = 7
_NOISE_PROBES = 1e-4, 1e-3, 1e-2, 1e-1
_CONDITIONS = 2 * len(_NOISE_PROBES) + 3
_CONTRAST = 4  # Brings a photo's detail near the unit scale that the layers start at.
_DECIBELS = 4
# An orthonormal change to brightness and two colour differences, which hold less detail and more noise.
_OPPONENT = [[3**-0.5, 3**-0.5, 3**-0.5], [2**-0.5, 0, -(2**-0.5)], [6**-0.5, -2 * 6**-0.5, 6**-0.5]]


class Deconvolved(NamedTuple):
    images: Tensor
    gains: Tensor
    """N x 1 x H/8 x W/8: by how many dB the network expects to have improved each part."""


class Deconvolution(nn.Module):
    opponent: Tensor

    def __init__(self, width: int, stages: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_Stage(width, number) for number in range(stages))
        self.judge = nn.Sequential(nn.Conv2d(3 * width, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, 1, 1))
        self.register_buffer("opponent", torch.tensor(_OPPONENT), persistent=False)

    def forward(self, images: Tensor, kernels: Tensor, doubts: Tensor, gammas: Tensor) -> Deconvolved:
        """Images are N x 3 x H x W in 0..1, kernels N x 1 x K x K with K odd, doubts N, and gammas N x 1 x 1 x 1."""
        height, width = images.shape[2:]
        with torch.no_grad(), full_precision(images):
            photo = _Photo(images.contiguous(), kernels, doubts, gammas, self.opponent)
        latent, memory = photo.extended, None
        trust: Any = None
        for stage in cast(Iterable[_Stage], self.stages):
            with full_precision(images):
                solution, misfit = stage.solve(photo, latent, trust)
            inside = solution[:, :, :height, :width]
            clues = torch.cat([inside - 0.3, inside - photo.observed, 4 * misfit[:, :1], photo.clipped / 4], 1)
            correction, trust, memory, coarsest = stage(clues, photo.conditions, memory)
            latent = solution + photo.padded(correction)
        with full_precision(images):
            light = _recoloured(photo.observed.lerp(inside, trust) + correction, self.opponent.T)
            restored = to_levels(light, gammas)
        # Clipped as a camera would, but a pixel that is wrongly clipped still learns.
        restored = restored + (restored.clamp(0, 1) - restored).detach()
        return Deconvolved(restored, _DECIBELS * at_least_fp32(self.judge(coarsest)))

    def misfits(self, planes: Tensor, kernels: Tensor, doubts: Tensor, gamma: float) -> Tensor:
        """N: the log of the share of each window's detail that its restoration, shaken again, does not give back."""
        height, width = (length - length % STRIDE for length in planes.shape[2:])
        photos = to_levels(planes[:, :1, :height, :width], gamma)
        restored, _ = self(
            photos.expand(-1, 3, -1, -1), kernels, doubts, photos.new_full((len(photos), 1, 1, 1), gamma)
        )
        with full_precision(photos):
            scene = torch.cat([to_light(restored.mean(1, keepdim=True), gamma), restored.amax(1, True) > CLIPPED], 1)
            scene = fourier.wrapped(scene, kernels.shape[-1])
            shaken = fourier.filtered(scene, fourier.transfer_function(kernels, (scene.shape[2], scene.shape[3])))
            light, trails = shaken[:, :, :height, :width].split(1, 1)
            # No restoration can say how bright a lamp was, so its trail does not count.
            counted = functional.max_pool2d(trails, 5, 1, 2) < 0.01
            return torch.log(_detail(to_levels(light, gamma) - photos, counted) / _detail(photos, counted))


class _Photo:
    """What the stages share: the photo as light in opponent colours, and its kernel's spectrum."""

    def __init__(self, images: Tensor, kernels: Tensor, doubts: Tensor, gammas: Tensor, opponent: Tensor) -> None:
        height, width = images.shape[2:]
        light = fourier.wrapped(to_light(images, gammas), kernels.shape[-1])
        shape = light.shape[2], light.shape[3]
        self.margins = 0, shape[1] - width, 0, shape[0] - height
        self.blur = fourier.transfer_function(kernels, shape)
        self.blur_power, self.gradient_power = fourier.power(self.blur), fourier.gradient_power(shape, images)
        self.clipped = (images > CLIPPED).to(images).mean(1, keepdim=True)
        self.extended = _recoloured(light, opponent)
        unseen = functional.pad(self.clipped.ceil(), self.margins, value=1)
        self.extended[:, :1] = self._inpainted(self.extended[:, :1], unseen)
        self.observed = self.extended[:, :, :height, :width]
        self.conditions = torch.cat(
            [self._noise(height * width), gammas.flatten(1) - 1.6, spread(kernels), doubts[:, None] + 2], 1
        )

    def padded(self, images: Tensor) -> Tensor:
        return functional.pad(images, self.margins)

    def _unexplained(self, smoothness: float) -> Tensor:
        """The share of each frequency that no smooth scene would show through this kernel."""
        penalty = smoothness * self.gradient_power
        return penalty / (self.blur_power + penalty)

    def _inpainted(self, light: Tensor, unknown: Tensor) -> Tensor:
        """Fill in what the sensor did not see, past its edges and above white, to suit the kernel. Or it would ring."""
        response = self._unexplained(3e-3)

        def misfit(change: Tensor) -> Tensor:
            return unknown * fourier.filtered(change, response)

        return light + fourier.conjugate_gradients(misfit, -misfit(light), _INPAINTING_STEPS)

    def _noise(self, pixels: int) -> Tensor:
        """The log power, in brightness and in colour, at frequencies that the shake has wiped out."""
        planes = fourier.power(torch.fft.rfft2(self.extended)) / pixels
        planes = torch.stack([planes[:, 0], planes[:, 1:].mean(1)], 1)
        weights = [self._unexplained(smoothness).square() for smoothness in _NOISE_PROBES]
        powers = torch.cat([(planes * each).sum((2, 3)) / each.sum((2, 3)) for each in weights], 1)
        return torch.log(powers / 5e-5 + 0.02) / 2


class _Stage(nn.Module):
    def __init__(self, width: int, number: int) -> None:
        super().__init__()
        # The weights of staying near the last estimate, and near its gradients; each for brightness and for colour.
        nearness = 0.006 * 2**number if number else 1e-4
        self.log_weights = nn.Parameter(torch.tensor([nearness, 2 * nearness, 0.006, 0.03]).log() / _CONTRAST)
        self.weigh = nn.Sequential(nn.Linear(_CONDITIONS, 32), nn.SiLU(), nn.Linear(32, 4))
        self.condition = nn.Sequential(nn.Linear(_CONDITIONS, 32), nn.SiLU(), nn.Linear(32, width))
        self.head = nn.Conv2d(32, width, 3, padding=1)
        self.fine_in = nn.Conv2d(width, width, 3, padding=1)
        self.downs = nn.ModuleList(nn.Conv2d(n * width, (n + 1) * width, 2, 2) for n in (1, 2))
        self.middle_in, self.coarse = Block(2 * width, 3), Block(3 * width, 3)
        self.ups = nn.ModuleList(nn.ConvTranspose2d((n + 1) * width, n * width, 2, 2) for n in (1, 2))
        self.middle_out, self.fine_out = nn.Conv2d(2 * width, 2 * width, 3, padding=1), Block(width, 3)
        self.tail = nn.Conv2d(width, 16, 3, padding=1)
        for parameter in (*self.tail.parameters(), *self.weigh[-1].parameters()):
            nn.init.zeros_(parameter)

    def solve(self, photo: _Photo, latent: Tensor, trust: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the least-squares step from `latent`, and by how much `latent` missed the photo."""
        height, width = photo.observed.shape[2:]
        noise = photo.conditions[:, 2:3]
        weights = torch.exp(_CONTRAST * self.log_weights + self.weigh(photo.conditions) + noise)
        nearness, smoothness = weights[:, [0, 1, 1], None, None], weights[:, [2, 3, 3], None, None]
        misfit = photo.extended - fourier.filtered(latent, photo.blur)
        seen = misfit[:, :, :height, :width]
        divisor = (photo.blur_power + nearness).addcmul(smoothness, photo.gradient_power)
        wanted = misfit if trust is None else photo.padded(trust * seen)
        return latent + fourier.filtered(wanted, photo.blur.conj() * divisor.reciprocal()), seen

    def forward(self, clues: Tensor, conditions: Tensor, memory: Tensor | None) -> tuple[Tensor, ...]:
        """Return a correction, how far to trust each pixel, and the finest and coarsest features."""
        clues = unshuffled((_CONTRAST * clues).clamp(-8, 8))
        fine = self.head(clues) + self.condition(conditions)[:, :, None, None]
        fine = fine if memory is None else fine + memory
        fine = fine + self.fine_in(fine.relu())
        middle = self.middle_in(self.downs[0](fine))
        coarse = self.coarse(self.downs[1](middle))
        middle = middle + self.ups[1](coarse)
        middle = middle + self.middle_out(middle.relu())
        fine = self.fine_out(fine + self.ups[0](middle))
        output = functional.pixel_shuffle(at_least_fp32(self.tail(fine)).contiguous(), 2)
        # Not a sigmoid, which would shut for good while the estimator is still poor.
        return output[:, :3] / (2 * _CONTRAST), 0.85 + output[:, 3:] / 4, fine, coarse


def _recoloured(images: Tensor, matrix: Tensor) -> Tensor:
    return (matrix @ images.flatten(2)).view_as(images)


def _detail(planes: Tensor, counted: Tensor) -> Tensor:
    """The power of the gradients, away from the borders and at half size, where there is less noise."""
    margin = min(planes.shape[2:]) // 8
    halved = functional.avg_pool2d(torch.cat([planes, counted], 1)[:, :, margin:-margin, margin:-margin], 2)
    slopes = halved[:, 0, 1:, 1:] - halved[:, 0, :-1, :-1]
    return (slopes * halved[:, 1, 1:, 1:]).square().mean((1, 2)) + 1e-9
