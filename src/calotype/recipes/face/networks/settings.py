"""The settings that the networks and their losses read."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from calotype.engine.config.settings import Section, Share, Weight

SHRINKAGE = 16
"""An image's side over that of the smallest feature map."""

Width = Annotated[int, Field(ge=1, le=2048)]


class NetworkSettings(Section):
    kind: str = "published"
    """`published` is LittleGAN's; `compact` learns more from little computation; `guided` learns from face meshes."""
    adjuster: str = "published"
    """The editor: `published` draws a new face, `residual` paints on the photo, `morph` reshapes it; or `none`."""
    filters: tuple[Width, Width, Width, Width, Width] = (384, 256, 128, 64, 32)
    """Channels from the smallest feature map to the largest. Compact networks use the first four."""
    kernel_size: Annotated[int, Field(ge=3, le=15)] = 5
    """The side of the published networks' kernels, an odd number."""
    noise: Width = 93
    """The length of the generator's noise vector."""
    slope: Share = 0.3
    """The leaky ReLUs' slope below zero."""
    signed_labels: bool = True
    """Whether the networks are told "no" as -1, as CelebA's table has it, and not as 0."""
    residual_width: Annotated[int, Field(ge=1, le=256)] = 32
    """Channels of the residual adjuster's largest feature map."""

    @model_validator(mode="after")
    def _check_kernel(self) -> Self:
        if self.kernel_size % 2 == 0:
            raise ValueError("`kernel_size` should be odd")
        return self


class LossSettings(Section):
    reading: Weight = 2.0
    """The weight of the discriminator's reading of real images' attributes."""
    attributes: Weight = 1.0
    """The weight of the attributes that the discriminator reads in drawn and edited images."""
    l1: Weight = 0.02
    """The weight of the distance to a real image that has the attributes asked for."""
    encoding: Weight = 0.0
    """Above 0, the noise is encoded from the image that `l1` compares with, and this weighs its KL divergence."""
    redrawn: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of drawn images that `l1`, `encoding` and `perceptual` tie to a real one. The rest are drawn freely."""
    backbone: str | None = None
    """A frozen convolutional network of timm, by hub name or file, on whose features a second discriminator judges."""
    backbone_size: Annotated[int, Field(ge=32, le=1024)] = 128
    """The side to which images are resized for it."""
    critic: Weight = 1.0
    """The weight of that discriminator's verdict on drawn images."""
    perceptual: Weight = 0.0
    """As `l1`, on the features of `backbone`."""
    gradient_penalty: Weight = 0.0
    """The weight of WGAN-GP's penalty on the discriminator; the original's configuration has 5."""
    r1: Weight = 0.0
    """The weight (gamma) of the penalty on the discriminator's gradient at real images, taken every eighth step."""
    imitation: Weight = 2.0
    """The weight of the residual adjuster's distance to the generator's own change of an attribute."""
    keep: Weight = 5.0
    """The weight of the mean squared change that the residual adjuster makes."""
