"""The model that is nothing but one of spandrel's networks."""

from typing import Any

from torch import Tensor

from calotype.engine.contract.model import Facts, S
from calotype.errors import UsageError
from calotype.media.images import ImageLike
from calotype.restoration.arrays import restore_like
from calotype.restoration.model import ImageModel
from calotype.restoration.restorer import Restorer
from calotype.restoration.settings import scale_of
from calotype.restoration.spandrel_network import SpandrelNetwork


class SpandrelModel(ImageModel[S]):
    """An `ImageModel` of any of spandrel's architectures, ready to be a recipe's `model_type`.

    The settings' `network` section needs `architecture`, a name such as "SPAN", and `options`, a dictionary of its
    constructor's arguments. Those for the scale and the channels are filled in.
    """

    def __init__(self, settings: S, facts: Facts) -> None:
        super().__init__(settings, facts)
        section: Any = getattr(settings, "network", None)
        if not (hasattr(section, "architecture") and hasattr(section, "options")):
            raise UsageError("A SpandrelModel needs the settings network.architecture and network.options.")
        self.network = SpandrelNetwork(section.architecture, section.options, scale_of(settings))

    def predict(
        self, image: ImageLike, *, tile: int | None = None, ensemble: bool = False, strength: float = 1.0
    ) -> Any:
        """Restore `image`. An array of uint8, uint16 or floats in 0..1 keeps its type, and a PIL image stays one.

        `tile` is the largest side to restore at once, which is otherwise chosen to suit the memory.
        `ensemble` averages over the 8 flips and quarter turns. `strength`, from 0 to 2, scales the change.
        """
        return restore_like(self.make_restorer(tile=tile, ensemble=ensemble, strength=strength), image)

    def make_restorer(self, **options: Any) -> Restorer:
        return Restorer(self, self.network.footprint, keeps_grey=True, **options)

    def forward(self, images: Tensor) -> Tensor:
        """Map `images`, N x 3 x H x W in 0..1 and of any size, to unclamped ones that are `scale` times as large."""
        output: Tensor = self.network(images)
        return output
