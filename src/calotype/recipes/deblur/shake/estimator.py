"""One step from a guess at the kernel to a better one.

The photo is deconvolved by the guess, and a network picks out the edges of the scene from that. The kernel that turns
those edges into the photo's is a least-squares fit, which a second network rids of noise.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.recipes.deblur.layers import unshuffled
from calotype.recipes.deblur.shake import fourier
from calotype.recipes.deblur.shake.kernel_batches import spread
from calotype.recipes.deblur.shake.windows import Windows

_RIDGES = 0.02, 0.3


class Estimate(NamedTuple):
    kernels: Tensor
    """N x 1 x K x K with K odd, each summing to 1."""
    doubts: Tensor
    """N: the `mismatch` that is expected between each kernel and the true one."""


class KernelEstimator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.edge_net = _Trunk(32, width, dilations=(1, 2, 1, 1))
        self.edge_head = nn.Conv2d(width, 16, 1)
        self.kernel_net = _Trunk(5, width, dilations=(1, 2, 4, 1))
        self.kernel_head = nn.Conv2d(width, 1, 1)
        self.doubt_head = nn.Sequential(nn.Linear(2 * width + 1, 2 * width), nn.SiLU(), nn.Linear(2 * width, 1))
        for parameter in (*self.edge_head.parameters(), *self.kernel_head.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, windows: Windows, kernels: Tensor, sharing: Tensor | None = None) -> Estimate:
        edges = self._scene_edges(windows, kernels)
        side = kernels.shape[-1]
        with full_precision(edges):
            fits = torch.cat(_least_squares(edges, windows, side, sharing), 1)
            # A faint trail matters as much as a bright spot, so values are compressed, in units of their background.
            clues = torch.cat([_over_background(fits), kernels * side**2 / 2, kernels * 2 * side], 1).asinh()
        features = self.kernel_net(clues / 2)
        cleaned = functional.softplus(clues[:, 1:2] - 1 + 2 * at_least_fp32(self.kernel_head(features)), beta=3)
        weights = cleaned.clamp(max=12).sinh() + 1e-7
        improved = weights / weights.sum((2, 3), keepdim=True)
        return Estimate(improved, self._doubts(features, improved.detach()))

    def _scene_edges(self, windows: Windows, kernels: Tensor) -> Tensor:
        with torch.no_grad(), full_precision(kernels):
            linear, cartoon = windows.deconvolved_edges(kernels)
            strength, blurred_strength = _magnitude(cartoon), _magnitude(windows.edges)
            planes = [linear, cartoon, strength, blurred_strength, 2 * windows.seen - 2, 4 * windows.noise]
            clues = unshuffled(torch.cat(planes, 1).clamp(-12, 12) / 2)
        output = at_least_fp32(self.edge_head(self.edge_net(clues)))
        keep, mix, added = functional.pixel_shuffle(output.contiguous(), 2).split([1, 1, 2], 1)
        usable = windows.seen * torch.sigmoid(strength.clamp(max=5) - 3 + 4 * keep)
        edges: Tensor = usable * (cartoon.lerp(linear, mix) + 4 * added)
        return edges

    def _doubts(self, features: Tensor, kernels: Tensor) -> Tensor:
        with full_precision(features):
            features = at_least_fp32(features)
            around = functional.avg_pool2d(kernels, 9, 1, 4)
            pooled = [(features * weights).sum((2, 3)) for weights in (kernels, around)]
            doubts: Tensor = self.doubt_head(torch.cat([*pooled, spread(kernels)], 1))[:, 0] - 1.5
            return doubts


class _Trunk(nn.Module):
    def __init__(self, inputs: int, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.head = nn.Conv2d(inputs, width, 3, padding=1)
        self.layers = nn.ModuleList(nn.Conv2d(width, width, 3, padding=step, dilation=step) for step in dilations)

    def forward(self, clues: Tensor) -> Tensor:
        features: Tensor = self.head(clues.contiguous(memory_format=torch.channels_last))
        for layer in self.layers:
            features = features + layer(features.relu())
        return features


def _least_squares(edges: Tensor, windows: Windows, side: int, sharing: Tensor | None) -> list[Tensor]:
    """The kernels that blur `edges` into the windows' own, under a light and a heavy ridge, and their correlation."""
    cross, auto = windows.correlations(edges, side, sharing)
    taper = torch.bartlett_window(2 * side + 1, periodic=False)[1:-1].to(edges)  # Keeps the spectrum positive.
    shape = (fourier.fast_length(2 * side - 1),) * 2
    evidence = fourier.transfer_function(auto * taper * taper[:, None], shape).real.clamp(min=0)
    blurred = fourier.transfer_function(cross * (2 * taper).clamp(max=1) * (2 * taper[:, None]).clamp(max=1), shape)
    spectra = [blurred / (evidence + ridge) for ridge in _RIDGES]
    return [fourier.middle(torch.fft.irfft2(each, shape), side) for each in (*spectra, blurred)]


def _over_background(fits: Tensor) -> Tensor:
    fits = fits / (fits.abs().mean((2, 3), keepdim=True) + 1e-9)
    return fits / (1.5 * fits.clamp(-1, 1).abs().mean((2, 3), keepdim=True) + 1e-9)


def _magnitude(gradients: Tensor) -> Tensor:
    return gradients.square().sum(1, keepdim=True).sqrt()
