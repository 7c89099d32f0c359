"""Blind deconvolution: one network estimates the camera's shake, and another undoes it. Their parts are in shake/."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from calotype.nn.metrics import mse
from calotype.nn.precision import full_precision
from calotype.recipes.deblur.networks.base import Attempt, Generator
from calotype.recipes.deblur.networks.settings import NetworkSettings
from calotype.recipes.deblur.shake.comparison import aligned, dissimilarity, mismatch
from calotype.recipes.deblur.shake.deconvolution import STRIDE, Deconvolution
from calotype.recipes.deblur.shake.estimator import KernelEstimator
from calotype.recipes.deblur.shake.kernel_batches import resampled, tidied
from calotype.recipes.deblur.shake.restorer import ShakeRestorer
from calotype.recipes.deblur.shake.simulation import Shaken
from calotype.recipes.deblur.shake.windows import ZOOM, Windows, brightness, shrunk
from calotype.restoration.tiling import Footprint

_TURNS = 3, 3, 2, 2, 1  # Of the estimator at each scale, from the coarsest.
_RESTORED_SHARE = 0.7  # Of a patch's side. Estimating needs more of the scene than restoring does.
_WEIGHTS = {"kernel": 30.0, "doubt": 1.0, "judge": 0.2}


class Deconvolver(Generator):
    reads = ("width", "stages")
    needs_kernel = True
    restorer_type = ShakeRestorer

    def __init__(self, settings: NetworkSettings, patch: int) -> None:
        super().__init__(settings, patch)
        self.estimator = KernelEstimator(settings.width)
        self.deconvolution = Deconvolution(settings.width, settings.stages)
        self.footprint = Footprint(reach=4 * STRIDE, floats_per_pixel=100)

    @classmethod
    def stride_for(cls, settings: NetworkSettings) -> int:
        return STRIDE

    def attempt(self, batch: Shaken) -> Attempt:
        kernels, doubts, terms = self._estimate(batch)
        with full_precision(kernels):
            kernels = aligned(kernels, batch.kernel).where(batch.estimated[:, None, None, None], batch.misjudged)
            doubts = doubts.where(batch.estimated, mismatch(batch.misjudged, batch.kernel))
        side = max(int(batch.sharp.shape[-1] * _RESTORED_SHARE) // STRIDE, 1) * STRIDE
        margin = (batch.sharp.shape[-1] - side) // 2
        blurred, sharp = (each.narrow(2, margin, side).narrow(3, margin, side) for each in (batch.blurred, batch.sharp))
        images, gains = self.deconvolution(blurred / 255, kernels, doubts, batch.gamma)
        # One level of error is added to both, so that nothing is gained by polishing what is already exact.
        gained = 10 * torch.log10((mse(blurred, sharp) + 1) / (mse(255 * images.detach(), sharp) + 1))
        terms["judge"] = functional.smooth_l1_loss(gains.mean((1, 2, 3)), gained.clamp(min=-3))
        return Attempt(blurred, [255 * images], sharp, {name: _WEIGHTS[name] * term for name, term in terms.items()})

    def _estimate(self, batch: Shaken) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Go from coarse to fine as prediction does. Each turn learns by itself to improve the kernel that it got."""
        planes = brightness(batch.blurred / 255, batch.gamma)
        kernels, kernel_errors, doubt_errors = torch.ones_like(batch.guidance), [], []
        for number, turns in enumerate(_TURNS):
            scale = ZOOM ** (number + 1 - len(_TURNS))
            side = math.ceil(batch.kernel.shape[-1] * scale) | 1
            with full_precision(planes):
                if number:
                    kernels = kernels.lerp(resampled(batch.misjudged, kernels.shape[-1], scale / ZOOM), batch.guidance)
                kernels = resampled(kernels, side, ZOOM if number else 1)
                windows, truths = Windows(shrunk(planes, scale), side), resampled(batch.kernel, side, scale)
            for _ in range(turns):
                kernels, doubts = self.estimator(windows, kernels)
                with full_precision(planes):
                    kernel_errors.append(dissimilarity(aligned(kernels, truths), truths).mean())
                    doubt_errors.append(functional.smooth_l1_loss(doubts, mismatch(kernels.detach(), truths)))
                    kernels = tidied(kernels.detach())  # Never the aligned ones, whose place would betray the truth.
        terms = {"kernel": torch.stack(kernel_errors).mean(), "doubt": torch.stack(doubt_errors).mean()}
        return kernels, doubts.detach(), terms
