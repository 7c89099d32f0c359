"""Undoing a field of kernels, tile by tile."""

from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from calotype.media.files.progress import with_progress
from calotype.recipes.deblur.shake.deconvolution import STRIDE
from calotype.recipes.deblur.shake.field import Field
from calotype.recipes.deblur.shake.kernel_batches import thinned
from calotype.recipes.deblur.shake.response import CLIPPED
from calotype.restoration.tiling import Span, spans

LARGEST_TILE = 640
_FADE = 24
_USUAL_DOUBT = -2.0
_THINNING = 0.7  # An estimate takes in the softness of the scene's own edges, and undoing that leaves halos.


def changes(deconvolve: Callable[..., Tensor], image: Tensor, field: Field, tile: int) -> Tensor:
    """For 1 x 3 x H x W at the field's scale, return the change to each colour and the gain that is expected of it.

    Each tile has its own kernel, and fades into its neighbours.
    """
    height, width = image.shape[2:]
    if len(field.kernels) > 1:
        tile = min(tile, int(field.spacing * field.scale) + STRIDE)
    halo = max(_FADE, field.kernels.shape[-1] // 2) + STRIDE
    total, weights = image.new_zeros(1, 4, height, width), image.new_zeros(height, width)
    tiles = list(product(spans(height, tile, halo, STRIDE), spans(width, tile, halo, STRIDE)))
    for rows, columns in with_progress(tiles, len(tiles), "Tiles"):
        part = image[:, :, rows.read, columns.read]
        centre = [(span.write.start + span.write.stop) / 2 / field.scale for span in (rows, columns)]
        kernels, doubts = field.at(field.places.new_tensor([centre]))
        # Where the estimator alone was sure, the whole search has done better still.
        result = deconvolve(part, thinned(kernels, _THINNING), doubts + (doubts - _USUAL_DOUBT).clamp(-1.5, 0))
        result[:, :3] = result[:, :3].maximum(_floor_near_lamps(part, kernels.shape[-1])) - part
        weight = _fade(rows, part.shape[2]).to(part)[:, None] * _fade(columns, part.shape[3]).to(part)
        total[:, :, rows.read, columns.read].addcmul_(weight, result)
        weights[rows.read, columns.read] += weight
    return total.div_(weights)


def _floor_near_lamps(image: Tensor, side: int) -> Tensor:
    """Too much light is taken from around a clipped highlight, which would leave it a dark ring."""
    planes = functional.max_pool2d(torch.cat([-image, image.amin(1, keepdim=True)], 1), STRIDE, ceil_mode=True)
    reach = side // (2 * STRIDE) + 1
    negated, brightest = functional.max_pool2d(planes, 2 * reach + 1, 1, reach).split(3, 1)
    return functional.interpolate(-negated * (brightest > CLIPPED), image.shape[2:], mode="bilinear")


def _fade(span: Span, length: int) -> Tensor:
    places = torch.arange(length)
    depth = torch.minimum(places - span.keep.start, span.keep.stop - 1 - places)
    return (0.5 + depth / (2 * _FADE)).clamp(0, 1)
