"""Random changes to training images, and simulated camera shake. Images are float32 H x W x 3 in 0..255."""

import numpy as np
from numpy.random import Generator

from calotype.recipes.deblur.settings import DataSettings
from calotype.recipes.deblur.shake.kernels import convolve, path_kernel

_GAMMA = 2.2


def to_light(image: np.ndarray) -> np.ndarray:
    """Undo the camera's response: blur is a mean of light, not of stored levels."""
    return (image.astype(np.float32) / 255) ** _GAMMA


def from_light(light: np.ndarray) -> np.ndarray:
    levels: np.ndarray = 255 * light.clip(0, 1) ** (1 / _GAMMA)
    return levels


def shake_kernel(longest: int, random: Generator) -> np.ndarray:
    """Draw the trace of a camera that drifts in direction and speed, centred so that it shifts nothing."""
    moments = 4 * longest
    drift = random.standard_normal((2, moments)).cumsum(1) / np.sqrt(moments)
    heading = random.uniform(0, 2 * np.pi) + random.uniform(0, 1.5) * drift[0]
    speed = np.exp(0.5 * drift[1])
    steps = np.stack([np.sin(heading), np.cos(heading)], 1) * (speed / speed.sum())[:, None]
    path = random.uniform(1, longest) * steps.cumsum(0)
    radius = longest // 2
    return path_kernel((path - path.mean(0)).clip(-radius, radius), radius)


def shaken(image: np.ndarray, longest: int, random: Generator) -> np.ndarray:
    """Return the blurred and the sharp image, stacked. Both lose `longest // 2` pixels on every side."""
    margin = longest // 2
    blurred = from_light(convolve(to_light(image), shake_kernel(longest, random)))
    return np.stack([blurred.round(), image[margin:-margin, margin:-margin]])


def saturate(images: np.ndarray, factor: float) -> np.ndarray:
    value = np.maximum(np.maximum(images[..., 0], images[..., 1]), images[..., 2])[..., None]
    saturated: np.ndarray = (value - factor * (value - images)).clip(0, 255)
    return saturated


def add_noise(image: np.ndarray, spread: float, random: Generator) -> np.ndarray:
    level = abs(random.normal(0, spread))
    noisy: np.ndarray = (image + level * random.standard_normal(image.shape, np.float32)).clip(0, 255)
    return noisy


def varied(images: np.ndarray, settings: DataSettings, random: Generator) -> np.ndarray:
    """Flip and recolour a stack of square patches alike."""
    if settings.flips:
        left_right, up_down, transpose = random.random(3) < 0.5
        images = images[:, :: -1 if up_down else 1, :: -1 if left_right else 1]
        images = images.swapaxes(1, 2) if transpose else images
    if settings.colours:
        images = saturate(images[..., random.permutation(3)], random.uniform(0.5, 1.5))
    return np.array(images, order="C")


def augment(pair: np.ndarray, settings: DataSettings, random: Generator) -> np.ndarray:
    """Vary a stacked pair, then add noise to the first."""
    pair = varied(pair, settings, random)
    if settings.noise:
        pair[0] = add_noise(pair[0], settings.noise, random)
    return pair
