"""Deblurring images of any size with a trained generator."""

from itertools import product
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from calotype.engine.contract.model import Facts, Graph, Model
from calotype.engine.runtime.allocator import release_freed_memory
from calotype.errors import UsageError
from calotype.media.images import ImageLike, Picture, as_picture
from calotype.media.images.picture import eight_bit
from calotype.recipes.deblur.networks.deepdeblur import Generator, MultiScale, UNet
from calotype.recipes.deblur.networks.int8 import quantize
from calotype.recipes.deblur.networks.nafnet import NAFNet
from calotype.recipes.deblur.settings import DeblurSettings
from calotype.restoration.tiling import affordable_pixels, halo_for, largest_tile, spans

_HUGE_PIXELS = 10_000_000


class DeblurModel(Model[DeblurSettings]):
    def __init__(self, settings: DeblurSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        self.generator = _build_generator(settings)

    def predict(self, image: ImageLike, *, tile: int | None = None, ensemble: bool = False) -> Any:
        """Deblur a PIL image, or an H x W [x C] array of uint8, uint16 or floats in 0..1.

        An array comes back with the same shape and type, and a PIL image as RGB or RGBA. Alpha is unchanged.
        `tile` is the largest side to restore at once, which is otherwise chosen to suit the memory.
        `ensemble` averages over the 8 flips and quarter turns.
        """
        picture = self.predict_picture(as_picture(image), tile=tile, ensemble=ensemble)
        samples = picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])
        if isinstance(image, Image.Image):
            result = Image.fromarray(eight_bit(samples))
            result.info = {"icc_profile": picture.profile} if picture.profile else {}
            return result
        if isinstance(image, np.ndarray):
            samples = samples[..., -np.atleast_3d(image).shape[2] :].reshape(image.shape)
            if image.dtype.kind == "f":
                return (samples / np.float32(65535)).astype(image.dtype, copy=False)
        return samples

    def predict_picture(self, picture: Picture, *, tile: int | None = None, ensemble: bool = False) -> Picture:
        """Deblur a picture, keeping its bit depth, alpha and colour profile. A grey one stays grey."""
        pixels = self.predict_frames(picture.pixels[None], tile=tile, ensemble=ensemble)[0]
        red, green, blue = np.moveaxis(picture.pixels, 2, 0)
        if np.array_equal(red, green) and np.array_equal(red, blue):
            pixels[:] = (pixels.sum(2, np.uint32, keepdims=True) + 1) // 3
        return Picture(pixels, picture.alpha, picture.profile)

    def predict_frames(self, frames: np.ndarray, *, tile: int | None = None, ensemble: bool = False) -> np.ndarray:
        """Deblur N x H x W x 3 pixels, of uint8 or uint16."""
        images = torch.from_numpy(np.require(frames, requirements=["C", "W"])).permute(0, 3, 1, 2)
        return self.restore(images, tile=tile, ensemble=ensemble).permute(0, 2, 3, 1).numpy()

    def restore(self, images: Tensor, *, tile: int | None = None, ensemble: bool = False) -> Tensor:
        """Deblur N x 3 x H x W into the same type and device. Floats are in 0..255, and are not clamped.

        Only one tile at a time is on the model's device and in floats, so memory hardly grows with the image.
        """
        stride = self.settings.network.stride
        halo = halo_for(self.generator.reach, stride)
        count, _, height, width = images.shape
        if tile is None:
            pixels = affordable_pixels(self.generator.floats_per_pixel, self.runtime.device) // count
            tile = max(height, width) if height * width <= pixels else largest_tile(pixels, halo)
        elif tile < 1:
            raise UsageError(f"A tile cannot be {tile} pixels wide. Give a side such as 512, or none.")
        peak = 255 if images.is_floating_point() else torch.iinfo(images.dtype).max
        result = torch.empty_like(images)
        for rows, columns in product(spans(height, tile, halo, stride), spans(width, tile, halo, stride)):
            part = images[:, :, rows.read, columns.read].to(self.runtime.dtype).to(self.runtime.device)
            with self.inference():
                part = (self._ensemble if ensemble else self)(part / (peak / 255))
            part = part[:, :, rows.keep, columns.keep] * (peak / 255)
            part = part if images.is_floating_point() else _round(part, peak)
            result[:, :, rows.write, columns.write] = part.to(result.device)
        if height * width > _HUGE_PIXELS:  # Encoding it comes next, and needs as much memory again.
            release_freed_memory()
        return result

    def forward(self, images: Tensor) -> Tensor:
        """Pad N x 3 x H x W in 0..255 to the network's stride, run it, and crop its finest output."""
        stride = self.settings.network.stride
        height, width = images.shape[2:]
        rows, columns = ((side + stride - 1) // stride * stride for side in (height, width))
        padded = functional.pad(images, (0, columns - width, 0, rows - height), mode="replicate")
        finest: Tensor = self.generator(padded)[0]
        return finest.narrow(2, 0, height).narrow(3, 0, width)

    def _ensemble(self, images: Tensor) -> Tensor:
        total = torch.zeros_like(images)
        for turns, flips in product(range(4), ([], [3])):
            changed = images.flip(flips).rot90(turns, (2, 3)).contiguous(memory_format=torch.channels_last)
            total += self(changed).rot90(-turns, (2, 3)).flip(flips)
        return total / 8

    def quantize(self) -> None:
        """Compute mostly in int8 from now on, on an x86 CPU: slightly less exact, and for some networks faster."""
        quantize(self.generator)

    def graph(self) -> Graph:
        stride = self.settings.network.stride
        random = torch.Generator().manual_seed(0)

        def image(*shape: int) -> dict[str, Tensor]:
            return {"image": torch.randint(256, (*shape, 3), generator=random, dtype=torch.uint8)}

        return Graph(
            _OnPixels(self),
            inputs=image(2, 8 * stride + 1, 12 * stride + 3),
            outputs=("sharp",),
            free_axes={"image": {0: "batch", 1: "height", 2: "width"}},
            other_inputs=image(1, 64, 37),
            tolerance=1,  # A value near a half may round either way.
        )


class _OnPixels(nn.Module):
    """The whole of prediction, from and to uint8 N x H x W x 3."""

    def __init__(self, model: DeblurModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        sharp = self.model(image.permute(0, 3, 1, 2).float())
        return _round(sharp, 255).to(torch.uint8).permute(0, 2, 3, 1)


def _round(images: Tensor, peak: int) -> Tensor:
    return (images + 0.5).floor().clamp(0, peak)


def _build_generator(settings: DeblurSettings) -> Generator:
    network = settings.network
    if network.kind == "nafnet":
        return NAFNet(network, patch=settings.size)
    return MultiScale(network) if network.kind == "published" else UNet(network)
