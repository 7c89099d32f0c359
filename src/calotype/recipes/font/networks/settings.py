"""The `network` and `discriminator` sections of the settings."""

from typing import Annotated, Literal

from pydantic import Field

from calotype.engine.config.settings import GroupSettings, Section

Norm = Literal["none", "instance", "batch"]
Activation = Literal["none", "relu", "leaky_relu"]
Width = Annotated[int, Field(ge=1, le=256)]


class BlockSettings(Section):
    norm: Norm = "instance"
    """The norm before each convolution but the first (published only)."""
    activation: Activation = "relu"
    """The activation before each convolution but the first (published only)."""


class NetworkSettings(Section):
    kind: str = "published"
    """`published` is FsFont's generator, `strokes` redraws strokes with a pen, and `painter` reshapes their edges."""
    width: Width = 32
    """Channels of the first layers; the deeper ones have multiples of it."""
    heads: Annotated[int, Field(ge=1, le=64)] = 8
    """Heads of the cross-attention."""
    reference_encoder: BlockSettings = BlockSettings()
    content_encoder: BlockSettings = BlockSettings(norm="none")
    decoder: BlockSettings = BlockSettings()
    content_sigmoid: bool = False
    """End the content encoder with a sigmoid (published only)."""
    signed: bool = True
    """Glyphs span -1..1, not 0..1, in the L1 loss and the published networks, which then end in tanh."""
    clip_input: bool = False
    """Apply a ReLU to the glyphs, which erases their darker half. Only the original's weights need it."""


class DiscriminatorSettings(GroupSettings):
    width: Width = 32
    """Channels of the first layer."""
    spectral_norm: bool = True
    """Divide each convolution and table by its largest singular value."""
    activation: Activation = "relu"
    """The activation before each convolution but the first."""
    last_activation: Activation = "relu"
    """The activation before the spatial mean."""
    scale_residuals: bool = False
    """Divide each residual block's output by the square root of 2."""
