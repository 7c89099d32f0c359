"""Which convolutions are faster by Winograd's method, and in what size of block."""

import math
from functools import lru_cache

import torch

from calotype.nn.winograd.convolution import Convolution, Shape

# Costs are in multiply-adds of PyTorch's own convolution. They were fitted to 228 of the recipes' layers on AVX2.
_NUMBER_MOVED = 20
_PRODUCT = 1.15
_NUMBER_TRANSFORMED = 42
_ROW_TRANSFORMED = 1200
_CALL = 8e6
_BLOCKS = (1, 2, 4, 6)
_LEAST_GAIN = 1.0 if torch.backends.cpu.get_cpu_capability() == "AVX2" else 1.5  # Elsewhere the costs are a guess.


@lru_cache(1024)
def faster_convolution(shape: Shape, threads: int, *, for_weight_gradient: bool = False) -> Convolution | None:
    """Chosen by a formula and never by timing, so that a resumed run repeats its rounding."""
    numbers = sum(map(math.prod, (shape.images, shape.weight, shape.outputs)))
    direct: float = shape.multiply_adds + _NUMBER_MOVED * numbers
    if for_weight_gradient:  # PyTorch's own is slow, and slower still once an image has outgrown the cache.
        direct *= 4 if math.prod(shape.images[1:]) > 2**20 else 1.7
    if shape.weight[2:] == (1, 1) or direct <= _CALL * threads:
        return None
    best = min((Convolution(shape, block, threads) for block in _BLOCKS), key=_cost)
    return best if _LEAST_GAIN * (_cost(best) + _CALL * threads) < direct else None


def _cost(convolution: Convolution) -> float:
    patches, inputs, outputs = convolution.patches, convolution.inputs, convolution.outputs
    tiles = patches.count * patches.down.tiles * patches.across.tiles
    each_tile = _PRODUCT * inputs * outputs + _NUMBER_TRANSFORMED * (inputs + outputs) + _ROW_TRANSFORMED
    return patches.down.points * patches.across.points * (tiles * each_tile + _NUMBER_TRANSFORMED * inputs * outputs)
