"""MediaPipe's face mesh network (Grishchenko et al., 2020) in plain PyTorch, with the weights of its TFLite file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SIDE = 256
_STAGES, _BLOCKS_PER_STAGE = 7, 4

Layers = Iterator[list[Tensor]]
"""The weights of each layer that has any, in the order of their use."""


class MeshNetwork:
    def __init__(self, content: bytes) -> None:
        self.layers = list(_read_layers(content))

    def __call__(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From uint8 N x SIDE x SIDE x 3 to N x 478 x 3 points in the crops' pixels, and the logits of a face."""
        # Half precision would make the points tremble, and a caller's function mode would slow 1,000 small calls.
        with torch.autocast("cpu", enabled=False), torch._C.DisableTorchFunction():
            return self._run(crops)

    def _run(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        layers = iter(self.layers)
        padded = np.pad(crops, [(0, 0), (0, 1), (0, 1), (0, 0)])
        x = torch.from_numpy(padded).permute(0, 3, 1, 2).float().div_(255)
        x = _prelu(_conv(x, layers, stride=2), layers)
        for stage in range(_STAGES):
            if stage:
                x = _bottleneck(x, layers, halve=True)
            for _ in range(_BLOCKS_PER_STAGE):
                x = _bottleneck(x, layers, halve=False)
        _tongue, presence, points = _conv(x, layers), _conv(x, layers), _conv(x, layers)
        return points.reshape(len(x), -1, 3).numpy(), presence.flatten().numpy()


def _bottleneck(x: Tensor, layers: Layers, *, halve: bool) -> Tensor:
    narrow = _prelu(_conv(x, layers, stride=2 if halve else 1), layers)
    wide = _conv(_conv(narrow, layers, padding=1, groups=narrow.shape[1]), layers)
    if halve:
        x = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
        x = torch.maximum(x[..., ::2], x[..., 1::2])
    wide[:, : x.shape[1]].add_(x)
    return _prelu(wide, layers)


def _conv(x: Tensor, layers: Layers, stride: int = 1, padding: int = 0, groups: int = 1) -> Tensor:
    weight, bias = next(layers)
    if torch.backends.mkldnn.is_available():  # On one thread, conv2d would take a far slower way for 1 x 1 kernels.
        return torch.mkldnn_convolution(x, weight, bias, (padding, padding), (stride, stride), (1, 1), groups)
    return functional.conv2d(x, weight, bias, stride, padding, groups=groups)


def _prelu(x: Tensor, layers: Layers) -> Tensor:
    """Works on whole rows of pixels, since a few channels are too short for vector instructions."""
    (slopes,) = next(layers)
    pixels = x.permute(0, 2, 3, 1)
    return functional.prelu(pixels.reshape(-1, len(slopes)), slopes).view(pixels.shape).permute(0, 3, 1, 2)


def _read_layers(content: bytes) -> Layers:
    import tflite

    model = tflite.Model.GetRootAs(content)
    graph, kinds = model.Subgraphs(0), tflite.BuiltinOperator
    constants: dict[int, Tensor] = {}
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        kind = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        weights = [constants[index] for index in operator.InputsAsNumpy() if index in constants]
        if kind == kinds.DEQUANTIZE:
            constants[operator.Outputs(0)] = _read_half(model, graph.Tensors(operator.Inputs(0)))
        elif kind == kinds.CONV_2D:
            yield [weights[0].permute(0, 3, 1, 2), weights[1]]
        elif kind == kinds.DEPTHWISE_CONV_2D:
            yield [weights[0].permute(3, 0, 1, 2).contiguous(), weights[1]]
        elif kind == kinds.PRELU:
            width = graph.Tensors(operator.Outputs(0)).Shape(2)
            yield [weights[0].flatten().repeat(width)]


def _read_half(model: Any, tensor: Any) -> Tensor:
    values = model.Buffers(tensor.Buffer()).DataAsNumpy().view("<f2")
    return torch.from_numpy(values.astype(np.float32).reshape(tensor.ShapeAsNumpy()))
