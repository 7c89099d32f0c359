"""Finding a photo's shake, from coarse to fine, and from one kernel for the frame to one for each part."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from calotype.nn.precision import full_precision
from calotype.recipes.deblur.shake.cells import best_windows
from calotype.recipes.deblur.shake.comparison import aligned
from calotype.recipes.deblur.shake.deconvolution import Deconvolution
from calotype.recipes.deblur.shake.estimator import KernelEstimator
from calotype.recipes.deblur.shake.field import Field
from calotype.recipes.deblur.shake.kernel_batches import centred, centres_of_mass, radius, resampled, tidied
from calotype.recipes.deblur.shake.refit import refitted
from calotype.recipes.deblur.shake.windows import BOLD, DETAILED, ZOOM, Windows, brightness, shrunk

_GAMMAS = 1.0, 1.6, 2.2  # From a raw file's response to a JPEG's. Each is tried, which also guards against bad luck.
_CONTEST_PIXELS = 250_000  # Past this size, only the best of them goes on.
_CAMERA_PIXELS, _CAMERA_GAMMA = 10**6, 2.0  # In a larger photo, the blur at that size is too short to tell them apart.
_COARSEST_SIDE, _FIRST_KERNEL = 44, 11  # So a shake may be up to a quarter of the photo's shorter side.
_SMALLEST_KERNEL = 19
_LONGEST_SHAKE = 65  # A longer one has left no finer detail, so the search stops at a coarser scale.
_ROOM = 1.4  # For a kernel to grow in.
_TURNS, _FINE_TURNS = 4, 3
_FEW_CELLS = 6  # More lend each other evidence, and need fewer turns.
_INERTIA, _UNLIKE = 0.8, 0.85  # The last frame's share in a kernel, and the cosine at which it has none.
_REFIT_SHARE = 0.4  # Of plain least squares in each turn's kernel.
_POLISHING_TURNS = 4
_POLISHING_ALLOWANCE = 0.05
_MISFIT_WEIGHT = 0.3  # More would favour a gamma of 1, whatever the truth.
_NEIGHBOURS_SHARE = 0.2


class Search:
    """The search in one photo, 1 x 3 x H x W in 0..1. A level counts the steps of `ZOOM` below its size."""

    def __init__(self, estimator: KernelEstimator, deconvolution: Deconvolution, image: Tensor) -> None:
        self.estimator, self.deconvolution, self.image = estimator, deconvolution, image
        self.height, self.width = image.shape[2:]
        self.pyramids: dict[tuple[float, int], Tensor] = {}

    def from_nothing(self) -> Field:
        first = max(round(math.log(min(self.height, self.width) / _COARSEST_SIDE, ZOOM)), 0)
        pixels = self.height * self.width
        if pixels > _CAMERA_PIXELS:
            return self._polished(self._descended(self._coarsest(first, _CAMERA_GAMMA), 0))
        contest = max(math.ceil(math.log(pixels / _CONTEST_PIXELS, ZOOM**2)), 0)
        rivals = [self._descended(self._coarsest(first, gamma), contest) for gamma in _GAMMAS]
        return self._polished(self._descended(min(rivals, key=self._demerit), 0))

    def from_earlier(self, field: Field) -> Field:
        """Adapt the shake of a like photo, such as the frame before."""
        adapted = self._polished(self._refined(field, field.level, field.kernels.shape[-1], _FINE_TURNS))
        with full_precision(self.image):
            earlier = aligned(field.kernels, adapted.kernels).clamp(min=0)
            likeness = torch.cosine_similarity(earlier.flatten(1), adapted.kernels.flatten(1))
            # Where the shake has hardly changed, most of the difference is the estimate's own noise.
            inertia = _INERTIA * ((likeness - _UNLIKE) / (1 - _UNLIKE) * 2).clamp(0, 1)
            return replace(adapted, kernels=tidied(adapted.kernels.lerp(earlier, inertia[:, None, None, None])))

    def _coarsest(self, level: int, gamma: float) -> Field:
        middle = self.image.new_tensor([[self.height / 2, self.width / 2]])
        still = Field(level, gamma, middle, self.width, self.image.new_ones(1, 1, 1, 1), self.image.new_zeros(1))
        return self._refined(still, level, _FIRST_KERNEL, _TURNS)

    def _descended(self, field: Field, last: int) -> Field:
        while field.level > last:
            length = 2 * radius(field.kernels, 0.97) * ZOOM
            if length > _LONGEST_SHAKE:
                break
            side = min(math.ceil(field.kernels.shape[-1] * ZOOM), max(int(_ROOM * length) + 6, _SMALLEST_KERNEL))
            turns = _TURNS if field.level > 2 else _FINE_TURNS
            if len(field.kernels) > _FEW_CELLS:
                turns = 2 if field.level == 1 else 1
            field = self._refined(field, field.level - 1, side | 1, turns)
        return field

    def _refined(self, field: Field, level: int, side: int, turns: int) -> Field:
        scale = ZOOM**-level
        with full_precision(self.image):
            crops, centres, spacing = best_windows(self._planes(field.gamma, level), side)
            windows, places = Windows(crops, side), centres / scale
            kernels = resampled(field.kernels, side, scale / field.scale, centres_of_mass(field.kernels))
            kernels = torch.tensordot(field.shares(places), kernels, 1)
            sharing = _sharing(centres, spacing)
        for _ in range(turns):
            kernels, doubts = self.estimator(windows, kernels, sharing)
            with full_precision(kernels):
                kernels = tidied(kernels)
                kernels = tidied(kernels.lerp(refitted(windows, kernels, sharing, BOLD, faint=0.02), _REFIT_SHARE))
        return Field(level, field.gamma, places, spacing / scale, kernels, doubts)

    def _polished(self, field: Field) -> Field:
        """Least squares alone is the more exact on crisp edges, and strays on soft ones. Keep it where it fits."""
        kernels, side = field.kernels, field.kernels.shape[-1]
        with full_precision(self.image):
            crops, centres, spacing = best_windows(self._planes(field.gamma, field.level), side)
            windows, sharing = Windows(crops, side), _sharing(centres, spacing)
            for _ in range(2 if len(kernels) > _FEW_CELLS else _POLISHING_TURNS):
                kernels = refitted(windows, kernels, sharing, DETAILED, faint=0.05)
        before, after = self._misfits(field), self._misfits(replace(field, kernels=kernels))
        fits = after < before + _POLISHING_ALLOWANCE
        kernels = kernels.where(fits[:, None, None, None], field.kernels)
        return replace(field, kernels=kernels, misfit=float(after.where(fits, before).median()))

    def _demerit(self, field: Field) -> float:
        return field.doubt() + _MISFIT_WEIGHT * float(self._misfits(field).mean())

    def _misfits(self, field: Field) -> Tensor:
        with full_precision(self.image):
            crops, _, _ = best_windows(self._planes(field.gamma, field.level), field.kernels.shape[-1])
            kernels = centred(field.kernels)
        each_alone = zip(crops.split(1), kernels.split(1), field.doubts.split(1), strict=True)
        return torch.cat([self.deconvolution.misfits(*window, field.gamma) for window in each_alone])

    def _planes(self, gamma: float, level: int) -> Tensor:
        if (gamma, level) not in self.pyramids:
            step = min(level, 2)
            planes = shrunk(self._planes(gamma, level - step), ZOOM**-step) if level else brightness(self.image, gamma)
            self.pyramids[gamma, level] = planes
        return self.pyramids[gamma, level]


def _sharing(centres: Tensor, spacing: float) -> Tensor:
    neighbours = torch.exp(-(torch.cdist(centres, centres) / spacing).square() / 2)
    return torch.eye(len(centres)).to(centres).lerp(neighbours, _NEIGHBOURS_SHARE)
