"""Prediction with the residual blocks in 8-bit integers, through oneDNN. Everything else stays in floats."""

import platform

import torch
from torch import Tensor, nn

from calotype.errors import UsageError
from calotype.recipes.deblur.layers import Block
from calotype.recipes.deblur.networks.base import Generator

_WEIGHT_STEPS = 127
_INPUT_STEPS = 127  # Not 255: without VNNI, the processor adds pairs of products in 16 bits, and would saturate.


def quantize(generator: Generator) -> None:
    """Replace the blocks' convolutions, in place."""
    blocks = [module for module in generator.modules() if isinstance(module, Block)]
    if not blocks:
        raise UsageError("int8 is for the published and unet networks only. Leave it out.")
    if not next(generator.parameters()).is_cpu or platform.machine().lower() not in ("x86_64", "amd64"):
        raise UsageError("int8 runs on x86 processors only. Leave it out, or use --device cpu on one.")
    for block in blocks:
        for name, convolution in list(block.named_children()):
            if isinstance(convolution, nn.Conv2d):
                block.add_module(name, Int8Conv2d(convolution))


class Int8Conv2d(nn.Module):
    """Calibrates on each input's own range, so it needs no sample images and never clips."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        weight = convolution.weight.detach().float().contiguous()
        self.bias = None if convolution.bias is None else convolution.bias.detach().float()
        self.steps = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / _WEIGHT_STEPS
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.geometry = convolution.stride, convolution.padding, convolution.dilation, convolution.groups
        levels = (weight / self.steps[:, None, None, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qconv_prepack(levels, self.steps, 1.0, 0, *self.geometry)

    def forward(self, features: Tensor) -> Tensor:
        features = features.float()
        low, high = (bound.item() for bound in features.permute(0, 2, 3, 1).aminmax())
        step = max(max(high, 0) - min(low, 0), 1e-12) / _INPUT_STEPS
        zero = round(max(-low, 0) / step)
        levels = torch.add(torch.tensor(zero + 0.5), features, alpha=1 / step).to(torch.uint8)
        weights = self.packed, self.steps, self.zeros, self.bias
        unscaled_floats: tuple[object, ...] = 1.0, 0, torch.float32, "none", [], ""
        result: Tensor = torch.ops.onednn.qconv_pointwise(
            levels, step, zero, *weights, *self.geometry, *unscaled_floats
        )
        return result
