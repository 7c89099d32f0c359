"""DPE's published networks: an encoder, a motion basis and two warping decoders."""

from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.nn.precision import at_least_fp32, full_precision
from calotype.nn.sampling import bilinear
from calotype.recipes.reenact.networks.base import Generator, Portrait
from calotype.recipes.reenact.networks.settings import NetworkSettings
from calotype.recipes.reenact.networks.stylegan2 import (
    GAIN,
    Conv,
    Equalised,
    Linear,
    ModulatedConv,
    leaky,
    level_widths,
    project,
    trunk,
    upsample,
)

_CACHED_NUMBERS = 2**22  # On a CPU, a larger map overflows the cache, and is fresh memory in every layer.


def _chain(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(Linear(*pair) for pair in pairwise(widths)))


class Encoder(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.trunk = trunk(size, width)
        self.to_code = Conv(width, width, 4, 4)

    def forward(self, x: Tensor) -> list[Tensor]:
        """Return the code, then the features from resolution 8 upward."""
        features = []
        for block in self.trunk:
            x = block(x)
            features.append(x)
        with full_precision(x):
            code = self.to_code(at_least_fp32(features.pop())).flatten(1)
        return [code, *reversed(features)]


class Motion(nn.Module):
    """From a code to a motion: a few magnitudes along orthonormal directions."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.magnitudes = _chain(*[width] * 5, count)
        self.directions = nn.Parameter(torch.randn(width, count))

    def basis(self) -> Tensor:
        # MPS has no QR. CUDA's has LAPACK's signs, on which trained weights depend.
        directions = self.directions.cpu() if self.directions.is_mps else self.directions
        orthonormal: Tensor = torch.linalg.qr(directions + 1e-8).Q
        return orthonormal.to(self.directions.device)

    def forward(self, code: Tensor) -> Tensor:
        with full_precision(code):
            return functional.linear(self.magnitudes(code), self.basis())


def warp(features: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
    """Return the moved features and their mask, from two channels of displacement and one of confidence."""
    axis = torch.linspace(-1, 1, flow.shape[2], dtype=flow.dtype, device=flow.device)
    grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1) + flow.tanh()[:, :2].permute(0, 2, 3, 1)
    # Corners are not aligned, so zero flow is a slight zoom. Trained weights depend on that.
    return bilinear(features, grid), flow[:, 2:].sigmoid()


class ToFlow(Equalised):
    def __init__(self, channels: int, code: int) -> None:
        super().__init__(3, channels)
        self.bias = nn.Parameter(torch.zeros(3))
        self.style = Linear(code, channels, bias=1.0)

    def forward(self, x: Tensor, code: Tensor, coarser: Tensor | None) -> Tensor:
        flow = project(x, self.scaled() * self.style(code)[:, None]) + self.bias[:, None, None]
        return flow if coarser is None else flow + upsample(coarser)


class ToRgb(Equalised):
    def __init__(self, channels: int) -> None:
        super().__init__(3, channels, gain=GAIN)
        self.inner_bias = nn.Parameter(torch.zeros(3))
        self.bias = nn.Parameter(torch.zeros(3))

    def forward(self, features: Tensor, flow: Tensor, coarser: Tensor | None) -> Tensor:
        # Projecting and warping commute, and three channels are far cheaper to warp.
        colours, mask = warp(project(features, self.scaled()), flow)
        rgb = leaky(mask * colours + GAIN * self.inner_bias[:, None, None]) + self.bias[:, None, None]
        return rgb if coarser is None else rgb + upsample(coarser)


class Level(nn.Module):
    """One resolution of a decoder."""

    def __init__(self, inputs: int, outputs: int, code: int) -> None:
        super().__init__()
        self.up = ModulatedConv(inputs, outputs, code, up=True)
        self.conv = ModulatedConv(outputs, outputs, code)
        self.to_flow = ToFlow(outputs, code)
        self.to_rgb = ToRgb(outputs)


class Decoder(nn.Module):
    """One branch: it repaints a source, given as its code and features, under a motion."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.offset: nn.Module = _chain(*[width] * 4)
        self.constant = nn.Parameter(torch.randn(1, width, 4, 4))
        self.start = ModulatedConv(width, width, width)
        self.levels = nn.Sequential(*(Level(*pair, width) for pair in pairwise(level_widths(size, width))))

    def forward(self, motion: Tensor, code: Tensor, *features: Tensor) -> Tensor:
        with full_precision(motion):
            code = code + self.offset(motion)
        x, flow = self.start(self.constant, code), None
        rgb: Tensor | None = None
        for level, feature in zip(self.levels, features, strict=True):
            assert isinstance(level, Level)
            x = level.conv(level.up(x, code), code)
            flow = level.to_flow(x, code, flow)
            rgb = level.to_rgb(feature, flow, rgb)
            if feature is not features[-1]:
                moved, mask = warp(feature, flow)
                x = x.lerp(moved.to(x.dtype, memory_format=torch.channels_last), mask.to(x.dtype))
        assert rgb is not None
        return rgb


class Dpe(Generator):
    reads = ("width", "motion")
    takes_original_weights = True

    def __init__(self, size: int, settings: NetworkSettings) -> None:
        super().__init__(size, settings)
        width = settings.width
        self.largest_map = size**2 * level_widths(size, width)[-1]
        self.encoder = Encoder(size, width)
        self.motion: nn.Module = Motion(width, settings.motion)
        self.expression = Decoder(size, width)
        self.pose = Decoder(size, width)

    @classmethod
    def check(cls, settings: NetworkSettings) -> None:
        if settings.motion > settings.width:
            raise ValueError(f"`network.motion` ({settings.motion}) exceeds `network.width`")

    def encode(self, *batches: Tensor) -> list[Portrait]:
        encoded = self.encoder(torch.cat(batches))
        counts = [batch.shape[0] for batch in batches]
        motions = self.motion(encoded[0]).split(counts)
        pieces = [whole.split(counts) for whole in encoded]
        portraits: list[Portrait] = []
        for number, image in enumerate(batches):
            portrait = _Painted(self, image)
            portrait.motion = motions[number]
            portrait.encoded = [piece[number] for piece in pieces]
            portraits.append(portrait)
        return portraits

    def frames_per_batch(self) -> int:
        usual = super().frames_per_batch()
        return min(usual, max(_CACHED_NUMBERS // self.largest_map, 1)) if self.pose.constant.is_cpu else usual

    def fold(self) -> None:
        width = len(self.encoder.to_code.weight)
        self.motion = _as_affine(self.motion, width)
        for decoder in (self.expression, self.pose):
            decoder.offset = _as_affine(decoder.offset, width)
        for layer in self.modules():
            if isinstance(layer, Equalised | ModulatedConv):
                layer.fold()


class _Painted:
    """A `Portrait` that is encoded again if it is changed further."""

    def __init__(self, networks: Dpe, image: Tensor) -> None:
        self.networks, self.image = networks, image

    @cached_property
    def encoded(self) -> list[Tensor]:
        encoded: list[Tensor] = self.networks.encoder(self.image.contiguous(memory_format=torch.channels_last))
        return encoded

    @cached_property
    def motion(self) -> Tensor:
        with full_precision(self.image):
            motion: Tensor = self.networks.motion(self.encoded[0])
        return motion

    def with_pose(self, motion: Tensor) -> Portrait:
        return _Painted(self.networks, self.networks.pose(motion, *self.encoded))

    def with_expression(self, motion: Tensor) -> Portrait:
        return _Painted(self.networks, self.networks.expression(motion, *self.encoded))


def _as_affine(layers: nn.Module, width: int) -> Linear:
    """Return the one layer that equals a chain without activations."""
    probes = torch.eye(width + 1, width, dtype=torch.float64)
    with torch.no_grad():
        outputs = layers.to("cpu", torch.float64)(probes)
    columns, bias = outputs[:-1], outputs[-1]
    layer = Linear(width, width)
    layer.weight.data = (columns - bias).T.float()
    layer.bias.data = bias.float()
    layer.scale = 1.0
    return layer
