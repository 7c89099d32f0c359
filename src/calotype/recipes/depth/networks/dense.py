"""The two dense networks: the image encoder and the 3D U-Net."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from calotype.nn.elementwise import elu_
from calotype.nn.inference import convolve
from calotype.nn.packed import finished
from calotype.nn.precision import at_least_fp32, for_norm, full_precision

STRIDE = 4
"""The side, in pixels, of one cell of the volume."""


class Convolution(nn.Conv2d):
    """Padded by half its kernel, and initialised as the paper's are."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int], stride: int = 1, *, bias: bool) -> None:
        super().__init__(inputs, outputs, kernel, stride, (kernel[0] // 2, kernel[1] // 2), bias=bias)
        nn.init.kaiming_normal_(self.weight, mode="fan_out")


class NormedConvolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int] = (3, 3), stride: int = 1) -> None:
        super().__init__()
        self.convolution = Convolution(inputs, outputs, kernel, stride, bias=False)
        self.norm: nn.BatchNorm2d | nn.Identity = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor, *, relu: bool = False, plus: Tensor | None = None) -> Tensor:
        if isinstance(self.norm, nn.Identity):
            return convolve(self.convolution, features, relu=relu, plus=plus)
        features = self.convolution(features)
        return finished(self.norm(for_norm(features, features.shape[1])), relu, plus)

    def fold(self) -> None:
        if isinstance(self.norm, nn.BatchNorm2d):
            self.convolution, self.norm = fuse_conv_bn_eval(self.convolution, self.norm), nn.Identity()


class ImageBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, strided: bool = False) -> None:
        super().__init__()
        self.first = NormedConvolution(inputs, outputs, stride=2 if strided else 1)
        self.second = NormedConvolution(outputs, outputs)
        self.shortcut = NormedConvolution(inputs, outputs, (1, 1)) if strided else None

    def forward(self, features: Tensor) -> Tensor:
        halfway = self.first(features, relu=True)
        if self.shortcut is None:
            # Both terms have been through a ReLU, so the published one after their sum changes nothing.
            total: Tensor = self.second(halfway, relu=True, plus=features)
            return total
        # Not a strided 1x1 convolution: with few channels, oneDNN's backward pass for it corrupts memory.
        # Sliced with the channels last, or the gradient would leave that layout.
        thinned = features.movedim(1, 3)[:, ::2, ::2].movedim(3, 1)
        return torch.relu_(self.shortcut(thinned, plus=self.second(halfway, relu=True)))


class ImageEncoder(nn.Module):
    """Colour and sparse depth, N x 4 x H x W, to N x `features` x H/4 x W/4."""

    def __init__(self, widths: Sequence[int], features: int) -> None:
        super().__init__()
        self.stem = NormedConvolution(4, widths[0])
        blocks = [ImageBlock(widths[0], widths[0]), ImageBlock(widths[0], widths[0])]
        for inputs, outputs in pairwise(widths):
            blocks += [ImageBlock(inputs, outputs, strided=True), ImageBlock(outputs, outputs)]
        self.blocks = nn.Sequential(*blocks)
        self.head = Convolution(widths[-1], features, (1, 1), bias=True)

    def forward(self, frames: Tensor) -> Tensor:
        with full_precision(frames):  # bfloat16 would round a depth of 3 m to 16 mm.
            features = self.stem(frames, relu=True)
        if torch.is_autocast_enabled(frames.device.type):
            features = features.to(torch.get_autocast_dtype(frames.device.type))
        encoded: Tensor = self.head(self.blocks(features))
        return encoded


class VolumeUnit(nn.Module):
    """A 1x3x3 convolution and a 3x1x1 one. Both run as 2D convolutions on views of a channels-last volume."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.within = NormedConvolution(inputs, outputs, (3, 3))
        self.across = NormedConvolution(outputs, outputs, (3, 1))

    def forward(self, volume: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return self._in_3d(volume)
        samples, _, planes, height, width = volume.shape
        slices = volume.movedim(1, 4).flatten(0, 1).movedim(3, 1)
        slices = elu_(self.within(slices))
        columns = slices.movedim(1, 3).reshape(samples, planes, height * width, -1).movedim(3, 1)
        columns = elu_(self.across(columns))
        return columns.movedim(1, 3).reshape(samples, planes, height, width, -1).movedim(4, 1)

    def _in_3d(self, volume: Tensor) -> Tensor:
        """The folded unit for ONNX, which has no views: there each of them would be a copy."""
        for layer, new_axis, padding in [(self.within, 2, (0, 1, 1)), (self.across, 4, (1, 0, 0))]:
            assert isinstance(layer.norm, nn.Identity)
            kernel, bias = layer.convolution.weight.unsqueeze(new_axis), layer.convolution.bias
            volume = functional.elu(functional.conv3d(volume, kernel, bias, padding=padding))
        return volume


class VolumeUNet(nn.Module):
    """A volume to one cost per plane for each of a cell's 16 pixels: N x 16 x planes x H/4 x W/4."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(VolumeUnit(above, above), VolumeUnit(above, width))
            for above, width in pairwise([inputs, *widths])
        )
        self.up = nn.ModuleList(
            nn.Sequential(VolumeUnit(width + below, width), VolumeUnit(width, width))
            for below, width in pairwise(reversed(widths))
        )
        self.head = nn.Linear(widths[0], STRIDE**2)
        nn.init.kaiming_normal_(self.head.weight, mode="fan_out")

    def forward(self, volume: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for stage in self.down:
            levels.append(stage(functional.max_pool3d(levels[-1], 2) if levels else volume))
        volume = levels.pop()
        for stage in self.up:
            skipped = levels.pop()
            volume = stage(join(skipped, functional.interpolate(volume, skipped.shape[2:])))
        with full_precision(volume):
            cost: Tensor = self.head(at_least_fp32(volume).movedim(1, 4))
        return cost.movedim(4, 1)


def join(*volumes: Tensor) -> Tensor:
    """Concatenate along the channels, which come out last in memory whatever the inputs' layout."""
    return torch.cat([volume.movedim(1, 4) for volume in volumes], 4).movedim(4, 1)
