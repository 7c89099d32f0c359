"""The keys that shape a deblurring network."""

from typing import Annotated, Any, Literal

from pydantic import Field

from calotype.engine.config.settings import Section

Blocks = Annotated[int, Field(ge=1, le=64)]
Levels = Annotated[tuple[Blocks, ...], Field(min_length=1, max_length=5)]


class NetworkSettings(Section):
    kind: str = "published"
    """published (DeepDeblur's), nafnet, fftformer, unet (quick), deconvolver (the default model's), or spandrel."""
    width: Annotated[int, Field(ge=2, le=256)] = 64
    """Channels at the finest scale. They also set the discriminator's width."""
    scales: Annotated[int, Field(ge=1, le=6)] = 3
    """Resolutions, each half the last (published, unet). 1 gives the single-scale network."""
    blocks: Blocks = 19
    """Residual blocks per scale (published), or per scale and direction (unet)."""
    kernel_size: Literal[3, 5, 7, 9] = 5
    """The side of a convolution (published, unet, and the discriminator)."""
    encoder_blocks: Levels = (1, 1, 1, 28)
    """Blocks at each level on the way down (nafnet), or both ways (fftformer)."""
    middle_blocks: Blocks = 1
    """Blocks at the coarsest level (nafnet), or in the last refinement (fftformer)."""
    decoder_blocks: Levels = (1, 1, 1, 1)
    """Blocks at each level on the way up (nafnet)."""
    local_pooling: bool = True
    """Predict with means over windows, as the published scores do; or else exactly as spandrel would (nafnet)."""
    architecture: str = "DnCNN"
    """The name of any of spandrel's architectures (spandrel)."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Arguments of that architecture's constructor (spandrel)."""
    stages: Annotated[int, Field(ge=1, le=8)] = 3
    """Turns of solving for the image and cleaning it (deconvolver)."""
