"""Deblurring images of any size with a trained generator."""

from typing import Any

import torch
from torch import Tensor, nn

from calotype.engine.contract.model import Facts, Graph
from calotype.errors import CalotypeError
from calotype.media.images import ImageLike
from calotype.recipes.deblur.networks import KINDS
from calotype.recipes.deblur.networks.int8 import quantize
from calotype.recipes.deblur.settings import DeblurSettings
from calotype.restoration.arrays import restore_like
from calotype.restoration.model import ImageModel
from calotype.restoration.restorer import Restorer, from_floats


class DeblurModel(ImageModel[DeblurSettings]):
    def __init__(self, settings: DeblurSettings, facts: Facts) -> None:
        super().__init__(settings, facts)
        kind = KINDS[settings.network.kind]
        self.generator = kind(settings.network, settings.size)
        self.stride = kind.stride_for(settings.network)
        self._pad_mode = self.generator.pad_mode

    def predict(
        self, image: ImageLike, *, tile: int | None = None, ensemble: bool = False, strength: float = 1.0
    ) -> Any:
        """Deblur `image`: a PIL image, or an H x W [x C] array of uint8, uint16 or floats in 0..1.

        An array comes back with the same shape and type, and a PIL image as RGB or RGBA. Alpha is unchanged.
        `tile` is the largest side to restore at once, which is otherwise chosen to suit the memory.
        `ensemble` averages over the 8 flips and quarter turns. `strength`, from 0 to 2, scales the change.
        """
        return restore_like(self.make_restorer(tile=tile, ensemble=ensemble, strength=strength), image)

    def make_restorer(self, **options: Any) -> Restorer:
        return self.generator.restorer_type(self, self.generator.footprint, keeps_grey=True, **options)

    def forward(self, images: Tensor) -> Tensor:
        finest: Tensor = self.generator(255 * images)[0]
        return finest / 255

    def differences_in_spandrel(self) -> list[str]:
        return self.generator.differences_in_spandrel()

    def pool_globally(self) -> None:
        """Run NAFNet from now on as spandrel does, without local pooling."""
        self.generator.pool_globally()
        self._pad_mode = self.generator.pad_mode

    def quantize(self) -> None:
        """Compute mostly in int8 from now on, on an x86 CPU: slightly less exact, and for some networks faster."""
        quantize(self.generator)

    def graph(self) -> Graph:
        if self.generator.needs_kernel:
            raise CalotypeError(
                "This model searches each photo for its shake, which an ONNX graph cannot do. "
                "Export a model of another network.kind."
            )
        random = torch.Generator().manual_seed(0)

        def image(*shape: int) -> dict[str, Tensor]:
            return {"image": torch.randint(256, (*shape, 3), generator=random, dtype=torch.uint8)}

        return Graph(
            _OnPixels(self),
            inputs=image(2, 8 * self.stride + 1, 12 * self.stride + 3),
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
        sharp = self.model.at_any_size(image.permute(0, 3, 1, 2) / 255)
        return from_floats(sharp, image).permute(0, 2, 3, 1)
