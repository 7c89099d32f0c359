"""LittleGAN's adjuster, which draws a new face from the discriminator's features with the generator's decoder."""

import torch
from torch import Tensor

from calotype.engine.contract.context import Context
from calotype.recipes.face.networks.base import Adjuster, DiscriminatorOutput, Gan, Networks, StepImages, Terms
from calotype.recipes.face.networks.littlegan import Seed
from calotype.recipes.face.networks.losses import image_terms
from calotype.recipes.face.networks.settings import LossSettings, NetworkSettings


class PublishedAdjuster(Seed, Adjuster[DiscriminatorOutput]):
    """Its only layers are those that turn attributes into the decoder's first feature map."""

    def __init__(self, network: NetworkSettings, size: int, attributes: int) -> None:
        super().__init__(attributes, network, size)

    @classmethod
    def check(cls, gan: type[Gan], *, shifted: bool) -> None:
        if not gan.generator_type.lends_decoder:
            raise ValueError("the published adjuster needs the published networks; set network.adjuster to residual")
        if shifted:
            raise ValueError("the published adjuster cannot learn from shifted images; set data.augmentation to colour")

    def edit(
        self, networks: Networks, images: Tensor, seen: DiscriminatorOutput, targets: Tensor, strength: float
    ) -> Tensor:
        return self._redraw(networks, seen.features, seen.filling(targets))

    def loss_terms(self, networks: Networks, images: StepImages, weights: LossSettings, context: Context) -> Terms:
        """Real images take the drawn ones' labels, and drawn images the real ones'."""
        with torch.no_grad():
            on_real = networks.discriminator(images.real)
            features = [torch.cat(pair) for pair in zip(on_real.features, images.on_drawn.features, strict=True)]
        labels = torch.cat([images.other_labels, images.labels])
        examples = torch.cat([images.other, images.real])
        adjusted = self._redraw(networks, features, labels)
        return image_terms(adjusted, networks.discriminator(adjusted), examples, labels, weights)

    def _redraw(self, networks: Networks, features: list[Tensor], attributes: Tensor) -> Tensor:
        seed = self((networks.conditions(attributes) + 1) / 2)
        return networks.generator.decode(seed, features)
