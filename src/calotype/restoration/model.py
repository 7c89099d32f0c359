"""The model of any method that turns one image into another."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from calotype.engine.contract.model import Graph, Model, S
from calotype.media.images import ImageLike, as_rgb
from calotype.nn.precision import at_least_fp32
from calotype.restoration.files import plan_files, restore_files
from calotype.restoration.restorer import Restorer


class ImageModel(Model[S]):
    """A model whose `forward` maps N x 3 x H x W in 0..1 to the same.

    `calotype predict` then takes images of any size, with their alpha and 16 bits, and video.
    """

    stride = 1
    """`forward` is only given sides that are multiples of this."""

    def predict(self, image: ImageLike) -> np.ndarray:
        """Return H x W x 3 uint8 pixels.

        Args:
            image: An array, a PIL image or a path.
        """
        return Restorer(self).frames(as_rgb(image)[None]).squeeze(0)

    def predict_files(self, inputs: Sequence[Path], out: Path, *, overwrite: bool) -> None:
        if type(self).predict is ImageModel.predict:
            restore_files(Restorer(self), plan_files(inputs, out, overwrite=overwrite))
        else:  # A subclass's own `predict` must have its say, and knows only 8-bit images.
            super().predict_files(inputs, out, overwrite=overwrite)

    def at_any_size(self, images: Tensor) -> Tensor:
        """Pad to the stride, run `forward`, and crop. The result is not clamped."""
        height, width = images.shape[2:]
        rows, columns = ((side + self.stride - 1) // self.stride * self.stride for side in (height, width))
        output = self(functional.pad(images, (0, columns - width, 0, rows - height), mode="replicate"))
        return at_least_fp32(output).narrow(2, 0, height).narrow(3, 0, width)

    def graph(self) -> Graph:
        return Graph(
            _AtAnySize(self),
            inputs={"image": torch.rand(2, 3, 2 * self.stride + 5, 3 * self.stride + 7)},
            outputs=("output",),
            free_axes={"image": {0: "batch", 2: "height", 3: "width"}},
            other_inputs={"image": torch.rand(1, 3, 40, 31)},
        )


class _AtAnySize(nn.Module):
    def __init__(self, model: ImageModel[Any]) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        return self.model.at_any_size(image).clamp(0, 1)
