"""Running an image model on pictures and frames of any size and depth."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calotype.engine.runtime.allocator import release_freed_memory
from calotype.engine.runtime.pieces import Pieces
from calotype.errors import UsageError
from calotype.media.files.progress import with_progress
from calotype.media.images import Picture
from calotype.media.images.picture import is_grey
from calotype.restoration.resizing import enlarged, enlarged_alpha
from calotype.restoration.settings import scale_of
from calotype.restoration.tiling import Footprint, spans

MOST_STRENGTH = 2.0
SMALLEST_TILE = 32
_WAYS = list(product(range(4), ([], [3])))  # Quarter turns, and flipped axes.
_HUGE_PIXELS = 10_000_000


@dataclass
class Restorer:
    """An `ImageModel`, and how it is to be run."""

    model: Any
    footprint: Footprint | None = None
    """Without it an image always stays whole, since a network that normalises over its input would show tiles."""
    keeps_grey: bool = False
    """Whether a grey picture must stay grey, as it must not where the method colours it."""
    tile: int | None = None
    """The largest side to restore at once, which is otherwise chosen to suit the memory."""
    ensemble: bool = False
    """Average over the 8 flips and quarter turns."""
    strength: float = 1.0
    """How much of the model's change is applied."""

    def __post_init__(self) -> None:
        if self.tile is not None and self.tile < 1:
            raise UsageError(f"A tile cannot be {self.tile} pixels wide. Give a side such as 512, or none.")
        if not 0 <= self.strength <= MOST_STRENGTH:
            raise UsageError(f"The strength cannot be {self.strength:g}. Give a number from 0 to {MOST_STRENGTH:g}.")
        self._tiles = Pieces()

    @property
    def scale(self) -> int:
        return scale_of(self.model.settings)

    def picture(self, picture: Picture, name: str) -> Picture:
        """Restore a picture, keeping all but its pixels. `name` is what messages call it."""
        pixels = self.frames(picture.pixels[None])[0]
        if self.keeps_grey and is_grey(picture.pixels):
            pixels[:] = (pixels.sum(2, np.uint32, keepdims=True) + 1) // 3
        return replace(_enlarged_around(picture, self.scale), pixels=pixels)

    @contextmanager
    def video(self, name: str) -> Iterator["Restorer"]:
        """Yield what restores one video's frames, in order."""
        yield self

    def frames(self, frames: np.ndarray) -> np.ndarray:
        """Restore N x H x W x 3 pixels, of uint8 or uint16."""
        images = torch.from_numpy(np.require(frames, requirements=["C", "W"])).permute(0, 3, 1, 2)
        restored = self.images(images).permute(0, 2, 3, 1).numpy()
        if restored[0, ..., 0].size > _HUGE_PIXELS:  # Encoding it comes next, and needs as much memory again.
            release_freed_memory()
        return restored

    def images(self, images: Tensor) -> Tensor:
        """Restore N x 3 x H x W into the same type and device. Floats are in 0..1, and are not clamped.

        Only one tile at a time is on the model's device and in floats, so memory hardly grows with the image.
        """
        count, _, height, width = images.shape
        stride, tile, halo = self.model.stride, max(height, width), 0
        if self.footprint:
            stride = math.lcm(stride, self.footprint.period)
            halo = self.footprint.halo(stride)
            tile = self.tile or self.footprint.tile(count, height, width, stride, self.model.runtime.device)
        in_tiles = partial(self._in_tiles, images, halo=halo, stride=stride)
        if not self.footprint:
            return in_tiles(tile)
        return self._tiles.fit(in_tiles, min(tile, max(height, width)), least=max(stride, SMALLEST_TILE))

    def _in_tiles(self, images: Tensor, tile: int, *, halo: int, stride: int) -> Tensor:
        count, _, height, width = images.shape
        result = images.new_empty(count, height * self.scale, width * self.scale, 3).permute(0, 3, 1, 2)
        tiles = list(product(spans(height, tile, halo, stride), spans(width, tile, halo, stride)))
        for rows, columns in with_progress(tiles, len(tiles), "Tiles"):
            original = self.to_floats(images[:, :, rows.read, columns.read])
            part = self.run(self.model.at_any_size, original)
            if self.strength != 1:
                part = enlarged(original, self.scale).lerp(part, self.strength)
            rows, columns = rows.enlarged(self.scale), columns.enlarged(self.scale)
            result[:, :, rows.write, columns.write] = from_floats(part[:, :, rows.keep, columns.keep], images)
        return result

    def run(self, network: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Call `network`, with the ensemble if it is wanted. All `inputs` turn with the image, which is the first."""
        with self.model.inference():
            if not self.ensemble:
                return network(*inputs)
            return reduce(torch.add, (_turned_and_back(network, inputs, *way) for way in _WAYS)) / len(_WAYS)

    def to_floats(self, images: Tensor) -> Tensor:
        """Bring images of any type to 0..1, on the model's device."""
        runtime = self.model.runtime
        return images.to(runtime.dtype).to(runtime.device) / _white(images)


def from_floats(images: Tensor, like: Tensor) -> Tensor:
    """Bring images in 0..1 back to the type and device of `like`."""
    if not like.is_floating_point():
        images = (images * _white(like) + 0.5).floor().clamp(0, _white(like))
    return images.to(like.device).to(like.dtype)


def _enlarged_around(picture: Picture, scale: int) -> Picture:
    """Fit the alpha to enlarged pixels, and the resolution, so that a print keeps its size."""
    if scale == 1:
        return picture
    alpha = None if picture.alpha is None else enlarged_alpha(picture.alpha, scale)
    dpi = picture.tags.dpi and (picture.tags.dpi[0] * scale, picture.tags.dpi[1] * scale)
    return replace(picture, alpha=alpha, tags=replace(picture.tags, dpi=dpi))


def _turned_and_back(
    network: Callable[..., Tensor], inputs: tuple[Tensor, ...], turns: int, flips: list[int]
) -> Tensor:
    turned = [each.flip(flips).rot90(turns, (2, 3)).contiguous(memory_format=torch.channels_last) for each in inputs]
    return network(*turned).rot90(-turns, (2, 3)).flip(flips)


def _white(images: Tensor) -> int:
    return 1 if images.is_floating_point() else torch.iinfo(images.dtype).max
