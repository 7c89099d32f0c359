"""NAFNet's block, with the test-time local pooling that its published scores need."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.inference import convolve
from calotype.nn.precision import at_least_fp32
from calotype.restoration.tiling import spans

_STRIP_NUMBERS, _PIXELS_PER_THREAD = 2**19, 2048
"""A strip's maps stay in the processor's cache, and are long enough to pay for the calls and for reading weights."""


class Block(nn.Module):
    def __init__(self, channels: int, window: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, 2 * channels, 1)
        self.conv2 = nn.Conv2d(2 * channels, 2 * channels, 3, padding=1, groups=2 * channels)
        self.conv3 = nn.Conv2d(channels, channels, 1)
        self.sca = nn.Sequential(LocalMean(window), nn.Conv2d(channels, channels, 1))
        self.conv4 = nn.Conv2d(channels, 2 * channels, 1)
        self.conv5 = nn.Conv2d(channels, channels, 1)
        self.norm1, self.norm2 = ChannelNorm(channels, eps=1e-6), ChannelNorm(channels, eps=1e-6)
        self.beta, self.gamma = (nn.Parameter(torch.zeros(1, channels, 1, 1)) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        if _predicts_on_cpu(self, features):
            return self._in_strips(features)
        gated = self._gated(features)
        features = features + self.conv3(gated * self.sca(gated)) * self.beta
        mixed: Tensor = features + self._mixed(features) * self.gamma
        return mixed

    def _gated(self, features: Tensor) -> Tensor:
        return _gate(convolve(self.conv2, convolve(self.conv1, self.norm1(features))))

    def _mixed(self, features: Tensor) -> Tensor:
        return convolve(self.conv5, _gate(convolve(self.conv4, self.norm2(features))))

    def _in_strips(self, features: Tensor) -> Tensor:
        """On a large map, a CPU would spend more time on memory than on arithmetic."""
        count, channels, height, width = features.shape
        rows = max(_STRIP_NUMBERS // channels, _PIXELS_PER_THREAD * torch.get_num_threads()) // (count * width)
        strips = list(spans(height, max(rows, 8), 1, 1))
        gated = torch.cat([self._gated(features[:, :, strip.read])[:, :, strip.keep] for strip in strips], 2)
        attention = self._attention(gated)
        result = torch.empty_like(features, dtype=self.beta.dtype)
        for strip in strips:
            rows_of = slice(None), slice(None), strip.write
            attended = gated[rows_of].mul_(attention(strip.write))
            halfway = torch.addcmul(features[rows_of], convolve(self.conv3, attended), self.beta)
            torch.addcmul(halfway, self._mixed(halfway), self.gamma, out=result[rows_of])
        return result

    def _attention(self, gated: Tensor) -> Callable[[slice], Tensor]:
        """For any rows. It is computed once for each place of the window, and repeated towards the edges."""
        pool, weigh = self.sca
        assert isinstance(pool, LocalMean)
        height, width = gated.shape[2:]
        if pool.is_global or pool.window >= max(height, width):
            everywhere: Tensor = weigh(gated.mean((2, 3), keepdim=True))
            return lambda _: everywhere
        means = _running_means(_running_means(gated.permute(0, 2, 3, 1), 1, pool.window), 2, pool.window)
        by_place = weigh(means.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        down, across = (pool.starts(side, gated.device) for side in (height, width))
        return lambda rows: by_place.index_select(1, down[rows]).index_select(2, across).permute(0, 3, 1, 2)


class LocalMean(nn.Module):
    """Global average pooling in training; otherwise the mean over a window that stays inside the image.

    Means over a whole photo vary less than those over a training patch, which misleads the channel attention
    (Chu et al., "Improving Image Restoration by Revisiting Global Information Aggregation", 2022).
    """

    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window
        self.is_global = False

    def forward(self, features: Tensor) -> Tensor:
        if self.training or self.is_global:
            return features.mean((2, 3), keepdim=True)
        pixels = at_least_fp32(features).permute(0, 2, 3, 1)
        down = self._along_rows(pixels)
        return self._along_rows(down.transpose(1, 2)).permute(0, 3, 2, 1)

    def starts(self, length: int, device: torch.device) -> Tensor:
        """Where each pixel's window begins."""
        return (self._ends(length, device) - self.window).clamp(min=0)

    def _ends(self, length: int, device: torch.device) -> Tensor:
        rows = torch.arange(length, device=device)
        return (rows + self.window // 2 + 1).clamp(min=self.window).minimum(torch.full_like(rows, length))

    def _along_rows(self, pixels: Tensor) -> Tensor:
        starts, ends = self.starts(pixels.shape[1], pixels.device), self._ends(pixels.shape[1], pixels.device)
        sums = functional.pad(pixels.cumsum(1), (0, 0, 0, 0, 1, 0))
        return (sums[:, ends] - sums[:, starts]) / (ends - starts)[:, None, None]


class ChannelNorm(nn.LayerNorm):
    """The same values as the release's LayerNorm2d, from one fused kernel that is safe in half precision."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(at_least_fp32(features).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _predicts_on_cpu(layer: nn.Module, features: Tensor) -> bool:
    return features.is_cpu and not (layer.training or torch.is_grad_enabled() or torch.compiler.is_compiling())


def _gate(features: Tensor) -> Tensor:
    first, second = features.chunk(2, 1)
    return first * second


def _running_means(pixels: Tensor, axis: int, window: int) -> Tensor:
    """The means of every whole window along `axis`. A slice at a time is several times as fast as `cumsum`."""
    slices, window = pixels.unbind(axis), min(window, pixels.shape[axis])
    sums = [pixels.narrow(axis, 0, window).sum(axis, dtype=torch.promote_types(pixels.dtype, torch.float32))]
    for leaving, entering in zip(slices, slices[window:], strict=False):
        sums.append((sums[-1] + entering).sub_(leaving))
    return torch.stack(sums, axis).div_(window)
