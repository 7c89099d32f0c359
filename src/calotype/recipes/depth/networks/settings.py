"""The `network` section, whose keys all kinds share."""

from typing import Annotated

from pydantic import Field

from calotype.engine.config.settings import Section

Width = Annotated[int, Field(ge=1, le=512)]


class NetworkSettings(Section):
    kind: str = "published"
    """published (CostDCNet), blend (its encoders, weighing the nearest measurements) or universal (any sensor)."""
    planes: Annotated[int, Field(ge=16, le=256)] = 16
    """Depth planes in the cost volume, evenly spaced from 0 to `max_depth`."""
    max_depth: Annotated[float, Field(ge=0.01, le=10_000)] = 10.0
    """The depth of the last plane, in metres."""
    image_widths: tuple[Width, Width, Width] = (64, 96, 128)
    """Channels of the image encoder at full, half and quarter size."""
    point_widths: tuple[Width, Width, Width] = (32, 48, 64)
    """Channels of the sparse point encoder at full, half and quarter size."""
    features: Width = 16
    """Channels that each encoder gives to the volume."""
    volume_widths: tuple[Width, Width, Width, Width] = (32, 48, 64, 80)
    """Channels of the 3D U-Net's four levels."""
    neighbours: Annotated[int, Field(ge=1, le=32)] = 12
    """How many measurements a pixel weighs (blend)."""
    blend_width: Width = 32
    """Channels of the layers that weigh them (blend, universal)."""
    unet_widths: tuple[Width, Width, Width] = (32, 48, 96)
    """Channels of the three levels of both 2D U-Nets (universal)."""
