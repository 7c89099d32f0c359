"""Which convolutions are faster by Winograd's method, and in what size of block."""

import math
from functools import lru_cache

import torch

from calotype.nn.convolution_shapes import Shape
from calotype.nn.winograd.convolution import Convolution

# Costs are in picoseconds, fitted to the recipes' layers on one core of a Zen 5, with AVX-512 and with AVX2.
# Those for AVX2 were then moved toward a Zen 1's, where transforms cost more and MKL is as fast as oneDNN.
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_MULTIPLY_ADD, _PRODUCT = (10, 12) if HAS_AVX512 else (23, 23)
_GRADIENT_PRODUCT = 32 if HAS_AVX512 else 25  # Those are left to MKL.
_DIRECT_GRADIENT = 1.45 if HAS_AVX512 else 1.7  # A weight's gradient, in direct convolutions.
_NUMBER_MOVED = 100 if HAS_AVX512 else 200
_NUMBER_TRANSFORMED = 520 if HAS_AVX512 else 800
_ROW_TRANSFORMED = 15_000 if HAS_AVX512 else 6000
_WEIGHT_READ = 200
_WEIGHT_PACKED, _WEIGHT_TRANSFORMED = (900, 1200) if HAS_AVX512 else (450, 900)
_CALL = 1.5e8
_BLOCKS = (1, 2, 4, 6)
# The formula is off by a fifth for a typical layer. Transforms also gain less from threads.
_LEAST_GAIN, _LEAST_GAIN_ON_THREADS = 1.15, 1.28


@lru_cache(1024)
def faster_convolution(
    shape: Shape, threads: int, *, for_weight_gradient: bool = False, is_ready: bool = False
) -> Convolution | None:
    """Chosen by a formula and never by timing, so that a resumed run repeats its rounding.

    `is_ready` says that the kernels are made only once.
    """
    each_weight, each_point = (_WEIGHT_READ, _WEIGHT_READ) if is_ready else (_WEIGHT_PACKED, _WEIGHT_TRANSFORMED)
    numbers = math.prod(shape.images) + math.prod(shape.outputs)
    direct: float = (
        _MULTIPLY_ADD * shape.multiply_adds + _NUMBER_MOVED * numbers + each_weight * math.prod(shape.weight)
    )
    direct *= _DIRECT_GRADIENT if for_weight_gradient else 1
    if shape.weight[2:] == (1, 1) or direct <= 4 * _CALL * threads:
        return None

    def cost(convolution: Convolution) -> float:
        patches, weights = convolution.patches, convolution.inputs * convolution.outputs
        products = (_GRADIENT_PRODUCT if for_weight_gradient else _PRODUCT) * weights
        transforms = _NUMBER_TRANSFORMED * (convolution.inputs + convolution.outputs) + _ROW_TRANSFORMED
        return patches.points * (patches.tiles * (products + transforms) + each_point * weights) + _CALL * threads

    best = min((Convolution(shape, block, threads) for block in _BLOCKS), key=cost)
    least_gain = _LEAST_GAIN if threads == 1 else _LEAST_GAIN_ON_THREADS
    return best if least_gain * cost(best) < direct else None
