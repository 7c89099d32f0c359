"""Bicubic resizing with Pillow's kernel, which is also MATLAB's, as super-resolution papers use it."""

import numpy as np
from PIL import Image
from torch import Tensor
from torch.nn import functional


def enlarged(images: Tensor, scale: int) -> Tensor:
    """Enlarge N x C x H x W floats."""
    if scale == 1:
        return images
    # `antialias` chooses the kernel, and MPS lacks it.
    large: Tensor = functional.interpolate(images.cpu(), scale_factor=scale, mode="bicubic", antialias=True)
    return large.to(images.device)


def enlarged_alpha(alpha: np.ndarray, scale: int) -> np.ndarray:
    """Enlarge H x W samples of uint8 or uint16."""
    height, width = alpha.shape
    large = Image.fromarray(alpha.astype(np.float32)).resize((width * scale, height * scale), Image.Resampling.BICUBIC)
    samples: np.ndarray = np.asarray(large).round().clip(0, np.iinfo(alpha.dtype).max).astype(alpha.dtype)
    return samples


def shrunk(pixels: np.ndarray, scale: int) -> np.ndarray:
    """Shrink H x W x 3 uint8 pixels. Last rows and columns that do not fill a whole pixel are dropped."""
    height, width = (side // scale for side in pixels.shape[:2])
    whole = Image.fromarray(pixels[: height * scale, : width * scale])
    return np.array(whole.resize((width, height), Image.Resampling.BICUBIC))
