"""The model of any method that turns one image into another."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.engine.contract.model import Graph, Model, S
from calotype.errors import UsageError
from calotype.media.images import ImageLike, as_rgb
from calotype.nn.precision import at_least_fp32
from calotype.restoration.files import plan_files, restore_files
from calotype.restoration.restorer import Restorer
from calotype.restoration.settings import scale_of
from calotype.restoration.tiling import PROBE_SIDE, Footprint, measured_footprint, round_up


class ImageModel(Model[S]):
    """A model whose `forward` maps N x 3 x H x W in 0..1 to the same, enlarged by the `scale` of `ImageSettings`.

    `calotype predict` then takes images of any size, with their alpha and 16 bits, and video.
    """

    stride = 1
    """`forward` is only given sides that are multiples of this."""
    _pad_mode = "replicate"

    def predict(self, image: ImageLike, *, tile: int | None = None, ensemble: bool = False) -> np.ndarray:
        """Return H x W x 3 uint8 pixels.

        Args:
            image: An array, a PIL image or a path.
            tile: The largest side of the input to run at once. Without it, a model that enlarges is tiled to suit
                the memory, and any other sees the image whole.
            ensemble: Whether to average over the 8 flips and quarter turns.
        """
        return self.make_restorer(tile=tile, ensemble=ensemble).frames(as_rgb(image)[None]).squeeze(0)

    def predict_files(self, inputs: Sequence[Path], out: Path, *, overwrite: bool, skip_existing: bool = False) -> None:
        if has_own_predict(self):
            super().predict_files(inputs, out, overwrite=overwrite, skip_existing=skip_existing)
        else:
            restore_files(
                self.make_restorer(), plan_files(inputs, out, overwrite=overwrite, skip_existing=skip_existing)
            )

    def make_restorer(self, **options: Any) -> Restorer:
        """`options` are those of `Restorer`."""
        is_tiled = scale_of(self.settings) > 1 or options.get("tile")
        return Restorer(self, self._measured_footprint() if is_tiled else None, **options)

    def at_any_size(self, images: Tensor) -> Tensor:
        """Pad to the stride, run `forward`, and crop. The result is not clamped."""
        height, width = images.shape[2:]
        rows, columns = ((side + self.stride - 1) // self.stride * self.stride for side in (height, width))
        output = self(functional.pad(images, (0, columns - width, 0, rows - height), mode=self._pad_mode))
        scale = scale_of(self.settings)
        if not torch.compiler.is_exporting() and output.shape[2] // rows != scale:
            raise UsageError(
                f"{type(self).__name__} turned {rows} rows into {output.shape[2]}, but its scale is {scale}. "
                "A model that enlarges needs settings that subclass calotype.ImageSettings, with that `scale`."
            )
        return at_least_fp32(output).narrow(2, 0, height * scale).narrow(3, 0, width * scale)

    def graph(self) -> Graph:
        return Graph(
            _AtAnySize(self),
            inputs={"image": torch.rand(2, 3, 2 * self.stride + 35, 3 * self.stride + 51)},
            outputs=("output",),
            free_axes={"image": {0: "batch", 2: "height", 3: "width"}},
            other_inputs={"image": torch.rand(1, 3, 40, 31)},
        )

    def differences_in_spandrel(self) -> list[str]:
        """Where the bare network, as other programs run it, does not give this model's picture."""
        return []

    def _measured_footprint(self) -> Footprint:
        side = round_up(PROBE_SIDE, self.stride)
        image = self.runtime.move(torch.zeros(1, 3, side, side))
        with self.inference():
            return measured_footprint(self, self, image, scale_of(self.settings))


def has_own_predict(model: ImageModel[Any]) -> bool:
    """A subclass's own `predict` must have its say, and knows only 8-bit images."""
    return not type(model).predict.__module__.startswith("calotype.")


class _AtAnySize(nn.Module):
    def __init__(self, model: ImageModel[Any]) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        return self.model.at_any_size(image).clamp(0, 1)
