"""MediaPipe's face mesh network (Grishchenko et al., 2020) in plain PyTorch, with the weights of its TFLite file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SIDE = 256
_LATER_STAGES, _BLOCKS_PER_STAGE = 5, 4

Layers = Iterator[list[Tensor]]
"""The weights of each layer that has any, in the order of their use."""


class MeshNetwork:
    def __init__(self, content: bytes) -> None:
        self.layers = list(_read_layers(content))

    def __call__(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From uint8 N x SIDE x SIDE x 3 to N x 478 x 3 points in the crops' pixels, and the logits of a face."""
        # Half precision would make the points tremble.
        with torch.autocast("cpu", enabled=False):
            return self._run(crops)

    def _run(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features are N x H x W x C."""
        # The early ones are large, and fit the processor's cache only one crop at a time.
        features = []
        for crop in crops:
            layers = iter(self.layers)
            x = torch.from_numpy(np.pad(crop[None], [(0, 0), (0, 1), (0, 1), (0, 0)])).float().div_(255)
            x = _stage(_prelu(_conv(x, layers, stride=2), layers), layers)
            features.append(_stage(_halving_block(x, layers), layers))
        x = torch.cat(features)
        for _ in range(_LATER_STAGES):
            x = _stage(_halving_block(x, layers), layers)
        _tongue, presence, points = _conv(x, layers), _conv(x, layers), _conv(x, layers)
        return points.reshape(len(x), -1, 3).numpy(), presence.flatten().numpy()


def _stage(x: Tensor, layers: Layers) -> Tensor:
    """Residual bottlenecks, which add to `x` in place."""
    for _ in range(_BLOCKS_PER_STAGE):
        narrow = _depthwise(_prelu(_pointwise(x, layers), layers), layers)
        weight, bias = next(layers)
        x.view(-1, x.shape[-1]).addmm_(narrow.flatten(0, 2), weight)
        x.view(-1, len(bias)).add_(bias)
        x = _prelu(x, layers)
    return x


def _halving_block(x: Tensor, layers: Layers) -> Tensor:
    narrow = _depthwise(_prelu(_conv(x, layers, stride=2), layers), layers)
    wide = _pointwise(narrow, layers)
    x = torch.maximum(x[:, ::2], x[:, 1::2])
    x = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
    wide[..., : x.shape[-1]].add_(x)
    return _prelu(wide, layers)


def _pointwise(x: Tensor, layers: Layers) -> Tensor:
    weight, bias = next(layers)
    x = x @ weight
    x.view(-1, len(bias)).add_(bias)
    return x


def _depthwise(x: Tensor, layers: Layers) -> Tensor:
    return _conv(x, layers, padding=1, groups=x.shape[-1])


def _conv(x: Tensor, layers: Layers, stride: int = 1, padding: int = 0, groups: int = 1) -> Tensor:
    weight, bias = next(layers)
    x = x.permute(0, 3, 1, 2)
    if torch.backends.mkldnn.is_available():  # conv2d would take a slower way for small inputs.
        x = torch.mkldnn_convolution(x, weight, bias, (padding, padding), (stride, stride), (1, 1), groups)
    else:
        x = functional.conv2d(x, weight, bias, stride, padding, groups=groups)
    return x.permute(0, 2, 3, 1).contiguous()


def _prelu(x: Tensor, layers: Layers) -> Tensor:
    (slopes,) = next(layers)
    return functional.prelu(x.view(-1, len(slopes)), slopes).view(x.shape)


def _read_layers(content: bytes) -> Layers:
    """Slopes and pointwise biases are repeated for a row of pixels: a few channels are too short to vectorise."""
    import tflite

    model = tflite.Model.GetRootAs(content)
    graph, kinds = model.Subgraphs(0), tflite.BuiltinOperator
    constants: dict[int, Tensor] = {}
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        kind = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        weights = [constants[index] for index in operator.InputsAsNumpy() if index in constants]
        if kind == kinds.DEQUANTIZE:
            constants[operator.Outputs(0)] = _read_half(model, graph.Tensors(operator.Inputs(0)))
        elif kind == kinds.CONV_2D and weights[0].shape[1:3] == (1, 1):
            yield [weights[0].flatten(1).T.contiguous(), weights[1].repeat(_width(graph, operator))]
        elif kind == kinds.CONV_2D:
            yield [weights[0].permute(0, 3, 1, 2), weights[1]]
        elif kind == kinds.DEPTHWISE_CONV_2D:
            yield [weights[0].permute(3, 0, 1, 2).contiguous(), weights[1]]
        elif kind == kinds.PRELU:
            yield [weights[0].flatten().repeat(_width(graph, operator))]


def _width(graph: Any, operator: Any) -> int:
    return int(graph.Tensors(operator.Outputs(0)).Shape(2))


def _read_half(model: Any, tensor: Any) -> Tensor:
    values = model.Buffers(tensor.Buffer()).DataAsNumpy().view("<f2")
    return torch.from_numpy(values.astype(np.float32).reshape(tensor.ShapeAsNumpy()))
