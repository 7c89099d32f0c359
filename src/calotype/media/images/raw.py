"""An image's samples as its file stores them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calotype.media.files.log_once import log_once
from calotype.media.images.picture import Pixels


@dataclass
class RawImage:
    samples: Pixels
    """Height x width x channels: those of `mode`, then alpha if there is any."""
    mode: str
    """L, RGB or CMYK."""
    orientation: object = 1
    profile: bytes | None = None
    premultiplied: bool = False
    white: int | None = None
    """The largest possible value, where 10, 12 or 14 bits lie in uint16."""
    info: dict[Any, Any] = field(default_factory=dict)
    """The metadata that the decoder came across, unparsed."""


def mode_of(samples: Pixels) -> str:
    return "L" if samples.shape[2] < 3 else "RGB"


def sixteen_bit(samples: Pixels, white: int) -> Pixels:
    """Stretch values from 0 to `white` over all 16 bits."""
    table = np.rint(np.minimum(np.arange(65536) / white, 1) * 65535).astype(np.uint16)
    return np.asarray(table[samples])


def warn_of_other_images(source: str) -> None:
    log_once(f"{source} holds several frames or pages; only the first is read.")
